#include "agent/controller/announcer.h"

#include "status/patch.h"

struct pass {
    struct announcer *announcer;
    const json_t *earlier;
};

void announce_warning(struct context *context, const char *reason, const char *pod,
                      const char *message)
{
    LOG(&context->log, "warning", reason, "pods", pod, "message", message);
    events_add(&context->events, TOPIC_WARNINGS, true, reason, message);
}

void announce_action(struct context *context, const struct account *account)
{
    LOG(&context->log, "info", action_name(account->kind), "group", account->group.data, "pods",
        text_string(&account->pods), "message", account->sentence.data);
    if (account->event)
        events_add(&context->events, TOPIC_ACTIONS, false, account->event, account->sentence.data);
}

void announce_failure(const struct context *context, const struct account *account,
                      const struct error *error)
{
    LOG(&context->log, "warning", "action failed", "action", action_name(account->kind), "group",
        account->group.data, "pods", text_string(&account->pods), "error", error->message);
}

static bool is_news(const struct pass *pass, const char *message)
{
    bool repeated = json_object_get(pass->announcer->announced, message);
    json_object_set_new(pass->announcer->announced, message, json_true());
    return !repeated && !json_object_get(pass->earlier, message);
}

static void warn(const struct pass *pass, const char *reason, const char *message)
{
    if (is_news(pass, message))
        announce_warning(pass->announcer->context, reason, "", message);
}

static void announce_condition(struct announcer *announcer, enum condition_id id,
                               const struct condition *condition)
{
    struct context *context = announcer->context;
    char *last = announcer->reasons[id];
    const json_t *stored = json_find(json_at(world_cluster(&context->world)->status, "conditions"),
                                     "type", condition->type);
    /* What the status already says is no news after a restart, nor is a calm start for workers. */
    const char *before = *last ? last : json_text_at(stored, "reason");
    bool news = !same(before, condition->reason) &&
                (*before || id == CONDITION_HEAD || condition->alarming);
    FORMAT(announcer->reasons[id], "%s", condition->reason);
    if (!news)
        return;

    AUTO(text) note = {0};
    text_printf(&note, "%s is %s: %s", condition->type, condition->status,
                text_string(&condition->message));
    text_sanitize(&note, MESSAGE_LIMIT);
    LOG(&context->log, condition->alarming ? "warning" : "info", "condition", "type",
        condition->type, "status", condition->status, "reason", condition->reason, "message",
        text_string(&condition->message));
    events_add(&context->events, id == CONDITION_HEAD ? TOPIC_HEAD : TOPIC_WORKERS,
               condition->alarming, condition->reason, note.data);
}

static void announce_decisions(const struct pass *pass, const struct plan *plan)
{
    FOR_EACH (action, plan->actions) {
        AUTO(account) account = {0};
        account_make(&account, action);
        if (is_news(pass, account.sentence.data))
            LOG(&pass->announcer->context->log, "info", "dry run", "action",
                action_name(action->kind), "group", account.group.data, "pods",
                text_string(&account.pods), "message", account.sentence.data);
    }
}

void announcer_run(struct announcer *announcer, const struct plan *plan,
                   const struct conditions *conditions, unsigned lacks)
{
    const struct context *context = announcer->context;
    AUTO_JSON json_t *earlier = announcer->announced;
    const struct pass pass = {announcer, earlier};
    announcer->announced = json_object();

    for (enum condition_id id = 0; id < CONDITION_COUNT; id++)
        if (conditions->all[id].status)
            announce_condition(announcer, id, &conditions->all[id]);
    FOR_EACH (warning, plan->warnings)
        warn(&pass, warning->reason, warning->error.message);
    if (world_service_count(&context->world) > 1)
        warn(&pass, "SeveralHeadServices",
             "several Services are labelled as the head's, so raywarden reports none of them; "
             "remove the ray.io labels from all but one");
    if (lacks)
        warn(&pass, "OldCRD",
             "the RayCluster CRD lacks status.conditions, head.podName or head.serviceName, so "
             "raywarden writes only the rest; upgrade KubeRay's CRDs to v1.2.2 or later");
    if (context->options->dry_run)
        announce_decisions(&pass, plan);
}

void announcer_clear(struct announcer *announcer)
{
    json_decref(announcer->announced);
}
