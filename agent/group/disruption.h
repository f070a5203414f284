/* Whether PodDisruptionBudgets let a drain begin. */
#pragma once

#include "agent/depart/roster.h"

/* Pods that agree in every label that some budget selects on. Matching one matches them all. */
struct pod_class {
    char *labels;  /* the values of those labels */
    bool *covered; /* by each budget */
    int pods, ready, leaving;
};

/* Arrays by budget are in the order of world->pdbs. */
struct disruptions {
    const struct world *world; /* NULL until they have been counted */
    LIST(const char *) keys;
    LIST(struct pod_class) classes; /* sorted by labels */
    int *headroom;                  /* how many more Ready pods each budget can spare */

    struct text labels; /* of the pod that is being classed */
};

void disruptions_count(struct disruptions *disruptions, const struct world *world,
                       struct workers roster, millis now);

/* The budget that forbids draining `replica`, or NULL. */
const struct pdb *disruptions_forbid(struct disruptions *disruptions, struct workers replica);

/* Changes the headroom by a replica: -1 takes it as drained, and 1 takes that back. */
void disruptions_add(struct disruptions *disruptions, struct workers replica, int times);

void disruptions_clear(struct disruptions *disruptions);
