/* A group that was taken out of the spec may have been renamed. So its workers wait for those that
 * were made since, which are the room for their work. */
#include "agent/group/rollout.h"

/* A pod that cannot be scheduled may need the very room that the old ones take. */
static bool is_awaited(const struct rollout *rollout, const struct worker *worker, millis since)
{
    const struct pod *pod = worker->pod;
    const struct group *group = worker->replica->group;
    return group && !group->removed && pod->created_at >= since && !worker->ended &&
           !worker_is_leaving(worker) && !(worker->nodes.count && pod->ready_since) &&
           (*pod->host || rollout->now < pod->created_at + patience_for_room(rollout->settings));
}

static bool lacks_pods(const struct rollout *rollout, const struct group *group)
{
    return rollout->now < group->revision_seen_at + CREATION_TIME &&
           (int)replicas_of_group(rollout->plan->replicas, group).count <
               group_size(group, group->replicas);
}

struct remark find_awaited_heir(const struct rollout *rollout)
{
    millis since = 0;
    FOR_EACH (worker, rollout->workers)
        since = MAX(since, worker->pod->created_at);
    const struct worker *heir =
        FIND(each, rollout->plan->workers, is_awaited(rollout, each, since));
    if (heir && *heir->pod->failure)
        return (struct remark){WAIT_FAILING_WORKER, .worker = heir};
    if (heir)
        return (struct remark){WAIT_NEW_WORKER, heir->pod->object.name};
    bool coming = ANY(group, rollout->cluster->groups, lacks_pods(rollout, group));
    return (struct remark){coming ? WAIT_CREATION : WAIT_NONE, .detail = ""};
}
