/* raywarden status: one look at a cluster, as tables or JSON. */
#include <stdio.h>

#include "agent/cli/session.h"
#include "agent/model/names.h"
#include "agent/view/render.h"
#include "agent/view/report.h"

static int print_all(struct session *session, bool as_json)
{
    struct world *world = &session->world;
    AUTO_JSON json_t *clusters = session_list_all(session, &rayclusters, "");
    if (!clusters)
        return session_complain(session);
    /* Without the right to list them, the conditions are taken at their word. */
    AUTO_JSON json_t *heads = session_list_all(session, &pods, LABEL_NODE_TYPE "=head");
    AUTO_JSON json_t *summaries = json_array();
    JSON_FOR_EACH (cluster, clusters) {
        const char *namespace = json_text_at(cluster, "metadata.namespace");
        table_clear(&world->clusters);
        table_clear(&world->pods);
        table_put(&world->clusters, cluster, session->call.date);
        world->pods.synced = heads;
        JSON_FOR_EACH (head, heads)
            if (same(json_text_at(head, "metadata.namespace"), namespace) &&
                same(json_label(head, LABEL_CLUSTER), world_cluster(world)->object.name))
                table_put(&world->pods, head, session->call.date);
        session->kube.namespace = namespace;
        session_read_lease(session);
        json_array_append_new(summaries, summary_make(world, namespace));
    }
    if (!json_array_size(summaries) && !as_json)
        return complain(EXIT_SUCCESS, "there is no RayCluster in any namespace");
    print_result(summaries, as_json, text_add_summaries);
    return EXIT_SUCCESS;
}

static int status(const struct command *command, char **arguments)
{
    AUTO(session) session = {0};
    const char *name = NULL;
    const char *output = "table";
    bool all = false;
    bool watch = false;
    const struct flag flags[] = {
        SESSION_FLAGS(session),
        {"output", FLAG_CHOICE, &output, "table|json", "the format (default table)", 'o'},
        {"all-namespaces", FLAG_SWITCH, &all, NULL, "one line for every cluster", 'A'},
        {"watch", FLAG_SWITCH, &watch, NULL,
         "then follow the rollout, and end as rollout status does", 'w'},
        {0},
    };
    command_parse(command, arguments, flags, &name);
    bool as_json = same(output, "json");
    if (all && name)
        return complain(EXIT_USAGE, "-A shows every cluster, so it takes no name");
    if (watch && (all || as_json))
        return complain(EXIT_USAGE,
                        "--watch follows one cluster, and goes with neither -A nor -o json");
    if (!session_open(&session) || (!all && !session_watch(&session, name)))
        return session_complain(&session);
    if (all)
        return print_all(&session, as_json);
    AUTO_JSON json_t *sidecar = session_ask_sidecar(&session, "/status");
    if (!world_cluster(&session.world))
        return complain(EXIT_FAILURE, "the cluster has just been deleted");

    AUTO_JSON json_t *report = report_make(&session.world, sidecar, kube_now(&session.kube));
    print_result(report, as_json, text_add_report);
    if (!watch)
        return EXIT_SUCCESS;
    puts("");
    return follow_rollout(&session, true, 0, 0);
}

const struct command status_command = {
    "status", "Show a cluster's health, groups and waiting pods", "[CLUSTER]", .run = status,
    .details = CLUSTER_HELP
    "Each check, and the work on each waiting pod, is listed if you may get pods/proxy; the\n"
    "conditions name the failing checks and the first few pods in any case.\n\n"
    "Examples:\n"
    "  raywarden status -n ml --watch\n"
    "  raywarden status -A\n"
    "  raywarden status example -o json | jq .waiting\n"};
