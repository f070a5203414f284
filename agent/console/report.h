/* Where a cluster stands: the JSON that `status` prints, and the verdict of `rollout status`.
 * Both need a world as head.h describes, and the time by the API server's clock. */
#pragma once

#include "agent/console/head.h"

/* `readyz` is the sidecar's answer to /readyz?verbose, or "". docs/commands.md has the fields. */
json_t *report_make(const struct world *world, const char *readyz, millis now);

struct outlook {
    bool done;
    const char *stall; /* the reason, if the rollout cannot finish without a person; else NULL */
    millis patience;   /* how long that must last to count: the sidecar may be about to act */
    struct text line;  /* for people */
};

void outlook_make(struct outlook *outlook, const struct world *world, millis now);
void outlook_clear(struct outlook *outlook);
