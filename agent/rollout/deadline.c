#include "agent/rollout/deadline.h"

/* Only a new best counts as progress, so that pods which keep failing and coming back make none. */
static bool stands_still(const struct progress_clock *clock, const struct progress *progress)
{
    return same(clock->group, progress->group->name) &&
           same(clock->revision.hash, progress->group->revision.hash) &&
           progress->size == clock->size && progress->old <= clock->old &&
           progress->score <= clock->best_score;
}

static void call_late(struct progress *progress)
{
    const char *remedy = progress->remedy ? progress->remedy : "see raywarden's log";
    progress->reason = progress->remedy ? progress->late_reason : REASON_STALLED;
    text_separate(&progress->detail, ", with ");
    text_printf(&progress->detail, "no progress for %s%s%s",
                format_duration(progress->deadline).text, *remedy ? "; " : "", remedy);
}

void progress_clocks_follow(struct progress_clocks *clocks, struct plan *plan, millis uptime)
{
    AUTO(progress_clocks) earlier = *clocks;
    *clocks = (struct progress_clocks){0};
    FOR_EACH (progress, plan->groups) {
        if (progress->reason != REASON_ROLLING_OUT && progress->reason != REASON_STALLED)
            continue;
        struct progress_clock *clock = APPEND(*clocks);
        *clock = (struct progress_clock){duplicate(progress->group->name),
                                         progress->group->revision,
                                         progress->size,
                                         progress->old,
                                         progress->score,
                                         uptime};
        FOR_EACH (before, earlier) {
            if (stands_still(before, progress)) {
                clock->old = before->old;
                clock->best_score = before->best_score;
                clock->since = before->since;
            }
        }
        if (progress->reason == REASON_ROLLING_OUT && uptime > clock->since + progress->deadline)
            call_late(progress);
    }
}

void progress_clocks_clear(struct progress_clocks *clocks)
{
    FOR_EACH (clock, *clocks)
        free(clock->group);
    free(clocks->items);
}
