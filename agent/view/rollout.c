#include "agent/view/rollout.h"

#include "agent/model/names.h"

/* How long the sidecar may take to answer a change that does not raise the generation. */
#define REACTION_TIME (5 * SECOND)

#define ACTION_FAILED "ActionFailed"
#define NOT_SEEN "raywarden has yet to see the latest change"

/* Whether a reason of WorkersUpToDate calls for a person. The spec itself tells of the others that
 * do, and sooner. A new one also belongs in the alerts and the health check in container/. */
static bool is_stall(const char *reason)
{
    static const enum reason stalls[] = {REASON_DRAIN_TIMED_OUT, REASON_STALLED,
                                         REASON_DELETION_STUCK,  REASON_NO_BUDGET,
                                         REASON_UNSUPPORTED,     REASON_HEAD_OUTDATED};
    return same(reason, ACTION_FAILED) ||
           ANY(stall, ALL(stalls), same(reason, reason_name(*stall)));
}

static bool condition_is_current(const struct cluster *cluster, const json_t *condition)
{
    return json_integer_value(json_at(condition, "observedGeneration")) >= cluster->generation;
}

static bool lacks_sidecar(const struct world *world)
{
    const struct pod *head = world_own_head(world);
    return why_stale(world) && head && !head->launch->sidecar_port && !head->deletion_timestamp;
}

/* With a reason it is a stall. Returns true, for `return say(...)`. */
PRINTF(3, 4)
static bool say(struct rollout_status *status, const char *reason, const char *format, ...)
{
    TEXT_ADD_ARGUMENTS(&status->message, format);
    status->state = reason ? ROLLOUT_STALLED : ROLLOUT_WAITING;
    status->reason = reason;
    return true;
}

/* These five return whether they found something that the rollout waits for. */

static bool judge_spec(struct rollout_status *status, const struct cluster *cluster)
{
    if (cluster->suspended || cluster->deleting)
        return say(status, reason_name(REASON_SUSPENDED), "the cluster is %s",
                   cluster->deleting ? "being deleted" : "suspended");
    FOR_EACH (group, cluster->groups) {
        struct settings settings;
        settings_read(&settings, cluster, group);
        if (failed(&settings.invalid))
            return say(status, reason_name(REASON_INVALID_SETTING), "%s: %s", group->name,
                       settings.invalid.message);
    }
    return false;
}

/* The sidecar may have no right to read the RayService, and then its condition knows nothing. */
static bool judge_upgrade(struct rollout_status *status, const struct plan *plan)
{
    const struct remark *upgrade = &plan->upgrade;
    if (!upgrade->about)
        return false;
    AUTO(text) words = {0};
    text_add_upgrade(&words, plan);
    if (upgrade->about != WAIT_UPGRADE)
        return say(status, reason_name(remark_reason(upgrade)), "%s", words.data);
    status->patience = 2 * MINUTE;
    return say(status, reason_name(REASON_RAY_SERVICE), "%s", words.data);
}

/* A head that cannot be scheduled has no sidecar to say so. */
static bool judge_head(struct rollout_status *status, const struct plan *plan)
{
    const struct remark *down = FIND(each, plan->warnings, each->about == WARN_HEAD_DOWN);
    if (!down || plan->head.replica->intent.replaces)
        return false;
    struct settings settings;
    settings_read(&settings, world_cluster(plan->world), &heads_group);
    bool late = plan->now > plan->head.pod->unready_since + settings.progress_deadline;
    return say(status, late ? reason_name(REASON_STALLED) : NULL, "%s",
               warning_of(plan, down).error.message);
}

static bool judge_condition(struct rollout_status *status, const struct world *world)
{
    const struct cluster *cluster = world_cluster(world);
    const json_t *condition = cluster_condition(cluster, ROLLOUT_CONDITION);
    const char *reason = json_text_at(condition, "reason");
    status->patience = REACTION_TIME;
    if (why_stale(world))
        return say(status, lacks_sidecar(world) ? "NoSidecar" : NULL, "%s", why_stale(world));
    if (!condition_is_current(cluster, condition))
        return say(status, NULL, NOT_SEEN);
    if (same(json_text_at(condition, "status"), "True") || same(reason, reason_name(REASON_CANARY)))
        return false;
    if (same(reason, ACTION_FAILED)) /* which the sidecar tries again */
        status->patience = MINUTE;
    return say(status, is_stall(reason) ? reason : NULL, "%s", json_text_at(condition, "message"));
}

/* An annotation raises no generation, so the condition may predate it. And since the condition and
 * the pods come by separate watches, the end of the last old pod is no proof either: its successor
 * must be up. */
static bool judge_pods(struct rollout_status *status, const struct cluster *cluster,
                       const struct plan *plan, millis now)
{
    FOR_EACH (progress, plan->groups) {
        const struct group *group = progress->group;
        int up = count_replicas_up(cluster, plan, group);
        if (!progress->done &&
            (!progress->behind_canary || progress->old > progress->behind_canary)) {
            text_add_standing(&status->message, progress);
            return say(status, NULL, "%s", "");
        }
        if (up >= progress->size)
            continue;

        millis deadline = progress->settings.progress_deadline;
        struct workers workers = workers_of(replicas_of_group(plan->replicas, group));
        FOR_EACH (worker, workers)
            if (!pod_is_up(cluster, worker->pod) && !worker_is_leaving(worker) &&
                now > worker->pod->unready_since + deadline)
                return say(status, reason_name(REASON_STALLED),
                           "%s: %s is not available after %s: %s", group->name,
                           worker->pod->object.name, format_duration(deadline).text,
                           why_not_up(worker->pod));
        return say(status, NULL, "%s: %d of %d ready", group->name, up, progress->size);
    }
    return false;
}

static void judge(struct rollout_status *status, const struct world *world, millis now)
{
    const struct cluster *cluster = world_cluster(world);
    int behind_canary = 0;
    AUTO(plan) plan = {0};
    plan_make(&plan, world, now + LOOKAHEAD);
    FOR_EACH (progress, plan.groups) {
        status->reached += progress_reached(progress);
        status->size += progress_total(progress);
        behind_canary += progress->behind_canary;
    }
    if (judge_upgrade(status, &plan) || judge_spec(status, cluster) || judge_head(status, &plan) ||
        judge_condition(status, world) || judge_pods(status, cluster, &plan, now))
        return;

    /* Only the sidecar sees whether the canary has joined Ray. */
    const char *reason = json_text_at(cluster_condition(cluster, ROLLOUT_CONDITION), "reason");
    if (same(reason, reason_name(REASON_CANARY)) != (behind_canary > 0)) {
        say(status, NULL, NOT_SEEN);
    } else if (behind_canary) {
        say(status, NULL,
            "the canary is available; `raywarden rollout promote %s` lets the other %d follow",
            cluster->object.name, behind_canary);
        status->state = ROLLOUT_CANARY;
    } else {
        bool old_hooks = ANY(progress, plan.groups, progress->old_hooks);
        say(status, NULL, old_hooks ? "the rollout is over" : "every worker is up to date");
        text_add_outdated(&status->message, &plan);
        status->state = ROLLOUT_DONE;
    }
}

void rollout_status_make(struct rollout_status *status, const struct world *world, millis now)
{
    *status = (struct rollout_status){0};
    if (!world->clusters.synced || !world->pods.synced)
        say(status, NULL, "the API server is out of reach");
    else if (!world_cluster(world))
        say(status, "Deleted", "the cluster is gone");
    else
        judge(status, world, now);
    text_sanitize(&status->message, 1100);
}

void rollout_status_clear(struct rollout_status *status)
{
    text_clear(&status->message);
}

bool sidecar_can_replace(const struct world *world, struct error *obstacle)
{
    const struct cluster *cluster = world_cluster(world);
    const char *name = cluster->object.name;
    if (cluster->deleting)
        return fail(obstacle, "%s is being deleted, and its workers with it", name);
    if (cluster->suspended)
        return fail(obstacle,
                    "%s is suspended, so the operator deletes its workers; it makes new ones once "
                    "spec.suspend is false",
                    name);
    if (world->lease_lapsed)
        return fail(obstacle,
                    "the raywarden that was attached to %s is not running; look at its Deployment, "
                    "or run `raywarden attach` again",
                    name);
    if (world->pods.synced && lacks_sidecar(world))
        return fail(
            obstacle,
            "%s has no raywarden sidecar; add it with `raywarden inject`, and restart the head",
            name);
    if (world->pods.synced && why_stale(world))
        return fail(obstacle,
                    "in %s %s; nothing moves until the sidecar runs, so look at the head pod", name,
                    why_stale(world));
    return cluster_condition(cluster, ROLLOUT_CONDITION) ||
           fail(obstacle,
                "no raywarden sidecar has reported on %s; add one with `raywarden inject`, or read "
                "its log",
                name);
}

bool group_can_replace(const struct world *world, const char *group, bool despite_pause,
                       struct error *obstacle)
{
    const struct cluster *cluster = world_cluster(world);
    const struct group *found =
        same(group, HEAD_GROUP) ? &heads_group : cluster_group(cluster, group);
    const json_t *condition = cluster_condition(cluster, ROLLOUT_CONDITION);
    const char *reason = json_text_at(condition, "reason");
    if (!sidecar_can_replace(world, obstacle))
        return false;
    if (!found)
        return fail(obstacle,
                    "%s no longer has the group %s, so its workers go and are not replaced",
                    cluster->object.name, group);
    if (found->suspended)
        return fail(obstacle,
                    "the group %s is suspended, so the operator deletes its workers; it makes new "
                    "ones once its suspend is false",
                    group);

    struct settings settings;
    settings_read(&settings, cluster, found);
    if (failed(&settings.invalid))
        return fail(obstacle, "the group %s stands still until this is corrected: %s", group,
                    settings.invalid.message);
    if (settings.paused && !despite_pause)
        return fail(obstacle,
                    "the group %s is paused until `raywarden rollout resume %s --group %s`", group,
                    cluster->object.name, group);
    if (found == &heads_group)
        return true;
    bool held_up = is_stall(reason) || same(reason, reason_name(REASON_GCS_UNAVAILABLE)) ||
                   same(reason, reason_name(REASON_API_UNAVAILABLE));
    return !held_up || !condition_is_current(cluster, condition) ||
           fail(obstacle, "it may have to wait for a rollout that is stalled (%s): %s", reason,
                json_text_at(condition, "message"));
}
