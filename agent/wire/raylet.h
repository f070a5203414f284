/* A raylet's messages, to and from the model. The decoders work as those of messages.h do. */
#pragma once

#include "agent/wire/messages.h"

/* The requests to prepare or commit a hold, or to free all other bundles; and to release it.
 * Releasing a bundle with other resources than it was committed with crashes the raylet, so they
 * follow from the node and the kind alone. That also lets any raywarden release any other's hold.
 */
struct message encode_hold(const struct ray_node *node, enum hold hold);
struct message encode_release(struct dialect dialect, const struct ray_node *node, enum hold hold);

/* The requests to GCS that make and remove HOLD_GROUP. Each can be repeated. */
struct message encode_group(const struct ray_node *node, struct job_id job);
struct message encode_group_removal(const struct ray_node *node);

/* `node` needs its id and ip. The answer of another node's raylet is refused. */
bool decode_resources(struct raylet_resources *resources, const struct ray_node *node,
                      const uint8_t *field, size_t size);

/* Adds one process, or the object store, to the counts. */
bool decode_process(struct raylet_processes *processes, struct dialect dialect,
                    const uint8_t *field, size_t size);
