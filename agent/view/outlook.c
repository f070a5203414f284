#include "agent/view/outlook.h"

#include "agent/rollout/settings.h"
#include "agent/view/workers.h"

/* How long the sidecar may take to answer a change that does not raise the generation. */
#define REACTION_TIME (5 * SECOND)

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
        return say(outlook, reason_name(REASON_SUSPENDED), "the cluster is %s",
                   cluster->deleting ? "being deleted" : "suspended");
    FOR_EACH (group, cluster->groups) {
        struct settings settings;
        settings_read(&settings, cluster, group);
        if (failed(&settings.invalid))
            return say(outlook, reason_name(REASON_INVALID_SETTING), "%s: %s", group->name,
                       settings.invalid.message);
    }
    return false;
}

static bool judge_condition(struct outlook *outlook, const struct world *world)
{
    static const enum reason stalls[] = {REASON_DRAIN_TIMED_OUT, REASON_STALLED, REASON_NO_BUDGET,
                                         REASON_UNSUPPORTED, REASON_HEAD_OUTDATED};
    const struct cluster *cluster = world_cluster(world);
    const json_t *condition = cluster_condition(cluster, ROLLOUT_CONDITION);
    const char *reason = json_text_at(condition, "reason");
    const struct pod_with_sidecar *head = find_head(world);
    const char *stale = why_stale(world);
    outlook->patience = REACTION_TIME;
    if (stale)
        return say(outlook,
                   head && !head->port && !head->pod.deletion_timestamp ? "NoSidecar" : NULL, "%s",
                   stale);
    if (json_integer_value(json_at(condition, "observedGeneration")) < cluster->generation)
        return say(outlook, NULL, "raywarden has yet to see the latest change");
    if (same(json_text_at(condition, "status"), "True"))
        return false;

    const char *stall = NULL;
    for (size_t i = 0; i < LENGTH(stalls); i++)
        stall = same(reason, reason_name(stalls[i])) ? reason : stall;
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
    foresee_plan(&plan, world, now);
    FOR_EACH (progress, plan.groups) {
        const struct group *group = progress->group;
        int up = count_replicas_up(cluster, &plan, group);
        if (!progress->done)
            return say(outlook, NULL, "%s: %d of %d up to date", group->name,
                       MIN(progress->current, progress->size), progress->size);
        if (up >= progress->size)
            continue;

        struct settings settings;
        struct workers workers = workers_of_group(plan.roster, group);
        settings_read(&settings, cluster, group);
        FOR_EACH (worker, workers)
            if (!pod_is_up(cluster, worker->pod) && !worker_is_leaving(worker) &&
                now > worker->pod->unready_since + settings.progress_deadline)
                return say(
                    outlook, reason_name(REASON_STALLED), "%s: %s is not available after %s: %s",
                    group->name, worker->pod->object.name,
                    format_duration(settings.progress_deadline).text, why_not_up(worker->pod));
        return say(outlook, NULL, "%s: %d of %d ready", group->name, up, progress->size);
    }
    return false;
}

void outlook_make(struct outlook *outlook, const struct world *world, millis now)
{
    *outlook = (struct outlook){0};
    if (!world->clusters.synced || !world->pods.synced)
        say(outlook, NULL, "the API server is out of reach");
    else if (!world_cluster(world))
        say(outlook, "Deleted", "the cluster is gone");
    else if (!judge_spec(outlook, world_cluster(world)) && !judge_condition(outlook, world) &&
             !judge_pods(outlook, world, now))
        outlook->done = say(outlook, NULL, "every worker is up to date");
    text_sanitize(&outlook->line, 1100);
}

void outlook_clear(struct outlook *outlook)
{
    text_clear(&outlook->line);
}
