/* raywarden replace: asks the sidecar to replace some workers, or the head. */
#include <stdio.h>

#include "agent/cli/session.h"
#include "agent/model/names.h"
#include "agent/view/rollout.h"

static bool is_of_ray(const json_t *pod, struct error *error)
{
    return (ANY_WORD(same, json_label(pod, LABEL_NODE_TYPE), "worker", "head") &&
            *json_label(pod, LABEL_CLUSTER)) ||
           fail(error, "%s is not a worker of a RayCluster, or its head", json_name(pod));
}

static void print_outcome(struct session *session, const json_t *pod, bool despite_pause, bool now)
{
    const char *name = json_name(pod);
    const char *owner = json_label(pod, LABEL_CLUSTER);
    const struct cluster *cluster = world_cluster(&session->world);
    if (!now && json_instant_at(pod, "metadata.deletionTimestamp")) {
        printf("pod/%s is already being deleted\n", name);
        return;
    }
    if (!cluster || !same(cluster->object.name, owner)) {
        AUTO_JSON json_t *found = session_find_cluster(session, owner);
        if (!found) {
            printf("pod/%s annotated\n", name);
            complain(0, "warning: cannot tell whether %s will be replaced: %s", name,
                     session->error.message);
            return;
        }
        session_find_head(session);
    }
    struct error obstacle;
    bool head = same(json_label(pod, LABEL_NODE_TYPE), "head");
    bool clear =
        group_can_replace(&session->world, head ? HEAD_GROUP : json_label(pod, "ray.io/group"),
                          despite_pause, &obstacle);
    printf("pod/%s %s%s\n", name,
           clear ? "will be replaced" : "annotated, but not being replaced yet",
           clear && head && !now ? " once nothing would end with it" : "");
    if (!clear)
        complain(0, "warning: %s", obstacle.message);
}

/* With `whole`, the other hosts of its replica too: one that is left Terminating must not wait once
 * the one that was named has gone. */
static bool add_worker(struct session *session, json_t *workers, json_t *pod, bool whole)
{
    const char *replica = json_label(pod, LABEL_REPLICA);
    if (!whole || !*replica)
        return json_array_append(workers, pod) == 0;

    AUTO(text) query = text_of("labelSelector=" LABEL_REPLICA "%%3D%s", replica);
    AUTO_JSON json_t *hosts =
        session_call(session, (struct kube_request){"list", &pods, .query = query.data});
    return json_array_extend(workers, json_at(hosts, "items")) == 0;
}

static int replace(const struct command *command, char **arguments)
{
    AUTO(session) session = {0};
    bool despite_pause = false;
    bool now = false;
    const struct flag flags[] = {
        SESSION_FLAGS(session),
        {DESPITE_PAUSE, FLAG_SWITCH, &despite_pause, .help = "even while the group is paused"},
        {REPLACE_NOW, FLAG_SWITCH, &now, .help = "give up their work, whatever the budgets say"},
        {0},
    };
    command_parse(command, arguments, flags, NULL);
    if (!*arguments)
        return complain(EXIT_USAGE, "a pod is needed; see --help");
    if (!session_open(&session))
        return session_complain(&session);

    AUTO_JSON json_t *workers = json_array();
    for (char **name = arguments; *name; name++) {
        AUTO_JSON json_t *pod = session_get(&session, &pods, *name);
        if (!pod || !is_of_ray(pod, &session.error) || !add_worker(&session, workers, pod, now))
            return complain(EXIT_FAILURE, "%s; nothing was changed", session.error.message);
    }
    const char *value = despite_pause ? DESPITE_PAUSE : "true";
    AUTO_JSON json_t *annotations = json_pack("{ss}", KEY_REPLACE, now ? REPLACE_NOW : value);
    JSON_FOR_EACH (pod, workers) {
        AUTO_JSON json_t *changed = session_annotate(&session, &pods, pod, annotations);
        if (!changed)
            return session_complain(&session);
        print_outcome(&session, changed, despite_pause || now, now);
    }
    return EXIT_SUCCESS;
}

const struct command replace_command = {
    "replace",
    "Drain and replace these workers, or replace the head once it is idle",
    "POD...",
    .run = replace,
    .many_operands = true,
    .details = "It returns at once. The sidecar does the rest, within the group's budget.\n"
               "If something stands in its way, a warning says what, and the pod waits for that.\n"
               "--now also ends the wait of a pod that is draining or Terminating.\n\n"
               "Example:\n"
               "  raywarden replace example-workers-worker-x7k2p && raywarden rollout status\n"};
