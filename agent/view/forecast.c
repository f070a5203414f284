#include "agent/view/forecast.h"

#include "agent/model/names.h"
#include "agent/view/fields.h"
#include "agent/view/rollout.h"
#include "status/outlook.h"
#include "status/work.h"

#define GROUPS "spec.workerGroupSpecs"

struct forecast {
    struct world *world;
    const struct change *change;
    json_t *applied; /* the cluster as it would be */
    json_t *json;
    millis now;
    bool wholesale; /* someone else replaces every pod */
};

static void add_once(json_t *array, struct text *words)
{
    text_sanitize(words, MESSAGE_LIMIT);
    if (!JSON_ANY(earlier, array, same(json_text(earlier), words->data)))
        json_array_append_new(array, json_string(words->data));
}

PRINTF(2, 3) static void add_words(json_t *array, const char *format, ...)
{
    AUTO(text) words = {0};
    TEXT_ADD_ARGUMENTS(&words, format);
    add_once(array, &words);
}

static void add_remark(json_t *array, const struct remark *remark)
{
    AUTO(text) words = {0};
    text_add_remark(&words, remark);
    add_once(array, &words);
}

/* ---- What KubeRay and Kueue would do ---- */

/* All that KubeRay hashes of a cluster's spec, with its first `count` groups. */
static json_t *hashed_part(const json_t *spec, size_t count)
{
    static const char *const sizes[] = {"replicas", "minReplicas", "maxReplicas", "scaleStrategy"};
    json_t *part = json_deep_copy(spec);
    json_t *groups = json_at(part, "workerGroupSpecs");
    json_object_del(part, "upgradeStrategy");
    while (json_array_size(groups) > count)
        json_array_remove(groups, count);
    JSON_FOR_EACH (group, groups)
        EACH (key, sizes)
            json_object_del(group, *key);
    return part;
}

static bool hash_differs(const json_t *live, const json_t *applied, bool may_append)
{
    size_t count = may_append ? json_array_size(json_at(live, "workerGroupSpecs")) : SIZE_MAX;
    AUTO_JSON json_t *before = hashed_part(live, count);
    AUTO_JSON json_t *after = hashed_part(applied, count);
    return specs_differ(before, after);
}

static void replace_all(struct forecast *forecast, const char *why)
{
    forecast->wholesale = true;
    add_words(json_at(forecast->json, "warnings"), "%s", why);
}

static void foresee_operator(struct forecast *forecast)
{
    const struct cluster *cluster = world_cluster(forecast->world);
    json_t *live = json_at(forecast->change->cluster, "spec");
    json_t *applied = json_at(forecast->applied, "spec");
    if (cluster->under_ray_service)
        return;
    if (cluster->suspended)
        replace_all(forecast, "the cluster is suspended, so KubeRay deletes every pod at once");
    else if (cluster->under_kueue && specs_differ(live, applied))
        replace_all(forecast,
                    "Kueue suspends a cluster whose pods change, and KubeRay then deletes "
                    "every pod at once, with all work");
    else if (cluster->recreates && hash_differs(live, applied, false))
        replace_all(forecast, "with upgradeStrategy Recreate, KubeRay deletes every pod at once, "
                              "with all work");
}

/* Gives the cluster what its sidecar would take from the service, or what the next would have. */
static void follow_service(struct forecast *forecast)
{
    struct world *world = forecast->world;
    json_t *live = json_at(forecast->change->live, "spec.rayClusterConfig");
    json_t *applied = json_at(forecast->change->applied, "spec.rayClusterConfig");
    table_put(&world->ray_services, forecast->change->applied, forecast->now);
    world->ray_services.synced = true;
    if (!world_ray_service(world)->keeps_cluster && hash_differs(live, applied, true)) {
        json_object_set(forecast->applied, "spec", applied);
        replace_all(forecast, "KubeRay starts a second cluster, and deletes this one when that "
                              "serves; see " KEY_UPGRADE);
        return;
    }

    AUTO(plan) plan = {0};
    plan_make(&plan, world, forecast->now);
    const struct action *upgrade = FIND(each, plan.actions, each->kind == ACTION_UPGRADE);
    if (upgrade)
        json_merge_patch(forecast->applied, upgrade->patch);
}

/* ---- What raywarden would do ---- */

static const json_t *spec_of(const json_t *cluster, const struct group *group)
{
    return group == &heads_group ? json_at(cluster, "spec.headGroupSpec")
                                 : json_find(json_at(cluster, GROUPS), "groupName", group->name);
}

static json_t *add_group(struct forecast *forecast, const struct group *group,
                         struct workers workers)
{
    json_t *row = json_pack("{ss si si si s[] so s[] s[] s[]}", "name", group->name, "replace", 0,
                            "create", 0, "remove", 0, "pods", "fields",
                            fields_that_differ(spec_of(forecast->change->cluster, group),
                                               spec_of(forecast->applied, group)),
                            "causes", "moves", "waits");
    FOR_EACH (worker, workers) {
        const struct replica *replica = worker->replica;
        if (forecast->wholesale || replica->intent.replaces || replica->admitted_at)
            add_words(json_at(row, "pods"), "%s", worker->pod->object.name);
        if (replica->intent.replaces && !forecast->wholesale)
            add_words(json_at(row, "causes"), "%s", replica->intent.words);
    }
    json_integer_set(json_at(row, group->removed ? "remove" : "replace"),
                     (json_int_t)json_array_size(json_at(row, "pods")));
    json_array_append_new(json_at(forecast->json, "groups"), row);
    return row;
}

/* Without the sidecar's answer, the guard's labels still show what would last. */
static void add_work(const struct forecast *forecast, json_t *row, const struct progress *progress,
                     struct workers workers)
{
    const json_t *work = json_object_get(forecast->change->outlook, progress->group->name);
    json_t *waits = json_at(row, "waits");
    if (forecast->wholesale || !json_array_size(json_at(row, "pods")))
        return;
    if (progress->ban.about >= WAIT_PROMOTION)
        add_remark(waits, &progress->ban);
    if (progress->behind_canary)
        add_words(waits, "`raywarden rollout promote`, for all but the canary");
    outlook_judge(work, &progress->settings, json_at(row, "moves"), waits);
    if (*json_text(work))
        add_words(waits, "%s", json_text(work));
    FOR_EACH (worker, workers)
        if (worker->pod->guard && !json_is_array(work) && !*json_text(work))
            add_words(waits, "%s", guard_words(worker->pod->guard));
}

static void add_resizing(struct forecast *forecast, json_t *row, const struct plan *plan,
                         const struct group *group)
{
    struct replicas replicas = replicas_of_group(plan->replicas, group);
    int size = group_size(group, group->replicas);
    int surplus = COUNT(each, replicas, !each->intent.deletes) - size;
    if (group->removed || world_cluster(plan->world)->suspended)
        return;
    json_integer_set(json_at(row, "create"),
                     (json_int_t)MAX(0, size - (int)replicas.count) * group->hosts);
    if (surplus <= 0 || (world_cluster(plan->world)->autoscaled && !group->suspended))
        return;
    json_integer_set(json_at(row, "remove"), (json_int_t)surplus * group->hosts);
    add_words(json_at(forecast->json, "warnings"),
              "group %s: KubeRay chooses the workers to delete, busy or not; to have the idle ones "
              "go, first run `raywarden scale %s --replicas %d`",
              group->name, group->name, size);
}

static void add_groups(struct forecast *forecast)
{
    json_t *warnings = json_at(forecast->json, "warnings");
    AUTO(plan) plan = {0};
    plan_make(&plan, forecast->world, forecast->now + LOOKAHEAD);
    struct workers head = {&plan.head, plan.head.pod != NULL};
    json_t *heads_row = add_group(forecast, &heads_group, head);
    FOR_EACH (progress, plan.groups) {
        const struct group *group = progress->group;
        if (group == &heads_group) {
            add_work(forecast, heads_row, progress, head);
            continue;
        }
        struct workers workers = workers_of(replicas_of_group(plan.replicas, group));
        json_t *row = add_group(forecast, group, workers);
        add_work(forecast, row, progress, workers);
        add_resizing(forecast, row, &plan, group);
        if (failed(&progress->settings.invalid))
            add_words(warnings, "%s", progress->settings.invalid.message);
    }
    if (plan.upgrade.about >= WAIT_PROMOTION)
        add_remark(warnings, &plan.upgrade);
    FOR_EACH (warning, plan.warnings)
        add_words(warnings, "%s", warning_of(&plan, warning).error.message);
}

json_t *forecast_make(struct world *world, const struct change *change, millis now)
{
    bool of_service = change->cluster != change->live;
    json_t *json =
        json_pack("{ss ss ss sb s[] s[]}", "kind", json_text_at(change->applied, "kind"),
                  "namespace", json_text_at(change->applied, "metadata.namespace"), "name",
                  json_name(change->applied), "new", !change->cluster, "groups", "warnings");
    if (!change->cluster)
        return json;

    AUTO_JSON json_t *applied = json_deep_copy(of_service ? change->cluster : change->applied);
    struct forecast forecast = {world, change, applied, json, now};
    struct error obstacle;
    if (!sidecar_can_replace(world, &obstacle))
        add_words(json_at(json, "warnings"), "%s", obstacle.message);
    COPY_SANITIZED(world->ray.version, json_text_at(world_cluster(world)->record, "ray.running"));
    if (of_service)
        follow_service(&forecast);
    table_put(&world->clusters, applied, now);
    foresee_operator(&forecast);
    add_groups(&forecast);
    return json;
}

bool forecast_differs(const json_t *forecast)
{
    return json_true_at(forecast, "new") ||
           JSON_ANY(group, json_at(forecast, "groups"),
                    json_int_at(group, "replace", 0) || json_int_at(group, "create", 0) ||
                        json_int_at(group, "remove", 0));
}
