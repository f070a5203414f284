#include "agent/group/deadline.h"

/* Only a new best counts as progress, so that pods which keep failing and coming back make none. */
static bool stands_still(const struct progress_clock *clock, const struct progress *progress)
{
    return same(clock->group, progress->group->name) &&
           same(clock->revision.hash, progress->group->revision.hash) &&
           progress->size == clock->size && progress->old <= clock->old &&
           progress->score <= clock->best_score;
}

void progress_clocks_follow(struct progress_clocks *clocks, struct plan *plan, millis uptime)
{
    AUTO(progress_clocks) earlier = *clocks;
    *clocks = (struct progress_clocks){0};
    FOR_EACH (progress, plan->groups) {
        enum about wait = progress->wait.about;
        if (progress->done ||
            (wait >= WAIT_PROMOTION && wait != WAIT_LATE_WORKER && !progress->endless))
            continue;
        const struct progress_clock *before = FIND(each, earlier, stands_still(each, progress));
        struct progress_clock fresh = {NULL,          progress->group->revision, progress->size,
                                       progress->old, progress->score,           uptime};
        struct progress_clock *clock = APPEND(*clocks);
        *clock = before ? *before : fresh;
        clock->group = duplicate(progress->group->name);
        progress->late = uptime > clock->since + progress->settings.progress_deadline;
    }
}

void progress_clocks_clear(struct progress_clocks *clocks)
{
    FOR_EACH (clock, *clocks)
        free(clock->group);
    free(clocks->items);
}
