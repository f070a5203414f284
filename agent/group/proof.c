/* A worker joins only a head with the same Ray and Python, and most images' names tell neither. So
 * until one worker with a new image has joined, the whole cluster risks no other for it.
 *
 * No surge is made for that unless max-surge asks for one: a GitOps tool would undo it, and the
 * operator would then delete a worker of its own choice. */
#include "agent/group/rollout.h"
#include "agent/model/image.h"

/* A webhook may have given a pod another image than its template names. */
static bool has_joined_with_it(const struct rollout *rollout, const struct worker *worker)
{
    const struct group *group = rollout->group;
    return (worker->nodes.count || worker->ended) &&
           (worker->pod->image == group->image ||
            (worker->replica->group == group &&
             pod_age(worker->pod, group, rollout->since) == AGE_CURRENT));
}

static bool is_proven(const struct rollout *rollout)
{
    const struct pod *head = rollout->plan->head.pod;
    return !ANY(replica, rollout->replicas, replica->intent.heeds & BRAKE_FAILURES) ||
           (head && head->image == rollout->group->image) ||
           tag_names_ray(rollout->group->ray_tag, rollout->world->ray.version) ||
           ANY(worker, rollout->plan->workers, has_joined_with_it(rollout, worker));
}

/* A surge's pod that finds no room must not be waited for: only an old worker can make that. */
static bool is_on_trial(const struct rollout *rollout, const struct worker *worker)
{
    const struct pod *pod = worker->pod;
    if (worker->replica->intent.replaces)
        return pod->drain_annotated_at;
    return *pod->host || !*pod->failure || !is_surging(rollout->state);
}

void proof_begin(struct rollout *rollout)
{
    bool pod_is_coming =
        (int)rollout->replicas.count < group_size(rollout->group, rollout->group->replicas) &&
        rollout->now < quiet_since(rollout) + CREATION_TIME;
    rollout->unproven = !is_proven(rollout);
    rollout->situation->proving |=
        rollout->unproven &&
        (pod_is_coming || ANY(worker, rollout->workers, is_on_trial(rollout, worker)));
}
