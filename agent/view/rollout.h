/* Where a rollout stands, and what would keep one from moving. */
#pragma once

#include "agent/view/outside.h"

enum rollout_state {
    ROLLOUT_WAITING,
    ROLLOUT_STALLED, /* it cannot finish without a person */
    ROLLOUT_CANARY,  /* it has come as far as it may without a promotion */
    ROLLOUT_DONE,
};

struct rollout_status {
    enum rollout_state state;
    millis patience;     /* how long a stall must last to count: the sidecar may be about to act */
    const char *reason;  /* of a stall, for people */
    struct text message; /* for people */
    int reached, size;   /* replicas of all groups: up to date, and wanted */
};

/* `now` is by the API server's clock. */
void rollout_status_make(struct rollout_status *status, const struct world *world, millis now);
void rollout_status_clear(struct rollout_status *status);

/* Each of these returns false if a worker that is due would not be replaced as things stand, and
 * then says why, and the way out. Without synced pods, the head pod is given the benefit of the
 * doubt. */
bool sidecar_can_replace(const struct world *world, struct error *obstacle);
bool group_can_replace(const struct world *world, const char *group, bool despite_pause,
                       struct error *obstacle);
