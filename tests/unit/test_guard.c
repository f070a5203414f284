#include "agent/cluster/guard.h"
#include "tests/unit/scene.h"

#define BUDGET \
    "{'metadata':{'name':'c-raywarden-guard','ownerReferences':[{'uid':'uid-head'}]},'spec':{" \
    "'minAvailable':%d,'selector':{'matchExpressions':[{'key':'raywarden/guard'," \
    "'operator':'Exists'}]}}}"

/* Does what the guard asks until it rests. Gives the labels, and the budget's size. */
static const char *settle(struct scene *s, struct guarding *guarding)
{
    for (int round = 0; round < 20; round++) {
        replan(s);
        guarding_follow(guarding, &s->plan);
        const struct action *action =
            FIND(each, s->plan.actions,
                 each->kind == ACTION_SIZE_GUARD || each->kind == ACTION_LABEL_GUARD);
        if (action && action->kind == ACTION_SIZE_GUARD) {
            put(&s->world.pdbs, BUDGET, action->replicas);
        } else if (action) {
            const struct worker *worker = action->workers.items[0];
            AUTO_FREE char *name = duplicate(worker->pod->object.name);
            AUTO(text)
            value = worker->guard ? text_of("'%s'", guard_name(worker->guard)) : text_of("null");
            edit_pod(s, name, "{'metadata':{'labels':{'raywarden/guard':%s}}}", value.data);
        }
    }
    text_truncate(&s->actions, 0);
    FOR_EACH_OBJECT (struct pod, pod, &s->world.pods)
        if (pod->guard)
            text_printf(&s->actions, "%s=%s ", pod->object.name, guard_name(pod->guard));
    text_printf(&s->actions, "%d",
                world_guard(&s->world) ? world_guard(&s->world)->min_available : -1);
    return s->actions.data;
}

static void place(struct scene *s, const char *pod, unsigned needs)
{
    occupy(s, pod);
    node_of(s, pod)->actors = needs != 0;
    node_of(s, pod)->needs = (uint8_t)needs;
}

TEST(only_a_pod_whose_eviction_would_lose_work_is_guarded)
{
    static const struct {
        const char *guarded, *settings;
        unsigned needs;
        bool busy, unhooked, alone, meshed;
        struct workloads told;
    } rows[] = {
        {"-1"},
        {"head=jobs 1", .busy = true},
        {"head=jobs w0=no-hook 2", .busy = true, .unhooked = true},
        {"head=jobs w0=no-hook 2", .busy = true, .meshed = true},
        {"head=jobs w0=actors 2", .needs = MOVE_IMPOSSIBLE},
        {"head=jobs w0=actors 2", .needs = MOVE_ACTORS},
        {"head=jobs 1", "'raywarden/move':'actors'", MOVE_ACTORS},
        {"head=jobs 1", .needs = MOVE_SERVE},
        {"head=jobs w0=actors 2", "'raywarden/move':'none'", MOVE_SERVE},
        {"head=jobs w0=last-source 2", .needs = MOVE_SERVE, .alone = true},
        {"head=jobs w0=driver 2", .told.processes.drivers = 1},
        {"w0=owner 1", .told.processes.outlive_task = true},
        {"head=jobs w0=placement-group 2", .busy = true, .told.resources.bundles = 1},
        {"head=jobs 1", .busy = true,
         .told = {.lasting_marks = 1, .lasting_looks = 8, .lasting_since = NOON - 10 * SECOND}},
        {"head=jobs w0=long-task 2", .busy = true,
         .told = {.lasting_marks = 1, .lasting_looks = 8, .lasting_since = NOON - 20 * SECOND}},
        {"head=jobs 1", "'g.raywarden/guard':'off'", MOVE_IMPOSSIBLE},
        {"w0=actors 1", "'headgroup.raywarden/guard':'off'", MOVE_IMPOSSIBLE},
        {"-1", "'raywarden/guard':'off'", MOVE_IMPOSSIBLE},
        {"w0=actors 1", "'ray.io/ft-enabled':'true'", MOVE_IMPOSSIBLE},
    };
    EACH (row, rows) {
        SCENE(s, row->alone ? 1 : 2);
        AUTO(guarding) guarding = {0};
        annotate(s, row->settings ?: "");
        if (!row->unhooked)
            edit_pod(s, "w0", HOOKED);
        if (row->meshed)
            edit_pod(s, "w0",
                     "{'spec':{'containers':[{'lifecycle':{'preStop':{'exec':{'command':['/x/"
                     "raywarden']}}}},{'name':'istio-proxy'}]}}");
        if (row->needs || row->busy)
            place(s, "w0", row->needs);
        *workloads_of(s, "w0") = row->told;
        assert_string_equal(settle(s, &guarding), row->guarded);
        assert_int_equal(s->plan.warnings.count, 0);
    }
}

TEST(rays_idle_helpers_and_its_dashboard_guard_nothing)
{
    SCENE(s, 1);
    AUTO(guarding) guarding = {0};
    place(s, "w0", MOVE_LIBRARIES);
    node_of(s, "w0")->endless = 1;
    workloads_of(s, "head")->processes.drivers = workloads_of(s, "head")->dashboard_drivers = 1;
    assert_string_equal(settle(s, &guarding), "-1");
    workloads_of(s, "head")->processes.drivers = 2;
    assert_string_equal(settle(s, &guarding), "head=jobs 1");
}

TEST(a_label_goes_only_once_the_raylet_has_shown_no_work_for_a_while)
{
    SCENE(s, 2);
    AUTO(guarding) guarding = {0};
    workloads_of(s, "w0")->processes.outlive_task = true;
    assert_string_equal(settle(s, &guarding), "w0=owner 1");
    workloads_of(s, "w0")->processes.outlive_task = false;
    assert_string_equal(settle(s, &guarding), "w0=owner 1");
    s->now += MINUTE;
    workloads_of(s, "w0")->error = duplicate("silent");
    assert_string_equal(settle(s, &guarding), "w0=owner 1");
    free(workloads_of(s, "w0")->error);
    workloads_of(s, "w0")->error = NULL;
    assert_string_equal(settle(s, &guarding), "0");
}

TEST(the_guard_yields_to_a_users_budget_and_holds_up_no_rollout)
{
    SCENE(s, 2);
    AUTO(guarding) guarding = {0};
    annotate(s, "'raywarden/removal':'evict'");
    place(s, "w0", 0);
    place(s, "w1", MOVE_IMPOSSIBLE);
    assert_string_equal(settle(s, &guarding), "head=jobs w0=no-hook w1=actors 3");
    change_template(s);
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    drain(s, "w0");
    node_of(s, "w0")->alive = false;
    EXPECT(s, "", "RollingOut", "");
    assert_string_equal(settle(s, &guarding), "head=jobs w1=actors 2");
    EXPECT(s, "evict w0", "RollingOut", "");
    put(&s->world.pdbs,
        "{'metadata':{'name':'own'},'spec':{'selector':{'matchLabels':{'ray.io/group':'g'}}}}");
    assert_string_equal(settle(s, &guarding), "head=jobs 1");
}

/* Lists the nodes anew, with actors on w0 that started in these two minutes after noon. */
static void poll_actors(struct scene *s, int oldest, int newest)
{
    struct ray_nodes nodes = {0};
    FOR_EACH (node, s->world.ray.nodes) {
        struct ray_node *copy = APPEND(nodes);
        *copy = *node;
        copy->pod = duplicate(node->pod);
        copy->workloads = NULL;
        copy->turnover = NULL;
        if (same(node->pod, "w0"))
            *(copy->turnover = allocate(sizeof *copy->turnover)) = (struct turnover){
                NOON + oldest * MINUTE, NOON + newest * MINUTE, NOON + newest * MINUTE};
    }
    s->world.ray.polled_at = s->now += MINUTE;
    ray_take_nodes(&s->world.ray, &nodes, s->now);
}

TEST(a_worker_whose_actors_keep_coming_and_going_is_drained_but_not_one_whose_actor_lasts)
{
    for (int lasts = 0; lasts <= 1; lasts++) {
        SCENE(s, 2);
        change_template(s);
        place(s, "w0", MOVE_IMPOSSIBLE);
        place(s, "w1", MOVE_IMPOSSIBLE);
        workloads_of(s, "w0")->processes.actors = 2;
        for (int minute = 0; minute < 5; minute++) {
            EXPECT(s, "", "WorkersBusy", "w0 stays open");
            poll_actors(s, lasts ? 0 : minute, minute + 1);
        }
        assert_string_equal(replan(s), lasts ? "" : "begin-drain w0");
        workloads_of(s, "w0")->resources.bundles = 1;
        assert_string_equal(replan(s), lasts ? "" : "begin-drain w0");
        workloads_of(s, "w0")->resources.shared = true;
        assert_string_equal(replan(s), "");
        workloads_of(s, "w0")->resources.bundles = 0;
        annotate(s, "'raywarden/on-timeout':'force'");
        assert_string_equal(replan(s), "");
        annotate(s, "'raywarden/on-timeout':null");
        s->now += 5 * MINUTE;
        assert_string_equal(replan(s), "");
    }
}

int test_guard(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_pod_whose_eviction_would_lose_work_is_guarded),
        cmocka_unit_test(rays_idle_helpers_and_its_dashboard_guard_nothing),
        cmocka_unit_test(a_label_goes_only_once_the_raylet_has_shown_no_work_for_a_while),
        cmocka_unit_test(the_guard_yields_to_a_users_budget_and_holds_up_no_rollout),
        cmocka_unit_test(
            a_worker_whose_actors_keep_coming_and_going_is_drained_but_not_one_whose_actor_lasts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
