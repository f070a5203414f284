/* The head's departure. It has a worker's stages, but nothing of a head can be drained or moved.
 *
 *     DUE       the mover is asked what would end with it
 *     ADMITTED  nothing would, so its pod is annotated, and the mover closes it to new jobs
 *     EMPTY     it is closed for good, and is evicted
 *
 * Its sidecar goes with it. The next one finds the rest in the record. */
#pragma once

#include "agent/group/rollout.h"

/* Keeps the record's account of the head, warns of what is wrong with it, and gives it its intent.
 */
void head_begin(struct plan *plan, struct situation *situation);

/* Once the workers' departures have been advanced. A head that is to go gets a progress. */
void head_advance(struct plan *plan, struct situation *situation);
