#include "agent/view/report.h"

#include "agent/rollout/settings.h"
#include "agent/view/workers.h"

static const char *message_of(const struct cluster *cluster, const char *type)
{
    return json_text_at(cluster_condition(cluster, type), "message");
}

/* What follows the pod's name in a condition's message, or NULL. */
static const char *mention(const char *message, const struct pod *pod, const char *verb)
{
    AUTO(text) phrase = {0};
    text_printf(&phrase, "%s %s ", pod->object.name, verb);
    const char *found = strstr(message, phrase.data);
    return found ? found + phrase.length : NULL;
}

/* NULL if it waits for nothing. Only the sidecar sees Ray, so its words come first. */
static json_t *describe_wait(const struct cluster *cluster, const struct worker *worker)
{
    const struct pod *pod = worker->pod;
    const char *work = mention(message_of(cluster, DRAINING_CONDITION), pod, "waits for");
    work = work ? work : mention(message_of(cluster, ROLLOUT_CONDITION), pod, "stays open for");
    if (work)
        return json_sprintf("%.*s", (int)strcspn(work, ";"), work);
    if (pod->deletion_timestamp)
        return json_sprintf("its end, by %s", format_instant(pod->deletion_timestamp).text);
    if (worker->pending_deletion)
        return json_string("the operator to delete it");
    if (pod->drain_annotated_at)
        return json_string("its drain to end");
    if (worker->cause)
        return json_sprintf("its turn: %s", worker->cause);
    if (!pod_is_up(cluster, pod))
        return json_sprintf("Kubernetes: %s", why_not_up(pod));
    if (strstr(message_of(cluster, JOINED_CONDITION), pod->object.name))
        return json_string("its Ray node to join");
    return NULL;
}

static void add_workers(json_t *report, const struct world *world, millis now)
{
    const struct cluster *cluster = world_cluster(world);
    AUTO(plan) plan = {0};
    foresee_plan(&plan, world, now);
    FOR_EACH (progress, plan.groups) {
        struct settings settings;
        settings_read(&settings, cluster, progress->group);
        json_array_append_new(json_at(report, "groups"),
                              json_pack("{ss si si si si sb}", "name", progress->group->name,
                                        "desired", progress->size, "ready",
                                        count_replicas_up(cluster, &plan, progress->group),
                                        "upToDate", progress->current, "toReplace", progress->old,
                                        "paused", settings.paused));
        if (failed(&settings.invalid))
            json_array_append_new(json_at(report, "warnings"),
                                  json_string(settings.invalid.message));
    }
    FOR_EACH (worker, plan.roster) {
        json_t *wait = describe_wait(cluster, worker);
        if (wait)
            json_array_append_new(json_at(report, "waiting"),
                                  json_pack("{ss ss so}", "pod", worker->pod->object.name, "group",
                                            worker->pod->group, "waitsFor", wait));
    }
    FOR_EACH (warning, plan.warnings)
        json_array_append_new(json_at(report, "warnings"), json_string(warning->error.message));
}

/* Each line of a check reads "[+]NAME STATE" or "[-]NAME STATE: CAUSE". */
static void add_checks(json_t *checks, const char *readyz)
{
    for (const char *rest = readyz; *rest; rest += strspn(rest, "\n")) {
        AUTO(text) line = {0};
        text_add_bytes(&line, rest, strcspn(rest, "\n"));
        rest += line.length;
        text_sanitize(&line, 600);
        const char *state = strchr(line.data, ' ');
        if (line.data[0] != '[' || !state || state - line.data < 4)
            continue;
        const char *cause = strstr(state, ": ");
        json_array_append_new(checks,
                              json_pack("{ss% ss% ss}", "name", line.data + 3,
                                        (size_t)(state - line.data - 3), "state", state + 1,
                                        strcspn(state + 1, ":"), "cause", cause ? cause + 2 : ""));
    }
}

json_t *report_make(const struct world *world, const char *readyz, millis now)
{
    static const char *const types[] = {HEAD_CONDITION, JOINED_CONDITION, ROLLOUT_CONDITION,
                                        DRAINING_CONDITION};
    const struct cluster *cluster = world_cluster(world);
    const struct pod *head = world_own_head(world);
    json_t *report = json_pack(
        "{ss ss ss? ss? s[] s[] s{} s[] s[] s[]}", "name", cluster->object.name, "state",
        json_text_at(cluster->status, "state"), "head", head ? head->object.name : NULL, "stale",
        why_stale(world), "conditions", "checks", "endpoints", "groups", "waiting", "warnings");
    for (size_t i = 0; i < LENGTH(types); i++)
        json_array_append_new(json_at(report, "conditions"),
                              json_deep_copy(cluster_condition(cluster, types[i])));
    add_checks(json_at(report, "checks"), readyz);
    json_object_update(json_at(report, "endpoints"), json_at(cluster->status, "endpoints"));
    add_workers(report, world, now);
    return report;
}
