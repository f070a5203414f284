/* The stateless actors of Ray's own libraries: helpers, which are ended once they are not in use,
 * and Ray Data's pools, which are made to be restarted. */
#include "agent/work/kinds.h"

struct ruling judge_helpers(const struct site *site)
{
    return judge_actors_of(site, MOVE_LIBRARIES, actors_needs(site));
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
