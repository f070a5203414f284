/* The planner: from a snapshot and a time to what should be done next.
 *
 * It is level-triggered and keeps nothing between calls. A worker's replacement is a chain of
 * states that can each be read from Kubernetes and Ray, so it resumes after a crash at any point:
 *
 *     old --BEGIN--> marked, draining --Ray--> released --LIST--> listed --operator--> gone
 *         --UNLIST--> its replacement is available, and the budget admits the next
 *
 * Before planning again, the caller must let the world show its own last write. */
#pragma once

#include "agent/rollout/plan.h"

/* The oldest view of Ray on which a worker is drained or removed. */
#define RAY_VIEW_LIFETIME (3 * SECOND)

/* `plan` must be zeroed, and the world must have its cluster. */
void plan_make(struct plan *plan, const struct world *world, millis now);
