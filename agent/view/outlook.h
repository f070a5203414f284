/* The verdict of `rollout status`: done, waiting or stalled. */
#pragma once

#include "agent/view/head.h"

struct outlook {
    bool done;
    const char *stall; /* the reason, if the rollout cannot finish without a person; else NULL */
    millis patience;   /* how long that must last to count: the sidecar may be about to act */
    struct text line;  /* for people */
};

/* `world` is as head.h describes, and `now` is by the API server's clock. */
void outlook_make(struct outlook *outlook, const struct world *world, millis now);
void outlook_clear(struct outlook *outlook);
