/* The head's departure, and a change of Ray. */
#include "agent/apply/mover.h"
#include "status/conditions.h"
#include "tests/unit/scene.h"

#define WHEN_IDLE_SET "'raywarden/head':'when-idle'"
#define REDIS "{'metadata':{'annotations':{'ray.io/ft-enabled':'true'}}}"
#define NEW_HEAD "{'spec':{'headGroupSpec':{'template':{'spec':{'containers':[{'image':'b'}]}}}}}"

static void change_head(struct scene *s, const char *settings)
{
    annotate(s, settings);
    keep_books(s);
    edit_cluster(s, NEW_HEAD);
}

static void mover_tells(struct scene *s, const char *work, bool closing, bool closed)
{
    AUTO_JSON json_t *json =
        parse("{'serial':%lld,'starting':[],'head':{'work':'%s','closed':'%s'}}", (long long)s->now,
              work, closed ? format_node_id(&node_of(s, "head")->id).text : "");
    report_clear(&s->world.report);
    report_parse(&s->world.report, json);
    s->world.report.head.closing = closing;
}

static void expect_head(struct scene *s, const char *actions, const char *reason, const char *says)
{
    AUTO(text) words = {0};
    keep_books(s);
    assert_string_equal(replan(s), actions);
    assert_ptr_equal(LAST(s->plan.groups)->group, &heads_group);
    assert_string_equal(reason_name(progress_reason(LAST(s->plan.groups))), reason);
    text_add_wait(&words, LAST(s->plan.groups));
    assert_contains(text_string(&words), says);
}

TEST(a_changed_head_is_evicted_only_once_it_is_closed)
{
    SCENE(s, 1);
    change_head(s, WHEN_IDLE_SET);
    FORMAT(s->world.ray.jobs, "the job train");
    expect_head(s, "", "HeadBusy", "head waits for the job train");
    assert_null(s->plan.head_order.node);

    *s->world.ray.jobs = '\0';
    expect_head(s, "", "RollingOut", "asking what would end with head");
    mover_tells(s, "the actor Counter", false, false);
    expect_head(s, "", "HeadBusy", "the actor Counter");
    mover_tells(s, "", false, false);
    expect_head(s, "close-head head", "RollingOut", "replacing head");
    assert_false(s->plan.head_order.close);

    annotate_drain(s, "head");
    expect_head(s, "", "RollingOut", "replacing head");
    assert_true(s->plan.head_order.close);
    mover_tells(s, "", true, true);
    expect_head(s, "evict-head head", "RollingOut", "replacing head");
}

TEST(a_head_that_is_no_longer_wanted_gone_stays_unless_it_is_closed)
{
    SCENE(s, 1);
    change_head(s, "");
    annotate_drain(s, "head");
    mover_tells(s, "the job late", true, false);
    expect_head(s, "", "RollingOut", "");
    assert_false(s->plan.head_order.close);
    mover_tells(s, "", false, false);
    expect_head(s, "unmark head", "RollingOut", "");
    mover_tells(s, "", true, true);
    expect_head(s, "evict-head head", "RollingOut", "");
}

TEST(what_keeps_a_head_whatever_runs_on_it_is_named)
{
    static const struct {
        const char *settings, *reason, *says;
    } rows[] = {
        {"'raywarden/paused':'true'", "Paused", "paused is true"},
        {"'raywarden/move':'none'", "HeadBusy", "that cannot run: raywarden/move is none"},
        {"'raywarden/head':'idle'", "InvalidSetting", "must be never or when-idle"},
        {"'ray.io/disable-provisioned-head-restart':'true'", "Unsupported", "no other head"},
    };
    EACH (row, rows) {
        SCENE(s, 0);
        annotate(s, row->settings);
        edit_pod(s, "head", "{'metadata':{'annotations':{'raywarden/replace':'true'}}}");
        mover_tells(s, "", false, false);
        expect_head(s, "", row->reason, row->says);
    }
}

TEST(a_head_that_does_not_come_up_is_named_and_goes_once_its_template_is_corrected)
{
    SCENE(s, 0);
    annotate(s, WHEN_IDLE_SET);
    edit_pod(s, "head",
             "{'status':{'phase':'Pending','containerStatuses':"
             "[{'image':'typo','state':{'waiting':{'reason':'ImagePullBackOff'}}}]}}");
    keep_books(s);
    assert_string_equal(replan(s), "");
    assert_contains(warning_at(s, 0).error.message, "does not come up: ImagePullBackOff");
    edit_cluster(s, NEW_HEAD);
    expect_head(s, "evict-head head", "RollingOut", "");
}

TEST(work_outlives_a_head_only_if_that_has_redis_and_the_next_has_the_same_ray)
{
    SCENE(s, 1);
    change_head(s, WHEN_IDLE_SET);
    edit_cluster(s, REDIS);
    replan(s);
    assert_false(s->plan.head_order.survives);
    edit_pod(s, "head", REDIS);
    replan(s);
    assert_true(s->plan.head_order.survives);
    edit_cluster(s, "{'spec':{'rayVersion':'2.61.0'}}");
    replan(s);
    assert_false(s->plan.head_order.survives);
}

TEST(with_another_ray_no_worker_goes_before_the_head_and_then_all_do)
{
    SCENE(s, 2);
    edit_pod(s, "w0", "{'spec':{'containers':[{'image':'ray:1'}]}}");
    edit_pod(s, "w1", "{'spec':{'containers':[{'image':'ray:1'}]}}");
    change_head(s, "");
    edit_cluster(s, "{'spec':{'rayVersion':'2.61.0'}}");
    change_template(s);
    EXPECT(s, "", "HeadOutdated", "set raywarden/head: when-idle, or run `raywarden replace head`");
    annotate(s, WHEN_IDLE_SET);
    EXPECT(s, "", "HeadBusy", "so the head goes first");

    FORMAT(s->world.ray.version, "2.61.0");
    edit_pod(s, "head", "{'metadata':{'uid':'next','creationTimestamp':'%s'}}",
             format_instant(s->now).text);
    assert_string_equal(replan(s), "drain w0 w1; record");
}

TEST(a_head_gets_the_sidecar_of_its_template_but_is_replaced_for_that_only_once)
{
    SCENE(s, 0);
    annotate(s, WHEN_IDLE_SET);
    edit_cluster(s, "{'spec':{'headGroupSpec':{'template':{'spec':"
                    "{'initContainers':[{'name':'raywarden'}]}}}}}");
    expect_head(s, "", "RollingOut", "asking");
    edit_pod(s, "head", "{'metadata':{'uid':'next'}}");
    keep_books(s);
    assert_false(s->plan.old_head);
}

TEST(a_notice_on_the_heads_node_names_its_end_and_the_jobs_at_risk)
{
    static const struct sign spot = {"spot", 2 * MINUTE};
    SCENE(s, 0);
    s->world.notices.context = &(struct signs){(struct sign *)&spot, 1};
    s->world.notices.synced = true;
    put(&s->world.notices, "{'metadata':{'name':'n'},'spec':{'taints':[{'key':'spot'}]}}");
    edit_pod(s, "head", "{'spec':{'nodeName':'n'}}");
    FORMAT(s->world.ray.jobs, "the job train");
    keep_books(s);
    AUTO(conditions) conditions = {0};
    conditions_make(&conditions, &s->world, &s->health, &s->plan, "");
    assert_true(conditions.all[CONDITION_HEAD].alarming);
    assert_string_equal(conditions.all[CONDITION_HEAD].message.data,
                        "the head's node n has the sign spot, and ends by 2030-01-01T12:02:00Z; "
                        "at risk: the job train");
    assert_false(s->plan.head.replica->intent.replaces);

    annotate(s, WHEN_IDLE_SET ",'raywarden/paused':'true'");
    expect_head(s, "", "HeadBusy", "the job train");
}

int test_head(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_changed_head_is_evicted_only_once_it_is_closed),
        cmocka_unit_test(a_head_that_is_no_longer_wanted_gone_stays_unless_it_is_closed),
        cmocka_unit_test(what_keeps_a_head_whatever_runs_on_it_is_named),
        cmocka_unit_test(
            a_head_that_does_not_come_up_is_named_and_goes_once_its_template_is_corrected),
        cmocka_unit_test(work_outlives_a_head_only_if_that_has_redis_and_the_next_has_the_same_ray),
        cmocka_unit_test(with_another_ray_no_worker_goes_before_the_head_and_then_all_do),
        cmocka_unit_test(
            a_head_gets_the_sidecar_of_its_template_but_is_replaced_for_that_only_once),
        cmocka_unit_test(a_notice_on_the_heads_node_names_its_end_and_the_jobs_at_risk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
