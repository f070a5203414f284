/* The parts of the status that say where the head is: `endpoints` and `head`. The operator writes
 * both, and raywarden only fills in what it leaves out. Which entries are raywarden's own is read
 * from managedFields, so a restart forgets nothing.
 *
 * Each function gives a merge patch of its field, which is empty if nothing is to change. */
#pragma once

#include "probes/health.h"

json_t *endpoints_patch(const struct world *world, const struct health *health);
json_t *head_patch(const struct world *world);
