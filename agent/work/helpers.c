/* The actors that Ray's own libraries have no more use for. */
#include "agent/work/kinds.h"

struct ruling judge_helpers(const struct site *site)
{
    /* From Ray 2.60, Ray Data stops using its actors on a draining node, but keeps them. */
    bool idled = site->draining && site->node->has_map_workers && count_actors(site->node) &&
                 !version_is_before(site->ray->version, 2, 60);
    return judge_actors_of(site, MOVE_LIBRARIES, idled ? MOVE_LIBRARIES : actors_needs(site));
}

/* Any other process might make a new helper, tied to this node, where it could never start. */
static bool has_only_helpers(const struct site *site)
{
    return !ANY(actor, site->report->actors, actor->way != WAY_END) &&
           !site->node->workloads->processes.tasks && !count_drivers(site->node) &&
           !count_unseen(site->node);
}

void evacuate_helpers(struct evacuations *moves, const struct site *site, UNUSED unsigned wanted)
{
    if (site->report)
        FOR_EACH (actor, site->report->actors)
            if (actor->kind == MOVE_LIBRARIES && judge_actor(site, actor).verdict == VERDICT_MOVE &&
                (actor->way != WAY_END || has_only_helpers(site)))
                *APPEND(LAST(*moves)->restarts) = actor;
}
