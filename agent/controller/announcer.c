#include "agent/controller/announcer.h"

#include "status/patch.h"

static void announce_entry(struct context *context, const struct entry *entry)
{
    const char *action = action_name(entry->action);
    bool failure = entry->kind == ENTRY_FAILED;
    const char *const events[] = {[ENTRY_DONE] = action,
                                  [ENTRY_FAILED] = "action failed",
                                  [ENTRY_DECLINED] = "drain refused",
                                  [ENTRY_WARNING] = entry->reason,
                                  [ENTRY_MOVED] = "move"};
    bool bad = failure || entry->kind == ENTRY_WARNING;
    LOG(&context->log, bad ? "warning" : "info", events[entry->kind], "action",
        failure ? action : "", "group", text_string(&entry->group), "pods", entry->pods.data,
        failure ? "error" : "message", entry->message.data);
    if (entry->reason)
        events_add(&context->events, bad ? TOPIC_WARNINGS : TOPIC_ACTIONS, bad, entry->reason,
                   entry->message.data);
}

void announce_journal(struct context *context)
{
    FOR_EACH (entry, context->warden.journal.entries)
        announce_entry(context, entry);
    journal_clear(&context->warden.journal);
}

static bool is_news(struct announcer *announcer, const char *message)
{
    bool repeated = json_object_get(announcer->announced, message);
    json_object_set_new(announcer->announced, message, json_true());
    return !repeated && !json_object_get(announcer->earlier, message);
}

static void warn(struct announcer *announcer, const char *reason, const char *message)
{
    if (is_news(announcer, message))
        journal_warn(&announcer->context->warden.journal, reason, "", text_of("%s", message));
}

static void announce_condition(struct announcer *announcer, enum condition_id id,
                               const struct condition *condition)
{
    struct context *context = announcer->context;
    char *last = announcer->reasons[id];
    const json_t *stored = cluster_condition(world_cluster(&context->world), condition->type);
    /* What the status already says is no news after a restart, nor is a calm start for workers. */
    const char *before = *last ? last : json_text_at(stored, "reason");
    bool news = !same(before, condition->reason) &&
                (*before || id == CONDITION_HEAD || condition->alarming);
    FORMAT(announcer->reasons[id], "%s", condition->reason);
    if (!news)
        return;

    AUTO(text)
    note = text_of("%s is %s: %s", condition->type, condition->status,
                   text_string(&condition->message));
    text_sanitize(&note, MESSAGE_LIMIT);
    LOG(&context->log, condition->alarming ? "warning" : "info", "condition", "type",
        condition->type, "status", condition->status, "reason", condition->reason, "message",
        text_string(&condition->message));
    events_add(&context->events, id == CONDITION_HEAD ? TOPIC_HEAD : TOPIC_WORKERS,
               condition->alarming, condition->reason, note.data);
}

static void announce_decisions(struct announcer *announcer, const struct plan *plan)
{
    FOR_EACH (action, plan->actions) {
        AUTO(entry) words = describe_action(action);
        if (is_news(announcer, words.message.data))
            LOG(&announcer->context->log, "info", "dry run", "action", action_name(action->kind),
                "group", words.group.data, "pods", words.pods.data, "message", words.message.data);
    }
}

void announcer_run(struct announcer *announcer, const struct plan *plan,
                   const struct conditions *conditions, unsigned lacks)
{
    const struct context *context = announcer->context;
    json_decref(announcer->earlier);
    announcer->earlier = announcer->announced;
    announcer->announced = json_object();

    for (enum condition_id id = 0; id < CONDITION_COUNT; id++)
        if (conditions->all[id].status)
            announce_condition(announcer, id, &conditions->all[id]);
    FOR_EACH (remark, plan->warnings) {
        struct warning warning = warning_of(plan, remark);
        warn(announcer, warning.reason, warning.error.message);
    }
    if (world_service_count(&context->world) > 1)
        warn(announcer, "SeveralHeadServices",
             "several Services are labelled as the head's, so raywarden reports none of them; "
             "remove the ray.io labels from all but one");
    if (lacks)
        warn(announcer, "OldCRD",
             "the RayCluster CRD lacks status.conditions, head.podName or head.serviceName, so "
             "raywarden writes only the rest; upgrade KubeRay's CRDs to v1.2.2 or later");
    if (context->options->dry_run)
        announce_decisions(announcer, plan);
}

void announce_role(struct context *context)
{
    static const char *const names[] = {"waiting for the Lease", "yielding to the sidecar",
                                        "acting"};
    LOG(&context->log, "info", "role", "now", names[context->warden.role]);
    if (context->warden.role == ROLE_YIELDING)
        journal_warn(&context->warden.journal, "SidecarTookOver", "",
                     text_of("the head has a sidecar, so the attached raywarden does nothing more; "
                             "delete its Deployment"));
}

void announcer_clear(struct announcer *announcer)
{
    json_decref(announcer->announced);
    json_decref(announcer->earlier);
}
