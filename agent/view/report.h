/* Where a cluster stands, as the JSON that `status` prints. */
#pragma once

#include "agent/view/head.h"

/* `readyz` is the sidecar's answer to /readyz?verbose, or "". docs/commands.md has the fields.
 * `world` is as head.h describes, and `now` is by the API server's clock. */
json_t *report_make(const struct world *world, const char *readyz, millis now);
