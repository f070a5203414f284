/* Training runs and Tune's trials, which move by a restart from a checkpoint. */
#include "agent/work/kinds.h"

/* For this long after a checkpoint, a restart repeats next to nothing. */
#define JUST_STORED (6 * SECOND)

/* A node that is being deleted may end at any moment. */
static bool goes_soon(const struct site *site)
{
    return site->asked & MOVE_TRAINING || site->deadline == DISTANT_DEADLINE;
}

static struct ruling judge_run(const struct site *site, const struct run *run)
{
    struct ruling ruling = {VERDICT_MOVE, .subject = run->name, .detail = run->obstacle,
                            .run = run};
    /* Once its workers drain, nothing could run the tasks that feed it. */
    bool would_starve = site->last_source && run->hungry && run->checkpoint_age > JUST_STORED;
    if (!run->answered)
        return (struct ruling){VERDICT_UNKNOWN};
    if (*run->obstacle || would_starve) {
        ruling.verdict = VERDICT_BLOCKED;
        ruling.why = *run->obstacle ? WHY_RUN : WHY_HUNGRY;
    } else if (site->draining) {
        ruling.why = goes_soon(site) ? WHY_NEXT_CHECKPOINT : WHY_LAST_CHECKPOINT;
    }
    return ruling;
}

struct ruling judge_training(const struct site *site)
{
    bool present = actors_needs(site) & MOVE_TRAINING || (site->report && site->report->runs.count);
    if (!present || is_passing(site))
        return (struct ruling){VERDICT_CLEAR};
    struct ruling ruling = ruling_of_mover(site, MOVE_TRAINING);
    if (ruling.verdict == VERDICT_MOVE)
        FOR_EACH (run, site->report->runs)
            ruling = ruling_worse(ruling, judge_run(site, run));
    return ruling;
}

/* At a deadline even a run with no checkpoint is restarted, since it would otherwise fail. */
void evacuate_training(struct evacuations *moves, const struct site *site, unsigned wanted)
{
    struct evacuation *move = LAST(*moves);
    if (!(wanted & MOVE_TRAINING) || !site->report)
        return;
    move->training_deadline = site->deadline ?: DISTANT_DEADLINE;
    FOR_EACH (run, site->report->runs) {
        bool movable = judge_run(site, run).verdict == VERDICT_MOVE;
        if (movable || site->deadline)
            *APPEND(move->runs) = (struct restart){run, .soon = movable && goes_soon(site)};
    }
}
