/* The replicas that share a training run. They go as one, so that one restart moves them all. */
#pragma once

#include "agent/depart/plan.h"

struct peers {
    struct replica **items; /* those of one group that are due */
    size_t count;
    const struct run *run; /* one that they share, or NULL */
    bool begun;            /* another is leaving already */
};

/* They begin with `first`, which must have been judged. Those that the mover has yet to report on
 * may bring further ones. */
struct peers peers_of(struct plan *plan, struct replica *first);
void peers_clear(struct peers *peers);

/* Whether it has a part of a run that a draining node is to lose. */
bool is_awaited_by_run(const struct plan *plan, const struct replica *replica);

/* Once every group has chosen: puts off the restart of a run that has peers still to be drained. */
void peers_await(struct plan *plan);
