#include "agent/view/outside.h"

void text_add_upgrade(struct text *text, const struct plan *plan)
{
    if (plan->upgrade.about)
        text_add_remark(text, &plan->upgrade);
    if (plan->upgrade.about == WAIT_UPGRADE && world_cluster(plan->world)->left_to_service)
        text_add(text,
                 ", which needs the Role that `raywarden inject` or `attach` now prints for it");
}

bool pod_is_up(const struct cluster *cluster, const struct pod *pod)
{
    return cluster->under_ray_service ? pod->running_since : pod->ready_since;
}

const char *why_not_up(const struct pod *pod)
{
    if (*pod->failure)
        return pod->failure;
    return pod->running_since ? "not Ready" : "not running";
}

int count_replicas_up(const struct cluster *cluster, const struct plan *plan,
                      const struct group *group)
{
    int pods = COUNT(worker, plan->workers,
                     worker->replica->group == group && pod_is_up(cluster, worker->pod) &&
                         !worker_is_leaving(worker));
    return pods / group->hosts;
}

const char *why_stale(const struct world *world)
{
    const struct pod *head = world_own_head(world);
    const json_t *own = cluster_condition(world_cluster(world), HEAD_CONDITION);
    const json_t *operators = cluster_condition(world_cluster(world), "HeadPodReady");
    if (!head || same(json_text_at(operators, "reason"), "HeadPodNotFound"))
        return "there is no head pod";
    if (head->deletion_timestamp)
        return "the head pod is being deleted";
    if (head->launch->sidecar_port && !head->launch->sidecar_runs)
        return "the sidecar is not running";
    if (world->lease_lapsed)
        return "the attached raywarden is not running";
    /* Without a sidecar, raywarden may still be running outside the pod. */
    if (!head->launch->sidecar_port &&
        (json_instant_at(own, "lastTransitionTime") < head->created_at ||
         same(json_text_at(own, "reason"), "Stopping")))
        return "the head pod has no raywarden sidecar";
    /* This is all that shows when the head's node is lost. */
    if (operators && !same(json_text_at(operators, "status"), "True") &&
        same(json_text_at(own, "status"), "True"))
        return "the operator says that the head pod is not ready";
    return NULL;
}
