/* The least merge patch that brings a RayCluster's status to what it should say. */
#pragma once

#include "status/conditions.h"

/* Fields that an older CRD lacks, as bits. The API server drops them without a word. */
enum { LACKS_CONDITIONS = 1, LACKS_POD_NAME = 2, LACKS_SERVICE_NAME = 4 };

struct status_rules {
    bool no_state;
    unsigned lacks;
};

/* The patch of `status`, or NULL if there is nothing to write. It replaces the whole list of
 * conditions, so it must be sent with the resourceVersion that the world has. */
json_t *status_patch(const struct world *world, const struct health *health,
                     const struct conditions *conditions, struct status_rules rules, millis now);

/* Which of those fields `status` has. Those in a patch but not in its result are lacking. */
unsigned status_newer_fields(const json_t *status);
