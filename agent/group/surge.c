/* Extra replicas during a rollout. Every change of `replicas` carries the record that explains it
 * in the same patch, so neither is ever seen without the other.
 *
 * The autoscaler would take an idle extra replica away again, so under it minReplicas is raised
 * too. It never writes that, and `replicas` stays its to change.
 *
 * While a worker drains, autoscaler v2 adds one more to keep minReplicas, if maxReplicas allows.
 * If the record is deleted in mid-surge, minReplicas stays raised until the user applies it again.
 *
 * A user who sets either field to the very number that a surge has set changes nothing in the spec.
 * That shows only after `kubectl apply` or another server-side apply, and not after Argo CD's.
 *
 * A surge ends only if the pods to be listed are unchanged. If one is deleted and replaced between
 * that read and the operator's next look, the operator removes another, which only its hook
 * protects. */
#include "agent/group/rollout.h"

/* Something that resets `replicas` this often is a controller, and is not fought. */
#define MAX_UNDOINGS 3

/* How long a raised minReplicas stands before it makes way for workers that have become idle. */
#define GIVE_WAY_TIME (5 * MINUTE)

/* The extra pods outlive a reset of minReplicas, so they are remembered and not added twice. */
static bool notice_new_minimum(struct group_state *state, const struct group *group)
{
    struct min_surge *surge = &state->min_surge;
    bool applied = !surge->reset && group->min_applied_at && group->min_applied_at >= surge->since;
    int expected = surge->reset ? surge->base : surge->size + surge->extra;
    if (group->repeated || (group->min_replicas == expected && !applied))
        return false;
    state->surges_undone += surge->base == group->min_replicas || applied;
    surge->base = group->min_replicas;
    surge->size = MAX(surge->size, surge->base);
    surge->reset = true;
    if (state->surges_undone >= MAX_UNDOINGS)
        *surge = (struct min_surge){0};
    return true;
}

bool surge_notice_undoing(struct group_state *state, const struct group *group)
{
    if (state->min_surge.extra)
        return notice_new_minimum(state, group);
    bool applied = group->applied_at && group->applied_at >= state->surge.since;
    if (!state->surge.raised || group->repeated ||
        (state->surge.raised == group->replicas && !applied))
        return false;
    state->surges_undone += state->surge.base == group->replicas || applied;
    state->surge = (struct surge){0};
    return true;
}

/* `extra` is what the group is taken to have already. */
static enum no_surge why_no_surge(const struct rollout *rollout, int extra)
{
    if (rollout->cluster->under_kueue)
        return NO_SURGE_KUEUE;
    if (rollout->cluster->left_to_service)
        return NO_SURGE_RAY_SERVICE;
    if (rollout->settings->evict)
        return NO_SURGE_EVICT;
    if (rollout->state->surges_undone >= MAX_UNDOINGS)
        return rollout->cluster->autoscaled ? NO_SURGE_MINIMUM_RESET : NO_SURGE_REPLICAS_RESET;
    if ((rollout->surge_overdue || rollout->state->surge_given_up) &&
        rollout->settings->max_unavailable.value)
        return NO_SURGE_UNSCHEDULED;
    return rollout->size >= rollout->group->max_replicas - extra ? NO_SURGE_AT_MAXIMUM
                                                                 : SURGE_POSSIBLE;
}

millis quiet_since(const struct rollout *rollout)
{
    const struct group_state *state = rollout->state;
    return MAX(MAX(state->surge.since, state->min_surge.since), rollout->world->pods.shrunk_at);
}

/* For the operator a Terminating pod counts until it is gone. */
static int count_missing(const struct rollout *rollout)
{
    return rollout->size + rollout->extra - (int)rollout->replicas.count;
}

/* A quota keeps a pod from being made at all. */
void surge_survey(struct rollout *rollout)
{
    millis long_ago = rollout->now - patience_for_room(rollout->settings);
    int stuck = COUNT(replica, rollout->replicas,
                      ANY(worker, replica->workers,
                          !*worker->pod->host && !worker->pod->running_since &&
                              worker->pod->created_at < long_ago));
    stuck += quiet_since(rollout) < long_ago ? MAX(0, count_missing(rollout)) : 0;
    rollout->surge_overdue = rollout->extra && stuck >= rollout->extra;
    enum no_surge why = why_no_surge(rollout, rollout->extra);
    FOR_EACH (replica, rollout->replicas)
        replica->no_surge = why;
}

void surge_reconsider(struct rollout *rollout)
{
    struct group_state *state = rollout->state;
    enum about wait = rollout->progress->wait.about;
    bool goes_on = rollout->surge_overdue && ANY(replica, rollout->replicas, replica->admitted_at);
    bool stands = wait >= WAIT_KEPT_BY_WHEN && wait <= WAIT_KEPT_UNMOVED;
    bool given_up =
        (state->surge_given_up || goes_on) && !stands && rollout->settings->max_unavailable.value;
    rollout->situation->record.changed |= given_up != state->surge_given_up;
    state->surge_given_up = given_up;
}

struct budget surge_budget(struct rollout *rollout)
{
    enum no_surge why = why_no_surge(rollout, 0);
    int size = rollout->group->removed ? (int)rollout->replicas.count : rollout->size;
    struct budget budget =
        budget_of(rollout->settings, size, why ? 0 : rollout->group->max_replicas - rollout->size);
    if (rollout->group->removed) /* no surge can stand in for its workers */
        budget.unavailable = MAX(budget.unavailable, 1);
    if (!why || !rollout->settings->max_surge.value || !rollout->due)
        return budget;

    plan_warn(rollout->plan,
              (struct remark){WARN_SURGE_IGNORED, .group = rollout->group, .no_surge = why});
    if (!budget.unavailable && !rollout->extra)
        progress_wait(rollout->progress, (struct remark){WAIT_NO_BUDGET, .no_surge = why});
    return budget;
}

static void set_minimum(struct rollout *rollout, struct action *action, int size, int extra,
                        int replicas)
{
    struct group_state *state = rollout->state;
    const struct min_surge stored = state->min_surge;
    int base = stored.extra ? stored.base : rollout->group->min_replicas;

    action->replicas = replicas;
    action->min_replicas = extra ? size + extra : base;
    state->min_surge = (struct min_surge){base, size, extra, .since = rollout->now};
    free(action->record);
    action->record = record_format(&rollout->situation->record, rollout->cluster);
    state->min_surge = stored;
}

/* Sets minReplicas, so that no pod is made or has to go for that. */
static void keep_replicas(struct rollout *rollout, int size, int extra)
{
    const struct group *group = rollout->group;
    set_minimum(rollout, plan_action(rollout->plan, ACTION_SCALE, group), size, extra,
                MAX(group->replicas, MIN(group->min_replicas, group->max_replicas)));
}

static void set_extra(struct rollout *rollout, struct action *action, int extra)
{
    struct group_state *state = rollout->state;
    if (state->min_surge.extra || (rollout->cluster->autoscaled && !state->surge.raised)) {
        int size = extra > rollout->extra ? rollout->size : state->min_surge.size;
        set_minimum(rollout, action, size, extra, rollout->size + extra);
        return;
    }
    const struct surge stored = state->surge;
    int base = stored.raised ? stored.base : rollout->group->replicas;

    action->replicas = extra ? rollout->size + extra : base;
    action->min_replicas = rollout->group->min_replicas;
    state->surge = (struct surge){base, extra ? action->replicas : 0, rollout->now};
    action->record = record_format(&rollout->situation->record, rollout->cluster);
    state->surge = stored; /* until this action is done, others must not store its record */
}

static void scale(struct rollout *rollout, int extra)
{
    set_extra(rollout, plan_action(rollout->plan, ACTION_SCALE, rollout->group), extra);
}

void surge_give_way(struct rollout *rollout)
{
    const struct min_surge *surge = &rollout->state->min_surge;
    if (!surge->extra || surge->reset)
        return;
    int idle = COUNT(replica, rollout->replicas,
                     replica->up && replica_is_idle(replica) && !replica_is_leaving(replica));
    int needed = MAX(surge->base, rollout->size + rollout->extra - idle);

    /* The operator ignores a cluster with a minReplicas above its maxReplicas. */
    if (rollout->extra < surge->extra)
        keep_replicas(rollout, surge->size, rollout->extra);
    else if (needed < surge->size && rollout->now > surge->since + GIVE_WAY_TIME)
        keep_replicas(rollout, needed, rollout->extra);
}

bool surge_ends_by_autoscaler(const struct rollout *rollout)
{
    return rollout->cluster->autoscaled && rollout->state->min_surge.extra;
}

/* The autoscaler removes a spare replica once it is idle, but not one that never came up. */
static bool all_have_started(const struct rollout *rollout)
{
    return !ANY(replica, rollout->replicas,
                replica->stage == STAGE_STAYING &&
                    (replica_has(replica, PRESENCE_AWAITED) || replica_has_ended(replica))) &&
           (int)rollout->replicas.count >= rollout->size + rollout->extra;
}

void surge_adjust(struct rollout *rollout, struct budget budget)
{
    /* Old replicas beyond the group's size need no heirs: the operator is about to delete them. */
    int wanted = MIN(budget.surge, MIN(rollout->due, rollout->size));
    int missing = count_missing(rollout);
    int surplus = rollout->extra - count_needing_heirs(rollout);
    const struct surge *surge = &rollout->state->surge;
    const struct min_surge *min_surge = &rollout->state->min_surge;

    if (wanted > rollout->extra)
        scale(rollout, wanted);
    else if (min_surge->reset)
        keep_replicas(rollout, min_surge->size, wanted);
    /* With a pod too many, the operator deletes the first in its list, busy or not. So `replicas`
     * is lowered on its own only when the pods that it stands for are not coming. */
    else if (surplus > 0 && missing > 0 && rollout->now > quiet_since(rollout) + CREATION_TIME)
        scale(rollout, rollout->extra - MIN(surplus, missing));
    else if (surplus > 0 && surge_ends_by_autoscaler(rollout) && all_have_started(rollout))
        keep_replicas(rollout, min_surge->size, count_needing_heirs(rollout));
    else if (surge->raised && !rollout->extra) /* minReplicas or maxReplicas has swallowed it */
        scale(rollout, 0);
}

void surge_shrink_with(struct rollout *rollout, struct action *list, int count)
{
    int still_due = MAX(0, count_needing_heirs(rollout) - count);
    int extra = MAX(rollout->extra - count, MIN(rollout->extra, still_due));
    if (extra < rollout->extra)
        set_extra(rollout, list, extra);
}
