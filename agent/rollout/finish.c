/* The second half of a replacement: from a begun drain to the pod's removal. */
#include "agent/rollout/rollout.h"

/* How long after a drain was sent GCS is sure to show it. */
#define SETTLING_TIME (3 * SECOND)

struct removal {
    bool possible;
    enum action_kind kind;
    int count;
};

static void remove_replica(struct rollout *rollout, struct removal *removal,
                           const struct replica *replica, const char *cause)
{
    if (!removal->possible)
        return;
    struct action *action = plan_action(rollout->plan, removal->kind, rollout->group);
    action_add_workers(action, replica->workers);
    action->cause = cause;
    removal->count++;
}

/* A worker that is still draining, if any is. */
static const struct worker *holder_of(const struct replica *replica)
{
    const struct worker *holder = replica->workers.items;
    FOR_EACH (worker, replica->workers)
        holder = holder->phase == PHASE_DRAINING ? holder : worker;
    return holder;
}

/* Such a drain has no timeout, so it may hold up the rollout for good. */
static void note_foreign_drain(struct rollout *rollout, const struct replica *replica)
{
    AUTO(text) work = {0};
    const struct worker *holder = holder_of(replica);
    text_add_worker_work(&work, holder, &rollout->world->ray);
    progress_note(rollout->progress, REASON_WORKERS_BUSY,
                  "%s, which someone else drains, is held by %s", holder->pod->object.name,
                  text_string(&work));
}

static void note_wait(struct rollout *rollout, const struct replica *replica, bool late)
{
    AUTO(text) work = {0};
    const struct worker *holder = holder_of(replica);
    if (!late || !holder->nodes.count) {
        progress_note(rollout->progress, REASON_ROLLING_OUT, "draining %s", replica->name);
        return;
    }
    text_add_worker_work(&work, holder, &rollout->world->ray);
    progress_note(rollout->progress, REASON_DRAIN_TIMED_OUT, "%s is still held by %s after %s",
                  holder->pod->object.name, text_string(&work),
                  format_duration(rollout->settings.drain_timeout).text);
}

static bool drain_would_show(const struct ray *ray, millis drain_annotated_at)
{
    bool clock_went_back = drain_annotated_at > ray->seen_at + CLOCK_JUMP;
    return ray->seen_at >=
           MAX(clock_went_back ? 0 : drain_annotated_at, ray->stirred_at) + SETTLING_TIME;
}

void cancel_orphans_drains(struct plan *plan, const struct ray *ray)
{
    FOR_EACH (worker, plan->roster) {
        if (worker->group || !worker->pod->drain_annotated_at ||
            worker->phase != PHASE_SCHEDULABLE || worker->pending_deletion ||
            !drain_would_show(ray, worker->pod->drain_annotated_at))
            continue;
        struct action *action = plan_action(plan, ACTION_CANCEL_DRAIN, NULL);
        *APPEND(action->workers) = worker;
    }
}

/* A marked replica with an open node: the drain is still on its way, Ray refused it, raywarden
 * crashed before sending it, or the container has restarted since. */
static void mend_drain(struct rollout *rollout, const struct replica *replica)
{
    if (replica->newborn || !drain_would_show(&rollout->world->ray, replica->drain_annotated_at))
        return;

    /* A drain cannot be undone, so once one host of a replica drains, the others follow. */
    enum action_kind kind = replica->draining ? ACTION_DRAIN : ACTION_CANCEL_DRAIN;
    FOR_EACH (worker, replica->workers) {
        if (worker->lost && worker->pod->drain_annotated_at)
            kind = ACTION_DRAIN;
    }
    struct action *action = plan_action(rollout->plan, kind, rollout->group);
    action->cause = kind == ACTION_DRAIN ? "it is being removed" : "";
    FOR_EACH (worker, replica->workers)
        if (kind == ACTION_DRAIN ? worker->phase == PHASE_SCHEDULABLE
                                 : worker->pod->drain_annotated_at != 0)
            *APPEND(action->workers) = worker;
}

static void follow_drain(struct rollout *rollout, struct removal *removal,
                         const struct replica *replica)
{
    const struct settings *settings = &rollout->settings;
    /* Time that the clock skipped was not given to the work: after a jump the wait begins anew. */
    millis began_at = MAX(replica->drain_annotated_at, rollout->world->clock_jumped_at);
    millis until = began_at + settings->drain_timeout;
    bool late = rollout->now >= until;
    FOR_EACH (worker, replica->workers)
        worker->until = until;

    if (replica->schedulable)
        mend_drain(rollout, replica);
    else if (!replica->draining && !replica->starting)
        remove_replica(rollout, removal, replica, "Ray has released it");
    else if (late && settings->force && !failed(&settings->invalid))
        remove_replica(rollout, removal, replica, "its drain timed out, and on-timeout is force");
    note_wait(rollout, replica, late && !replica->schedulable && !settings->force);
}

void finish_drains(struct rollout *rollout, bool may_begin)
{
    /* A surge can only end in a patch of the spec, even if `removal` has changed since it began. */
    struct removal removal = {
        .possible = rollout->settings.removal_known,
        .kind = rollout->settings.evict && !rollout->extra ? ACTION_EVICT : ACTION_REQUEST_DELETION,
    };

    /* The operator ignores a group until the pod that it deleted is gone, and a name that waits in
     * the list stops the autoscaler. */
    FOR_EACH (replica, rollout->replicas) {
        if (!replica->pending_deletion)
            continue;
        removal.possible &= removal.kind == ACTION_EVICT;
        progress_note(rollout->progress, REASON_ROLLING_OUT, "waiting for %s to be deleted",
                      replica->name);
    }

    FOR_EACH (replica, rollout->replicas) {
        bool dead = !replica->schedulable && !replica->draining && !replica->starting;
        if (replica->pending_deletion)
            continue;
        if (replica->drain_annotated_at)
            follow_drain(rollout, &removal, replica);
        else if (may_begin && dead && replica->cause)
            remove_replica(rollout, &removal, replica, "it is old and not a live Ray node");
        else if (may_begin && dead && rollout->extra > rollout->due + removal.count)
            remove_replica(rollout, &removal, replica, "the surge is over");
        else if (replica->draining)
            note_foreign_drain(rollout, replica);
    }
    if (removal.count && removal.kind == ACTION_REQUEST_DELETION)
        surge_shrink_with(rollout,
                          plan_action(rollout->plan, ACTION_REQUEST_DELETION, rollout->group),
                          removal.count);
}
