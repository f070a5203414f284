#include "agent/controller/reporter.h"

#define BURST 30
#define INTERVAL SECOND
#define REFLECTION_TIME (2 * SECOND)
#define SCHEMA_PERIOD (20 * SECOND)

static void on_done(struct kube_call *call)
{
    struct reporter *reporter = call->owner;
    struct context *context = reporter->context;
    reporter->ended_at = uptime(&context->client);
    context->wake(context);
    if (call->status == 409)
        return;

    if (failed(&call->error)) {
        if (!same(call->error.message, reporter->error.message))
            LOG(&context->log, "warning", "status not written", "error", call->error.message);
        kube_back_off(call, &reporter->backoff, 8 * SECOND);
        *reporter->version = '\0';
    } else if (call->answer) {
        unsigned kept = status_newer_fields(json_at(call->answer, "status"));
        reporter->lacks = (reporter->lacks | reporter->tried) & ~kept;
        reporter->doubting = false;
        reporter->backoff = (struct backoff){0};
        if (same(json_text_at(call->answer, "metadata.resourceVersion"), reporter->version))
            *reporter->version = '\0';
    }
    reporter->error = call->error;
    reporter->denied = call->denied;
}

static void on_schema(struct kube_call *call)
{
    struct reporter *reporter = call->owner;
    const json_t *entry = json_object_get(json_at(call->answer, "paths"), "apis/ray.io/v1");
    char schema[sizeof reporter->schema];
    FORMAT(schema, "%s", json_text_at(entry, "serverRelativeURL"));
    if (!*schema) {
        /* A new CRD takes a moment to be listed. */
        if (call->status == 200 && !*reporter->schema)
            reporter->schema_due_at -= SCHEMA_PERIOD - SECOND;
        return;
    }
    /* The first counts as a change too: the CRD may be newer than the write that found it old. */
    reporter->doubting |= !same(schema, reporter->schema);
    FORMAT(reporter->schema, "%s", schema);
    reporter->context->wake(reporter->context);
}

/* Sees an upgrade of the CRD without a write: the index of OpenAPI documents, which every account
 * may read, has a hash of each. */
static void follow_crd(struct reporter *reporter, millis now)
{
    if (!reporter->lacks || now < reporter->schema_due_at)
        return;
    reporter->schema_due_at = now + SCHEMA_PERIOD;
    kube_send(&reporter->context->kube, &reporter->schema_call,
              &(struct kube_request){"get", &rayclusters, .path = "/openapi/v3"});
}

bool reporter_is_busy(const struct reporter *reporter)
{
    const struct cluster *cluster = world_cluster(&reporter->context->world);
    return http_call_is_busy(&reporter->call.http) ||
           (*reporter->version && cluster && same(cluster->object.version, reporter->version) &&
            uptime(&reporter->context->client) < reporter->ended_at + REFLECTION_TIME);
}

void reporter_run(struct reporter *reporter, const struct conditions *conditions)
{
    struct context *context = reporter->context;
    const struct cluster *cluster = world_cluster(&context->world);
    millis now = uptime(&context->client);

    reporter->lacks &= ~status_newer_fields(cluster->status);
    follow_crd(reporter, now);

    struct status_rules rules = {context->options->no_state,
                                 reporter->doubting ? 0 : reporter->lacks};
    AUTO_JSON json_t *status = status_patch(&context->world, &context->health, conditions, rules,
                                            kube_now(&context->kube));
    reporter->behind = status != NULL;
    if (!status) {
        reporter->error = (struct error){0};
        reporter->denied = false;
        return;
    }
    if (now < reporter->backoff.until ||
        (!rate_allows(&reporter->rate, BURST, INTERVAL, now) && !context->health.stopping))
        return;

    AUTO_JSON json_t *patch = json_pack("{s{ss} sO}", "metadata", "resourceVersion",
                                        cluster->object.version, "status", status);
    FORMAT(reporter->version, "%s", cluster->object.version);
    reporter->tried = status_newer_fields(status);
    kube_send(&context->kube, &reporter->call,
              &(struct kube_request){"patch", &rayclusters, cluster->object.name, "status",
                                     .patch_type = MERGE_PATCH, .body = patch});
}

void reporter_start(struct reporter *reporter, struct context *context)
{
    *reporter = (struct reporter){.context = context,
                                  .schema_call = {reporter, .on_done = on_schema},
                                  .call = {reporter, .on_done = on_done}};
}

void reporter_stop(struct reporter *reporter)
{
    http_call_clear(&reporter->schema_call.http);
    http_call_clear(&reporter->call.http);
}
