#include "agent/apply/steps.h"
#include "tests/unit/scene.h"

#define SPOT "aws-node-termination-handler/spot-itn"
#define TAINTS(list) "'spec':{'taints':[" list "]}"
#define TAINT(key) "{'key':'" key "'}"
#define CONDITION(type, status, message) \
    "'status':{'conditions':[{'type':'" type "','status':'" status "','message':'" message "'}]}"

/* Puts every worker on the node `n`, which is watched. */
static void watch_nodes(struct scene *s, struct signs *signs)
{
    const char *name = NULL;
    json_t *pod = NULL;
    assert_true(signs_make(signs, NULL, true, &(struct error){0}));
    s->world.notices.context = signs;
    s->world.notices.synced = true;
    json_object_foreach (s->pods, name, pod)
        edit_pod(s, name, "{'spec':{'nodeName':'n'}}");
    keep_books(s);
}

static void set_node(struct scene *s, const char *fields)
{
    put(&s->world.notices, "{'metadata':{'name':'n','resourceVersion':'3'},%s}", fields);
}

TEST(only_a_spot_node_of_gke_has_seconds_left)
{
    static const struct {
        const char *label;
        millis time_left;
    } rows[] = {{"gke-spot", 15 * SECOND}, {"gke-preemptible", 15 * SECOND}, {"gke-gpu"}};
    EACH (row, rows) {
        AUTO(signs) signs = {0};
        AUTO(table) table = {&notice_kind, &signs};
        assert_true(signs_make(&signs, NULL, true, &(struct error){0}));
        put(&table, "{'metadata':{'name':'n','labels':{'cloud.google.com/%s':'true'}},%s}",
            row->label, TAINTS(TAINT("cloud.google.com/impending-node-termination")));
        const struct notice *notice = table_find(&table, "n");
        assert_int_equal(notice->sign->time_left, row->time_left);
    }
}

TEST(the_most_pressing_sign_of_a_node_counts)
{
    static const struct {
        const char *added, *node, *sign;
        millis time_left;
    } rows[] = {
        {"", "'spec':{'unschedulable':true}", CORDON},
        {"", TAINTS(TAINT("nvidia.com/gpu"))},
        {"", TAINTS(TAINT("karpenter.sh/disrupted") "," TAINT(SPOT)), SPOT, 2 * MINUTE},
        {"", TAINTS(TAINT("DeletionCandidateOfClusterAutoscaler"))},
        {"", CONDITION("PreemptionScheduled", "False", "")},
        {"", CONDITION("PreemptionScheduled", "True", "Preempt Scheduled: Sat"),
         "PreemptionScheduled", 30 * SECOND},
        {"", CONDITION("PreemptionScheduled", "True", "SpotRebalanceRecommendation Advisory."),
         "PreemptionScheduled"},
        {"", CONDITION("VMEventScheduled", "True", "Freeze Scheduled: Sat")},
        {"", CONDITION("VMEventScheduled", "True", "Redeploy Scheduled: Sat"), "VMEventScheduled"},
        {"a/b=90s, Repair\r\n", TAINTS(TAINT("a/b")), "a/b", 90 * SECOND},
        {"a/b=90s, Repair\r\n", CONDITION("Repair", "True", ""), "Repair"},
        {SPOT "=1m", TAINTS(TAINT(SPOT)), SPOT, MINUTE},
        {"cordon=OFF", "'spec':{'unschedulable':true}"},
        {"", "'spec':{'taints':[1,{'key':2}]},'status':{'conditions':'x'}"},
    };
    EACH (row, rows) {
        AUTO(signs) signs = {0};
        AUTO(table) table = {&notice_kind, &signs};
        assert_true(signs_make(&signs, row->added, true, &(struct error){0}));
        put(&table, "{'metadata':{'name':'n'},%s}", row->node);
        const struct notice *notice = table_find(&table, "n");
        CHECK(!notice == !row->sign, "%s", row->node);
        CHECK(!notice || (same(notice->sign->name, row->sign) &&
                          notice->sign->time_left == row->time_left),
              "%s has %s", row->node, notice->sign->name);
    }
}

TEST(a_sign_that_cannot_be_read_is_named)
{
    static const char *const lists[] = {"a=90", "a=",  "=90s", "a:NoSchedule",
                                        "a=0s", "a;b", "a =1m"};
    EACH (list, lists) {
        AUTO(signs) signs = {0};
        struct error error = {0};
        CHECK(!signs_make(&signs, *list, true, &error), "%s", *list);
        assert_contains(error.message, "NAME=90s");
    }
}

TEST(a_notice_dates_from_its_taint_and_not_from_when_it_was_seen)
{
    SCENE(s, 1);
    AUTO(signs) signs = {0};
    watch_nodes(s, &signs);
    put(&s->world.notices,
        "{'metadata':{'name':'n','managedFields':[{'time':'2030-01-01T11:59:00Z',"
        "'fieldsV1':{'f:spec':{'f:taints':{}}}}]}," TAINTS(TAINT(SPOT)) "}");
    set_node(s, TAINTS(TAINT(SPOT) "," TAINT("later")));
    replan(s);
    assert_int_equal(s->plan.workers.items->order.deadline, NOON + MINUTE);
}

TEST(a_certain_end_overrides_the_budget_the_work_and_a_pause)
{
    SCENE(s, 3);
    AUTO(signs) signs = {0};
    watch_nodes(s, &signs);
    annotate(s, "'raywarden/paused':'true','raywarden/when':'idle'");
    node_of(s, "w1")->actors = 1;
    set_node(s, TAINTS(TAINT(SPOT)));
    EXPECT(s, "drain w0 w1 w2; record", "Paused", "");
    assert_int_equal(s->plan.workers.items[1].order.deadline, NOON + 2 * MINUTE);
    assert_string_equal(warning_at(s, 0).reason, "NodeEnding");
    assert_int_equal(s->plan.warnings.count, 1);

    node_of(s, "w0")->alive = false;
    node_of(s, "w1")->activity.draining = node_of(s, "w2")->activity.draining = true;
    keep_books(s);
    assert_string_equal(replan(s), "mark w0 w1 w2");
    annotate_drain(s, "w0");
    annotate_drain(s, "w1");
    annotate_drain(s, "w2");
    set_node(s, TAINTS(""));
    EXPECT(s, "list w0", "Paused", "");
}

TEST(a_notice_that_can_be_withdrawn_keeps_to_the_budget)
{
    SCENE(s, 3);
    AUTO(signs) signs = {0};
    watch_nodes(s, &signs);
    set_node(s, TAINTS(TAINT("karpenter.sh/disrupted")));
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    set_node(s, TAINTS(""));
    EXPECT(s, "", "UpToDate", "");
}

TEST(an_end_that_never_came_is_no_longer_certain_and_later_pods_stay)
{
    SCENE(s, 2);
    AUTO(signs) signs = {0};
    watch_nodes(s, &signs);
    set_node(s, TAINTS(TAINT(SPOT)));
    s->now += MINUTE;
    replace_worker(s, "w1", "x1");
    edit_pod(s, "x1", "{'spec':{'nodeName':'n'}}");
    assert_contains(replan(s), "drain w0; ");
    s->now += HOUR;
    assert_contains(replan(s), "begin-drain w0; ");
}

TEST(a_cordon_begins_a_drain_only_while_it_is_watched_and_once_it_is_confirmed)
{
    SCENE(s, 2);
    AUTO(signs) signs = {0};
    watch_nodes(s, &signs);
    set_node(s, "'spec':{'unschedulable':true}");
    s->world.notices.synced = false;
    fail(&s->world.notices.last_error, "refused");
    EXPECT(s, "", "ApiUnavailable", "refused");
    s->world.notices.synced = true;
    replan(s);
    AUTO(steps) steps = {0};
    steps_make(&steps, &s->world, s->plan.actions.items);
    CHECK(steps.count == 4, "%zu steps", steps.count);
    assert_int_equal(step_conclude(&steps.items[1], &(struct step_answer){200, ""}), STEP_RACED);
    assert_int_equal(step_conclude(&steps.items[1], &(struct step_answer){200, "3"}), STEP_DONE);
}

TEST(a_node_that_is_being_deleted_ends_for_certain_but_at_no_known_time)
{
    SCENE(s, 3);
    AUTO(signs) signs = {0};
    watch_nodes(s, &signs);
    put(&s->world.notices,
        "{'metadata':{'name':'n','deletionTimestamp':'2030-01-01T12:00:00Z'}," TAINTS(
            TAINT("karpenter.sh/disrupted")) "}");
    s->now += 5 * MINUTE;
    assert_contains(replan(s), "drain w0 w1 w2");
    assert_int_equal(s->plan.workers.items->order.deadline, DISTANT_DEADLINE);
    assert_int_equal(s->plan.replicas.items->until, 0);
    assert_contains(warning_at(s, 0).error.message, "n is being deleted, so");
    s->now += HOUR;
    assert_contains(replan(s), "begin-drain w0");
}

int test_notices(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_spot_node_of_gke_has_seconds_left),
        cmocka_unit_test(the_most_pressing_sign_of_a_node_counts),
        cmocka_unit_test(a_sign_that_cannot_be_read_is_named),
        cmocka_unit_test(a_notice_dates_from_its_taint_and_not_from_when_it_was_seen),
        cmocka_unit_test(a_certain_end_overrides_the_budget_the_work_and_a_pause),
        cmocka_unit_test(a_notice_that_can_be_withdrawn_keeps_to_the_budget),
        cmocka_unit_test(an_end_that_never_came_is_no_longer_certain_and_later_pods_stay),
        cmocka_unit_test(a_cordon_begins_a_drain_only_while_it_is_watched_and_once_it_is_confirmed),
        cmocka_unit_test(a_node_that_is_being_deleted_ends_for_certain_but_at_no_known_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
