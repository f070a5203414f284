/* A new worker is available only once the Serve replica that it was made for runs. Only the mover
 * sees that. So the record says since when a replica has been waiting for one, and until the group
 * is whole the mover is kept at work, even after a crash. */
#include "agent/group/rollout.h"

static bool serve_is_in_view(const struct world *world)
{
    return report_is_fresh(&world->report, world->uptime) && world->report.knows_serve;
}

static bool is_made_for_replica(const struct rollout *rollout, const struct worker *worker)
{
    millis awaited_since = rollout->state->awaited_since;
    return awaited_since && rollout->settings->move && worker->nodes.count &&
           worker->replica->stage == STAGE_STAYING && worker->pod->created_at >= awaited_since;
}

/* A replica has no node while its runtime environment is built. But it may also be one that was
 * never going to fit, so it is not awaited for good. */
static const struct start *start_on_worker(const struct rollout *rollout,
                                           const struct worker *worker)
{
    static const struct start unknown = {.deployment = "some deployment"};
    const struct report *report = &rollout->world->report;
    bool awaits = is_made_for_replica(rollout, worker);
    if (!serve_is_in_view(rollout->world))
        return awaits && !failed(&report->error) ? &unknown : NULL;
    return FIND(start, report->starts,
                ANY(node, worker->nodes,
                    start->placed
                        ? same_node(&start->node, &node->id)
                        : awaits && rollout->now <
                                        node->started_at + patience_for_room(rollout->settings)));
}

const struct start *start_on(const struct rollout *rollout, const struct replica *replica)
{
    const struct start *start = NULL;
    FOR_EACH (worker, replica->workers)
        start = start ?: start_on_worker(rollout, worker);
    return start;
}

static bool leaves_a_replica_homeless(const struct rollout *rollout)
{
    return serve_is_in_view(rollout->world) &&
           ANY(start, rollout->world->report.starts, !start->placed) &&
           ANY(worker, rollout->workers,
               worker_is_leaving(worker) && worker->judgement.needs & MOVE_SERVE);
}

void serving_follow(struct rollout *rollout)
{
    struct group_state *state = rollout->state;
    const struct tally *tally = &rollout->tally;
    bool whole = tally->available + tally->unavailable_old >= rollout->size;
    bool all_run = serve_is_in_view(rollout->world) && !rollout->world->report.starts.count;
    millis awaited_since = state->awaited_since;
    if (!state->rolling ||
        (rollout->situation->ray_in_view && !tally->leaving && (whole || all_run)))
        awaited_since = 0;
    else if (!awaited_since && leaves_a_replica_homeless(rollout))
        awaited_since = whole_seconds(rollout->now);
    rollout->situation->record.changed |= awaited_since != state->awaited_since;
    state->awaited_since = awaited_since;
    rollout->plan->awaits_replica |=
        ANY(worker, rollout->workers, is_made_for_replica(rollout, worker));
}
