/* What an apply would do to a cluster, as the JSON that `plan` prints. The sidecar's own planner is
 * shown the object that the API server's dry run gave. */
#pragma once

#include "agent/view/outside.h"

/* A RayCluster or a RayService, as it is and as it would be. */
struct change {
    json_t *live, *applied;
    json_t *cluster;       /* the live one, which is `live` unless that is a service */
    const json_t *outlook; /* the sidecar's, or NULL */
};

/* The world must have the cluster's pods. With no `cluster`, the apply makes one.
 * docs/reference.md has the fields. */
json_t *forecast_make(struct world *world, const struct change *change, millis now);

/* Whether any pod would be made, replaced or removed. */
bool forecast_differs(const json_t *forecast);
