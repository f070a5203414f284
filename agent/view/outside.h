/* A cluster as a command sees it: through Kubernetes alone, with no view of Ray. */
#pragma once

#include "agent/cluster/planner.h"
#include "status/conditions.h"

/* Why the conditions may no longer be true, or NULL. A sidecar cannot report its own end. */
const char *why_stale(const struct world *world);

/* A command plans for this much later: `rollout restart` names the next second, and our reading of
 * the clock can be one behind. Of its plan only the roster, counts and warnings hold. */
#define LOOKAHEAD (3 * SECOND)

/* Why the cluster is not yet as its RayService has it; nothing if it is. */
void text_add_upgrade(struct text *text, const struct plan *plan);

/* Ready; or under a RayService, where readiness says nothing, running. */
bool pod_is_up(const struct cluster *cluster, const struct pod *pod);
const char *why_not_up(const struct pod *pod);

/* Those that are leaving do not count. */
int count_replicas_up(const struct cluster *cluster, const struct plan *plan,
                      const struct group *group);
