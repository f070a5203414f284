/* Objects whose primary copy is on the node. */
#include "agent/work/kinds.h"

/* Results are mostly fetched and dropped at once. So unless there is a deadline, they are copied
 * only when the last task has been over for this long. */
#define FETCHING_TIME (5 * SECOND)

int count_objects(const struct ray_node *node)
{
    return node->activity.objects && (node->activity.draining || !node->activity.idle);
}

struct ruling judge_objects(const struct site *site)
{
    if (!count_objects(site->node))
        return (struct ruling){VERDICT_CLEAR};
    millis tasks_seen_at = workloads_told(site->node)->tasks_seen_at;
    bool kept = site->quiet && (!tasks_seen_at || site->uptime >= tasks_seen_at + FETCHING_TIME);
    if (!kept && !(site->deadline && site->allowed & MOVE_OBJECTS))
        return (struct ruling){VERDICT_WAIT};

    struct ruling ruling = ruling_of_mover(site, MOVE_OBJECTS);
    const struct node_report *report = site->report;
    if (ruling.verdict != VERDICT_MOVE)
        return ruling;
    if (*report->objects_error)
        return (struct ruling){VERDICT_BLOCKED, WHY_NOT_COPIED, .detail = report->objects_error,
                               .needs = MOVE_OBJECTS};
    if (report->objects_left < 0 || report->objects_copied < 0)
        ruling.verdict = VERDICT_UNKNOWN;
    else if (site->quiet && report->quiet && !report->objects_left)
        ruling.verdict = VERDICT_CLEAR;
    return ruling;
}

void evacuate_objects(struct evacuations *moves, UNUSED const struct site *site, unsigned wanted)
{
    LAST(*moves)->objects = wanted & MOVE_OBJECTS;
}
