/* Making room: a surge first, and for Serve a replica that stops. */
#include "agent/apply/mover.h"
#include "status/conditions.h"
#include "tests/unit/scene.h"

#define HOMELESS(counts) WEB("'room':'free','homeless':1," counts)
#define ONE_OF_TWO HOMELESS("'target':2,'serving':2")
#define UNSCHEDULED \
    "{'status':{'phase':'Pending','conditions':" \
    "[{'type':'PodScheduled','status':'False','reason':'Unschedulable'}]}}"

/* w0 has a replica, and the others stay open for actors. */
static void begin_serving(struct scene *s, const char *settings)
{
    annotate(s, settings);
    change_template(s);
    FOR_EACH (node, s->world.ray.nodes)
        if (!node->head)
            place_actors(s, node->pod, 1, same(node->pod, "w0") ? MOVE_SERVE : MOVE_IMPOSSIBLE);
}

static void start_replica_on(struct scene *s, const char *pod)
{
    FORMAT(s->starting, "{'name':'Web','message':'no weights','node':'%s'}",
           pod ? format_node_id(&node_of(s, pod)->id).text : "");
}

static void do_scale(struct scene *s)
{
    keep_books(s);
    const struct action *action = FIND(each, s->plan.actions, each->kind == ACTION_SCALE);
    CHECK(action, "no surge: %s", s->actions.data);
    json_object_set_new(json_at(s->cluster, "metadata.annotations"), KEY_RECORD,
                        json_string(action->record));
    edit_group(s, "{'replicas':%d}", action->replicas);
}

static void add_pending_worker(struct scene *s, const char *name)
{
    edit_pod(s, name,
             "{'metadata':{'name':'%s','uid':'u','resourceVersion':'5','creationTimestamp':'%s','"
             "labels':{'ray.io/node-type':'worker','ray.io/group':'g'}}}",
             name, format_instant(s->now).text);
    edit_pod(s, name, UNSCHEDULED);
}

TEST(a_replica_with_no_room_goes_only_if_its_deployment_can_spare_it)
{
    static const struct {
        const char *settings, *facts, *actions, *says;
    } rows[] = {
        {"", ONE_OF_TWO, "begin-drain w0", "draining"},
        {"", HOMELESS("'target':1,'serving':1"), "", "no other worker has a replica of Web"},
        {"", HOMELESS("'target':3,'serving':2"), "", "Web has fewer replicas than it wants"},
        {"", WEB("'room':'free','target':3,'serving':2"), "", "Web has fewer replicas"},
        {"", HOMELESS("'target':4,'serving':4,'here':2,'homeless':2"), "",
         "max-unavailable lets stop"},
        {"", HOMELESS("'target':4,'serving':4,'here':2"), "begin-drain w0", "draining"},
        {"'raywarden/max-unavailable':'50%'",
         HOMELESS("'target':4,'serving':4,'here':2,'homeless':2"), "begin-drain w0", "draining"},
        {"'raywarden/max-unavailable':'100%'",
         HOMELESS("'target':2,'serving':2,'here':2,'homeless':2"), "",
         "no other worker has a replica"},
        {"", WEB("'room':'free','homeless':1"), "", "asking whether"},
    };
    EACH (row, rows) {
        SCENE(s, 2);
        begin_serving(s, row->settings);
        mover_reports(s, "w0", row->facts, "");
        keep_books(s);
        assert_string_equal(replan(s), row->actions);
        assert_contains(first_wait(s), row->says);
        assert_int_equal(only_move(s)->stops.count, 0);
    }
}

TEST(it_is_stopped_once_its_worker_drains_and_no_room_is_coming)
{
    SCENE(s, 2);
    begin_serving(s, "");
    drain(s, "w0");
    mover_reports(s, "w0", ONE_OF_TWO, "");
    assert_int_equal(only_move(s)->stops.count, 1);
    assert_int_equal(only_move(s)->stops.items->floor, 1);

    mover_reports(s, "w0", HOMELESS("'target':2,'serving':2,'migrating':false"), "");
    assert_int_equal(only_move(s)->stops.count, 0);
    mover_reports(s, "w0", HOMELESS("'target':2,'serving':1"), "");
    assert_int_equal(only_move(s)->stops.count, 0);
    start_replica_on(s, "w1");
    mover_reports(s, "w0", ONE_OF_TWO, "");
    assert_int_equal(only_move(s)->stops.count, 0);
    start_replica_on(s, NULL);
    mover_reports(s, "w0", ONE_OF_TWO, "");
    add_pending_worker(s, "n0");
    assert_int_equal(only_move(s)->stops.count, 0);
}

TEST(the_autoscaler_has_its_turn_and_another_tools_drain_stops_nothing)
{
    SCENE(s, 2);
    edit_cluster(s, "{'spec':{'enableInTreeAutoscaling':true}}");
    begin_serving(s, "");
    node_of(s, "w0")->activity.draining = true;
    mover_reports(s, "w0", ONE_OF_TWO, "");
    assert_int_equal(only_move(s)->stops.count, 0);
    annotate_drain(s, "w0");
    assert_int_equal(only_move(s)->stops.count, 0);
    s->now += 20 * SECOND;
    mover_reports(s, "w0", ONE_OF_TWO, "");
    assert_int_equal(only_move(s)->stops.count, 1);
}

/* w0's replica is stopped, and n0 takes its place. */
static void replace_with_no_room(struct scene *s)
{
    change_template(s);
    place_actors(s, "w0", 1, MOVE_SERVE);
    drain(s, "w0");
    start_replica_on(s, NULL);
    mover_reports(s, "w0", ONE_OF_TWO, "");
    replan(s);
    const struct action *action = FIND(each, s->plan.actions, each->kind == ACTION_RECORD);
    assert_contains(action->record, "awaitedSince");
    json_object_set_new(json_at(s->cluster, "metadata.annotations"), KEY_RECORD,
                        json_string(action->record));
    edit_cluster(s, "{}");
    replace_worker(s, "w0", "n0");
}

TEST(a_new_worker_is_available_only_once_its_replica_runs)
{
    SCENE(s, 2);
    replace_with_no_room(s);
    report_clear(&s->world.report); /* as after a crash */
    EXPECT(s, "", "RollingOut", "waiting for a Serve replica of some deployment to start on n0");
    fail(&s->world.report.error, "the job was killed");
    EXPECT(s, "", "RollingOut", "some deployment");
    AUTO(mover) mover = {&s->world};
    mover_follow(&mover, &s->plan);
    assert_true(json_true_at(mover.order, "watch"));

    start_replica_on(s, "n0");
    s->now += 11 * MINUTE;
    mover_reports(s, "n0", "'actors':[]", "");
    EXPECT(s, "", "ProgressDeadlineExceeded",
           "of Web to start on n0: no weights, with no progress");
    *s->starting = '\0';
    mover_reports(s, "n0", "'actors':[]", "");
    EXPECT(s, "begin-drain w1", "RollingOut", "draining w1");
    assert_false(s->plan.awaits_replica);
}

TEST(a_replica_that_is_never_placed_is_not_awaited_for_good)
{
    SCENE(s, 2);
    replace_with_no_room(s);
    start_replica_on(s, NULL);
    s->now += 4 * MINUTE;
    mover_reports(s, "n0", "'actors':[]", "");
    EXPECT(s, "", "RollingOut", "waiting for a Serve replica of Web");
    s->now += MINUTE;
    mover_reports(s, "n0", "'actors':[]", "");
    EXPECT(s, "begin-drain w1", "RollingOut", "draining w1");
}

TEST(a_rollback_replaces_the_worker_on_which_the_awaited_replica_fails)
{
    SCENE(s, 3);
    change_template(s);
    replace_worker(s, "w2", "n0");
    keep_books(s);
    place_actors(s, "w0", 1, MOVE_SERVE);
    drain(s, "w0");
    edit_group(s, "{'template':{'spec':{'containers':[{'name':'ray','image':'ray:1'}]}}}");
    s->now += 10 * SECOND;
    mover_reports(s, "w0", ONE_OF_TWO, "");
    keep_books(s);
    assert_string_equal(replan(s), "");
    start_replica_on(s, "n0");
    mover_reports(s, "w0", ONE_OF_TWO, "");
    assert_string_equal(replan(s), "begin-drain n0");
}

TEST(a_busy_worker_waits_for_its_surge_and_an_idle_one_does_not)
{
    static const struct {
        const char *settings, *after_the_first;
    } rows[] = {
        {"'raywarden/max-surge':'1'", "begin-drain w0;"},
        {"'raywarden/max-surge':'1','raywarden/max-unavailable':'1'", "begin-drain w0 w1;"},
    };
    EACH (row, rows) {
        SCENE(s, 3);
        annotate(s, row->settings);
        change_template(s);
        assert_string_equal(replan(s), "scale; begin-drain w0");
        occupy(s, "w0");
        occupy(s, "w1");
        occupy(s, "w2");
        assert_string_equal(replan(s), "scale");
        do_scale(s);
        EXPECT(s, "", "RollingOut", "waiting for the operator to create a pod");
        add_worker(s, "n0", s->now);
        s->now += 5 * SECOND;
        assert_contains(replan(s), row->after_the_first);
    }
}

TEST(a_surge_that_cannot_be_scheduled_is_given_up_once_the_rollout_goes_on_without_it)
{
    SCENE(s, 2);
    begin_serving(s, "'raywarden/max-surge':'1'");
    do_scale(s);
    add_pending_worker(s, "n0");
    s->now += 4 * MINUTE;
    mover_reports(s, "w0", ONE_OF_TWO, "");
    EXPECT(s, "", "RollingOut", "n0 to be available: Unschedulable");

    s->now += 2 * MINUTE;
    mover_reports(s, "w0", HOMELESS("'target':1,'serving':1"), "");
    EXPECT(s, "", "RollingOut", "n0 to be available: Unschedulable");
    mover_reports(s, "w0", ONE_OF_TWO, "");
    assert_string_equal(replan(s), "begin-drain w0");
    assert_contains(warning_at(s, 0).error.message, "its pod could not be scheduled");
    drain(s, "w0");
    keep_books(s);
    assert_string_equal(replan(s), "list n0");
    assert_int_equal(s->plan.actions.items->replicas, 2);
}

TEST(with_no_other_budget_it_is_waited_for)
{
    SCENE(s, 2);
    begin_serving(s, "'raywarden/max-surge':'1','raywarden/max-unavailable':'0'");
    do_scale(s);
    add_pending_worker(s, "n0");
    s->now += 11 * MINUTE;
    mover_reports(s, "w0", ONE_OF_TWO, "");
    EXPECT(s, "", "ProgressDeadlineExceeded", "Unschedulable");
}

TEST(advice_names_only_what_would_have_an_effect_and_would_last)
{
    static const struct {
        const char *cluster, *group, *says, *never;
    } rows[] = {
        {"{}", "{}", "room for one; raywarden/max-surge adds a worker; or put a replica on",
         "higher"},
        {"{}", "{'maxReplicas':2}", "; with a higher maxReplicas, raywarden/max-surge",
         "RayService"},
        {"{'metadata':{'labels':{'kueue.x-k8s.io/queue-name':'q'}}}", "{}", "only another worker",
         "max-surge"},
        {"{'metadata':{'annotations':{'raywarden/removal':'evict'}}}", "{}",
         "with raywarden/removal: list,", "higher"},
        {"{'metadata':{'ownerReferences':[{'kind':'RayService','name':'llm'}]}}", "{}",
         "raywarden/upgrade: in-place, raywarden/max-surge adds a worker; or put a replica on "
         "another worker, or delete the pod and accept an outage); settings go on both this "
         "cluster and the RayService llm",
         "higher"},
    };
    EACH (row, rows) {
        SCENE(s, 2);
        edit_cluster(s, "%s", row->cluster);
        edit_group(s, "%s", row->group);
        keep_books(s);
        edit_pod(s, "w0", "{'metadata':{'annotations':{'raywarden/replace':'true'}}}");
        place_actors(s, "w0", 1, MOVE_SERVE);
        mover_reports(s, "w0", HOMELESS("'target':1,'serving':1"), "");
        keep_books(s);
        AUTO(conditions) conditions = {0};
        conditions_make(&conditions, &s->world, &s->health, &s->plan, "");
        const char *message = conditions.all[CONDITION_UP_TO_DATE].message.data;
        assert_contains(message, row->says);
        CHECK(!strstr(message, row->never), "%s", message);
    }
}

TEST(a_budget_that_no_raycluster_supports_is_named_as_that)
{
    static const char *const specs[] = {"'maxUnavailable':1", "'minAvailable':'50%'"};
    EACH (spec, specs) {
        SCENE(s, 2);
        put(&s->world.pdbs, "{'metadata':{'name':'b'},'spec':{'selector':{},%s}}", *spec);
        change_template(s);
        EXPECT(s, "", "DisruptionBudget", "a RayCluster supports only an integer minAvailable");
    }
}

int test_room(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_replica_with_no_room_goes_only_if_its_deployment_can_spare_it),
        cmocka_unit_test(it_is_stopped_once_its_worker_drains_and_no_room_is_coming),
        cmocka_unit_test(the_autoscaler_has_its_turn_and_another_tools_drain_stops_nothing),
        cmocka_unit_test(a_new_worker_is_available_only_once_its_replica_runs),
        cmocka_unit_test(a_replica_that_is_never_placed_is_not_awaited_for_good),
        cmocka_unit_test(a_rollback_replaces_the_worker_on_which_the_awaited_replica_fails),
        cmocka_unit_test(a_busy_worker_waits_for_its_surge_and_an_idle_one_does_not),
        cmocka_unit_test(
            a_surge_that_cannot_be_scheduled_is_given_up_once_the_rollout_goes_on_without_it),
        cmocka_unit_test(with_no_other_budget_it_is_waited_for),
        cmocka_unit_test(advice_names_only_what_would_have_an_effect_and_would_last),
        cmocka_unit_test(a_budget_that_no_raycluster_supports_is_named_as_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
