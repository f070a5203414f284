/* The part of fuzz.h that follows parsed input on through the deciding code. */
#include "agent/cluster/planner.h"
#include "status/metrics.h"
#include "status/patch.h"
#include "tests/fuzz/fuzz.h"

void world_start(struct world *world)
{
    world_init(world, "head");
    world->clusters.synced = world->pods.synced = world->services.synced = world->pdbs.synced =
        true;
    world->ray.seen_at = NOON;
    world->ray.has_actors = true;
    FORMAT(world->ray.version, "2.54.0");
}

void world_add_pod(struct world *world, const char *name, const char *group, json_t *annotations)
{
    bool head = same(name, "head");
    AUTO_JSON json_t *pod = json_pack(
        "{s{ss ss s{ss ss} sO*} s{ss s[{ss ss}]}}", "metadata", "name", name, "creationTimestamp",
        format_instant(NOON - HOUR).text, "labels", "ray.io/node-type", head ? "head" : "worker",
        "ray.io/group", group, "annotations", annotations, "status", "phase", "Running",
        "conditions", "type", "Ready", "status", "True");
    table_put(&world->pods, pod, NOON);
    struct ray_node *node = APPEND(world->ray.nodes);
    *node = (struct ray_node){.pod = duplicate(name),
                              .resources = "CPU\t1\n",
                              .workloads = allocate(sizeof(struct workloads)),
                              .activity.idle = true,
                              .alive = true,
                              .head = head};
    memcpy(node->id.bytes, name, strnlen(name, sizeof node->id.bytes));
    ray_nodes_sort(&world->ray.nodes);
}

static void check_plan(const struct plan *plan)
{
    FOR_EACH (action, plan->actions) {
        FOR_EACH (worker, action->workers) {
            HOLDS((*worker)->pod->role == POD_WORKER);
            HOLDS(!action->group || same((*worker)->pod->group, action->group->name));
        }
        HOLDS(is_sanitized(action->value, ""));
    }
    FOR_EACH (warning, plan->warnings)
        HOLDS(is_sanitized(warning_of(plan, warning).error.message, ""));
}

/* Returns what follows a label's value, which `cursor` is at the start of. */
static const char *skip_label_value(const char *cursor)
{
    for (; *cursor != '"'; cursor++) {
        HOLDS(*cursor && *cursor != '\n');
        if (*cursor == '\\') {
            cursor++;
            HOLDS(*cursor && strchr("\\\"n", *cursor));
        }
    }
    return cursor + 1;
}

static void check_metrics(const struct plan *plan)
{
    AUTO(text) page = {0};
    metrics_add_plan(&page, plan);
    for (const char *line = page.data; *line; line = strchr(line, '\n') + 1) {
        if (*line == '#')
            continue;
        HOLDS(after_prefix(line, "raywarden_"));
        const char *cursor = line + strcspn(line, "{ ");
        while (*cursor == '{' || *cursor == ',')
            cursor = skip_label_value(strchr(cursor, '"') + 1);
        cursor += *cursor == '}';
        HOLDS(*cursor == ' ' && cursor[strspn(cursor, " -0123456789")] == '\n');
    }
}

void check_decisions(const struct world *world)
{
    AUTO(plan) plan = {0};
    plan_make(&plan, world, NOON);
    check_plan(&plan);
    check_metrics(&plan);

    struct health health = {0};
    health_follow_world(&health, world, NOON);
    for (enum check_id id = 0; id < CHECK_COUNT; id++)
        health_record(&health, id, FINDING_GOOD, "", SECOND);
    AUTO(conditions) conditions = {0};
    conditions_make(&conditions, world, &health, &plan, "");
    for (enum condition_id id = 0; id < CONDITION_COUNT; id++) {
        const struct text *message = &conditions.all[id].message;
        HOLDS(message->length <= MESSAGE_LIMIT && is_sanitized(text_string(message), ""));
    }

    AUTO_JSON json_t *patch =
        status_patch(world, &health, &conditions, (struct status_rules){0}, NOON);
    AUTO(text) body = {0};
    text_add_json(&body, patch);
    AUTO_JSON json_t *received = json_loads(text_string(&body), JSON_ALLOW_NUL, NULL);
    HOLDS(!patch || json_equal(patch, received));
}
