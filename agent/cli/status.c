/* raywarden status: one look at a cluster, as tables or JSON. */
#include <stdio.h>

#include "agent/cli/console.h"
#include "agent/view/render.h"
#include "agent/view/report.h"

/* The sidecar's own list of checks, or "". Many users may not use the pod proxy. */
static const char *ask_sidecar(struct console *console)
{
    const struct pod_with_sidecar *head = find_head(&console->world);
    if (!head || !head->running)
        return "";
    AUTO(text) name = {0};
    text_printf(&name, "%s:%d", head->pod.object.name, head->port);
    console_call(console, (struct kube_request){"get", &pods, name.data, "proxy/readyz", "verbose",
                                                .timeout = 5 * SECOND});
    return text_string(&console->call.body); /* a 503 lists them too */
}

static int status(const struct command *command, char **arguments)
{
    AUTO(console) console = {0};
    const char *name = NULL;
    const char *output = "table";
    const struct flag flags[] = {
        CONSOLE_FLAGS(console),
        {"output", FLAG_CHOICE, &output, "table|json", "(default table)", 'o'},
        {0},
    };
    int exit_code = 0;
    if (!command_parse(command, arguments, flags, &name, &exit_code))
        return exit_code;
    if (!console_open(&console) || !console_watch(&console, name))
        return console_complain(&console);
    const char *readyz = ask_sidecar(&console);
    if (!world_cluster(&console.world))
        return complain(EXIT_FAILURE, "the cluster has just been deleted");

    AUTO_JSON json_t *report = report_make(&console.world, readyz, kube_now(&console.kube));
    AUTO(text) tables = {0};
    if (same(output, "json")) {
        json_dumpf(report, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        printf("\n");
    } else {
        text_add_report(&tables, report, wants_colour());
        printf("%s", tables.data);
    }
    return EXIT_SUCCESS;
}

const struct command status_command = {
    "status", "Show a cluster's health, groups and waiting pods", "[CLUSTER]", .run = status,
    .details =
        "The cluster may be left out if the namespace has only one. Each check is listed\n"
        "if you may get pods/proxy; HeadServicesReady names the failing ones in any case.\n\n"
        "Examples:\n"
        "  raywarden status -n ml\n"
        "  raywarden status example -o json | jq .waiting\n"};
