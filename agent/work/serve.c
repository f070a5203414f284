/* Serve's replicas and proxies, which Serve itself moves. A replica that has no room elsewhere is
 * stopped first, if its deployment can spare it, and comes back on the worker's replacement.
 *
 * Drivers and placement groups are here too, since they move only as parts of a replica, or of a
 * training run. */
#include "agent/work/kinds.h"

int count_drivers(const struct ray_node *node)
{
    return workloads_told(node)->processes.drivers;
}

int count_bundles(const struct ray_node *node)
{
    return workloads_told(node)->resources.bundles;
}

/* The fewest replicas that must serve. A percentage rounds as for workers. */
static int floor_of(const struct site *site, const struct deployment *deployment)
{
    int unavailable = amount_of(site->max_unavailable, deployment->target, false);
    return MAX(1, deployment->target - MAX(unavailable, site->max_unavailable.value > 0));
}

/* How many would have to stop before their successors run. The replicas that it lacks already take
 * any room first. In a drain all are stopped together, once those that had room have left. */
static int count_to_stop(const struct site *site, const struct deployment *deployment)
{
    bool all = site->draining ? deployment->homeless : deployment->serving < deployment->target;
    return all ? deployment->here : deployment->homeless;
}

static enum why obstacle_to_stopping(const struct site *site, const struct deployment *deployment)
{
    int left = deployment->serving - count_to_stop(site, deployment);
    if (left >= floor_of(site, deployment))
        return site->may_stop ? WHY_NONE : WHY_NO_ROOM;
    if (deployment->serving < deployment->target)
        return WHY_SHORT;
    return left > 0 ? WHY_PAST_BUDGET : WHY_ONLY_REPLICA;
}

struct ruling judge_deployment(const struct site *site, const struct deployment *deployment)
{
    const char *name = deployment->name;
    if (*site->report->serve_error)
        return (struct ruling){VERDICT_BLOCKED, WHY_ERROR, name, site->report->serve_error};
    /* A successor takes the room that its own replica would then seem to lack. */
    if (deployment->target < 0 || !deployment->room ||
        (site->draining && deployment->homeless && !deployment->migrating))
        return (struct ruling){VERDICT_UNKNOWN};
    if (site->draining && deployment->start)
        return (struct ruling){VERDICT_MOVE, WHY_STARTING, name, deployment->start->message};

    bool stops = count_to_stop(site, deployment);
    enum why obstacle = stops ? obstacle_to_stopping(site, deployment) : WHY_NONE;
    if (obstacle || deployment->room < site->room)
        return (struct ruling){VERDICT_BLOCKED, obstacle ?: WHY_ROOM_ONLY_ON_OLD, name};
    enum why doing = stops ? WHY_STOPPING : WHY_MOVING;
    return (struct ruling){VERDICT_MOVE, site->draining ? doing : WHY_NONE, name};
}

struct ruling judge_serve(const struct site *site)
{
    struct ruling ruling = judge_actors_of(site, MOVE_SERVE, actors_needs(site));
    if (site->report && site->allowed)
        FOR_EACH (deployment, site->report->deployments)
            ruling = ruling_worse(ruling, judge_deployment(site, deployment));
    return ruling;
}

/* In a drain the parts are just waited for, since for a moment they outlive their replica. */
static struct ruling judge_parts(const struct site *site, int count, unsigned needs)
{
    if (!count || site->draining || !needs)
        return (struct ruling){count ? VERDICT_WAIT : VERDICT_CLEAR};
    return ruling_of_mover(site, needs & (MOVE_SERVE | MOVE_TRAINING));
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
    if (count_bundles(site->node) > site->report->bundles)
        return ruling_worse(ruling, (struct ruling){VERDICT_BLOCKED, WHY_FOREIGN_BUNDLE});
    if (*site->report->serve_error)
        return ruling_worse(ruling, (struct ruling){VERDICT_BLOCKED, WHY_BUNDLE_ERROR,
                                                    .detail = site->report->serve_error});
    ruling.movable = site->report->bundles;
    return ruling;
}

/* Serve stops a replica at the deadline even if no new one is up, and takes 0 for "now". */
void evacuate_serve(struct evacuations *moves, const struct site *site, unsigned wanted)
{
    millis told = site->node->workloads->resources.deadline;
    if (!(wanted & MOVE_SERVE))
        return;
    LAST(*moves)->serve_deadline =
        earlier_deadline(earlier_deadline(told, site->deadline), DISTANT_DEADLINE);
    if (site->report)
        FOR_EACH (deployment, site->report->deployments)
            if (judge_deployment(site, deployment).why == WHY_STOPPING)
                *APPEND(LAST(*moves)->stops) =
                    (struct stop){deployment, floor_of(site, deployment)};
}
