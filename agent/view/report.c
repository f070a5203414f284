#include "agent/view/report.h"

#include "agent/model/names.h"
#include "status/work.h"

/* NULL if it waits for nothing. Only the sidecar sees Ray, so its words come first. */
static json_t *describe_wait(const struct cluster *cluster, const struct worker *worker,
                             const json_t *sidecar, bool behind_canary)
{
    const struct pod *pod = worker->pod;
    const struct intent *intent = &worker->replica->intent;
    const json_t *seen = json_find(json_at(sidecar, "waiting"), "pod", pod->object.name);
    if (seen)
        return json_string(json_text_at(seen, "waitsFor"));
    if (pod->deletion_timestamp)
        return json_sprintf("its end, by %s", format_instant(pod->deletion_timestamp).text);
    if (intent->deletes)
        return json_string("the operator to delete it");
    if (pod->drain_annotated_at)
        return json_string("its drain to end");
    if (intent->heeds & BRAKE_CANARY && behind_canary)
        return json_string("`raywarden rollout promote`");
    if (intent->replaces)
        return json_sprintf("its turn: %s", intent->words);
    if (!pod_is_up(cluster, pod))
        return json_sprintf("Kubernetes: %s", why_not_up(pod));
    return NULL;
}

/* The revisions of the group's pods, other than its own. */
static json_t *revisions_left(const struct plan *plan, const struct group *group)
{
    AUTO_JSON json_t *seen = json_pack("{sn}", group->revision.hash);
    json_t *revisions = json_array();
    struct workers workers = workers_of(replicas_of_group(plan->replicas, group));
    FOR_EACH (worker, workers) {
        const char *hash = after_prefix(worker->pod->revision_annotation, FORMAT_VERSION);
        if (hash && !json_object_get(seen, hash)) {
            json_object_set_new(seen, hash, json_null());
            json_array_append_new(revisions, json_string(hash));
        }
    }
    return revisions;
}

/* What only the pods show, and is no news for an Event. */
static void warn_of_pods(json_t *warnings, const struct plan *plan, const struct group *group)
{
    struct workers workers = workers_of(replicas_of_group(plan->replicas, group));
    int unhooked = COUNT(each, workers, !each->pod->hooked);
    const struct worker *ending = FIND(each, workers, each->pod->deletion_timestamp);
    if (unhooked)
        json_array_append_new(
            warnings,
            json_sprintf(
                "group %s: %d of %zu workers lack the hook, so deleting one loses its work; add it "
                "with `raywarden inject`, and then run `raywarden rollout restart`",
                group->name, unhooked, workers.count));
    if (ANY(each, workers, each->pod->cut_off))
        json_array_append_new(
            warnings,
            json_sprintf("group %s: Istio's proxy exits 5 s into a worker's deletion, which loses "
                         "its work; annotate the template " ISTIO_NATIVE ": \"true\"",
                         group->name));
    if (ending)
        json_array_append_new(
            warnings,
            json_sprintf("group %s: the operator replaces %s only once it is gone, and if it "
                         "deleted that pod itself, it does nothing else for the group meanwhile; "
                         "`raywarden replace --now %s` gives up its work",
                         group->name, ending->pod->object.name, ending->pod->object.name));
}

static void add_guarded(json_t *report, const struct world *world)
{
    json_t *guarded = json_at(report, "guarded");
    FOR_EACH_OBJECT (struct pod, pod, &world->pods)
        if (pod->guard && !pod->deletion_timestamp)
            json_array_append_new(guarded,
                                  json_pack("{ss ss ss}", "pod", pod->object.name, "for",
                                            guard_words(pod->guard), "wayOut",
                                            pod->role == POD_HEAD
                                                ? "end that, or delete the pod"
                                                : "end that, or raywarden replace --now POD"));
    if (json_array_size(guarded) && why_stale(world))
        json_array_append_new(
            json_at(report, "warnings"),
            json_sprintf(
                "guarded pods stay so while raywarden does not run, and their nodes cannot be "
                "drained; to let them go, run `kubectl delete pdb %s" GUARD_SUFFIX
                " --ignore-not-found`",
                world_cluster(world)->object.name));
}

static void add_workers(json_t *report, const struct world *world, const json_t *sidecar,
                        millis now)
{
    const struct cluster *cluster = world_cluster(world);
    AUTO(plan) plan = {0};
    plan_make(&plan, world, now + LOOKAHEAD);
    FOR_EACH (progress, plan.groups) {
        const struct settings *settings = &progress->settings;
        json_array_append_new(
            json_at(report, "groups"),
            json_pack("{ss si si si si si sb ss so}", "name", progress->group->name, "desired",
                      progress->size, "ready", count_replicas_up(cluster, &plan, progress->group),
                      "upToDate", progress->current - progress->old_hooks, "oldHook",
                      progress->old_hooks, "toReplace", progress->old, "paused", settings->paused,
                      "revision", progress->group->revision.hash, "leaving",
                      revisions_left(&plan, progress->group)));
        warn_of_pods(json_at(report, "warnings"), &plan, progress->group);
        if (failed(&settings->invalid))
            json_array_append_new(json_at(report, "warnings"),
                                  json_string(settings->invalid.message));
    }
    FOR_EACH (worker, plan.workers) {
        bool behind_canary = ANY(progress, plan.groups,
                                 progress->group == worker->replica->group &&
                                     progress->old == progress->behind_canary);
        json_t *wait = describe_wait(cluster, worker, sidecar, behind_canary);
        if (wait)
            json_array_append_new(json_at(report, "waiting"),
                                  json_pack("{ss ss so}", "pod", worker->pod->object.name, "group",
                                            worker->pod->group, "waitsFor", wait));
    }
    AUTO(text) upgrade = {0};
    text_add_upgrade(&upgrade, &plan);
    if (upgrade.length)
        json_array_append_new(json_at(report, "warnings"), json_string(upgrade.data));
    FOR_EACH (warning, plan.warnings)
        json_array_append_new(json_at(report, "warnings"),
                              json_string(warning_of(&plan, warning).error.message));
}

json_t *report_make(const struct world *world, const json_t *sidecar, millis now)
{
    static const char *const types[] = {HEAD_CONDITION, JOINED_CONDITION, ROLLOUT_CONDITION,
                                        DRAINING_CONDITION};
    const struct cluster *cluster = world_cluster(world);
    const struct pod *head = world_own_head(world);
    json_t *report =
        json_pack("{ss ss ss? ss? s[] s[] s{} s[] s[] s[] s[]}", "name", cluster->object.name,
                  "state", json_text_at(cluster->status, "state"), "head",
                  head ? head->object.name : NULL, "stale", why_stale(world), "conditions",
                  "checks", "endpoints", "groups", "waiting", "guarded", "warnings");
    for (size_t i = 0; i < LENGTH(types); i++)
        json_array_append_new(json_at(report, "conditions"),
                              json_deep_copy(cluster_condition(cluster, types[i])));
    JSON_FOR_EACH (check, json_at(sidecar, "checks"))
        json_array_append_new(json_at(report, "checks"),
                              json_pack("{ss ss sb ss}", "name", json_text_at(check, "name"),
                                        "state", json_text_at(check, "state"), "gates",
                                        json_true_at(check, "gates"), "cause",
                                        json_text_at(check, "cause")));
    json_object_update(json_at(report, "endpoints"), json_at(cluster->status, "endpoints"));
    add_workers(report, world, sidecar, now);
    add_guarded(report, world);
    return report;
}

json_t *summary_make(const struct world *world, const char *namespace)
{
    const struct cluster *cluster = world_cluster(world);
    const json_t *head = cluster_condition(cluster, HEAD_CONDITION);
    const json_t *rollout = cluster_condition(cluster, ROLLOUT_CONDITION);
    const char *stale = world->pods.synced ? why_stale(world) : NULL;
    if (!head && !stale)
        stale = "raywarden has not reported on it";
    const char *unknown = cluster->suspended ? "Suspended" : "Unknown";
    if (cluster->suspended)
        stale = "the cluster is suspended";
    return json_pack("{ss ss ss so ss ss}", "namespace", namespace, "name", cluster->object.name,
                     "head", stale ? unknown : json_text_at(head, "reason"), "workers",
                     json_sprintf("%d/%d", json_int_at(cluster->status, "readyWorkerReplicas", 0),
                                  json_int_at(cluster->status, "desiredWorkerReplicas", 0)),
                     "rollout", stale ? unknown : json_text_at(rollout, "reason"), "message",
                     stale ? stale : json_text_at(rollout, "message"));
}
