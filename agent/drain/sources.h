/* How many schedulable Ray nodes offer each resource. Tasks on the last one that has a resource may
 * be waiting for subtasks that need it, so draining that node could hang their job.
 *
 * Amounts count: subtasks may need four GPUs on one node, where the others have one each. A task
 * that asks for subtasks only after the drain has begun waits for the replacement. */
#pragma once

#include "agent/base/json.h"
#include "agent/model/ray.h"

/* A new object of the counts, by the nodes' `resources`. */
json_t *sources_count(const struct ray_nodes *nodes);

/* Changes the counts by a schedulable node: -1 leaves it out, and 1 puts it back. */
void sources_add(json_t *sources, const struct ray_node *node, int times);

/* Which amounts count. To put off the drain of a node that is going anyway risks the tasks that it
 * takes meanwhile, and subtasks seldom need many CPUs, so there any number of those will do. */
enum amounts { AMOUNTS_NONE, AMOUNTS_BUT_CPU, AMOUNTS_ALL };

/* For a node that has been left out: the line of its `resources` of which no other node offers as
 * much, and first one that none has at all; or NULL. */
const char *sources_lacking(const json_t *sources, const struct ray_node *node,
                            enum amounts amounts);
