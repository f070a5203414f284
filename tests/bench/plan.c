/* The CPU time of one plan for a large rollout, with and without disruption budgets. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "agent/cluster/planner.h"
#include "agent/model/names.h"

#define GROUPS 20
#define GROUP_SIZE 500
#define RUNS 25
#define NOW ((millis)1893499200000)

static void put(struct table *table, json_t *object)
{
    if (!object)
        abort();
    table_put(table, object, NOW - HOUR);
    json_decref(object);
}

/* A Ready pod of an earlier revision, with an idle Ray node. */
static void add_pod(struct world *world, const char *name, const char *type, const char *group)
{
    put(&world->pods,
        json_pack("{s{ss ss ss s{ss ss} s{ss}} s{ss ss s[{ss ss}]}}", "metadata", "name", name,
                  "uid", name, "creationTimestamp", format_instant(NOW - HOUR).text, "labels",
                  LABEL_NODE_TYPE, type, "ray.io/group", group, "annotations", KEY_REVISION,
                  "v1:unknown", "status", "phase", "Running", "podIP", "10.0.0.1", "conditions",
                  "type", "Ready", "status", "True"));
    struct ray_node *node = APPEND(world->ray.nodes);
    *node = (struct ray_node){.pod = duplicate(name),
                              .address = "10.0.0.1",
                              .ip = "10.0.0.1",
                              .resources = "CPU\t1\n",
                              .started_at = NOW - HOUR,
                              .activity.idle = true,
                              .alive = true,
                              .head = same(type, "head")};
    node->workloads = allocate(sizeof *node->workloads);
    *node->workloads = (struct workloads){.resources.room = HOLD_MEMORY, .seen_at = HOUR};
    memcpy(node->id.bytes, name, strlen(name));
}

struct name {
    char text[16];
};

static struct name group_name(int group)
{
    struct name name;
    FORMAT(name.text, "g%02d", group);
    return name;
}

static void make_world(struct world *world)
{
    json_t *groups = json_array();
    world_init(world, "head");
    world->clusters.synced = world->pods.synced = world->services.synced = world->pdbs.synced =
        true;
    for (int group = 0; group < GROUPS; group++) {
        json_array_append_new(groups, json_pack("{ss si s{}}", "groupName", group_name(group).text,
                                                "replicas", GROUP_SIZE, "template"));
        for (int worker = 0; worker < GROUP_SIZE; worker++) {
            char name[28];
            FORMAT(name, "%s-%03d", group_name(group).text, worker);
            add_pod(world, name, "worker", group_name(group).text);
        }
    }
    add_pod(world, "head", "head", "headgroup");
    put(&world->clusters,
        json_pack("{s{ss ss s{ss}} s{so}}", "metadata", "name", "c", "uid", "c", "annotations",
                  "raywarden/max-unavailable", "10%", "spec", "workerGroupSpecs", groups));
    ray_nodes_sort(&world->ray.nodes);
    world->ray.seen_at = NOW;
    world->ray.has_actors = true;
    world->uptime = world->ray.polled_at = HOUR;
    world->ray.in_view_since = SECOND;

    AUTO(plan) plan = {0};
    plan_make(&plan, world, NOW);
    FOR_EACH (action, plan.actions)
        if (action->kind == ACTION_RECORD)
            json_object_set_new(world_cluster(world)->annotations, KEY_RECORD,
                                json_string(action->record));
}

static void put_budgets(struct world *world, int allowed)
{
    for (int group = 0; group < GROUPS; group++)
        put(&world->pdbs,
            json_pack("{s{ss} s{s{s{ss}}} s{si si si}}", "metadata", "name", group_name(group).text,
                      "spec", "selector", "matchLabels", "ray.io/group", group_name(group).text,
                      "status", "disruptionsAllowed", allowed, "currentHealthy", GROUP_SIZE,
                      "desiredHealthy", GROUP_SIZE - allowed));
}

/* The best of its runs. The count of actions shows that the plan had the work to do. */
static void measure(const struct world *world, const char *title)
{
    double best = HUGE_VAL;
    size_t actions = 0;
    for (int run = 0; run < RUNS; run++) {
        AUTO(plan) plan = {0};
        clock_t began = clock();
        plan_make(&plan, world, NOW);
        double took = 1000 * (double)(clock() - began) / CLOCKS_PER_SEC;
        best = MIN(best, took);
        actions = plan.actions.count;
    }
    printf("| %s | %.1f | %zu |\n", title, best, actions);
}

int main(void)
{
    AUTO(world) world;
    make_world(&world);
    printf("\n| One plan for %d old workers in %d groups | CPU, ms | Actions |\n|---|---|---|\n",
           GROUPS * GROUP_SIZE, GROUPS);
    measure(&world, "No disruption budget");
    put_budgets(&world, GROUP_SIZE / 10);
    measure(&world, "One for each group, which allows a tenth");
    put_budgets(&world, 1);
    measure(&world, "One for each group, which allows one");
    put_budgets(&world, 0);
    measure(&world, "One for each group, which allows none");
    return 0;
}
