/* Scaling down. The workers that are too many are recorded as a surge that is over, so they go as
 * its workers do: the idle first, each drained, with `replicas` lowered as each is listed. */
#pragma once

#include "agent/model/cluster.h"

bool scaling_shrinks(const struct group *group, int replicas);

/* The JSON patch that gives the group that size, or NULL and an error. */
json_t *scaling_patch(const struct cluster *cluster, const struct group *group, int replicas,
                      millis now, struct error *error);
