#include "agent/console/report.h"

#include "agent/model/names.h"
#include "agent/rollout/planner.h"
#include "agent/rollout/record.h"
#include "agent/rollout/settings.h"

/* `rollout restart` names the next second, and our reading of the clock can be one behind. */
#define LOOKAHEAD (3 * SECOND)

/* How long the sidecar may take to answer a change that does not raise the generation. */
#define REACTION_TIME (5 * SECOND)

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

static bool is_up(const struct cluster *cluster, const struct pod *pod)
{
    return cluster->under_ray_service ? pod->running_since : pod->ready_since;
}

static const char *why_not_up(const struct pod *pod)
{
    if (*pod->trouble)
        return pod->trouble;
    return pod->running_since ? "not Ready" : "not running";
}

static const char *why_replaced(const struct cluster *cluster, const struct worker *worker,
                                millis now)
{
    struct settings settings;
    settings_read(&settings, cluster, worker->group);
    if (pod_age(worker->pod, worker->group, 0) == AGE_OLD)
        return "its template changed";
    if (worker->pod->replace)
        return "it is annotated " KEY_REPLACE;
    if (worker->pod->created_at < settings.restart_at && settings.restart_at <= now + LOOKAHEAD)
        return "it is older than " KEY_PREFIX "restart-at";
    return NULL;
}

/* NULL if it waits for nothing. Only the sidecar sees Ray, so its words come first. */
static json_t *describe_wait(const struct cluster *cluster, const struct worker *worker, millis now)
{
    const struct pod *pod = worker->pod;
    const char *work = mention(message_of(cluster, DRAINING_CONDITION), pod, "waits for");
    work = work ? work : mention(message_of(cluster, ROLLOUT_CONDITION), pod, "stays open for");
    const char *cause = worker->group ? why_replaced(cluster, worker, now) : NULL;
    if (work)
        return json_sprintf("%.*s", (int)strcspn(work, ";"), work);
    if (pod->deadline)
        return json_sprintf("its end, by %s", format_instant(pod->deadline).text);
    if (worker->doomed)
        return json_string("the operator to delete it");
    if (pod->marked_at)
        return json_string("its drain to end");
    if (cause)
        return json_sprintf("its turn: %s", cause);
    if (!is_up(cluster, pod))
        return json_sprintf("Kubernetes: %s", why_not_up(pod));
    if (strstr(message_of(cluster, JOINED_CONDITION), pod->object.name))
        return json_string("its Ray node to join");
    return NULL;
}

/* In replicas, as the group's size is. */
static int count_up(const struct cluster *cluster, const struct plan *plan,
                    const struct group *group)
{
    int pods = 0;
    FOR_EACH (worker, plan->roster)
        pods += worker->group == group && is_up(cluster, worker->pod) && !worker_is_leaving(worker);
    return pods / group->hosts;
}

static void add_workers(json_t *report, const struct world *world, millis now)
{
    const struct cluster *cluster = world_cluster(world);
    AUTO(plan) plan = {0};
    plan_make(&plan, world, now + LOOKAHEAD);
    FOR_EACH (progress, plan.groups) {
        struct settings settings;
        settings_read(&settings, cluster, progress->group);
        json_array_append_new(json_at(report, "groups"),
                              json_pack("{ss si si si si sb}", "name", progress->group->name,
                                        "desired", progress->size, "ready",
                                        count_up(cluster, &plan, progress->group), "upToDate",
                                        progress->current, "toReplace", progress->old, "paused",
                                        settings.paused));
        if (failed(&settings.invalid))
            json_array_append_new(json_at(report, "warnings"),
                                  json_string(settings.invalid.message));
    }
    FOR_EACH (worker, plan.roster) {
        json_t *wait = describe_wait(cluster, worker, now);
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
        text_tame(&line, 600);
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

/* Returns true, for `return say(...)`. */
PRINTF(3, 4) static bool say(struct outlook *outlook, const char *stall, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&outlook->line, format, arguments);
    va_end(arguments);
    outlook->stall = stall;
    return true;
}

/* These three return whether they found something that the rollout waits for. */

static bool judge_spec(struct outlook *outlook, const struct cluster *cluster)
{
    if (cluster->suspended || cluster->deleting)
        return say(outlook, standing_name(STANDING_SUSPENDED), "the cluster is %s",
                   cluster->deleting ? "being deleted" : "suspended");
    FOR_EACH (group, cluster->groups) {
        struct settings settings;
        settings_read(&settings, cluster, group);
        if (failed(&settings.invalid))
            return say(outlook, standing_name(STANDING_INVALID_SETTING), "%s: %s", group->name,
                       settings.invalid.message);
    }
    return false;
}

static bool judge_condition(struct outlook *outlook, const struct world *world)
{
    static const enum standing stalls[] = {STANDING_DRAIN_TIMED_OUT, STANDING_STALLED,
                                           STANDING_NO_BUDGET, STANDING_UNSUPPORTED,
                                           STANDING_HEAD_OUTDATED};
    const struct cluster *cluster = world_cluster(world);
    const json_t *condition = cluster_condition(cluster, ROLLOUT_CONDITION);
    const char *reason = json_text_at(condition, "reason");
    const struct pod_with_sidecar *head = find_head(world);
    const char *stale = why_stale(world);
    outlook->patience = REACTION_TIME;
    if (stale)
        return say(outlook, head && !head->port && !head->pod.deadline ? "NoSidecar" : NULL, "%s",
                   stale);
    if (json_integer_value(json_at(condition, "observedGeneration")) < cluster->generation)
        return say(outlook, NULL, "raywarden has yet to see the latest change");
    if (same(json_text_at(condition, "status"), "True"))
        return false;

    const char *stall = NULL;
    for (size_t i = 0; i < LENGTH(stalls); i++)
        stall = same(reason, standing_name(stalls[i])) ? reason : stall;
    if (same(reason, "ActionFailed")) { /* which the sidecar tries again */
        outlook->patience = MINUTE;
        stall = reason;
    }
    return say(outlook, stall, "%s", json_text_at(condition, "message"));
}

/* An annotation raises no generation, so the condition may predate it. And since the condition and
 * the pods come by separate watches, the end of the last old pod is no proof either: its successor
 * must be up. */
static bool judge_pods(struct outlook *outlook, const struct world *world, millis now)
{
    const struct cluster *cluster = world_cluster(world);
    AUTO(plan) plan = {0};
    plan_make(&plan, world, now + LOOKAHEAD);
    FOR_EACH (progress, plan.groups) {
        const struct group *group = progress->group;
        int up = count_up(cluster, &plan, group);
        if (!progress->done)
            return say(outlook, NULL, "%s: %d of %d up to date", group->name,
                       MIN(progress->current, progress->size), progress->size);
        if (up >= progress->size)
            continue;

        struct settings settings;
        struct workers workers = workers_of_group(plan.roster, group);
        settings_read(&settings, cluster, group);
        FOR_EACH (worker, workers)
            if (!is_up(cluster, worker->pod) && !worker_is_leaving(worker) &&
                now > worker->pod->unready_since + settings.progress_deadline)
                return say(
                    outlook, standing_name(STANDING_STALLED),
                    "%s: %s is not available after %s: %s", group->name, worker->pod->object.name,
                    format_duration(settings.progress_deadline).text, why_not_up(worker->pod));
        return say(outlook, NULL, "%s: %d of %d ready", group->name, up, progress->size);
    }
    return false;
}

void outlook_make(struct outlook *outlook, const struct world *world, millis now)
{
    *outlook = (struct outlook){0};
    if (!world->clusters.fresh || !world->pods.fresh)
        say(outlook, NULL, "the API server is out of reach");
    else if (!world_cluster(world))
        say(outlook, "Deleted", "the cluster is gone");
    else if (!judge_spec(outlook, world_cluster(world)) && !judge_condition(outlook, world) &&
             !judge_pods(outlook, world, now))
        outlook->done = say(outlook, NULL, "every worker is up to date");
    text_tame(&outlook->line, 1100);
}

void outlook_clear(struct outlook *outlook)
{
    text_clear(&outlook->line);
}
