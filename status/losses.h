/* Work that was cut short. Once a pod is gone nothing tells what ran on it, so this is the one
 * thing that raywarden remembers in memory alone: a restart at that moment loses the report. */
#pragma once

#include "agent/rollout/roster.h"

enum loss_cause { LOSS_NO_HOOK, LOSS_GRACE, LOSS_FORCED, LOSS_CAUSES };

/* A node whose pod is being removed, until GCS tells how it ended. */
struct endangered {
    struct node_id node;
    char *pod;
    enum loss_cause cause;
    millis deadline; /* a node that ends after this was stopped, whatever Ray calls it */
    millis grace;
    struct text work; /* as last seen; empty if it was not seen with any */
};

struct losses {
    LIST(struct endangered) endangered;
    uint64_t counts[LOSS_CAUSES];
};

/* Calls `report` once for each node whose work has been cut short since the last call. */
void losses_follow(struct losses *losses, const struct world *world, struct workers roster,
                   void (*report)(void *owner, const char *pod, const char *message), void *owner);
void losses_clear(struct losses *losses);

const char *loss_cause_name(enum loss_cause cause);
