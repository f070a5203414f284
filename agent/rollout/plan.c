#include "agent/rollout/plan.h"

void plan_clear(struct plan *plan)
{
    FOR_EACH (action, plan->actions) {
        free(action->workers.items);
        free(action->names.items);
        free(action->record);
    }
    FOR_EACH (progress, plan->groups)
        text_clear(&progress->detail);
    free(plan->roster.items);
    free(plan->actions.items);
    free(plan->groups.items);
    free(plan->warnings.items);
    *plan = (struct plan){0};
}

struct action *plan_action(struct plan *plan, enum action_kind kind, const struct group *group)
{
    FOR_EACH (action, plan->actions)
        if (action->kind == kind && action->group == group)
            return action;

    struct action *place = APPEND(plan->actions);
    for (; place != plan->actions.items && place[-1].kind > kind; place--)
        place[0] = place[-1];
    *place = (struct action){.kind = kind, .group = group, .cause = ""};
    return place;
}

void action_add_workers(struct action *action, struct workers workers)
{
    FOR_EACH (worker, workers)
        *APPEND(action->workers) = worker;
}

void plan_warn(struct plan *plan, const char *reason, const char *format, ...)
{
    if (plan->warnings.count >= 32)
        return;
    AUTO(text) message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    struct warning *warning = APPEND(plan->warnings);
    warning->reason = reason;
    fail(&warning->error, "%s", text_string(&message));
}

void progress_note(struct progress *progress, enum reason reason, const char *format, ...)
{
    if (reason < progress->reason || (reason == progress->reason && progress->detail.length))
        return;
    progress->reason = reason;
    text_truncate(&progress->detail, 0);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&progress->detail, format, arguments);
    va_end(arguments);
}

const char *action_name(enum action_kind kind)
{
    static const char *const names[ACTION_KINDS] = {
        [ACTION_DRAIN] = "drain",
        [ACTION_DISOWN] = "disown",
        [ACTION_PRUNE_DELETIONS] = "unlist",
        [ACTION_REQUEST_DELETION] = "list",
        [ACTION_EVICT] = "evict",
        [ACTION_RECORD] = "record",
        [ACTION_SCALE] = "scale",
        [ACTION_CANCEL_DRAIN] = "unmark",
        [ACTION_BEGIN_DRAIN] = "begin-drain",
        [ACTION_ANNOTATE_REVISION] = "stamp",
    };
    return names[kind];
}

const char *reason_name(enum reason reason)
{
    static const char *const names[] = {
        [REASON_UP_TO_DATE] = "UpToDate",
        [REASON_ROLLING_OUT] = "RollingOut",
        [REASON_RECREATE] = "UpgradeStrategyRecreate",
        [REASON_RAY_SERVICE] = "ManagedByRayService",
        [REASON_WORKERS_BUSY] = "WorkersBusy",
        [REASON_DISRUPTION_BUDGET] = "DisruptionBudget",
        [REASON_DRAIN_TIMED_OUT] = "DrainTimedOut",
        [REASON_STALLED] = "ProgressDeadlineExceeded",
        [REASON_NO_BUDGET] = "NoBudget",
        [REASON_PAUSED] = "Paused",
        [REASON_UNSUPPORTED] = "Unsupported",
        [REASON_HEAD_OUTDATED] = "HeadOutdated",
        [REASON_GCS_UNAVAILABLE] = "GcsUnavailable",
        [REASON_API_UNAVAILABLE] = "ApiUnavailable",
        [REASON_INVALID_SETTING] = "InvalidSetting",
        [REASON_SUSPENDED] = "Suspended",
        [REASON_NOT_LIVE_HEAD] = "NotLiveHead",
    };
    return names[reason];
}
