#include "agent/work/verdict.h"

struct ruling ruling_worse(struct ruling a, struct ruling b)
{
    struct ruling worse = b.why > a.why ? b : a;
    worse.verdict = MAX(a.verdict, b.verdict);
    worse.needs = a.needs | b.needs;
    worse.movable = MAX(a.movable, b.movable);
    return worse;
}

struct ruling ruling_of_mover(const struct site *site, unsigned move)
{
    /* It is no use to name the setting while an actor that cannot move keeps the node anyway. */
    enum why advice = site->node->needs & MOVE_IMPOSSIBLE ? WHY_NONE : WHY_NOT_ASKED;
    if (move & ~site->allowed)
        return (struct ruling){VERDICT_BLOCKED, advice, .needs = move};
    if (!site->report && failed(&site->mover->error))
        return (struct ruling){VERDICT_BLOCKED, WHY_NO_MOVER, .detail = site->mover->error.message,
                               .needs = move};
    return (struct ruling){site->report ? VERDICT_MOVE : VERDICT_UNKNOWN, .needs = move};
}

const struct workloads *workloads_told(const struct ray_node *node)
{
    static const struct workloads nothing;
    return node->workloads ?: &nothing;
}
