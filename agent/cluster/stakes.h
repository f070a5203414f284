/* What the eviction of a pod would lose, in spite of its hook and of the moves. */
#pragma once

#include "agent/depart/plan.h"

/* As bits, by `enum guard`. The worker may be the plan's head. */
unsigned stakes_of(struct plan *plan, const struct worker *worker, const struct settings *settings);
