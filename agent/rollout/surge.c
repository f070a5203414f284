/* Extra replicas during a rollout. Every change of `replicas` carries the record that explains it
 * in the same patch, so neither is ever seen without the other. */
#include "agent/model/names.h"
#include "agent/rollout/rollout.h"

/* Something that resets `replicas` this often is a controller, and is not fought. */
#define MAX_UNDOINGS 3

/* After this long, the operator is taken to be unable to make a missing pod. */
#define CREATION_TIME MINUTE

bool surge_notice_undoing(struct group_state *state, const struct group *group)
{
    bool applied = group->applied_at && group->applied_at >= state->surge.since;
    if (!state->surge.raised || group->repeated ||
        (state->surge.raised == group->replicas && !applied))
        return false;
    state->surges_undone += state->surge.base == group->replicas || applied;
    state->surge = (struct surge){0};
    return true;
}

static const char *why_no_surge(const struct rollout *rollout)
{
    if (rollout->cluster->autoscaled)
        return "the autoscaler owns replicas";
    if (rollout->cluster->under_kueue)
        return "Kueue owns replicas";
    if (rollout->cluster->under_ray_service)
        return "the RayService owns replicas";
    if (rollout->settings.evict)
        return "removal is evict, which never writes the spec";
    if (rollout->state->surges_undone >= MAX_UNDOINGS)
        return "something keeps resetting replicas";
    if (rollout->size >= rollout->group->max_replicas)
        return "maxReplicas leaves no room";
    return NULL;
}

struct budget surge_budget(struct rollout *rollout)
{
    const char *why = why_no_surge(rollout);
    struct budget budget = budget_of(&rollout->settings, rollout->size,
                                     why ? 0 : rollout->group->max_replicas - rollout->size);
    if (!why || !rollout->settings.max_surge.value || !rollout->due)
        return budget;

    plan_warn(rollout->plan, "SurgeIgnored", "group %s: " KEY_PREFIX "max-surge is ignored: %s",
              rollout->group->name, why);
    if (!budget.unavailable && !rollout->extra)
        progress_note(rollout->progress, REASON_NO_BUDGET,
                      "max-unavailable is 0, and max-surge is ignored: %s; raise " KEY_PREFIX
                      "max-unavailable",
                      why);
    return budget;
}

static void set_extra(struct rollout *rollout, struct action *action, int extra)
{
    struct group_state *state = rollout->state;
    const struct surge stored = state->surge;
    int base = stored.raised ? stored.base : rollout->group->replicas;

    action->replicas = extra ? rollout->size + extra : base;
    state->surge = (struct surge){base, extra ? action->replicas : 0, rollout->now};
    action->record = record_format(rollout->record, rollout->cluster);
    state->surge = stored; /* until this action is done, others must not store its record */
}

void surge_adjust(struct rollout *rollout, struct budget budget)
{
    /* Old replicas beyond the group's size need no heirs: the operator is about to delete them. */
    int wanted = MIN(budget.surge, MIN(rollout->due, rollout->size));
    /* For the operator a Terminating pod counts until it is gone. */
    int missing = rollout->size + rollout->extra - (int)rollout->replicas.count;
    int surplus = rollout->extra - rollout->due;
    millis quiet_since = MAX(rollout->state->surge.since, rollout->world->pods.shrunk_at);

    int extra = rollout->extra;
    if (wanted > extra)
        extra = wanted;
    /* With a pod too many, the operator deletes the first in its list, busy or not. So `replicas`
     * is lowered on its own only when the pods that it stands for are not coming. */
    else if (surplus > 0 && missing > 0 && rollout->now > quiet_since + CREATION_TIME)
        extra -= MIN(surplus, missing);
    else if (extra || !rollout->state->surge.raised)
        return; /* otherwise minReplicas or maxReplicas has since swallowed the surge */
    set_extra(rollout, plan_action(rollout->plan, ACTION_SCALE, rollout->group), extra);
}

void surge_shrink_with(struct rollout *rollout, struct action *list, int count)
{
    int still_due = MAX(0, rollout->due - count);
    int extra = MAX(rollout->extra - count, MIN(rollout->extra, still_due));
    if (extra < rollout->extra)
        set_extra(rollout, list, extra);
}
