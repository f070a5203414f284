/* Whether PodDisruptionBudgets let a drain begin. */
#pragma once

#include "agent/rollout/roster.h"

/* How many more Ready pods each budget can spare, in the order of world->pdbs. Free it. */
int *disruption_headroom(const struct world *world, struct workers roster, millis now);

/* The budget that forbids draining `replica`, or NULL. */
const struct pdb *disruption_forbidden_by(const struct world *world, const int *headroom,
                                          struct workers replica);
