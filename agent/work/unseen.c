/* What a raylet has not told of. Since this is a kind of work like any other, no missing, late or
 * unreadable answer can pass for an empty node. */
#include "agent/work/kinds.h"

/* It counts from the inspection's start, so it is longer than the slowest. */
#define INSPECTION_LIFETIME (10 * SECOND)

int count_unseen(const struct ray_node *node)
{
    return workloads_told(node)->error != NULL;
}

struct ruling judge_unseen(const struct site *site)
{
    const struct workloads *told = workloads_told(site->node);
    if (count_unseen(site->node))
        return (struct ruling){VERDICT_WAIT};
    /* Only what it has shown since its drain is all that it will have. */
    bool fresh = told->seen_at && site->uptime <= told->seen_at + INSPECTION_LIFETIME &&
                 (told->resources.draining || !site->node->activity.draining);
    /* GCS may be first to tell of a task's end, and only the raylet shows what that has left. */
    fresh &= !told->processes.tasks || site->node->activity.busy || !site->node->activity.draining;
    return (struct ruling){fresh ? VERDICT_CLEAR : VERDICT_UNKNOWN};
}
