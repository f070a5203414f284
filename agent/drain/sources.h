/* How many schedulable Ray nodes offer each resource. Tasks on the last one that has a resource may
 * be waiting for subtasks that need it, so draining that node could hang their job.
 *
 * Resources are compared by name and not by amount: if subtasks need four GPUs on one node, and the
 * others have one each, their parent waits until the drain times out. A task that asks for subtasks
 * only after the drain has begun waits for the replacement. */
#pragma once

#include "agent/base/json.h"
#include "agent/model/ray.h"

/* A new object of the counts, by name. */
json_t *sources_count(const struct ray_nodes *nodes);

/* Changes the counts by a schedulable node: -1 leaves it out, and 1 puts it back. */
void sources_add(json_t *sources, const struct ray_node *node, int times);

/* A resource of a node that has been left out which no other offers, up to a newline; or NULL. */
const char *sources_lacking(const json_t *sources, const struct ray_node *node);
