/* raywarden install: copies this program into a volume, where a worker's hook can run it. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/cli/command.h"
#include "agent/io/system.h"

static bool copy_self(int copy)
{
    AUTO_CLOSE int self = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    ssize_t sent = self < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(copy, self, NULL, 1 << 30);
    /* The Ray container runs as another user, whatever the umask. */
    return sent == 0 && fchmod(copy, 0555) == 0;
}

static int install(const struct command *command, char **arguments)
{
    const char *folder = NULL;
    command_parse(command, arguments, (const struct flag[]){{0}}, &folder);
    if (!folder || !*folder)
        return complain(EXIT_USAGE, "install needs a folder");

    /* By renaming, so that a hook never finds half a program, and a running one is left alone. */
    AUTO(text) draft = text_of("%s/.raywarden.XXXXXX", folder);
    AUTO(text) target = text_of("%s/raywarden", folder);
    AUTO_CLOSE int copy = mkostemp(draft.data, O_CLOEXEC);
    if (copy < 0 || !copy_self(copy) || rename(draft.data, target.data) < 0) {
        int exit_code = complain(EXIT_FAILURE, "write %s: %s", target.data, strerror(errno));
        if (copy >= 0)
            unlink(draft.data);
        return exit_code;
    }
    printf("installed %s\n", target.data);
    return EXIT_SUCCESS;
}

const struct command install_command = {
    "install", "Copy this program into a folder, for the workers' hook", "DIR",
    "Example, as the arguments of an init container:\n"
    "  raywarden install /opt/raywarden\n",
    install};
