/* raywarden replace: asks the sidecar to drain and replace some workers. */
#include <stdio.h>

#include "agent/cli/console.h"
#include "agent/model/names.h"

static bool is_worker(const json_t *pod, struct error *error)
{
    const json_t *labels = json_at(pod, "metadata.labels");
    const char *name = json_text_at(pod, "metadata.name");
    const char *type = json_text(json_object_get(labels, LABEL_NODE_TYPE));
    if (same(type, "head"))
        return fail(error, "%s is a head, and raywarden replaces only workers", name);
    return (same(type, "worker") && json_object_get(labels, LABEL_CLUSTER)) ||
           fail(error, "%s is not a worker of a RayCluster", name);
}

static int replace(const struct command *command, char **arguments)
{
    AUTO(console) console = {0};
    const struct flag flags[] = {CONSOLE_FLAGS(console), {0}};
    int exit_code = 0;
    if (!command_parse(command, arguments, flags, NULL, &exit_code))
        return exit_code;
    if (!*arguments)
        return complain(EXIT_USAGE, "a pod is needed; see --help");
    if (!console_open(&console))
        return console_complain(&console);

    AUTO_JSON json_t *workers = json_array();
    for (char **name = arguments; *name; name++) {
        AUTO_JSON json_t *pod = console_get(&console, &pods, *name);
        if (!pod || !is_worker(pod, &console.error))
            return complain(EXIT_FAILURE, "%s; nothing was changed", console.error.message);
        json_array_append(workers, pod);
    }
    AUTO_JSON json_t *annotations = json_pack("{ss}", KEY_REPLACE, "true");
    JSON_FOR_EACH (pod, workers) {
        if (!console_annotate(&console, &pods, pod, annotations))
            return console_complain(&console);
        printf("pod/%s will be replaced\n", json_text_at(pod, "metadata.name"));
    }
    return EXIT_SUCCESS;
}

const struct command replace_command = {
    "replace", "Drain and replace these workers", "POD...", .run = replace,
    .details = "It returns at once. The sidecar does the rest, within the group's budget.\n\n"
               "Example:\n"
               "  raywarden replace example-workers-worker-x7k2p && raywarden rollout status\n"};
