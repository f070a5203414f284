/* raywarden completion: prints a script that asks the program itself for its commands and flags. */
#include <stdio.h>

#include "agent/cli/command.h"

/* Where no command or flag fits, the shell offers files. */
static const char script[] =
    "if [ -n \"${ZSH_VERSION-}\" ]; then autoload -U +X bashcompinit && bashcompinit; fi\n"
    "_raywarden() {\n"
    "  local word=${COMP_WORDS[COMP_CWORD]} words\n"
    "  words=$(\"${COMP_WORDS[@]:0:$COMP_CWORD}\" " LIST_WORDS " 2>/dev/null)\n"
    "  [[ $word == -* || $words != -* ]] || words=\n"
    "  COMPREPLY=($(compgen -W \"$words\" -- \"$word\"))\n"
    "}\n"
    "complete -o default -F _raywarden raywarden\n";

static int run(const struct command *command, char **arguments)
{
    command_parse(command, arguments, (const struct flag[]){{0}}, NULL);
    return fputs(script, stdout) < 0;
}

const struct command completion_command = {
    "completion", "Print the script that completes commands and flags in bash and zsh", .run = run,
    .details = "Example:\n  source <(raywarden completion)\n"};
