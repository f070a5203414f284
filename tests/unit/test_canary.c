#include "tests/unit/scene.h"

#define CRASHING \
    "{'spec':{'nodeName':'n'},'status':{'phase':'Pending','conditions':[],'containerStatuses':[" \
    "{'state':{'waiting':{'reason':'CrashLoopBackOff'}}}]}}"

static void set_image(struct scene *s, const char *image)
{
    edit_group(s, "{'template':{'spec':{'containers':[{'name':'ray','image':'%s'}]}}}", image);
    s->now += 10 * SECOND;
    keep_books(s);
}

static void promote(struct scene *s)
{
    edit_cluster(s, "{'metadata':{'annotations':{'g.raywarden/promoted':'%s'}}}",
                 world_cluster(&s->world)->groups.items->revision.hash);
}

/* Four workers, of which x3 has taken the place of w3 as the canary. */
static void reach_canary(struct scene *s)
{
    annotate(s, "'raywarden/canary':'1','raywarden/max-unavailable':'100%'");
    change_template(s);
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    replace_worker(s, "w3", "x3");
    EXPECT(s, "", "Canary", "rollout promote");
}

TEST(a_replica_that_has_lost_a_host_does_not_stay_behind_in_place_of_a_whole_one)
{
    SCENE(s, 3);
    edit_group(s, "{'replicas':2,'numOfHosts':2}");
    annotate(s, "'raywarden/canary':'1','raywarden/max-unavailable':'2'");
    for (int i = 0; i < 3; i++)
        edit_pod(s, (char[]){'w', (char)('0' + i), '\0'},
                 "{'metadata':{'labels':{'ray.io/worker-group-replica-name':'r%d'}}}", i / 2);
    workloads_of(s, "w2")->processes.drivers = 1;
    change_template(s);
    EXPECT(s, "", "WorkersBusy", "w2 stays open");
}

TEST(a_canary_is_a_count_or_a_percentage_that_is_rounded_up)
{
    static const char *const rows[][2] = {{"0", ""},
                                          {"2", "begin-drain w0 w1"},
                                          {"1%", "begin-drain w0"},
                                          {"9", "begin-drain w0 w1 w2"},
                                          {"None", "begin-drain w0 w1 w2"}};
    EACH (row, rows) {
        SCENE(s, 3);
        annotate(s, "'raywarden/max-unavailable':'100%'");
        edit_cluster(s, "{'metadata':{'annotations':{'raywarden/canary':'%s'}}}", (*row)[0]);
        change_template(s);
        assert_string_equal(replan(s), (*row)[1]);
    }
}

TEST(a_promotion_holds_for_its_revision_only)
{
    SCENE(s, 4);
    reach_canary(s);
    promote(s);
    EXPECT(s, "begin-drain w0 w1 w2", "RollingOut", "");
    set_image(s, "ray:3");
    EXPECT(s, "begin-drain x3", "RollingOut", "");
}

TEST(a_rollback_replaces_the_canary)
{
    SCENE(s, 4);
    reach_canary(s);
    set_image(s, "ray:1");
    EXPECT(s, "begin-drain x3", "RollingOut", "");
    replace_worker(s, "x3", "y3");
    EXPECT(s, "", "UpToDate", "");
}

TEST(a_half_drained_replica_is_the_canary_before_its_annotation_is_seen)
{
    SCENE(s, 4);
    edit_group(s, "{'replicas':2,'numOfHosts':2}");
    for (int i = 0; i < 4; i++)
        edit_pod(s, (char[]){'w', (char)('0' + i), '\0'},
                 "{'metadata':{'labels':{'ray.io/worker-group-replica-name':'r%d'}}}", i / 2);
    annotate(s, "'raywarden/canary':'1','raywarden/max-unavailable':'100%'");
    change_template(s);
    node_of(s, "w0")->alive = false;
    node_of(s, "w0")->drained = true;
    workloads_of(s, "w1")->processes.drivers = 1;
    EXPECT(s, "", "WorkersBusy", "w1");
    workloads_of(s, "w1")->processes.drivers = 0;
    EXPECT(s, "begin-drain w0 w1", "RollingOut", "");
}

TEST(a_canary_holds_back_dead_workers_too_but_no_other_cause)
{
    SCENE(s, 4);
    reach_canary(s);
    node_of(s, "w0")->alive = false;
    EXPECT(s, "", "Canary", "");
    edit_pod(s, "w1", "{'metadata':{'annotations':{'raywarden/replace':'true'}}}");
    EXPECT(s, "begin-drain w1", "RollingOut", "");
}

TEST(a_surge_is_no_larger_than_the_canary)
{
    SCENE(s, 4);
    annotate(s, "'raywarden/canary':'1','raywarden/max-surge':'3','raywarden/max-unavailable':'0'");
    change_template(s);
    EXPECT(s, "scale", "RollingOut", "");
    assert_int_equal(s->plan.actions.items->replicas, 5);
}

TEST(while_a_new_worker_crashes_no_old_one_is_drained)
{
    SCENE(s, 4);
    annotate(s, "'raywarden/max-unavailable':'100%'");
    change_template(s);
    replace_worker(s, "w3", "x3");
    node_of(s, "x3")->alive = false;
    edit_pod(s, "x3", CRASHING);
    EXPECT(s, "", "RollingOut", "CrashLoopBackOff");
    edit_pod(s, "x3",
             "{'spec':{'nodeName':null},'status':{'conditions':[{'type':'PodScheduled',"
             "'status':'False','reason':'Unschedulable'}]}}");
    EXPECT(s, "begin-drain w0 w1 w2", "RollingOut", "Unschedulable");
}

TEST(despite_a_pause_only_the_worker_that_says_so_goes)
{
    SCENE(s, 3);
    annotate(s, "'raywarden/paused':'true','raywarden/max-unavailable':'100%'");
    change_template(s);
    node_of(s, "w0")->alive = false;
    edit_pod(s, "w1", "{'metadata':{'annotations':{'raywarden/replace':'true'}}}");
    EXPECT(s, "", "Paused", "");
    edit_pod(s, "w2", "{'metadata':{'annotations':{'raywarden/replace':'despite-pause'}}}");
    EXPECT(s, "begin-drain w2", "RollingOut", "");
}

TEST(a_change_of_the_heads_template_is_warned_of_until_the_head_is_new)
{
    SCENE(s, 0);
    keep_books(s);
    edit_cluster(s, "{'spec':{'headGroupSpec':{'serviceType':'NodePort'}}}");
    replan(s);
    assert_int_equal(s->plan.warnings.count, 0);
    edit_cluster(s, "{'spec':{'headGroupSpec':{'rayStartParams':{'num-cpus':'0'}}}}");
    EXPECT(s, "", "UpToDate", "");
    assert_string_equal(warning_at(s, 0).reason, "HeadTemplateChanged");
    edit_pod(s, "head", "{'metadata':{'uid':'another'}}");
    replan(s);
    assert_int_equal(s->plan.warnings.count, 0);
}

#define OWN_IMAGE "'template':{'spec':{'containers':[{'name':'ray','image':'mine:%d'}]}}"

static void give_two_groups_an_image(struct scene *s, int version)
{
    edit_cluster(s,
                 "{'spec':{'workerGroupSpecs':[{'groupName':'g','replicas':2," OWN_IMAGE
                 "},{'groupName':'h','replicas':1," OWN_IMAGE "}]}}",
                 version, version);
    s->now += 10 * SECOND;
    keep_books(s);
}

TEST(an_image_that_may_not_join_costs_one_worker_of_the_whole_cluster)
{
    SCENE(s, 3);
    annotate(s, "'raywarden/max-unavailable':'2'");
    edit_pod(s, "w2", "{'metadata':{'labels':{'ray.io/group':'h'}}}");
    give_two_groups_an_image(s, 1);
    give_two_groups_an_image(s, 2);
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    drain(s, "w0");
    EXPECT(s, "", "RollingOut", "draining w0");
    assert_int_equal(s->plan.groups.items[1].wait.about, WAIT_PROOF);

    replace_worker(s, "w0", "new");
    edit_pod(s, "new", "{'spec':{'containers':[{'image':'mine:2'}]}}");
    struct ray_node *node = node_of(s, "new");
    *node->pod = 'm'; /* it has not joined */
    EXPECT(s, "", "RollingOut", "waiting for new to be available");
    *node->pod = 'n';
    EXPECT(s, "begin-drain w1; begin-drain w2", "RollingOut", "");
}

int test_canary(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_image_that_may_not_join_costs_one_worker_of_the_whole_cluster),
        cmocka_unit_test(
            a_replica_that_has_lost_a_host_does_not_stay_behind_in_place_of_a_whole_one),
        cmocka_unit_test(a_canary_is_a_count_or_a_percentage_that_is_rounded_up),
        cmocka_unit_test(a_promotion_holds_for_its_revision_only),
        cmocka_unit_test(a_rollback_replaces_the_canary),
        cmocka_unit_test(a_half_drained_replica_is_the_canary_before_its_annotation_is_seen),
        cmocka_unit_test(a_canary_holds_back_dead_workers_too_but_no_other_cause),
        cmocka_unit_test(a_surge_is_no_larger_than_the_canary),
        cmocka_unit_test(while_a_new_worker_crashes_no_old_one_is_drained),
        cmocka_unit_test(despite_a_pause_only_the_worker_that_says_so_goes),
        cmocka_unit_test(a_change_of_the_heads_template_is_warned_of_until_the_head_is_new),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
