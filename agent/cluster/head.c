#include "agent/cluster/head.h"

#include <limits.h>

bool head_follow(struct plan *plan, struct record *record)
{
    const struct cluster *cluster = world_cluster(plan->world);
    const struct pod *head = world_own_head(plan->world);
    const char *version = plan->world->ray.version;
    if (head && head->launch && version_is_before(head->launch->operator_version, 1, 4))
        plan_warn(plan, (struct remark){WARN_OLD_KUBERAY, head->launch->operator_version});
    if (version_is_before(version, 2, 39))
        plan_warn(plan, (struct remark){WARN_OLD_RAY, version});
    if (version_is_before(version, LONG_MAX, 0) && !version_is_before(version, 2, 62))
        plan_warn(plan, (struct remark){WARN_NEW_RAY, version});
    plan->old_head = head && record_head_changed(record, cluster, head) && !cluster->recreates &&
                     !cluster->under_ray_service;
    if (plan->old_head)
        plan_warn(plan, (struct remark){WARN_HEAD_CHANGED, head->object.name});
    return record_head_outdated(record, cluster, version);
}
