/* Objects whose primary copy is on the node. */
#include "agent/work/kinds.h"

int count_objects(const struct ray_node *node)
{
    return node->activity.objects && (node->activity.draining || !node->activity.idle);
}

struct ruling judge_objects(const struct site *site)
{
    if (!count_objects(site->node))
        return (struct ruling){VERDICT_CLEAR};
    /* Results are mostly fetched and dropped at once, so only a deadline is a reason to copy them
     * before the last task has ended. */
    if (!site->quiet && !(site->deadline && site->allowed & MOVE_OBJECTS))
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
