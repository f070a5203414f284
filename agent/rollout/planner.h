/* The planner: from a snapshot and a time to what should be done next.
 *
 * It is level-triggered and keeps nothing between calls. A worker's replacement is a chain of
 * states that can each be read from Kubernetes and Ray, so it resumes after a crash at any point:
 *
 *     old --BEGIN_DRAIN--> annotated, draining --Ray--> dead --REQUEST_DELETION--> listed
 *         --operator--> gone --PRUNE_DELETIONS--> its replacement is available
 *
 * Before planning again, the caller must let the world show its own last write. */
#pragma once

#include "agent/rollout/plan.h"

/* `plan` must be zeroed, and the world must have its cluster. */
void plan_make(struct plan *plan, const struct world *world, millis now);
