/* Where a cluster stands, as the JSON that `status` prints. */
#pragma once

#include "agent/view/outside.h"

/* `sidecar` is the sidecar's answer to /status, or NULL. docs/reference.md has the fields.
 * `now` is by the API server's clock. */
json_t *report_make(const struct world *world, const json_t *sidecar, millis now);

/* One row of `status -A`. Of the pods, the world needs only the head. */
json_t *summary_make(const struct world *world, const char *namespace);
