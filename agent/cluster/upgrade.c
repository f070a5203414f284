#include "agent/cluster/upgrade.h"

#include <limits.h>

#include "agent/model/hook.h"
#include "agent/model/image.h"
#include "agent/model/names.h"

#define GROUPS "workerGroupSpecs"

static json_t *group_in(const json_t *spec, const char *name)
{
    return json_find(json_at(spec, GROUPS), "groupName", name);
}

static bool same_revision(const json_t *a, const json_t *b)
{
    return same(revision_of(a).hash, revision_of(b).hash);
}

/* A group's size stays the cluster's, as KubeRay has it: surges, the autoscaler and people change
 * it there. Only a higher maxReplicas is taken, which removes no pod and makes room for a surge. */
static json_t *merge_group(json_t *wanted, const json_t *present, bool with_maximum)
{
    static const char *const sizes[] = {"replicas", "minReplicas", "maxReplicas", "scaleStrategy"};
    json_t *merged = json_copy(wanted);
    EACH (key, sizes) {
        if (with_maximum && same(*key, "maxReplicas") &&
            json_int_at(wanted, *key, INT_MAX) > json_int_at(present, *key, INT_MAX))
            continue;
        json_object_del(merged, *key);
        if (json_at(present, *key))
            json_object_set(merged, *key, json_at(present, *key));
    }
    /* The admission policy adds the hook to the cluster alone. */
    if (!hook_hash(json_at(wanted, "template.spec")) && same_revision(wanted, present))
        json_object_set(merged, "template", json_at(present, "template"));
    return merged;
}

/* What the cluster's groups are to be, or NULL if they are that. */
static json_t *merge_groups(const json_t *wanted, const json_t *present, bool with_maximum)
{
    AUTO_JSON json_t *groups = json_array();
    bool differ = false;
    JSON_FOR_EACH (group, json_at(present, GROUPS)) {
        json_t *wish = group_in(wanted, json_text_at(group, "groupName"));
        json_t *merged = merge_group(wish ?: group, group, with_maximum);
        differ |= specs_differ(merged, group);
        json_array_append_new(groups, merged);
    }
    JSON_FOR_EACH (group, json_at(wanted, GROUPS))
        if (!group_in(present, json_text_at(group, "groupName")))
            differ |= !json_array_append(groups, group);
    return differ ? json_incref(groups) : NULL;
}

/* An upgrade of raywarden is no change of the head. */
static bool heads_differ(json_t *a, json_t *b)
{
    AUTO_JSON json_t *rest_of_a = json_copy(a);
    AUTO_JSON json_t *rest_of_b = json_copy(b);
    json_object_del(rest_of_a, "template");
    json_object_del(rest_of_b, "template");
    return !same_revision(a, b) || specs_differ(rest_of_a, rest_of_b);
}

/* The first of `a`'s own fields that `b` has otherwise, or NULL. `suspend` is Kueue's. */
static const char *field_that_differs(const json_t *a, const json_t *b)
{
    JSON_FOR_EACH_MEMBER (key, value, a) {
        json_t *other = json_object_get(b, key);
        AUTO_JSON json_t *one = json_pack("{sO}", key, value);
        AUTO_JSON json_t *two = json_pack("{sO*}", key, other);
        if (same(key, "headGroupSpec") && !heads_differ(value, other))
            continue;
        if (!ANY_WORD(same, key, GROUPS, "suspend") && specs_differ(one, two))
            return key;
    }
    return NULL;
}

/* Why the service's spec cannot be had without a new cluster. */
static struct remark find_obstacle(const struct world *world, const struct ray_service *service,
                                   bool groups_differ)
{
    const struct cluster *cluster = world_cluster(world);
    const struct pod *head = world_own_head(world);
    const char *name = service->object.name;
    const char *field = field_that_differs(service->spec, cluster->spec)
                            ?: field_that_differs(cluster->spec, service->spec);
    if (cluster->under_kueue) /* which adds to the cluster's templates, so they always differ */
        return (struct remark){cluster->left_to_service ? WAIT_NONE : WAIT_UPGRADE_UNDER_KUEUE,
                               name};
    if (field)
        return (struct remark){WAIT_UPGRADE_OF_FIELD, name, field};
    FOR_EACH (group, cluster->groups)
        if (!group_in(service->spec, group->name))
            return (struct remark){WAIT_UPGRADE_OF_GROUPS, name, group->name};
    JSON_FOR_EACH (group, json_at(service->spec, GROUPS))
        if (groups_differ && head &&
            tags_forbid_joining(ray_tag_of(json_at(group, "template.spec")), head->launch->ray_tag,
                                world->ray.version))
            return (struct remark){WAIT_UPGRADE_OF_RAY, name, json_text_at(group, "groupName")};
    return (struct remark){0};
}

/* As a merge patch, in which null removes a key. */
static json_t *changed_settings(const struct ray_service *service, const struct cluster *cluster)
{
    json_t *changes = json_object();
    JSON_FOR_EACH_MEMBER (key, value, cluster->annotations)
        if (!same(key, KEY_RECORD) && !json_object_get(service->annotations, key))
            json_object_set_new(changes, key, json_null());
    JSON_FOR_EACH_MEMBER (key, value, service->annotations)
        if (!json_equal(value, json_object_get(cluster->annotations, key)))
            json_object_set(changes, key, value);
    return changes;
}

static void warn_of_sizes(struct plan *plan, const struct record *record, const json_t *wanted)
{
    const struct cluster *cluster = world_cluster(plan->world);
    FOR_EACH (group, cluster->groups) {
        const json_t *wish = group_in(wanted, group->name);
        bool differ = json_int_at(wish, "minReplicas", 0) != group->min_replicas ||
                      (!cluster->autoscaled && json_int_at(wish, "replicas", 0) != group->replicas);
        if (wish && differ && !is_surging(&record->groups.items[group - cluster->groups.items]))
            plan_warn(plan, (struct remark){WARN_REPLICAS_IGNORED, .group = group});
    }
}

static void plan_patch(struct plan *plan, json_t *settings, json_t *groups)
{
    struct action *action = plan_action(plan, ACTION_UPGRADE, NULL);
    action->cause = groups ? "its worker groups and settings" : "its settings";
    action->patch = json_pack("{s{ss sO} s{sO*}}", "metadata", "resourceVersion",
                              world_cluster(plan->world)->object.version, "annotations", settings,
                              "spec", GROUPS, groups);
}

static struct remark judge_spec(const struct world *world, const struct ray_service *service,
                                bool groups_differ)
{
    const json_t *wish = json_object_get(service->annotations, KEY_UPGRADE);
    if (wish && !same_in_any_case(json_text(wish), IN_PLACE))
        return (struct remark){WAIT_INVALID_UPGRADE, service->object.name, json_text(wish)};
    struct remark obstacle = find_obstacle(world, service, groups_differ);
    bool unasked = !wish && groups_differ && !world_cluster(world)->under_kueue;
    return obstacle.about || !unasked ? obstacle
                                      : (struct remark){WAIT_UPGRADE_UNASKED, service->object.name};
}

void upgrade_follow(struct plan *plan, const struct record *record, bool may_write)
{
    const struct world *world = plan->world;
    const struct cluster *cluster = world_cluster(world);
    const struct ray_service *service = world_ray_service(world);
    if (!service)
        return;

    bool asks = json_object_get(service->annotations, KEY_UPGRADE);
    AUTO_JSON json_t *groups = merge_groups(service->spec, cluster->spec, asks);
    AUTO_JSON json_t *settings = asks || cluster_follows_service(cluster)
                                     ? changed_settings(service, cluster)
                                     : json_object();
    if (service->keeps_cluster)
        plan->upgrade = judge_spec(world, service, groups);
    else if (asks)
        plan_warn(plan, (struct remark){WARN_UPGRADE_IGNORED, service->object.name});
    if (asks)
        warn_of_sizes(plan, record, service->spec);

    bool takes_groups =
        groups && asks && service->keeps_cluster && !plan->upgrade.about && !cluster->under_kueue;
    if (!takes_groups && !json_object_size(settings))
        return;
    plan->upgrade = (struct remark){WAIT_UPGRADE, service->object.name};
    if (may_write)
        plan_patch(plan, settings, takes_groups ? groups : NULL);
}
