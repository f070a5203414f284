#include "status/patch.h"

#include "status/addresses.h"

#define OWN_REASON "raywarden:"

static json_t *format_condition(const struct condition *condition, const json_t *stored,
                                int64_t generation, millis now)
{
    struct time_text instant = format_instant(now);
    const char *since = json_text_at(stored, "lastTransitionTime");
    if (!*since || !same(json_text_at(stored, "status"), condition->status))
        since = instant.text;
    return json_pack("{ss ss ss ss ss sI}", "type", condition->type, "status", condition->status,
                     "reason", condition->reason, "message", text_string(&condition->message),
                     "lastTransitionTime", since, "observedGeneration", (json_int_t)generation);
}

static void patch_conditions(json_t *patch, const struct cluster *cluster,
                             const struct conditions *conditions, millis now)
{
    const json_t *stored = json_at(cluster->status, "conditions");
    AUTO_JSON json_t *list = json_is_array(stored) ? json_deep_copy(stored) : json_array();
    for (enum condition_id id = 0; id < CONDITION_COUNT; id++) {
        const struct condition *condition = &conditions->all[id];
        if (!condition->status)
            continue;
        json_t *entry = json_find(list, "type", condition->type);
        AUTO_JSON json_t *wanted = format_condition(condition, entry, cluster->generation, now);
        if (entry)
            json_object_update(entry, wanted);
        else
            json_array_append(list, wanted);
    }
    if (json_array_size(list) && !json_equal(list, stored))
        json_object_set(patch, "conditions", list);
}

/* `ready` is only ever taken and given back, never granted: a RayJob starts on that word. */
static void patch_state(json_t *patch, const struct world *world, const struct condition *head,
                        bool no_state)
{
    const struct cluster *cluster = world_cluster(world);
    const struct pod *pod = world_own_head(world);
    const char *state = json_text_at(cluster->status, "state");
    const char *reason = json_text_at(cluster->status, "reason");
    bool own_reason = after_prefix(reason, OWN_REASON);
    bool taken = own_reason && same(state, "unhealthy");
    bool barred = no_state || cluster->under_kueue || cluster->suspended;
    if (!head->status || cluster->deleting)
        return;

    if (barred || same(head->status, "True")) {
        if (taken)
            json_object_set_new(patch, "state", json_string("ready"));
        if (own_reason)
            json_object_set_new(patch, "reason", json_null());
        return;
    }
    /* While the pod is Ready the operator would write `ready` back. */
    if (!taken && !(same(state, "ready") && world->pods.synced && pod && !pod->ready_since))
        return;
    AUTO_JSON json_t *wanted = json_sprintf(OWN_REASON " %s", text_string(&head->message));
    if (!taken)
        json_object_set_new(patch, "state", json_string("unhealthy"));
    if (!same(reason, json_text(wanted)))
        json_object_set(patch, "reason", wanted);
}

json_t *status_patch(const struct world *world, const struct health *health,
                     const struct conditions *conditions, struct status_rules rules, millis now)
{
    const struct cluster *cluster = world_cluster(world);
    if (world_is_superseded(world))
        return NULL;

    AUTO_JSON json_t *patch = json_object();
    AUTO_JSON json_t *endpoints = endpoints_patch(world, health);
    AUTO_JSON json_t *head = head_patch(world);
    if (!(rules.lacks & LACKS_CONDITIONS))
        patch_conditions(patch, cluster, conditions, now);
    if (rules.lacks & LACKS_POD_NAME)
        json_object_del(head, "podName");
    if (rules.lacks & LACKS_SERVICE_NAME)
        json_object_del(head, "serviceName");
    patch_state(patch, world, &conditions->all[CONDITION_HEAD], rules.no_state);
    if (json_object_size(endpoints))
        json_object_set(patch, "endpoints", endpoints);
    if (json_object_size(head))
        json_object_set(patch, "head", head);
    return json_object_size(patch) ? json_incref(patch) : NULL;
}

unsigned status_newer_fields(const json_t *status)
{
    return (json_at(status, "conditions") ? LACKS_CONDITIONS : 0U) |
           (*json_text_at(status, "head.podName") ? LACKS_POD_NAME : 0U) |
           (*json_text_at(status, "head.serviceName") ? LACKS_SERVICE_NAME : 0U);
}
