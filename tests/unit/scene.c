#include "tests/unit/scene.h"

#include "agent/model/names.h"

#define APPLY(target, patch) \
    va_list arguments; \
    va_start(arguments, patch); \
    AUTO_JSON json_t *change = parse_with(patch, arguments); \
    va_end(arguments); \
    json_merge_patch(target, change)

void edit_cluster(struct scene *scene, const char *patch, ...)
{
    APPLY(scene->cluster, patch);
    AUTO_JSON json_t *copy = json_deep_copy(scene->cluster);
    table_put(&scene->world.clusters, copy, scene->now);
}

void edit_group(struct scene *scene, const char *patch, ...)
{
    APPLY(json_array_get(json_at(scene->cluster, "spec.workerGroupSpecs"), 0), patch);
    edit_cluster(scene, "{}");
}

void edit_pod(struct scene *scene, const char *name, const char *patch, ...)
{
    if (!json_object_get(scene->pods, name))
        json_object_set_new(scene->pods, name, json_object());
    APPLY(json_object_get(scene->pods, name), patch);
    table_put(&scene->world.pods, json_object_get(scene->pods, name), scene->now);
}

void annotate(struct scene *scene, const char *entries)
{
    edit_cluster(scene, "{'metadata':{'annotations':{%s}}}", entries);
}

void put(struct table *table, const char *object, ...)
{
    AUTO_JSON json_t *json = json_object();
    APPLY(json, object);
    table_put(table, json, NOON);
}

static void add_pod(struct scene *scene, const char *name, millis created_at, bool head)
{
    edit_pod(scene, name,
             "{'metadata':{'name':'%s','uid':'uid-%s','resourceVersion':'5',"
             "'creationTimestamp':'%s','labels':{'ray.io/node-type':'%s','ray.io/group':'%s'}},"
             "'status':{'phase':'Running','podIP':'10.0.0.1',"
             "'conditions':[{'type':'Ready','status':'True'}]}}",
             name, name, format_instant(created_at).text, head ? "head" : "worker",
             head ? "headgroup" : "g");
    struct ray_node *node = APPEND(scene->world.ray.nodes);
    *node = (struct ray_node){.pod = duplicate(name),
                              .started_at = created_at,
                              .alive = true,
                              .head = head,
                              .address = "",
                              .ip = "",
                              .resources = head ? "" : "CPU\t1\n",
                              .activity.idle = true};
    memcpy(node->id.bytes, name, MIN(strlen(name), sizeof node->id.bytes));
}

void add_worker(struct scene *scene, const char *name, millis created_at)
{
    add_pod(scene, name, created_at, false);
    ray_nodes_sort(&scene->world.ray.nodes);
}

void scene_start(struct scene *scene, int workers)
{
    struct world *world = &scene->world;
    *scene = (struct scene){.now = NOON, .cluster = json_object(), .pods = json_object()};
    world_init(world, "head");
    world->clusters.synced = world->pods.synced = world->services.synced = world->pdbs.synced =
        true;
    FORMAT(world->ray.version, "2.54.0");
    edit_cluster(scene,
                 "{'metadata':{'name':'c','uid':'uid-c','resourceVersion':'7','generation':2},"
                 "'spec':{'rayVersion':'2.54.0','workerGroupSpecs':[{'groupName':'g','replicas':%d,"
                 "'template':{'spec':{'containers':[{'name':'ray','image':'ray:1'}]}}}]}}",
                 workers);
    add_pod(scene, "head", NOON - HOUR, true);
    for (int i = 0; i < workers; i++) {
        char name[16];
        FORMAT(name, "w%d", i);
        add_pod(scene, name, NOON - HOUR, false);
    }
    ray_nodes_sort(&world->ray.nodes);

    health_follow_world(&scene->health, world, NOON);
    for (enum check_id id = 0; id < CHECK_COUNT; id++)
        health_record(&scene->health, id, check_kinds[id].optional ? FINDING_ABSENT : FINDING_GOOD,
                      "not there", SECOND);
}

void scene_clear(struct scene *scene)
{
    plan_clear(&scene->plan);
    world_clear(&scene->world);
    json_decref(scene->cluster);
    json_decref(scene->pods);
    progress_clocks_clear(&scene->clocks);
    text_clear(&scene->actions);
}

struct ray_node *node_of(struct scene *scene, const char *pod)
{
    struct ray_node *node = ray_nodes_of_pod(&scene->world.ray.nodes, pod).items;
    CHECK(node, "%s has no node", pod);
    return node;
}

struct workloads *workloads_of(struct scene *scene, const char *pod)
{
    struct ray_node *node = node_of(scene, pod);
    if (!node->workloads) {
        node->workloads = allocate(sizeof *node->workloads);
        node->workloads->resources.room = HOLD_MEMORY;
    }
    return node->workloads;
}

void replace_worker(struct scene *scene, const char *old, const char *heir)
{
    FOR_EACH (node, scene->world.ray.nodes)
        node->alive &= !same(node->pod, old);
    table_remove(&scene->world.pods, old, scene->now);
    add_worker(scene, heir, scene->now);
    scene->now += 5 * SECOND;
}

void annotate_drain(struct scene *scene, const char *pod)
{
    edit_pod(scene, pod, "{'metadata':{'annotations':{'" KEY_DRAIN "':'v1:%s'}}}",
             format_instant(scene->now).text);
}

void drain(struct scene *scene, const char *pod)
{
    annotate_drain(scene, pod);
    node_of(scene, pod)->activity.draining = true;
}

void occupy(struct scene *scene, const char *pod)
{
    node_of(scene, pod)->activity.idle = false;
    node_of(scene, pod)->activity.busy = true;
}

void place_actors(struct scene *scene, const char *pod, int count, enum move needs)
{
    occupy(scene, pod);
    node_of(scene, pod)->actors = count;
    node_of(scene, pod)->needs = (uint8_t)needs;
}

void mover_reports(struct scene *scene, const char *pod, const char *facts, const char *restarting)
{
    AUTO_JSON json_t *json = parse("{'serial':%lld,'restarting':[%s],'knows_serve':true,'starting':"
                                   "[%s],'nodes':[{'id':'%s',%s}]}",
                                   (long long)scene->now, restarting, scene->starting,
                                   format_node_id(&node_of(scene, pod)->id).text, facts);
    report_clear(&scene->world.report);
    report_parse(&scene->world.report, json);
}

const struct evacuation *only_move(struct scene *scene)
{
    replan(scene);
    assert_int_equal(scene->plan.moves.count, 1);
    return scene->plan.moves.items;
}

const char *replan(struct scene *scene)
{
    struct ray *ray = &scene->world.ray;
    ray->polled_at = scene->world.uptime = scene->now;
    ray->seen_at = failed(&ray->last_error) ? 0 : scene->now;
    ray->has_actors = true;
    FOR_EACH (node, ray->nodes) {
        if (scene->uninspected)
            break;
        workloads_of(scene, node->pod)->seen_at = scene->now;
        workloads_of(scene, node->pod)->resources.draining = node->activity.draining;
    }
    plan_clear(&scene->plan);
    plan_make(&scene->plan, &scene->world, scene->now);
    progress_clocks_follow(&scene->clocks, &scene->plan, scene->now);
    text_truncate(&scene->actions, 0);
    FOR_EACH (action, scene->plan.actions) {
        text_add(&scene->actions, scene->actions.length ? "; " : "");
        text_add(&scene->actions, action_name(action->kind));
        FOR_EACH (worker, action->workers)
            text_printf(&scene->actions, " %s", (*worker)->pod->object.name);
        FOR_EACH (name, action->names)
            text_printf(&scene->actions, " %s", *name);
    }
    return text_string(&scene->actions);
}

const char *first_wait(struct scene *scene)
{
    text_truncate(&scene->actions, 0);
    text_add_wait(&scene->actions, scene->plan.groups.items);
    return text_string(&scene->actions);
}

struct warning warning_at(const struct scene *scene, size_t index)
{
    CHECK(index < scene->plan.warnings.count, "%zu warnings", scene->plan.warnings.count);
    return warning_of(&scene->plan, &scene->plan.warnings.items[index]);
}

void keep_books(struct scene *scene)
{
    for (int round = 0; *replan(scene); round++) {
        const struct action *action = scene->plan.actions.items;
        CHECK(round < 100, "the planner never rests: %s", scene->actions.data);
        if (action->kind == ACTION_RECORD) {
            AUTO_JSON json_t *patch =
                json_pack("{s{s{ss}}}", "metadata", "annotations", KEY_RECORD, action->record);
            json_merge_patch(scene->cluster, patch);
            edit_cluster(scene, "{}");
        } else if (action->kind == ACTION_ANNOTATE_REVISION) {
            AUTO_FREE char *name = duplicate(action->workers.items[0]->pod->object.name);
            edit_pod(scene, name, "{'metadata':{'annotations':{'" KEY_REVISION "':'%s'}}}",
                     action->value);
        } else {
            return;
        }
    }
}

void change_template(struct scene *scene)
{
    keep_books(scene);
    edit_group(scene, "{'template':{'spec':{'containers':[{'name':'ray','image':'ray:2'}]}}}");
    scene->now += 10 * SECOND;
    keep_books(scene);
}
