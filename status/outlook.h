/* What is on each group's workers, as the sidecar tells `raywarden plan`, and what a rollout would
 * do with that. */
#pragma once

#include "agent/depart/plan.h"

/* A new object: for each group with any work, the names of its sorts; for the head, its jobs. */
json_t *outlook_make(const struct plan *plan);

/* Adds those of one group, in words, to the array of what would move, or else to that of what
 * would be waited for. */
void outlook_judge(const json_t *names, const struct settings *settings, json_t *moves,
                   json_t *waits);
