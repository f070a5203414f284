/* Healing: replacing workers that run, but are no live Ray node.
 *
 * It goes in rounds, and each is recorded before any pod of it goes. So a pod that was made after
 * the first round and never joined is known to be a replacement that failed, even after a crash. */
#include "agent/group/rollout.h"

#define MAX_FAILURES 10

static bool is_failed_replacement(const struct healing *healing, const struct worker *worker)
{
    return healing->first && worker->pod->created_at >= healing->first && !worker->ended;
}

/* How long the worker may be no Ray node. Each failure makes that four times as long. */
static millis patience_with(const struct rollout *rollout, const struct worker *worker,
                            int failures)
{
    millis patience = rollout->settings->heal_after;
    if (is_failed_replacement(&rollout->state->healing, worker))
        return patience << 2 * CLAMP(failures, 1, MAX_FAILURES);
    return patience +
           (rollout->cluster->autoscaled && worker_was_drained(worker) ? AUTOSCALERS_TURN : 0);
}

/* A GCS that has only just come back may not have heard from every raylet. */
static bool is_sure_of_ray(const struct rollout *rollout)
{
    const struct ray *ray = &rollout->world->ray;
    return ray_is_in_view(ray, rollout->world->uptime) &&
           ray->polled_at >= ray->in_view_since + rollout->settings->heal_after;
}

void heal_choose(struct rollout *rollout, bool may_record)
{
    struct healing *healing = &rollout->state->healing;
    struct healing next = *healing;
    millis now = whole_seconds(rollout->world->ray.seen_at);
    if (!rollout->settings->heal_after || !is_sure_of_ray(rollout))
        return;

    FOR_EACH (worker, rollout->workers) {
        if (!worker->unjoined_since || worker_is_leaving(worker) ||
            now < worker->unjoined_since + rollout->settings->heal_after)
            continue;
        bool failure = is_failed_replacement(healing, worker);
        millis in_last_round = patience_with(rollout, worker, healing->failures);
        millis in_next_round = patience_with(rollout, worker, healing->failures + 1);
        if (worker->unjoined_since + in_last_round <= MIN(healing->last, now)) {
            worker->cure = CURE_DUE;
            worker->presence = PRESENCE_ENDED;
        } else if (worker->unjoined_since + in_next_round <= now) {
            next = (struct healing){healing->first ? healing->first : now, now,
                                    MAX(next.failures, healing->failures + failure)};
        } else if (failure) {
            worker->cure = CURE_PUT_OFF;
            plan_warn(rollout->plan,
                      (struct remark){WARN_HEALING_BACKED_OFF, .group = rollout->group,
                                      .time = in_next_round});
        }
    }
    if (may_record && next.last != healing->last) {
        *healing = next;
        rollout->situation->record.changed = true;
    }
}

void heal_forget(struct rollout *rollout)
{
    const struct tally *tally = &rollout->tally;
    struct healing *healing = &rollout->state->healing;
    bool whole = tally->available >= rollout->size &&
                 tally->available == (int)rollout->replicas.count && is_sure_of_ray(rollout);
    if (healing->last && (whole || !rollout->settings->heal_after)) {
        *healing = (struct healing){0};
        rollout->situation->record.changed = true;
    }
}
