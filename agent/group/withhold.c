/* What keeps replicas that are due from going yet: a canary, a pause, or new workers that fail. */
#include "agent/group/rollout.h"

static bool canary_is_on(const struct rollout *rollout)
{
    return rollout->settings->canary.value >= 0 &&
           !same(rollout->settings->promoted.hash, rollout->group->revision.hash);
}

/* A pod that has no node may well be waiting for the room of an old one. */
static bool is_failing(const struct worker *worker)
{
    const struct pod *pod = worker->pod;
    if (worker->presence == PRESENCE_ENDED)
        return pod->running_since || (*pod->failure && *pod->host);
    return worker->presence == PRESENCE_AWAITED && pod->restarted;
}

static bool has_failing_new_worker(const struct rollout *rollout)
{
    return ANY(worker, rollout->workers,
               (!worker->replica->intent.replaces || worker->cure == CURE_DUE) &&
                   worker->pod->created_at > rollout->since && !worker_is_leaving(worker) &&
                   is_failing(worker));
}

/* It lacks a host, or a drain has ended one. That may be raywarden's own, with an annotation that
 * the watch has yet to deliver. */
static bool is_half_gone(const struct replica *replica)
{
    return replica_has(replica, TAKES_WORK) &&
           ((int)replica->workers.count < replica->group->hosts ||
            ANY(worker, replica->workers, worker_was_drained(worker) && !worker->nodes.count));
}

/* It counts the old replicas that must stay, and not the new ones that there are, so that a surge
 * changes nothing. Those that had this revision before it came back, in a rollback, are no
 * canaries. */
static int count_behind_canary(const struct rollout *rollout, int old)
{
    int staying = rollout->size - amount_of(rollout->settings->canary, rollout->size, true);
    FOR_EACH (replica, rollout->replicas)
        staying -= replica->stage == STAGE_STAYING &&
                   replica->workers.items->pod->created_at <= rollout->since;
    return CLAMP(staying, 0, old);
}

void withhold(struct rollout *rollout)
{
    const struct pod *youngest = NULL;
    int old = 0;
    int going = 0; /* whatever a pause says */
    FOR_EACH (replica, rollout->replicas) {
        const struct pod *pod = replica->workers.items->pod;
        bool trial =
            intent_is_revocable(&replica->intent) && !(replica->intent.heeds & BRAKE_PAUSE);
        rollout->trials += trial;
        going += trial || (replica->admitted_at && !replica->intent.deletes);
        if (replica->intent.heeds & BRAKE_CANARY && replica->stage == STAGE_DUE) {
            youngest = youngest && youngest->created_at >= pod->created_at ? youngest : pod;
            rollout->half_gone += canary_is_on(rollout) && is_half_gone(replica);
            old++;
        }
    }
    if (old && canary_is_on(rollout)) {
        rollout->progress->behind_canary = count_behind_canary(rollout, old);
        rollout->last_canary = youngest->revision_annotation;
    }
    rollout->template_quota = old - rollout->progress->behind_canary;
    rollout->due -= rollout->progress->behind_canary;
    rollout->failing = has_failing_new_worker(rollout);
    FOR_EACH (replica, rollout->replicas)
        replica->withheld = is_withheld(rollout, replica);

    /* A pause neither adds to a surge for the others, nor ends one. */
    if (rollout->settings->paused && rollout->trials)
        rollout->due = MIN(rollout->due, MAX(going, rollout->extra));
}

bool is_withheld(const struct rollout *rollout, const struct replica *replica)
{
    if (rollout->settings->paused)
        return replica->intent.heeds & BRAKE_PAUSE;
    return replica->intent.heeds & BRAKE_CANARY &&
           rollout->template_quota <= (is_half_gone(replica) ? 0 : rollout->half_gone);
}

void note_canary(struct rollout *rollout)
{
    const struct tally *tally = &rollout->tally;
    if (rollout->progress->behind_canary && !rollout->due && !is_surging(rollout->state) &&
        !tally->leaving && !tally->unavailable_new && (int)rollout->replicas.count >= rollout->size)
        progress_wait(rollout->progress, (struct remark){WAIT_PROMOTION});
}
