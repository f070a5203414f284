/* The first half of a replacement: which replica to drain. A drain cannot be undone, so all that
 * could forbid it is checked here. */
#include "agent/model/names.h"
#include "agent/rollout/disruption.h"
#include "agent/rollout/rollout.h"

/* With these two the user has said that whatever runs on a worker may be killed. */
static bool is_ruthless(const struct settings *settings)
{
    return settings->when == WHEN_ALWAYS && settings->force;
}

static bool has_tenants_to_keep(const struct rollout *rollout, const struct worker *worker)
{
    const struct settings *settings = &rollout->settings;
    FOR_EACH (node, worker->nodes) {
        const struct tenants *tenants = tenancy_find(&rollout->world->ray.tenancy, &node->id);
        /* A driver does not hold its node: the drain itself would end it. */
        if (tenants && tenants->drivers && !is_ruthless(settings))
            return true;
        if (tenants && tenants->actors + tenants->bundles && settings->when != WHEN_ALWAYS)
            return true;
    }
    return false;
}

static bool is_idle(const struct worker *worker)
{
    FOR_EACH (node, worker->nodes)
        if (!node->idle)
            return false;
    return true;
}

/* Whether its work lets it be drained. `last` is true if no other worker would stay open: its tasks
 * may then be waiting for subtasks that could never start. */
static bool work_allows(struct rollout *rollout, const struct replica *replica, bool last)
{
    bool when_idle = rollout->settings.when == WHEN_IDLE;
    FOR_EACH (worker, replica->workers) {
        const char *why = NULL;
        if (has_tenants_to_keep(rollout, worker) || (when_idle && !is_idle(worker)))
            why = "see " KEY_PREFIX "when";
        else if (last && !is_idle(worker) && !is_ruthless(&rollout->settings))
            why = "the last open worker is drained only when idle";
        if (!why)
            continue;
        worker->kept = true;
        if (rollout->progress->reason < REASON_WORKERS_BUSY) {
            AUTO(text) work = {0};
            text_add_worker_work(&work, worker, &rollout->world->ray);
            /* While others are on their way, the rollout is not standing still. */
            bool moving = rollout->tally.leaving || rollout->tally.unavailable_new;
            progress_note(rollout->progress, moving ? REASON_ROLLING_OUT : REASON_WORKERS_BUSY,
                          "%s stays open for %s (%s)", worker->pod->object.name, text_string(&work),
                          why);
        }
        return false;
    }
    return true;
}

static bool budget_admits(const struct rollout *rollout, struct budget budget,
                          const struct replica *replica)
{
    int max_leaving = budget.unavailable + rollout->extra;
    if (replica->cause)
        return budget_allows(rollout->tally, rollout->size - budget.unavailable, max_leaving,
                             replica->available);
    /* What is left of a surge goes without a replacement, so it must cost no availability. */
    return rollout->extra > rollout->due && rollout->staying >= rollout->size + rollout->extra &&
           rollout->tally.leaving < max_leaving &&
           (!replica->available || rollout->tally.available > rollout->size);
}

/* Broken first, then idle. */
static int rank(const struct replica *replica)
{
    return 2 * replica->up + !replica->idle;
}

/* Ray guards only an idle worker. What keeps another busy may be an actor that has come since the
 * tenants were last asked for. */
static bool must_wait_a_moment(const struct ray *ray, const struct replica *replica)
{
    return replica->newborn || (!replica->idle && ray->tenancy_seen_at < ray->seen_at);
}

static void begin(struct rollout *rollout, const struct replica *replica)
{
    /* Rounded up past any lag in our reading of the clock, so that no timeout comes early. */
    millis drain_annotated_at = whole_seconds(rollout->now + 2 * SECOND - 1);
    struct action *action = plan_action(rollout->plan, ACTION_BEGIN_DRAIN, rollout->group);
    action_add_workers(action, replica->workers);
    FORMAT(action->value, FORMAT_VERSION "%s", format_instant(drain_annotated_at).text);
    action->cause = replica->cause ? replica->cause : "the surge is over";
    action->deadline =
        rollout->settings.force ? drain_annotated_at + rollout->settings.drain_timeout : 0;
    action->only_if_idle = replica->idle && !is_ruthless(&rollout->settings);
    action->evict = rollout->settings.evict && !rollout->extra;
    progress_note(rollout->progress, REASON_ROLLING_OUT, "draining %s", replica->name);
}

static int count_schedulable(struct workers roster)
{
    int schedulable = 0;
    FOR_EACH (worker, roster)
        schedulable += worker->phase == PHASE_SCHEDULABLE && !worker_is_leaving(worker);
    return schedulable;
}

void choose_replica(struct rollout *rollout, struct budget budget)
{
    const struct world *world = rollout->world;
    rollout->plan->choosing = true;
    if (rollout->now > world->ray.tenancy_seen_at + RAY_VIEW_LIFETIME) {
        if (failed(&world->ray.last_error))
            progress_note(rollout->progress, REASON_GCS_UNAVAILABLE, "%s",
                          world->ray.last_error.message);
        return;
    }

    AUTO_FREE int *headroom = disruption_headroom(world, rollout->plan->roster, rollout->now);
    int schedulable = count_schedulable(rollout->plan->roster);
    const struct replica *best = NULL;
    const struct pdb *obstacle = NULL;
    struct progress *progress = rollout->progress;
    struct progress refusals = {0};
    rollout->progress = &refusals; /* they matter only if no replica at all can go */

    FOR_EACH (replica, rollout->replicas) {
        if (replica->leaving || replica->starting || !replica->schedulable ||
            (best && rank(best) <= rank(replica)) || !budget_admits(rollout, budget, replica) ||
            !work_allows(rollout, replica, replica->schedulable >= schedulable))
            continue;
        const struct pdb *pdb = disruption_forbidden_by(world, headroom, replica->workers);
        obstacle = pdb ? pdb : obstacle;
        best = pdb ? best : replica;
    }

    rollout->progress = progress;
    if (best && must_wait_a_moment(&world->ray, best))
        progress_note(progress, REASON_ROLLING_OUT, "draining %s", best->name);
    else if (best)
        begin(rollout, best);
    else if (obstacle && !rollout->tally.leaving && !rollout->tally.unavailable_new)
        progress_note(progress, REASON_DISRUPTION_BUDGET,
                      "PodDisruptionBudget %s allows no disruption", obstacle->object.name);
    else if (refusals.detail.length)
        progress_note(progress, refusals.reason, "%s", refusals.detail.data);
    text_clear(&refusals.detail);
}
