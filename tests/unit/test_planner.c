#include "agent/apply/steps.h"
#include "tests/unit/scene.h"

#define SETTING(entries) "{'metadata':{'annotations':{" entries "}}}"

/* Stores what the first action, which carries a record, sets in the cluster. */
static void scale(struct scene *s)
{
    const struct action *action = s->plan.actions.items;
    AUTO_JSON json_t *patch =
        json_pack("{s{s{ss}}}", "metadata", "annotations", "raywarden/revisions", action->record);
    json_merge_patch(s->cluster, patch);
    edit_group(s, "{'replicas':%d,'minReplicas':%d}", action->replicas, action->min_replicas);
}

static struct steps first_steps(struct scene *s)
{
    struct steps steps = {0};
    CHECK(*replan(s), "nothing is planned");
    steps_make(&steps, &s->world, s->plan.actions.items);
    return steps;
}

TEST(adoption_replaces_nothing)
{
    SCENE(s, 3);
    assert_string_equal(replan(s), "record; stamp w0 w1 w2");
    EXPECT(s, "", "UpToDate", "");
}

TEST(a_worker_is_listed_only_once_dead_and_the_next_waits_for_its_heir)
{
    SCENE(s, 3);
    change_template(s);
    EXPECT(s, "begin-drain w0", "RollingOut", "w0");
    drain(s, "w0");
    EXPECT(s, "", "RollingOut", "draining w0");
    node_of(s, "w0")->alive = false;
    EXPECT(s, "list w0", "RollingOut", "");
    edit_group(s, "{'scaleStrategy':{'workersToDelete':['w0']}}");
    EXPECT(s, "", "RollingOut", "w0");
    table_remove(&s->world.pods, "w0", s->now);
    EXPECT(s, "unlist w0", "RollingOut", "");
    edit_group(s, "{'scaleStrategy':null}");
    add_worker(s, "x0", s->now);
    edit_pod(s, "x0", UNREADY);
    EXPECT(s, "", "RollingOut", "x0");
    s->now += HOUR;
    EXPECT(s, "", "ProgressDeadlineExceeded", "x0");
    edit_pod(s, "x0", READY);
    EXPECT(s, "begin-drain w1", "RollingOut", "");
}

TEST(restart_between_annotation_and_drain_replaces_no_second_pod)
{
    SCENE(s, 3);
    change_template(s);
    annotate_drain(s, "w1");
    EXPECT(s, "", "RollingOut", "w1");
    s->now += MINUTE;
    EXPECT(s, "unmark w1", "RollingOut", "");
}

TEST(a_drain_is_not_taken_back_while_the_raylet_that_would_show_it_is_silent)
{
    SCENE(s, 3);
    change_template(s);
    annotate_drain(s, "w1");
    workloads_of(s, "w1")->error = duplicate("its raylet: no answer");
    s->now += MINUTE;
    EXPECT(s, "", "WorkersBusy", "w1 is held by work that cannot be seen");
}

TEST(a_rollback_keeps_the_pods_of_that_revision)
{
    SCENE(s, 3);
    change_template(s);
    edit_group(s, "{'template':{'spec':{'containers':[{'name':'ray','image':'ray:1'}]}}}");
    s->now += MINUTE;
    EXPECT(s, "", "UpToDate", "");
}

TEST(restart_at_and_replace_are_triggers_too)
{
    SCENE(s, 2);
    annotate(s, "'raywarden/restart-at':'2030-01-01T12:01:00Z'");
    EXPECT(s, "", "UpToDate", "");
    s->now += MINUTE;
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    annotate(s, "'raywarden/restart-at':null");
    edit_pod(s, "w1", SETTING("'raywarden/replace':''"));
    EXPECT(s, "begin-drain w1", "RollingOut", "");
}

TEST(no_worker_goes_for_an_image_whose_tag_says_that_it_cannot_join)
{
    static const struct {
        const char *head, *worker;
        bool forbidden;
    } rows[] = {{"rayproject/ray:2.54.0", "rayproject/ray:2.61.0", true},
                {"r.io/ray:2.54.0-py311@sha256:1", "r.io/ray-ml:2.54.1-py311-gpu", true},
                {"rayproject/ray:2.54.0-py310", "rayproject/ray:2.54.0-py311", true},
                {"rayproject/ray:2.54.0", "rayproject/ray:2.54.0.abc123-py311-gpu"},
                {"rayproject/ray:2.54.0", "rayproject/ray:2.54.0@sha256:1"},
                {"rayproject/ray:2.54.0", "rayproject/ray:nightly"},
                {"rayproject/ray:2.54.0", "team/app:2.61.0"},
                {"team/ray:1.0.3", "team/ray:1.0.4"}};
    EACH (row, rows) {
        SCENE(s, 2);
        edit_pod(s, "head", "{'spec':{'containers':[{'image':'%s'}]}}", row->head);
        change_template(s);
        edit_group(s, "{'template':{'spec':{'containers':[{'image':'%s'}]}}}", row->worker);
        s->now += MINUTE;
        EXPECT(s, row->forbidden ? "" : "begin-drain w0",
               row->forbidden ? "HeadOutdated" : "RollingOut",
               row->forbidden ? "could not join" : "");
    }
}

TEST(only_a_wait_for_a_detached_actor_becomes_a_stall)
{
    for (int detached = 0; detached <= 1; detached++) {
        SCENE(s, 1);
        struct ray_node *node = node_of(s, "w0");
        occupy(s, "w0");
        node->actors = 1;
        node->needs = MOVE_IMPOSSIBLE;
        *(node->actor = allocate(sizeof *node->actor)) =
            (struct named_actor){"Cache", .detached = detached};
        change_template(s);
        EXPECT(s, "", "WorkersBusy", "1 actor (Cache");
        s->now += HOUR;
        EXPECT(s, "", detached ? "ProgressDeadlineExceeded" : "WorkersBusy",
               detached ? "never ends by itself" : "Cache");
    }
}

TEST(it_stands_down_and_says_why)
{
    static const struct {
        const char *patch, *reason, *says;
    } rows[] = {
        {"{'spec':{'suspend':true}}", "Suspended", "suspended"},
        {TERMINATING, "Suspended", "being deleted"},
        {"{'spec':{'upgradeStrategy':{'type':'Recreate'}}}", "UpgradeStrategyRecreate", "Recreate"},
        {"{'metadata':{'ownerReferences':[{'kind':'RayService'}]}}", "ManagedByRayService",
         "RayService"},
        {"{'spec':{'rayVersion':'2.55.0'}}", "HeadOutdated", "2.55.0"},
        {SETTING("'raywarden/paused':'true'"), "Paused", "paused"},
        {SETTING("'raywarden/when':'soon'"), "InvalidSetting", "soon"},
        {SETTING("'raywarden/revisions':'v2:{}'"), "Unsupported", "later raywarden"},
        {"{'metadata':{'labels':{'kueue.x-k8s.io/queue-name':'q'},'annotations':{"
         "'raywarden/max-unavailable':'0','raywarden/max-surge':'1'}}}",
         "NoBudget", "Kueue"}};
    EACH (row, rows) {
        SCENE(s, 3);
        change_template(s);
        edit_cluster(s, "%s", row->patch);
        EXPECT(s, "", row->reason, row->says);
    }
}

TEST(it_stands_down_without_gcs_the_api_or_a_live_head)
{
    SCENE(s, 3);
    change_template(s);
    fail(&s->world.ray.last_error, "refused");
    EXPECT(s, "", "GcsUnavailable", "refused");
    s->world.ray.last_error = (struct error){0};
    s->world.pods.synced = false;
    EXPECT(s, "", "ApiUnavailable", "");
    s->world.pods.synced = true;
    edit_pod(s, "head", TERMINATING);
    EXPECT(s, "", "NotLiveHead", "");
}

TEST(without_the_api_a_draining_worker_is_still_inspected_so_that_its_hold_is_released)
{
    SCENE(s, 2);
    change_template(s);
    drain(s, "w0");
    s->world.pods.synced = false;
    EXPECT(s, "", "ApiUnavailable", "");
    assert_int_equal(s->plan.workers.items[0].inspection, INSPECTION_ROUTINE);
    assert_int_equal(s->plan.workers.items[0].order.goal, GOAL_INSPECT);
    assert_int_equal(s->plan.workers.items[1].inspection, INSPECTION_NONE);
}

TEST(broken_workers_go_first_and_then_idle_ones)
{
    SCENE(s, 3);
    occupy(s, "w0");
    change_template(s);
    EXPECT(s, "begin-drain w1", "RollingOut", "");
    edit_pod(s, "w2", UNREADY);
    EXPECT(s, "begin-drain w2", "RollingOut", "");
}

TEST(actors_and_drivers_keep_their_workers_schedulable)
{
    SCENE(s, 2);
    workloads_of(s, "w0")->processes.drivers = 1;
    node_of(s, "w1")->actors = 1;
    change_template(s);
    EXPECT(s, "", "WorkersBusy", "w0 stays open for 1 job driver");
    annotate(s, "'raywarden/when':'always'");
    EXPECT(s, "begin-drain w1", "RollingOut", "");
}

TEST(the_last_source_of_a_resource_is_drained_only_when_idle)
{
    SCENE(s, 2);
    edit_group(s, "{'replicas':1}");
    edit_pod(s, "w1", "{'metadata':{'labels':{'ray.io/group':'other'}}}");
    node_of(s, "w0")->resources = "CPU\t1\nGPU\t1\n";
    occupy(s, "w0");
    change_template(s);
    EXPECT(s, "", "WorkersBusy", "the last source of GPU");
    node_of(s, "w0")->activity.idle = true;
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    assert_true(s->plan.actions.items->workers.items[0]->order.veto.kinds & WORK_TASKS);
}

TEST(a_worker_is_the_last_source_of_an_amount_that_no_other_has)
{
    SCENE(s, 2);
    edit_group(s, "{'replicas':1}");
    edit_pod(s, "w1", "{'metadata':{'labels':{'ray.io/group':'other'}}}");
    node_of(s, "w0")->resources = "GPU\t4\nCPU\t1\n";
    node_of(s, "w1")->resources = "CPU\t8\nGPU\t1\nGPUS\t9\n";
    occupy(s, "w0");
    change_template(s);
    EXPECT(s, "begin-drain w0", "RollingOut", ""); /* it has only been busy with actors */
    workloads_of(s, "w0")->tasks_seen_at = NOON;
    EXPECT(s, "", "WorkersBusy", "the last source of GPU (4 on one node)");
    node_of(s, "w1")->resources = "CPU\t0.5\nGPU\t16\n";
    EXPECT(s, "", "WorkersBusy", "the last source of CPU");
    node_of(s, "w1")->resources = "CPU\t8\nGPU\t16\n";
    EXPECT(s, "begin-drain w0", "RollingOut", "");

    edit_pod(s, "w0", TERMINATING);
    node_of(s, "w1")->resources = "CPU\t0.5\nGPU\t4\n";
    replan(s);
    assert_false(s->plan.workers.items->order.veto.kinds);
    node_of(s, "w1")->resources = "CPU\t8\nGPU\t1\n";
    replan(s);
    assert_true(s->plan.workers.items->order.veto.kinds & WORK_SUBTASKS);
}

TEST(a_rollout_to_smaller_workers_does_not_wait_for_the_last_large_one)
{
    SCENE(s, 2);
    change_template(s);
    replace_worker(s, "w1", "x1");
    node_of(s, "w0")->resources = "CPU\t8\n";
    occupy(s, "w0");
    workloads_of(s, "w0")->tasks_seen_at = NOON;
    EXPECT(s, "begin-drain w0; stamp x1", "RollingOut", "");
}

TEST(no_drain_reaches_a_newborn_node)
{
    SCENE(s, 2);
    change_template(s);
    node_of(s, "w0")->started_at = s->now;
    EXPECT(s, "", "RollingOut", "w0");
    s->now += 3 * SECOND;
    EXPECT(s, "begin-drain w0", "RollingOut", "w0");

    node_of(s, "w1")->started_at = s->now;
    edit_pod(s, "w1", TERMINATING);
    EXPECT(s, "", "RollingOut", "w1");
    s->now += 3 * SECOND;
    EXPECT(s, "drain w1", "RollingOut", "w1");
}

TEST(a_disruption_budget_counts_drains_that_it_cannot_see)
{
    SCENE(s, 3);
    annotate(s, "'raywarden/max-unavailable':'3'");
    change_template(s);
#define BUDGET \
    "{'metadata':{'name':'b'},'spec':{'selector':{'matchLabels':{'ray.io/group':'g'}}}," \
    "'status':{'currentHealthy':3,'desiredHealthy':%d,'disruptionsAllowed':%d}}"
    put(&s->world.pdbs, BUDGET, 3, 0);
    EXPECT(s, "", "DisruptionBudget", "PodDisruptionBudget b");
    put(&s->world.pdbs, BUDGET, 2, 1);
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    drain(s, "w0");
    EXPECT(s, "", "RollingOut", "");
}

TEST(a_late_drain_waits_unless_it_is_forced)
{
    SCENE(s, 2);
    change_template(s);
    drain(s, "w0");
    occupy(s, "w0");
    s->now += 10 * MINUTE;
    EXPECT(s, "", "DrainTimedOut", "running tasks");
    annotate(s, "'raywarden/on-timeout':'force'");
    EXPECT(s, "list w0", "RollingOut", "");
    s->now -= SECOND;
    EXPECT(s, "", "RollingOut", "");
}

TEST(force_spares_a_drained_owner_unless_when_is_always)
{
    SCENE(s, 2);
    change_template(s);
    drain(s, "w0");
    workloads_of(s, "w0")->processes = (struct raylet_processes){.outlive_task = true};
    annotate(s, "'raywarden/on-timeout':'force'");
    s->now += 10 * MINUTE;
    EXPECT(s, "", "DrainTimedOut", "when: always");
    annotate(s, "'raywarden/when':'always'");
    EXPECT(s, "list w0", "RollingOut", "");
}

TEST(a_node_whose_pod_is_gone_is_no_source)
{
    SCENE(s, 2);
    edit_group(s, "{'replicas':1}");
    node_of(s, "w0")->resources = node_of(s, "w1")->resources = "GPU\t1\n";
    table_remove(&s->world.pods, "w1", s->now);
    occupy(s, "w0");
    change_template(s);
    EXPECT(s, "", "WorkersBusy", "the last source of GPU");
}

TEST(a_multi_host_replica_goes_as_one)
{
    SCENE(s, 4);
    edit_group(s, "{'replicas':2,'numOfHosts':2}");
    change_template(s);
    EXPECT(s, "", "Unsupported", "multi-host");
    for (int i = 0; i < 4; i++)
        edit_pod(s, (char[]){'w', (char)('0' + i), '\0'},
                 "{'metadata':{'labels':{'ray.io/worker-group-replica-name':'r%d'}}}", i % 2);
    EXPECT(s, "begin-drain w0 w2", "RollingOut", "");
    drain(s, "w0");
    drain(s, "w2");
    node_of(s, "w0")->alive = false;
    EXPECT(s, "", "RollingOut", "");
    node_of(s, "w2")->alive = false;
    EXPECT(s, "list w0 w2", "RollingOut", "");
}

TEST(a_host_that_drains_without_its_annotation_gets_that_of_its_replica)
{
    SCENE(s, 2);
    edit_group(s, "{'replicas':1,'numOfHosts':2}");
    change_template(s);
    edit_pod(s, "w0", "{'metadata':{'labels':{'ray.io/worker-group-replica-name':'r'}}}");
    edit_pod(s, "w1", "{'metadata':{'labels':{'ray.io/worker-group-replica-name':'r'}}}");
    drain(s, "w0");
    node_of(s, "w1")->activity.draining = true;
    s->now += MINUTE;
    EXPECT(s, "mark w1", "RollingOut", "");
    millis began_at = s->plan.workers.items[0].pod->drain_annotated_at;
    assert_non_null(strstr(s->plan.actions.items->value, format_instant(began_at).text));
}

TEST(a_surge_ends_with_replicas_where_the_user_had_them)
{
    SCENE(s, 1);
    annotate(s, "'raywarden/max-unavailable':'0','raywarden/max-surge':'1'");
    change_template(s);
    EXPECT(s, "scale", "RollingOut", "");
    assert_int_equal(s->plan.actions.items->replicas, 2);
    scale(s);
    EXPECT(s, "", "RollingOut", "");
    add_worker(s, "x0", s->now);
    edit_pod(s, "x0", UNREADY);
    EXPECT(s, "", "RollingOut", "x0");
    edit_pod(s, "x0", READY);
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    drain(s, "w0");
    node_of(s, "w0")->alive = false;
    EXPECT(s, "list w0", "RollingOut", "");
    assert_int_equal(s->plan.actions.items->replicas, 1);
    scale(s);
    table_remove(&s->world.pods, "w0", s->now);
    EXPECT(s, "", "UpToDate", "");
}

/* The first action must set these, which are then stored. */
#define EXPECT_SCALE(scene, action, new_replicas, new_minimum) \
    do { \
        keep_books(scene); \
        assert_true(after_prefix(replan(scene), action)); \
        assert_int_equal((scene)->plan.actions.items->replicas, new_replicas); \
        assert_int_equal((scene)->plan.actions.items->min_replicas, new_minimum); \
        scale(scene); \
    } while (0)

static void roll_under_autoscaler(struct scene *s)
{
    edit_cluster(s, "{'spec':{'enableInTreeAutoscaling':true}}");
    annotate(s, "'raywarden/max-unavailable':'0','raywarden/max-surge':'1'");
    change_template(s);
}

TEST(under_the_autoscaler_a_surge_raises_min_replicas_and_restores_it)
{
    SCENE(s, 1);
    roll_under_autoscaler(s);
    AUTO(steps) steps = first_steps(s);
    assert_json(json_array_get(steps.items->request.body, 2),
                "{'op':'add','path':'/spec/workerGroupSpecs/0/minReplicas','value':2}");
    EXPECT_SCALE(s, "scale", 2, 2);
    EXPECT(s, "", "RollingOut", "operator");
    add_worker(s, "x0", s->now);
    EXPECT(s, "begin-drain w0; stamp x0", "RollingOut", "");
    drain(s, "w0");
    node_of(s, "w0")->alive = false;
    EXPECT_SCALE(s, "list w0", 1, 0);
    table_remove(&s->world.pods, "w0", s->now);
    EXPECT(s, "", "UpToDate", "");
}

TEST(under_the_autoscaler_a_surge_counts_from_the_pods_that_an_apply_left)
{
    SCENE(s, 3);
    edit_group(s, "{'replicas':0}");
    roll_under_autoscaler(s);
    EXPECT_SCALE(s, "scale", 4, 4);
}

TEST(under_the_autoscaler_a_group_at_max_replicas_says_so)
{
    SCENE(s, 3);
    edit_group(s, "{'maxReplicas':3}");
    roll_under_autoscaler(s);
    EXPECT(s, "", "NoBudget", "maxReplicas leaves no room");
}

TEST(what_the_autoscaler_adds_during_a_surge_stays_and_widens_no_budget)
{
    SCENE(s, 2);
    roll_under_autoscaler(s);
    EXPECT_SCALE(s, "scale", 3, 3);
    edit_group(s, "{'replicas':5}");
    add_worker(s, "x0", s->now);
    add_worker(s, "x1", s->now);
    add_worker(s, "x2", s->now);
    EXPECT(s, "begin-drain w0; stamp x0 x1 x2", "RollingOut", "");
    table_remove(&s->world.pods, "w0", s->now);
    drain(s, "w1");
    node_of(s, "w1")->alive = false;
    EXPECT_SCALE(s, "list w1", 4, 0);
}

TEST(a_spare_replica_is_left_to_the_autoscaler)
{
    SCENE(s, 1);
    roll_under_autoscaler(s);
    EXPECT_SCALE(s, "scale", 2, 2);
    add_worker(s, "x0", s->now);
    table_remove(&s->world.pods, "w0", s->now);
    add_worker(s, "x1", s->now);
    EXPECT_SCALE(s, "scale", 2, 0);
    EXPECT(s, "", "UpToDate", "");
}

TEST(a_reset_of_min_replicas_adds_no_second_surge_and_is_not_fought)
{
    SCENE(s, 1);
    node_of(s, "w0")->actors = 1;
    roll_under_autoscaler(s);
    EXPECT_SCALE(s, "scale", 2, 2);
    add_worker(s, "x0", s->now);
    for (int resets = 1; resets < 3; resets++) {
        edit_group(s, "{'minReplicas':0}");
        EXPECT_SCALE(s, "scale", 2, 2);
    }
    edit_group(s, "{'minReplicas':0}");
    EXPECT(s, "", "NoBudget", "keeps resetting minReplicas");
}

TEST(the_min_replicas_that_the_user_sets_during_a_surge_is_the_one_restored)
{
    SCENE(s, 2);
    roll_under_autoscaler(s);
    EXPECT_SCALE(s, "scale", 3, 3);
    add_worker(s, "x0", s->now);
    edit_group(s, "{'minReplicas':1}");
    EXPECT_SCALE(s, "scale", 3, 3);
    annotate(s, "'raywarden/paused':'true'");
    edit_group(s, "{'maxReplicas':2}");
    EXPECT_SCALE(s, "scale", 3, 1);
}

TEST(applying_the_min_replicas_of_a_surge_makes_it_the_users)
{
    SCENE(s, 1);
    roll_under_autoscaler(s);
    EXPECT_SCALE(s, "scale", 2, 2);
    edit_cluster(
        s,
        "{'metadata':{'annotations':{'kubectl.kubernetes.io/last-applied-configuration':"
        "'{\\'spec\\':{\\'workerGroupSpecs\\':[{\\'groupName\\':\\'g\\',\\'minReplicas\\':2}]}}'"
        "},'managedFields':[{'time':'%s','fieldsV1':{'f:metadata':{'f:annotations':{"
        "'f:kubectl.kubernetes.io/last-applied-configuration':{}}}}}]}}",
        format_instant(s->now).text);
    EXPECT_SCALE(s, "scale", 3, 3);
    edit_group(s, "{'maxReplicas':2}");
    EXPECT_SCALE(s, "scale", 3, 2);
}

TEST(a_surge_that_waits_lets_the_autoscaler_have_idle_workers)
{
    SCENE(s, 4);
    occupy(s, "w0");
    roll_under_autoscaler(s);
    EXPECT_SCALE(s, "scale", 5, 5);
    add_worker(s, "x0", s->now);
    annotate(s, "'raywarden/paused':'true'");
    EXPECT(s, "", "Paused", "");
    s->now += 6 * MINUTE;
    EXPECT_SCALE(s, "scale", 5, 2);
}

TEST(of_names_that_others_list_only_its_own_workers_are_drained)
{
    SCENE(s, 3);
    edit_pod(s, "w2", "{'metadata':{'labels':{'ray.io/group':'other'}}}");
    keep_books(s);
    edit_group(s, "{'scaleStrategy':{'workersToDelete':['head','gone','w1','w2']}}");
    assert_string_equal(replan(s), "drain w1; unlist gone");
    assert_int_equal(s->plan.warnings.count, 2);
}

TEST(a_damaged_record_replaces_nothing_and_revision_annotations_outlive_it)
{
    static const char *const rows[] = {"", "junk", "v1:{", "v1:[]"};
    EACH (row, rows) {
        SCENE(s, 2);
        edit_cluster(s, SETTING("'raywarden/revisions':'%s'"), *row);
        EXPECT(s, "", "UpToDate", "");
        change_template(s);
        edit_cluster(s, SETTING("'raywarden/revisions':'%s'"), *row);
        EXPECT(s, "begin-drain w0", "RollingOut", "");
    }
}

#define PRECONDITION "{'op':'replace','path':'/metadata/resourceVersion','value':'7'}"
#define LIST_PATH "'path':'/spec/workerGroupSpecs/0/scaleStrategy'"

TEST(a_drain_is_tried_as_a_dry_run_and_annotated_before_it_is_sent)
{
    SCENE(s, 2);
    change_template(s);
    AUTO(steps) steps = first_steps(s);
    CHECK(steps.count == 3, "%zu steps", steps.count);
    assert_true(steps.items[0].request.dry_run);
    assert_json(steps.items[0].request.body,
                "[" PRECONDITION ",{'op':'add'," LIST_PATH ",'value':{'workersToDelete':['w0']}}]");
    assert_json(steps.items[1].request.body, "{'metadata':{'resourceVersion':'5','annotations':{'"
                                             "raywarden/drain':'v1:2030-01-01T12:00:11Z'}}}");
    assert_int_equal(steps.items[2].kind, STEP_DRAIN);
}

TEST(a_name_is_unlisted_once_its_absence_is_confirmed_and_an_empty_list_goes_whole)
{
    SCENE(s, 1);
    keep_books(s);
    edit_group(s, "{'scaleStrategy':{'workersToDelete':['gone','../x']}}");
    AUTO(steps) steps = first_steps(s);
    CHECK(steps.count == 2, "%zu steps", steps.count);
    assert_int_equal(steps.items[0].kind, STEP_ABSENT);
    assert_string_equal(steps.items[0].name, "gone");
    assert_json(steps.items[1].request.body, "[" PRECONDITION ",{'op':'remove'," LIST_PATH "}]");
}

TEST(replicas_is_lowered_only_once_the_listed_pod_is_confirmed)
{
    SCENE(s, 1);
    annotate(s, "'raywarden/max-surge':'1'");
    change_template(s);
    scale(s);
    add_worker(s, "x0", s->now);
    drain(s, "w0");
    node_of(s, "w0")->alive = false;
    AUTO(steps) steps = first_steps(s);
    CHECK(steps.count == 2, "%zu steps", steps.count);
    assert_int_equal(steps.items[0].kind, STEP_CONFIRM);
    assert_string_equal(steps.items[0].name, "w0");
}

TEST(eviction_names_the_uid_and_never_writes_the_spec)
{
    SCENE(s, 2);
    annotate(s, "'raywarden/removal':'evict'");
    change_template(s);
    edit_group(s, "{'scaleStrategy':{'workersToDelete':['gone']}}");
    drain(s, "w0");
    node_of(s, "w0")->alive = false;
    EXPECT(s, "evict w0", "RollingOut", "");
    AUTO(steps) steps = first_steps(s);
    CHECK(steps.count == 2, "%zu steps", steps.count);
    assert_int_equal(steps.items[0].kind, STEP_CONFIRM);
    assert_json(json_at(steps.items[1].request.body, "deleteOptions.preconditions"),
                "{'uid':'uid-w0','resourceVersion':'5'}");
}

TEST(a_surge_that_outlasts_a_change_to_eviction_keeps_its_list_tidy)
{
    SCENE(s, 1);
    annotate(s, "'raywarden/max-unavailable':'0','raywarden/max-surge':'1'");
    change_template(s);
    EXPECT(s, "scale", "RollingOut", "");
    scale(s);
    annotate(s, "'raywarden/removal':'evict'");
    edit_group(s, "{'scaleStrategy':{'workersToDelete':['gone']}}");
    CHECK(strstr(replan(s), "unlist gone"), "%s", replan(s));
}

TEST(ownership_of_the_groups_is_given_back)
{
    SCENE(s, 1);
    keep_books(s);
    edit_cluster(s, "{'metadata':{'managedFields':[{'manager':'helm'},{'manager':'raywarden','"
                    "fieldsV1':{'f:spec':{'f:workerGroupSpecs':{}}}}]}}");
    AUTO(steps) steps = first_steps(s);
    CHECK(steps.count == 1, "%zu steps", steps.count);
    assert_json(
        steps.items->request.body,
        "[" PRECONDITION
        ",{'op':'remove','path':'/metadata/managedFields/1/fieldsV1/f:spec/f:workerGroupSpecs'}]");
}

TEST(one_plan_begins_all_the_drains_that_every_budget_and_the_last_source_allow)
{
    SCENE(s, 4);
    annotate(s, "'raywarden/max-unavailable':'2'");
    change_template(s);
    EXPECT(s, "begin-drain w0 w1", "RollingOut", "");
    annotate(s, "'raywarden/max-unavailable':'4'");
    FOR_EACH (node, s->world.ray.nodes)
        occupy(s, node->pod);
    EXPECT(s, "begin-drain w0 w1 w2", "RollingOut", "");
    put(&s->world.pdbs, BUDGET, 1, 2);
    EXPECT(s, "begin-drain w0 w1", "RollingOut", "");
}

TEST(drains_begin_before_any_pod_is_listed_and_not_while_one_is_being_deleted)
{
    SCENE(s, 3);
    annotate(s, "'raywarden/max-unavailable':'3'");
    change_template(s);
    drain(s, "w1");
    node_of(s, "w1")->alive = false;
    EXPECT(s, "begin-drain w0 w2; list w1", "RollingOut", "");
    edit_group(s, "{'scaleStrategy':{'workersToDelete':['w1']}}");
    EXPECT(s, "", "RollingOut", "waiting for w1 to be deleted");
    s->now += 11 * MINUTE;
    EXPECT(s, "", "ProgressDeadlineExceeded", "operator is running");
}

TEST(a_pod_that_is_stuck_terminating_is_named_and_what_is_dead_is_still_listed)
{
    SCENE(s, 3);
    annotate(s, "'raywarden/max-unavailable':'3'");
    change_template(s);
    edit_pod(s, "w0", TERMINATING);
    drain(s, "w1");
    node_of(s, "w0")->alive = node_of(s, "w1")->alive = false;
    EXPECT(s, "", "RollingOut", "w0");
    s->now = NOON + HOUR + MINUTE;
    EXPECT(s, "list w1", "DeletionStuck", "the pod with --force");
    edit_pod(s, "w0", "{'metadata':{'finalizers':['example.com/keep']}}");
    edit_cluster(s, "{'spec':{'enableInTreeAutoscaling':true}}");
    EXPECT(s, "", "DeletionStuck", "example.com/keep");
}

TEST(an_owner_stays_schedulable_unless_that_is_overridden)
{
    SCENE(s, 1);
    workloads_of(s, "w0")->processes =
        (struct raylet_processes){.owned_objects = 2, .outlive_task = true};
    annotate(s, "'raywarden/when':'always'");
    change_template(s);
    EXPECT(s, "", "WorkersBusy", "w0 stays open for 2 objects that it owns");
    annotate(s, "'raywarden/on-timeout':'force'");
    EXPECT(s, "begin-drain w0", "RollingOut", "");
}

TEST(no_drain_begins_before_the_raylet_has_been_asked)
{
    SCENE(s, 2);
    change_template(s);
    s->uninspected = true;
    s->now += MINUTE;
    EXPECT(s, "", "RollingOut", "w0");
    assert_int_equal(s->plan.workers.items[0].inspection, INSPECTION_URGENT);
    assert_int_equal(s->plan.workers.items[1].inspection, INSPECTION_NONE);
}

TEST(replacements_that_keep_failing_and_coming_back_make_no_progress)
{
    SCENE(s, 2);
    change_template(s);
    table_remove(&s->world.pods, "w0", s->now);
    for (int minute = 0; minute <= 11; minute++, s->now += MINUTE) {
        char name[8];
        FORMAT(name, "x%d", minute);
        add_worker(s, name, s->now);
        edit_pod(s, name, UNREADY);
        EXPECT(s, "", minute < 11 ? "RollingOut" : "ProgressDeadlineExceeded", name);
        table_remove(&s->world.pods, name, s->now);
        node_of(s, name)->alive = false;
    }
}

TEST(a_bad_image_is_named_with_the_next_step)
{
    SCENE(s, 2);
    change_template(s);
    table_remove(&s->world.pods, "w0", s->now);
    add_worker(s, "x0", s->now);
    edit_pod(s, "x0",
             "{'status':{'conditions':[],'containerStatuses':[{'name':'ray','image':'ray:typo',"
             "'state':{'waiting':{'reason':'ImagePullBackOff'}}}]}}");
    EXPECT(s, "", "RollingOut", "the image ray:typo; push that, or correct the template");
}

TEST(a_group_with_an_old_worker_is_never_all_up_to_date)
{
    SCENE(s, 1);
    annotate(s, "'raywarden/max-surge':'1'");
    change_template(s);
    scale(s);
    add_worker(s, "x0", s->now);
    node_of(s, "w0")->actors = 1;
    EXPECT(s, "", "WorkersBusy", "w0");
    assert_int_equal(progress_reached(s->plan.groups.items), 0);
}

TEST(a_surge_that_the_user_applies_as_their_own_size_is_kept)
{
    static const char *const applies[] = {
        "{'metadata':{'managedFields':[{'manager':'kubectl','operation':'Apply','time':'%s',"
        "'fieldsV1':{'f:spec':{'f:workerGroupSpecs':{}}}}]}}",
        "{'metadata':{'annotations':{'kubectl.kubernetes.io/last-applied-configuration':"
        "'{\\'spec\\':{\\'workerGroupSpecs\\':[{\\'groupName\\':\\'g\\',\\'replicas\\':2}]}}'},"
        "'managedFields':[{'time':'%s','fieldsV1':{'f:metadata':{'f:annotations':{"
        "'f:kubectl.kubernetes.io/last-applied-configuration':{}}}}}]}}"};
    for (size_t i = 0; i < LENGTH(applies); i++) {
        SCENE(s, 1);
        annotate(s, "'raywarden/max-surge':'1'");
        change_template(s);
        scale(s);
        AUTO(text) patch = {0};
        const char *hole = strstr(applies[i], "%s");
        text_printf(&patch, "%.*s%s%s", (int)(hole - applies[i]), applies[i],
                    format_instant(s->now).text, hole + 2);
        edit_cluster(s, "%s", patch.data);
        assert_string_equal(replan(s), "record");
        keep_books(s);
        assert_int_equal(s->plan.groups.items->size, 2);
    }
}

TEST(a_repeated_group_name_is_refused_and_nothing_is_written_for_it)
{
    SCENE(s, 1);
    keep_books(s);
    json_t *groups = json_at(s->cluster, "spec.workerGroupSpecs");
    json_array_append_new(groups, parse("{'groupName':'g','replicas':1}"));
    edit_cluster(s, "{}");
    s->now += MINUTE;
    assert_string_equal(replan(s), "");
    EXPECT(s, "", "InvalidSetting", "groupName");
}

TEST(a_pod_that_cannot_be_written_holds_up_no_other)
{
    SCENE(s, 2);
    s->world.failed_writes = parse("{'w0':1}");
    assert_string_equal(replan(s), "record; stamp w0; stamp w1");
    change_template(s);
    EXPECT(s, "begin-drain w1", "RollingOut", "");
}

TEST(an_old_ray_or_operator_is_warned_of)
{
    SCENE(s, 0);
    FORMAT(s->world.ray.version, "2.9.3");
    edit_pod(s, "head",
             "{'spec':{'containers':[{'env':[{'name':'RAY_USAGE_STATS_EXTRA_TAGS',"
             "'value':'kuberay_version=v1.3.2;kuberay_crd=RayCluster'}]}]}}");
    replan(s);
    CHECK(s->plan.warnings.count == 2, "%zu warnings", s->plan.warnings.count);
    assert_contains(warning_at(s, 0).error.message, "KubeRay v1.3.2 made");
    assert_string_equal(warning_at(s, 1).reason, "OldRay");
}

TEST(only_a_ray_newer_than_any_tested_is_called_new)
{
    static const struct {
        const char *version;
        size_t warnings;
    } rows[] = {{""}, {"unknown"}, {"2.61.9"}, {"2.62.0", 1}, {"2.100.0", 1}, {"3.0.0.dev0", 1}};
    EACH (row, rows) {
        SCENE(s, 0);
        FORMAT(s->world.ray.version, "%s", row->version);
        replan(s);
        CHECK(s->plan.warnings.count == row->warnings, "%s", row->version);
        FOR_EACH (warning, s->plan.warnings)
            assert_string_equal(warning_of(&s->plan, warning).reason, "NewRay");
    }
}

TEST(force_spares_a_worker_that_may_be_an_owner_unless_when_is_always)
{
    SCENE(s, 2);
    change_template(s);
    drain(s, "w0");
    workloads_of(s, "w0")->error = duplicate("its raylet: no answer");
    annotate(s, "'raywarden/on-timeout':'force'");
    s->now += 10 * MINUTE;
    EXPECT(s, "", "DrainTimedOut", "when: always");

    struct ray_node *node = node_of(s, "w0"); /* as after a restart */
    free(node->workloads->error);
    free(node->workloads);
    node->workloads = NULL;
    s->uninspected = true;
    assert_string_equal(replan(s), "");
    annotate(s, "'raywarden/when':'always'");
    EXPECT(s, "list w0", "RollingOut", "");
}

TEST(a_forced_timeout_spares_an_owner_whose_pod_someone_else_has_deleted)
{
    SCENE(s, 2);
    annotate(s, "'raywarden/on-timeout':'force'");
    edit_pod(s, "w0", HOOKED);
    drain(s, "w0");
    workloads_of(s, "w0")->processes.outlive_task = true;
    s->now += 20 * MINUTE;
    edit_pod(s, "w0", TERMINATING);
    replan(s);
    assert_int_equal(s->plan.workers.items->order.note, NOTE_WITHDRAW);
    workloads_of(s, "w0")->processes.outlive_task = false;
    workloads_of(s, "w0")->resources.draining = false; /* which was seen before its drain */
    s->uninspected = true;
    workloads_of(s, "w0")->seen_at = s->now;
    replan(s);
    assert_int_equal(s->plan.workers.items->order.note, NOTE_WITHDRAW);
    s->uninspected = false;
    replan(s);
    assert_int_equal(s->plan.workers.items->order.note, NOTE_DISMISS);
}

TEST(ray_is_told_when_a_deleted_pod_stops_waiting)
{
    static const struct {
        const char *hook;
        int period;
        millis wait;
    } rows[] = {
        {"'/x/raywarden'", 150, 118 * SECOND},
        {"'/x/raywarden','--grace=1m'", 150, 58 * SECOND},
        {"'/x/raywarden','--timeout','20s','--grace=1m'", 150, 20 * SECOND},
        {"'/x/raywarden','--','sleep','--timeout=1s'", 150, 118 * SECOND},
        {"'/x/raywarden'", 10, 10 * SECOND},
        {"'sleep'", 600, 600 * SECOND},
        {NULL, 600, 30 * SECOND},
    };
    EACH (row, rows) {
        SCENE(s, 1);
        if (row->hook)
            edit_pod(
                s, "w0",
                "{'spec':{'containers':[{'lifecycle':{'preStop':{'exec':{'command':[%s]}}}}]}}",
                row->hook);
        edit_pod(s, "w0", "{'metadata':{'deletionTimestamp':'%s','deletionGracePeriodSeconds':%d}}",
                 format_instant(NOON + row->period * SECOND).text, row->period);
        replan(s);
        assert_int_equal(s->plan.workers.items->order.deadline, NOON + row->wait);
    }
}

int test_planner(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(adoption_replaces_nothing),
        cmocka_unit_test(a_worker_is_listed_only_once_dead_and_the_next_waits_for_its_heir),
        cmocka_unit_test(restart_between_annotation_and_drain_replaces_no_second_pod),
        cmocka_unit_test(a_drain_is_not_taken_back_while_the_raylet_that_would_show_it_is_silent),
        cmocka_unit_test(a_rollback_keeps_the_pods_of_that_revision),
        cmocka_unit_test(restart_at_and_replace_are_triggers_too),
        cmocka_unit_test(no_worker_goes_for_an_image_whose_tag_says_that_it_cannot_join),
        cmocka_unit_test(only_a_wait_for_a_detached_actor_becomes_a_stall),
        cmocka_unit_test(it_stands_down_and_says_why),
        cmocka_unit_test(it_stands_down_without_gcs_the_api_or_a_live_head),
        cmocka_unit_test(
            without_the_api_a_draining_worker_is_still_inspected_so_that_its_hold_is_released),
        cmocka_unit_test(broken_workers_go_first_and_then_idle_ones),
        cmocka_unit_test(actors_and_drivers_keep_their_workers_schedulable),
        cmocka_unit_test(the_last_source_of_a_resource_is_drained_only_when_idle),
        cmocka_unit_test(a_worker_is_the_last_source_of_an_amount_that_no_other_has),
        cmocka_unit_test(a_rollout_to_smaller_workers_does_not_wait_for_the_last_large_one),
        cmocka_unit_test(no_drain_reaches_a_newborn_node),
        cmocka_unit_test(a_disruption_budget_counts_drains_that_it_cannot_see),
        cmocka_unit_test(a_late_drain_waits_unless_it_is_forced),
        cmocka_unit_test(force_spares_a_drained_owner_unless_when_is_always),
        cmocka_unit_test(a_node_whose_pod_is_gone_is_no_source),
        cmocka_unit_test(a_multi_host_replica_goes_as_one),
        cmocka_unit_test(a_host_that_drains_without_its_annotation_gets_that_of_its_replica),
        cmocka_unit_test(a_surge_ends_with_replicas_where_the_user_had_them),
        cmocka_unit_test(under_the_autoscaler_a_surge_raises_min_replicas_and_restores_it),
        cmocka_unit_test(under_the_autoscaler_a_surge_counts_from_the_pods_that_an_apply_left),
        cmocka_unit_test(under_the_autoscaler_a_group_at_max_replicas_says_so),
        cmocka_unit_test(what_the_autoscaler_adds_during_a_surge_stays_and_widens_no_budget),
        cmocka_unit_test(a_spare_replica_is_left_to_the_autoscaler),
        cmocka_unit_test(a_reset_of_min_replicas_adds_no_second_surge_and_is_not_fought),
        cmocka_unit_test(the_min_replicas_that_the_user_sets_during_a_surge_is_the_one_restored),
        cmocka_unit_test(applying_the_min_replicas_of_a_surge_makes_it_the_users),
        cmocka_unit_test(a_surge_that_waits_lets_the_autoscaler_have_idle_workers),
        cmocka_unit_test(of_names_that_others_list_only_its_own_workers_are_drained),
        cmocka_unit_test(a_damaged_record_replaces_nothing_and_revision_annotations_outlive_it),
        cmocka_unit_test(a_drain_is_tried_as_a_dry_run_and_annotated_before_it_is_sent),
        cmocka_unit_test(
            a_name_is_unlisted_once_its_absence_is_confirmed_and_an_empty_list_goes_whole),
        cmocka_unit_test(replicas_is_lowered_only_once_the_listed_pod_is_confirmed),
        cmocka_unit_test(eviction_names_the_uid_and_never_writes_the_spec),
        cmocka_unit_test(a_surge_that_outlasts_a_change_to_eviction_keeps_its_list_tidy),
        cmocka_unit_test(ownership_of_the_groups_is_given_back),
        cmocka_unit_test(
            one_plan_begins_all_the_drains_that_every_budget_and_the_last_source_allow),
        cmocka_unit_test(drains_begin_before_any_pod_is_listed_and_not_while_one_is_being_deleted),
        cmocka_unit_test(a_pod_that_is_stuck_terminating_is_named_and_what_is_dead_is_still_listed),
        cmocka_unit_test(an_owner_stays_schedulable_unless_that_is_overridden),
        cmocka_unit_test(no_drain_begins_before_the_raylet_has_been_asked),
        cmocka_unit_test(replacements_that_keep_failing_and_coming_back_make_no_progress),
        cmocka_unit_test(a_bad_image_is_named_with_the_next_step),
        cmocka_unit_test(a_group_with_an_old_worker_is_never_all_up_to_date),
        cmocka_unit_test(a_surge_that_the_user_applies_as_their_own_size_is_kept),
        cmocka_unit_test(a_repeated_group_name_is_refused_and_nothing_is_written_for_it),
        cmocka_unit_test(a_pod_that_cannot_be_written_holds_up_no_other),
        cmocka_unit_test(an_old_ray_or_operator_is_warned_of),
        cmocka_unit_test(only_a_ray_newer_than_any_tested_is_called_new),
        cmocka_unit_test(force_spares_a_worker_that_may_be_an_owner_unless_when_is_always),
        cmocka_unit_test(ray_is_told_when_a_deleted_pod_stops_waiting),
        cmocka_unit_test(a_forced_timeout_spares_an_owner_whose_pod_someone_else_has_deleted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
