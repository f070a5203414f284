/* Workers that go and are not replaced: those of a removed group, and of one that is scaled down.
 */
#include "agent/group/scaling.h"
#include "agent/model/names.h"
#include "tests/unit/scene.h"

#define OWNED "{'metadata':{'ownerReferences':[{'kind':'RayCluster'}]}}"
#define ONE_REPLICA "{'metadata':{'labels':{'ray.io/worker-group-replica-name':'r'}}}"

static void remove_group(struct scene *s, const char *others)
{
    keep_books(s);
    edit_pod(s, "w0", OWNED);
    edit_pod(s, "w1", OWNED);
    edit_cluster(s, "{'spec':{'workerGroupSpecs':[%s]}}", others);
    keep_books(s);
}

static bool scale(struct scene *s, int replicas, struct error *error)
{
    keep_books(s);
    const struct cluster *cluster = world_cluster(&s->world);
    const struct group *group = cluster_typed_group(cluster, "g", error);
    AUTO_JSON json_t *patch = group ? scaling_patch(cluster, group, replicas, s->now, error) : NULL;
    if (patch)
        json_object_set(json_at(s->cluster, "metadata.annotations"), KEY_RECORD,
                        json_at(json_array_get(patch, 1), "value"));
    edit_cluster(s, "{}");
    return patch;
}

TEST(a_removed_groups_workers_are_drained_and_evicted_and_nothing_is_recorded_of_it)
{
    SCENE(s, 2);
    remove_group(s, "");
    occupy(s, "w0");
    EXPECT(s, "begin-drain w1", "RollingOut", "draining w1");
    drain(s, "w1");
    node_of(s, "w1")->alive = false;
    EXPECT(s, "evict w1", "RollingOut", "");
    assert_int_equal(json_object_size(json_at(world_cluster(&s->world)->record, "groups")), 0);
}

TEST(the_other_hosts_of_a_deleted_pod_are_evicted_since_the_operator_ignores_them)
{
    SCENE(s, 2);
    edit_pod(s, "w0", ONE_REPLICA);
    edit_pod(s, "w1", ONE_REPLICA);
    remove_group(s, "");
    edit_pod(s, "w0", TERMINATING);
    drain(s, "w0");
    drain(s, "w1");
    node_of(s, "w1")->alive = false;
    assert_string_equal(replan(s), "");
    node_of(s, "w0")->alive = false;
    assert_string_equal(replan(s), "evict w1");
    edit_pod(s, "w1", TERMINATING);
    assert_string_equal(replan(s), "");
}

TEST(pods_that_the_operator_did_not_make_are_left_alone)
{
    SCENE(s, 2);
    edit_cluster(s, "{'spec':{'workerGroupSpecs':[]}}");
    keep_books(s);
    assert_string_equal(replan(s), "");
    assert_int_equal(s->plan.groups.count, 0);
}

TEST(a_renamed_groups_new_workers_come_up_first_unless_they_have_no_room)
{
    SCENE(s, 2);
    remove_group(s, "{'groupName':'h','replicas':1}");
    assert_int_equal(LAST(s->plan.groups)->wait.about, WAIT_CREATION);

    edit_pod(s, "x0",
             "{'metadata':{'name':'x0','uid':'u','creationTimestamp':'%s',"
             "'labels':{'ray.io/node-type':'worker','ray.io/group':'h'}}}",
             format_instant(s->now).text);
    keep_books(s);
    assert_string_equal(replan(s), "");
    assert_int_equal(LAST(s->plan.groups)->wait.about, WAIT_NEW_WORKER);

    s->now += HOUR;
    assert_string_equal(replan(s), "begin-drain w0");
    edit_pod(s, "x0", "{'spec':{'nodeName':'n'}}");
    assert_string_equal(replan(s), "");
}

TEST(no_serve_replica_is_stopped_for_a_replacement_that_is_not_to_come)
{
    SCENE(s, 2);
    remove_group(s, "");
    place_actors(s, "w0", 1, MOVE_SERVE);
    place_actors(s, "w1", 1, MOVE_IMPOSSIBLE);
    mover_reports(s, "w0", WEB("'room':'free','homeless':1,'target':2,'serving':2"), "");
    EXPECT(s, "", "WorkersBusy", "only another worker would give it room");
}

TEST(with_a_max_unavailable_of_0_one_worker_goes_at_a_time_but_serve_spares_no_replica)
{
    SCENE(s, 2);
    annotate(s, "'raywarden/max-unavailable':'0','raywarden/max-surge':'1'");
    remove_group(s, "");
    EXPECT(s, "begin-drain w0", "RollingOut", "");

    place_actors(s, "w0", 1, MOVE_SERVE);
    edit_pod(s, "w0", TERMINATING);
    drain(s, "w0");
    mover_reports(s, "w0", WEB("'room':'free','homeless':1,'target':2,'serving':2"), "");
    assert_int_equal(only_move(s)->stops.count, 0);
}

TEST(a_spare_worker_that_is_up_stays_until_enough_others_are_available)
{
    SCENE(s, 2);
    annotate(s, "'raywarden/min-ready':'5m'");
    node_of(s, "w0")->started_at = node_of(s, "w1")->started_at = s->now - MINUTE;
    assert_true(scale(s, 1, &(struct error){0}));
    EXPECT(s, "", "RollingOut", "");
    node_of(s, "w0")->started_at -= HOUR;
    EXPECT(s, "begin-drain w1", "RollingOut", "");
}

TEST(scaling_down_takes_the_idle_first_and_then_tasks_before_actors)
{
    SCENE(s, 4);
    annotate(s, "'raywarden/when':'always'");
    place_actors(s, "w0", 1, MOVE_IMPOSSIBLE);
    occupy(s, "w1");
    occupy(s, "w2");
    assert_true(scale(s, 2, &(struct error){0}));
    EXPECT(s, "begin-drain w3 w1", "RollingOut", "");
}

TEST(a_size_that_cannot_be_had_is_refused_with_the_reason)
{
    static const struct {
        const char *cluster, *group, *says;
    } rows[] = {
        {"{'spec':{'enableInTreeAutoscaling':true}}", "{}", "change minReplicas"},
        {"{'spec':{'managedBy':'kueue.x-k8s.io/x'}}", "{}", "Kueue would suspend"},
        {"{'metadata':{'annotations':{'raywarden/removal':'evict'}}}", "{}", "never writes"},
        {"{}", "{'minReplicas':3}", "lower that first"},
        {"{}", "{'maxReplicas':1}", "raise that first"},
        {"{}", "{'groupName':'h'}", "no worker group \"g\"; it has: h"},
    };
    EACH (row, rows) {
        SCENE(s, 0);
        struct error error = {0};
        edit_cluster(s, "%s", row->cluster);
        edit_group(s, "%s", row->group);
        assert_false(scale(s, 2, &error));
        assert_contains(error.message, row->says);
    }
}

int test_retiring(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_removed_groups_workers_are_drained_and_evicted_and_nothing_is_recorded_of_it),
        cmocka_unit_test(
            the_other_hosts_of_a_deleted_pod_are_evicted_since_the_operator_ignores_them),
        cmocka_unit_test(pods_that_the_operator_did_not_make_are_left_alone),
        cmocka_unit_test(a_renamed_groups_new_workers_come_up_first_unless_they_have_no_room),
        cmocka_unit_test(no_serve_replica_is_stopped_for_a_replacement_that_is_not_to_come),
        cmocka_unit_test(
            with_a_max_unavailable_of_0_one_worker_goes_at_a_time_but_serve_spares_no_replica),
        cmocka_unit_test(a_spare_worker_that_is_up_stays_until_enough_others_are_available),
        cmocka_unit_test(scaling_down_takes_the_idle_first_and_then_tasks_before_actors),
        cmocka_unit_test(a_size_that_cannot_be_had_is_refused_with_the_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
