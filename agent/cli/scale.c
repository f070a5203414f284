/* raywarden scale: sets a group's replicas, and has the sidecar choose the workers that go. */
#include <stdio.h>

#include "agent/cli/session.h"
#include "agent/group/scaling.h"
#include "agent/model/names.h"
#include "agent/view/rollout.h"

#define TRIES 5 /* since the status is written often, and that too is a conflict */

/* Gives the group as it was. The write bears the sidecar's name, so that the sidecar gives the
 * groups back to their owner. */
static const struct group *try_scaling(struct session *session, const char *name,
                                       const char *group_name, int replicas)
{
    AUTO_JSON json_t *found = session_find_cluster(session, name);
    if (!found)
        return NULL;
    const struct cluster *cluster = world_cluster(&session->world);
    const struct group *group = cluster_typed_group(cluster, group_name, &session->error);
    AUTO_JSON json_t *patch =
        group ? scaling_patch(cluster, group, replicas, session->call.date, &session->error) : NULL;
    if (!patch)
        return NULL;
    AUTO_JSON json_t *changed =
        session_call(session, (struct kube_request){"patch", &rayclusters, cluster->object.name,
                                                    .query = "fieldManager=" FIELD_MANAGER,
                                                    .patch_type = JSON_PATCH, .body = patch});
    return changed ? group : NULL;
}

static int scale(const struct command *command, char **arguments)
{
    AUTO(session) session = {0};
    const char *group = NULL;
    const char *name = NULL;
    int replicas = -1;
    const struct flag flags[] = {
        SESSION_FLAGS(session),
        {"replicas", FLAG_COUNT, &replicas, "COUNT", "how many the group is to have"},
        {"cluster", FLAG_TEXT, &name, "CLUSTER", "(default: the namespace's only one)"},
        {0},
    };
    command_parse(command, arguments, flags, &group);
    if (!group || replicas < 0)
        return complain(EXIT_USAGE, "a worker group and --replicas are needed; see --help");
    if (!session_open(&session))
        return session_complain(&session);
    const struct group *scaled = NULL;
    for (int tries = 1; !(scaled = try_scaling(&session, name, group, replicas)); tries++)
        if (session.call.reply.status != 409 || tries == TRIES)
            return session_complain(&session);

    bool shrinks = scaling_shrinks(scaled, replicas);
    printf("raycluster/%s group %s %s\n", world_cluster(&session.world)->object.name, scaled->name,
           shrinks ? "will be scaled down" : "scaled");
    session_find_head(&session);
    if (shrinks && !group_can_replace(&session.world, scaled->name, false, &session.error))
        complain(0, "warning: %s", session.error.message);
    return EXIT_SUCCESS;
}

const struct command scale_command = {
    "scale", "Set a group's replicas, and retire the workers with the least to lose", "GROUP",
    .run = scale,
    .details = CLUSTER_HELP
    "It returns at once. Apply a manifest with the new number only once `rollout status` is\n"
    "done: before that, the operator would choose the workers.\n\n"
    "Example:\n"
    "  raywarden scale gpu --replicas 2 && raywarden rollout status\n"};
