/* Serve's replicas and proxies, which Serve itself moves. Drivers and placement groups are here
 * too, since they move only as parts of a replica. */
#include "agent/work/kinds.h"

int count_drivers(const struct ray_node *node)
{
    return workloads_told(node)->processes.drivers;
}

int count_bundles(const struct ray_node *node)
{
    return workloads_told(node)->resources.bundles;
}

struct ruling judge_serve(const struct site *site)
{
    return judge_actors_of(site, MOVE_SERVE, actors_needs(site));
}

/* In a drain the parts are just waited for, since for a moment they outlive their replica. */
static struct ruling judge_parts(const struct site *site, int count, unsigned needs)
{
    if (!count || site->draining || !needs)
        return (struct ruling){count ? VERDICT_WAIT : VERDICT_CLEAR};
    return ruling_of_mover(site, needs & MOVE_SERVE);
}

struct ruling judge_drivers(const struct site *site)
{
    int count = count_drivers(site->node);
    struct ruling ruling = judge_parts(site, count, actors_needs(site) & MOVE_SERVE);
    if (ruling.verdict != VERDICT_MOVE)
        return ruling;
    if (count > site->report->serve_drivers + site->report->unknown_drivers)
        return ruling_worse(ruling, (struct ruling){VERDICT_BLOCKED, WHY_FOREIGN_DRIVER});
    ruling.movable = site->report->serve_drivers;
    ruling.verdict = count > ruling.movable ? VERDICT_UNKNOWN : VERDICT_MOVE;
    return ruling;
}

bool bundles_go_with_actors(const struct ray_node *node)
{
    return !node->may_have_serve_bundles && !workloads_told(node)->resources.shared;
}

/* Those of passing actors, as of Tune's trials, go with them, or are freed. */
struct ruling judge_bundles(const struct site *site)
{
    if (is_passing(site) && bundles_go_with_actors(site->node))
        return (struct ruling){VERDICT_CLEAR, .movable = count_bundles(site->node)};

    struct ruling ruling = judge_parts(site, count_bundles(site->node), actors_needs(site));
    if (ruling.verdict != VERDICT_MOVE)
        return ruling;
    if (count_bundles(site->node) > site->report->serve_bundles)
        return ruling_worse(ruling, (struct ruling){VERDICT_BLOCKED, WHY_FOREIGN_BUNDLE});
    if (*site->report->serve_error)
        return ruling_worse(ruling, (struct ruling){VERDICT_BLOCKED, WHY_BUNDLE_ERROR,
                                                    .detail = site->report->serve_error});
    ruling.movable = site->report->serve_bundles;
    return ruling;
}

/* Serve stops a replica at the deadline even if no new one is up, and takes 0 for "now". */
void evacuate_serve(struct evacuations *moves, const struct site *site, unsigned wanted)
{
    millis told = site->node->workloads->resources.deadline;
    if (wanted & MOVE_SERVE)
        LAST(*moves)->serve_deadline =
            earlier_deadline(earlier_deadline(told, site->deadline), DISTANT_DEADLINE);
}
