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
 * never going to fit, so it is not awaited for good. Nor is a mover that keeps failing. */
static const struct start *start_on_worker(const struct rollout *rollout,
                                           const struct worker *worker)
{
    static const struct start unknown = {.deployment = "some deployment"};
    const struct report *report = &rollout->world->report;
    millis long_ago = rollout->now - patience_for_room(rollout->settings);
    bool awaits = is_made_for_replica(rollout, worker);
    bool patient = awaits && ANY(node, worker->nodes, node->started_at > long_ago);
    if (!serve_is_in_view(rollout->world))
        return patient || (awaits && !failed(&report->error)) ? &unknown : NULL;
    return FIND(start, report->starts,
                start->placed ? ANY(node, worker->nodes, same_node(&start->node, &node->id))
                              : patient);
}

const struct start *start_on(const struct rollout *rollout, const struct replica *replica)
{
    const struct start *start = NULL;
    FOR_EACH (worker, replica->workers)
        start = start ?: start_on_worker(rollout, worker);
    return start;
}

static millis find_awaited_since(const struct rollout *rollout)
{
    const struct report *report = &rollout->world->report;
    millis since = rollout->state->awaited_since;
    bool in_view = serve_is_in_view(rollout->world);
    bool migrating = ANY(worker, rollout->workers,
                         worker_is_leaving(worker) && worker->judgement.needs & MOVE_SERVE);
    bool whole = rollout->tally.available + rollout->tally.unavailable_old >= rollout->size;
    if (!rollout->state->rolling || rollout->group->removed)
        return 0;
    if (migrating && in_view && ANY(start, report->starts, !start->placed))
        return since ?: whole_seconds(rollout->now);
    bool over = whole || (in_view && !report->starts.count);
    return over && !migrating && rollout->situation->ray_in_view ? 0 : since;
}

void serving_follow(struct rollout *rollout)
{
    struct group_state *state = rollout->state;
    millis awaited_since = find_awaited_since(rollout);
    rollout->situation->record.changed |= awaited_since != state->awaited_since;
    state->awaited_since = awaited_since;
    rollout->plan->awaits_replica |=
        state->rolling && rollout->settings->move &&
        ANY(worker, rollout->workers,
            is_made_for_replica(rollout, worker) ||
                (worker->replica->stage == STAGE_STAYING && start_on_worker(rollout, worker)));
}
