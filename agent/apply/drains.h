/* The sidecar's drains: one state machine for each Ray node that matters at present, and whose turn
 * it is. They wait neither for the API server nor for each other. Instants are uptimes. */
#pragma once

#include "agent/apply/journal.h"
#include "agent/apply/sweep.h"

/* A chosen drain that Ray has not accepted this long after its decision is given up. */
#define DECISION_LIFETIME (5 * SECOND)

struct node_drain {
    struct node_id id;
    char *pod, *group;
    struct drain drain;
    millis expires_at; /* of a chosen drain */
    bool planned;      /* the last plan asked for it */
    bool urgent;       /* a decision waits for its next inspection */
    bool warned;       /* that it drains without a hold */
};

/* The caller sets the first two fields. */
struct drains {
    struct journal *journal;
    bool dry_run; /* it only inspects */

    LIST(struct node_drain) nodes; /* sorted by id */
    struct error error;            /* of the last hold, drain or release, if that failed */
    millis failed_at;
    bool fault_tolerant; /* as of the last plan */
    struct sweep sweep;
};

/* Takes up the plan's drains and inspections, and drops those that it no longer has. */
void drains_follow(struct drains *drains, const struct plan *plan, struct ray *ray, millis now);

/* Begins a chosen drain, whose pod has been annotated. */
void drains_begin(struct drains *drains, struct ray *ray, const struct node_drain *chosen,
                  millis now);

/* A call to make. It holds until the drains or the list of nodes change. */
struct ray_request {
    const struct drain *drain; /* NULL if there is none */
    const struct ray_node *node;
    millis due_at; /* then: when there will be one; 0 if never */
};

/* The first call for the node whose turn it is. Any number may be under way. */
struct ray_request drains_next(struct drains *drains, const struct ray *ray, millis now);

/* Takes the answer to a call about that node. Returns the call that follows it at once, if any. */
struct ray_request drains_conclude(struct drains *drains, struct ray *ray, const struct node_id *id,
                                   const struct ray_answer *answer, millis now);

/* Why drains are failing, or NULL. */
const struct error *drains_obstacle(const struct drains *drains, millis now);

void drains_clear(struct drains *drains);
