#include "agent/model/cordon.h"

static void parse_cordon(void *object, const json_t *json, const void *previous, millis now)
{
    struct cordon *cordon = object;
    cordon->since = previous ? ((const struct cordon *)previous)->since : now;
    JSON_FOR_EACH (entry, json_at(json, "metadata.managedFields")) {
        millis written_at = json_instant_at(entry, "time");
        if (written_at && !previous && json_at(entry, "fieldsV1.f:spec.f:unschedulable"))
            cordon->since = written_at;
    }
}

const struct kind cordon_kind = {sizeof(struct cordon), parse_cordon, NULL};
