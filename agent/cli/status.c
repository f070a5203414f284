/* raywarden status: one look at a cluster, as tables or JSON. */
#include <stdio.h>

#include "agent/cli/session.h"
#include "agent/view/render.h"
#include "agent/view/report.h"

/* NULL without the pod proxy, which many users may not use, or if the sidecar lacks the route. */
static json_t *ask_sidecar(struct session *session)
{
    const struct pod_with_sidecar *head = find_head(&session->world);
    if (!head || !head->running)
        return NULL;
    AUTO(text) name = {0};
    text_printf(&name, "%s:%d", head->pod.object.name, head->port);
    return session_call(session, (struct kube_request){"get", &pods, name.data, "proxy/status",
                                                       .timeout = 5 * SECOND});
}

static int status(const struct command *command, char **arguments)
{
    AUTO(session) session = {0};
    const char *name = NULL;
    const char *output = "table";
    const struct flag flags[] = {
        SESSION_FLAGS(session),
        {"output", FLAG_CHOICE, &output, "table|json", "(default table)", 'o'},
        {0},
    };
    int exit_code = 0;
    if (!command_parse(command, arguments, flags, &name, &exit_code))
        return exit_code;
    if (!session_open(&session) || !session_watch(&session, name))
        return session_complain(&session);
    AUTO_JSON json_t *sidecar = ask_sidecar(&session);
    if (!world_cluster(&session.world))
        return complain(EXIT_FAILURE, "the cluster has just been deleted");

    AUTO_JSON json_t *report = report_make(&session.world, sidecar, kube_now(&session.kube));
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
        "The cluster may be left out if the namespace has only one. Each check, and the work\n"
        "on each waiting pod, is listed if you may get pods/proxy; the conditions name the "
        "failing\n"
        "checks and the first few pods in any case.\n\n"
        "Examples:\n"
        "  raywarden status -n ml\n"
        "  raywarden status example -o json | jq .waiting\n"};
