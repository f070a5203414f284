#include "agent/apply/sweep.h"

#define RETRY_TIME (10 * SECOND)

/* A hook goes by its own pod's settings, and so may have made a group without fault tolerance. */
static bool may_have_left_group(const struct ray_node *node, bool fault_tolerant)
{
    return !node->alive && !node->head && !node->swept &&
           (fault_tolerant || workloads_told(node)->resources.holds & HOLD_GROUP);
}

void sweep_follow(struct sweep *sweep, const struct ray *ray, bool fault_tolerant)
{
    if (sweep->drain.call)
        return;
    const struct ray_node *last = NULL;
    FOR_EACH (node, ray->nodes)
        if (may_have_left_group(node, fault_tolerant) && (!last || node->ended_at > last->ended_at))
            last = node;
    sweep->wanted = last;
    if (last)
        sweep->node = (struct ray_node){.id = last->id, .ip = ""};
}

bool sweep_next(struct sweep *sweep, millis now)
{
    if (!sweep->wanted || now < sweep->retry_at)
        return false;
    sweep->wanted = false;
    sweep->drain.call = CALL_REMOVE_GROUP;
    return true;
}

void sweep_conclude(struct sweep *sweep, struct ray *ray, const struct ray_answer *answer,
                    millis now)
{
    struct ray_node *node = FIND(each, ray->nodes, same_node(&each->id, &sweep->node.id));
    sweep->drain.call = CALL_NONE;
    if (answer->error)
        sweep->retry_at = now + RETRY_TIME;
    else if (node)
        node->swept = true;
}
