#include "status/metrics.h"

#include "status/words.h"

struct family begin_family(struct text *page, const char *name, const char *help)
{
    text_printf(page, "# HELP raywarden_%s %s\n# TYPE raywarden_%s %s\n", name, help, name,
                strstr(name, "_total") ? "counter" : "gauge");
    return (struct family){page, name};
}

void add_sample(struct family family, double value, const char *const *labels)
{
    text_printf(family.page, "raywarden_%s", family.name);
    for (const char *const *label = labels; *label; label += 2) {
        text_printf(family.page, "%c%s=\"", label == labels ? '{' : ',', label[0]);
        for (const char *c = label[1]; *c; c++) {
            text_add(family.page, strchr("\\\"\n", *c) ? "\\" : "");
            text_add_bytes(family.page, *c == '\n' ? "n" : c, 1);
        }
        text_add(family.page, label[2] ? "\"" : "\"}");
    }
    text_printf(family.page, " %.15g\n", value);
}

void metrics_add_health(struct text *page, const struct health *health, const char *version)
{
    struct family family = begin_family(page, "build_info", "Always 1; the label is the version.");
    SAMPLE(family, 1, "version", version);

    family = begin_family(page, "head_state", "1 for the state that the head is in.");
    for (enum head_state state = 0; state < HEAD_STATES; state++)
        SAMPLE(family, state == health_state(health), "state", head_state_name(state));

    family = begin_family(page, "check_state", "1 for the state that each check is in.");
    for (enum check_id id = 0; id < CHECK_COUNT; id++)
        for (enum check_state state = 0; state < STATE_COUNT; state++)
            SAMPLE(family, state == health->checks[id].state, "check", check_kinds[id].name,
                   "state", check_state_name(state));

    family = begin_family(page, "check_latency_seconds", "How long a check's last request took.");
    for (enum check_id id = 0; id < CHECK_COUNT; id++)
        if (check_kinds[id].protocol != PROTOCOL_NONE)
            SAMPLE(family, health->checks[id].latency, "check", check_kinds[id].name);
}

void metrics_add_counts(struct text *page, const struct api_counts *counts,
                        const struct journal *journal, const struct losses *losses)
{
    static const char *const results[API_RESULTS] = {"ok", "conflict", "rejected", "unreachable"};
    struct family family =
        begin_family(page, "api_requests_total", "Requests to the API server, by how they ended.");
    for (enum api_result result = 0; result < API_RESULTS; result++) {
        SAMPLE(family, counts->reads[result], "kind", "read", "result", results[result]);
        SAMPLE(family, counts->writes[result], "kind", "write", "result", results[result]);
    }

    family = begin_family(page, "actions_total", "Steps of rollouts and drains.");
    for (enum action_kind kind = 0; kind < ACTION_KINDS; kind++) {
        SAMPLE(family, journal->done[kind], "action", action_name(kind), "result", "ok");
        SAMPLE(family, journal->failed[kind], "action", action_name(kind), "result", "failed");
    }
    family = begin_family(page, "moved_total",
                          "Serve replicas, actors, objects and runs that were moved.");
    for (enum move kind = MOVE_SERVE; kind < MOVE_IMPOSSIBLE; kind *= 2)
        if (move_name(kind))
            SAMPLE(family, journal->moved[kind], "kind", move_name(kind));
    add_sample(
        begin_family(page, "training_move_seconds_total", "Time that moves cost training runs."),
        (double)journal->training_cost / SECOND, (const char *const[]){NULL});

    family =
        begin_family(page, "work_cut_short_total", "Workers that were removed with work on them.");
    for (enum loss_cause cause = 0; cause < LOSS_CAUSES; cause++)
        SAMPLE(family, losses->counts[cause], "cause", loss_cause_name(cause));
}

void metrics_add_plan(struct text *page, const struct plan *plan)
{
    struct family family = begin_family(page, "replicas", "A group's replicas, by what is due.");
    FOR_EACH (progress, plan->groups) {
        SAMPLE(family, progress->size, "group", progress->group->name, "state", "desired");
        SAMPLE(family, progress->current, "group", progress->group->name, "state", "current");
        SAMPLE(family, progress->old, "group", progress->group->name, "state", "old");
    }

    family = begin_family(page, "rollout_state", "Always 1; the label is where a group stands.");
    FOR_EACH (progress, plan->groups)
        SAMPLE(family, 1, "group", progress->group->name, "reason",
               reason_name(progress_reason(progress)));

    family = begin_family(page, "workers_draining", "Worker pods whose Ray node is draining.");
    FOR_EACH (progress, plan->groups) {
        int draining =
            COUNT(worker, plan->workers,
                  worker->replica->group == progress->group && worker_is_draining(worker));
        SAMPLE(family, draining, "group", progress->group->name);
    }
}
