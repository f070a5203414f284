/* raywarden inject: reads the file, and prints all of the result or none. */
#include "agent/inject/inject.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/cli/command.h"
#include "agent/io/system.h"

#define MAX_MEBIBYTES 64 /* a larger file is refused */
#define UNSET ((millis)-1)

static bool read_input(const char *path, struct text *input, struct error *error)
{
    AUTO_CLOSE int file = same(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || !read_up_to(file, MAX_MEBIBYTES << 20, input))
        return fail(error, "%s", strerror(errno));
    return input->length >> 20 < MAX_MEBIBYTES ||
           fail(error, "it is larger than %d MiB", MAX_MEBIBYTES);
}

int print_manifest(const struct text *manifest, const struct text *notes)
{
    if (fputs(text_string(manifest), stdout) < 0 || fflush(stdout))
        return complain(EXIT_FAILURE, "cannot write the manifest: %s", strerror(errno));
    for (const char *line = text_string(notes); *line; line = strchr(line, '\n') + 1)
        complain(EXIT_SUCCESS, "note: %.*s", (int)strcspn(line, "\n"), line);
    return EXIT_SUCCESS;
}

static int run(const struct command *command, char **arguments)
{
    const char *path = NULL;
    struct inject_options options = {.grace = UNSET};
    const struct flag flags[] = {
        {"filename", FLAG_TEXT, &path, "FILE", "YAML or JSON; - is standard input", 'f'},
        MANIFEST_FLAGS(options),
        {"port", FLAG_PORT, &options.port, "PORT", "the sidecar's port (default 9265)"},
        {"grace", FLAG_DURATION, &options.grace, "DURATION",
         "how long a deleted worker may drain, 1s to 24h (default 1h)"},
        {"no-gate", FLAG_SWITCH, &options.no_gate,
         .help = "add no readiness probe, so the head's readiness is as it was"},
        {"no-hook", FLAG_TEXT, &options.no_hook, "GROUP,...", "worker groups that get no hook"},
        {"namespace", FLAG_NAME, &options.namespace, "NAME",
         "for --node-notices, if the manifest names none", 'n'},
        {"recreate", FLAG_SWITCH, &options.recreate,
         .help = "go on even if Kueue or upgradeStrategy Recreate would delete every pod"},
        {"remove", FLAG_SWITCH, &options.remove,
         .help = "take out what was added, and put back what was replaced"},
        {0},
    };
    int files = count_files(arguments);
    command_parse(command, arguments, flags, NULL);
    if (!path || files > 1)
        return complain(EXIT_USAGE, "inject takes one -f FILE, or -f - for standard input");
    if (options.grace == UNSET)
        options.grace = 0;
    else if (options.grace < SECOND || options.grace > 24 * HOUR || options.grace % SECOND)
        return complain(EXIT_USAGE, "--grace must be whole seconds, from 1s to 24h");

    const char *name = same(path, "-") ? "standard input" : path;
    AUTO(text) input = {0};
    AUTO(text) output = {0};
    AUTO(text) notes = {0};
    struct error error = {0};
    if (!read_input(path, &input, &error))
        return complain(EXIT_FAILURE, "cannot read %s: %s", name, error.message);
    if (!inject(&input, &options, &output, &notes, &error))
        return complain(EXIT_FAILURE, "%s:%s", name, error.message);
    return print_manifest(&output, &notes);
}

const struct command inject_command = {
    "inject", "Print a manifest with the sidecar, the workers' hook and RBAC added", .run = run,
    .details =
        "It changes KubeRay's kinds and any other that embeds a cluster, and keeps comments\n"
        "and layout. Injecting again changes only what the flags name. The image defaults\n"
        "to " DEFAULT_IMAGE ".\n\n"
        "A worker's terminationGracePeriodSeconds becomes its own (30 if it has none) plus\n"
        "--grace. Where its own is over 1h, --grace defaults to as much.\n\n"
        "Examples:\n"
        "  raywarden inject -f cluster.yaml --image IMAGE | kubectl apply -f -\n"
        "  kubectl get raycluster example -o yaml | raywarden inject -f - --remove\n"};
