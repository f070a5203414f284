/* When a node ends with HOLD_GROUP on it, as at a deadline, GCS keeps that placement group pending
 * for ever. Nothing shows whether it had one, so each node's is removed, once. Instants are
 * uptimes.
 */
#pragma once

#include "agent/depart/plan.h"

struct sweep {
    struct drain drain;   /* its call is the one being made */
    struct ray_node node; /* only its id */
    bool wanted;
    millis retry_at;
};

/* Chooses the node that ended last, of those that may have left a group. */
void sweep_follow(struct sweep *sweep, const struct ray *ray, bool fault_tolerant);

/* Whether `drain` has a call to make now, about `node`. */
bool sweep_next(struct sweep *sweep, millis now);

void sweep_conclude(struct sweep *sweep, struct ray *ray, const struct ray_answer *answer,
                    millis now);
