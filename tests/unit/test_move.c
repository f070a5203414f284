#include "agent/apply/mover.h"
#include "status/losses.h"
#include "tests/unit/scene.h"

#define ACTOR(id, name, rest) \
    "{'id':'" id "','class':'" name \
    "','kind':'actor','named':true,'restartable':true,'tied':false," \
    "'owner':false,'room':'free'" rest "}"
#define POOL "'actors':[" ACTOR("a1", "Pool", "") "]"
#define REPLICA(room) WEB("'room':'" room "','target':1,'serving':1")
#define ONLY_REPLICA WEB("'room':'free','homeless':1,'target':1,'serving':1")
#define COPIED "'quiet':true,'objects':{'left':0,'copied':3}"
#define UNCOPIED "'quiet':true,'objects':{'left':3,'copied':0}"

static void begin_rollout(struct scene *s, const char *move)
{
    edit_cluster(s, "{'metadata':{'annotations':{'raywarden/move':'%s'}}}", move);
    change_template(s);
}

static void keep_objects_on_drained(struct scene *s, const char *pod)
{
    drain(s, pod);
    node_of(s, pod)->activity = (struct activity){.draining = true, .objects = true};
    workloads_of(s, pod)->resources.draining = true;
}

static const char *work_of_first(struct scene *s)
{
    replan(s);
    text_truncate(&s->actions, 0);
    text_add_worker_work(&s->actions, s->plan.workers.items);
    return s->actions.data;
}

TEST(without_the_setting_nothing_runs_inside_ray_and_the_setting_is_named)
{
    static const struct {
        const char *move;
        enum move needs;
        const char *says;
    } rows[] = {
        {"none", MOVE_SERVE, "(raywarden/move: none keeps that from being moved)"},
        {"", MOVE_ACTORS,
         "move: actors would move that, though a restarted actor loses its memory"},
        {"serve", MOVE_SERVE | MOVE_ACTORS, "move: actors would"},
        {"serve, actors", MOVE_SERVE | MOVE_IMPOSSIBLE, "without max_restarts cannot be moved"},
        {"none", MOVE_IMPOSSIBLE, "(see raywarden/when)"},
    };
    EACH (row, rows) {
        SCENE(s, 1);
        begin_rollout(s, row->move);
        place_actors(s, "w0", 1, row->needs);
        EXPECT(s, "", "WorkersBusy", row->says);
        assert_int_equal(s->plan.moves.count, 0);
    }
}

TEST(a_worker_is_drained_only_once_all_its_actors_are_known_to_be_movable)
{
    static const struct {
        const char *facts, *actions, *reason, *says;
    } rows[] = {
        {POOL, "begin-drain w0", "RollingOut", "draining w0"},
        {REPLICA("avoided"), "begin-drain w0", "RollingOut", "draining w0"},
        {"'actors':[]", "", "RollingOut", "asking whether"},
        {REPLICA(""), "", "RollingOut", "asking whether"},
        {ONLY_REPLICA, "", "WorkersBusy", "or room for one; raywarden/max-surge adds"},
        {REPLICA("free") ",'serve_error':'odd'", "", "WorkersBusy", "Web cannot be moved: odd"},
        {"'actors':[" ACTOR("a", "A", ",'tied':true") "]", "", "WorkersBusy", "A is tied"},
        {"'actors':[" ACTOR("a", "A", ",'tied':null") "]", "", "WorkersBusy", "A is tied"},
        {"'actors':[" ACTOR("a", "A", ",'owner':true") "]", "", "WorkersBusy", "A owns"},
        {"'actors':[" ACTOR("a", "A", ",'restartable':false") "]", "", "WorkersBusy",
         "A could not be restarted"},
        {"'actors':[" ACTOR("a", "A", ",'named':false") "]", "", "WorkersBusy", "A has no name"},
    };
    EACH (row, rows) {
        SCENE(s, 2);
        begin_rollout(s, "Serve,actors");
        place_actors(s, "w0", 1, MOVE_ACTORS);
        place_actors(s, "w1", 1, MOVE_IMPOSSIBLE);
        EXPECT(s, "", "RollingOut", "asking whether the work on w0 can be moved");
        mover_reports(s, "w0", row->facts, "");
        EXPECT(s, row->actions, row->reason, row->says);
        assert_false(only_move(s)->restarts.count || only_move(s)->serve_deadline);
    }
}

TEST(an_actor_or_a_bundle_that_the_mover_has_not_seen_forbids_the_drain)
{
    SCENE(s, 2);
    begin_rollout(s, "serve");
    place_actors(s, "w0", 1, MOVE_SERVE);
    place_actors(s, "w1", 1, MOVE_IMPOSSIBLE);
    workloads_of(s, "w0")->resources.bundles = 1;
    mover_reports(s, "w0", REPLICA("free"), "");
    EXPECT(s, "", "WorkersBusy", "only the placement groups of Serve's replicas");
    mover_reports(s, "w0", REPLICA("free") ",'bundles':1", "");
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    assert_int_equal(s->plan.workers.items->order.deadline, 0);

    const struct drain_order *order = &s->plan.workers.items->order;
    assert_int_equal(work_vetoes(&order->veto, node_of(s, "w0")), 0);
    workloads_of(s, "w0")->processes.actors = workloads_of(s, "w0")->resources.bundles = 2;
    assert_int_equal(work_vetoes(&order->veto, node_of(s, "w0")), WORK_ACTORS | WORK_BUNDLES);
}

TEST(a_driver_goes_with_a_replica_only_if_it_is_that_replicas_subprocess)
{
    SCENE(s, 2);
    begin_rollout(s, "serve");
    place_actors(s, "w0", 1, MOVE_SERVE);
    place_actors(s, "w1", 1, MOVE_IMPOSSIBLE);
    workloads_of(s, "w0")->processes.drivers = 1;
    mover_reports(s, "w0", REPLICA("free"), "");
    EXPECT(s, "", "WorkersBusy", "only a driver that is a subprocess of a Serve replica");
    mover_reports(s, "w0", REPLICA("free") ",'unknown_drivers':1", "");
    EXPECT(s, "", "RollingOut", "asking whether");
    mover_reports(s, "w0", REPLICA("free") ",'serve_drivers':1", "");
    EXPECT(s, "begin-drain w0", "RollingOut", "");

    workloads_of(s, "w0")->processes.drivers = 2;
    assert_int_equal(work_vetoes(&s->plan.workers.items->order.veto, node_of(s, "w0")),
                     WORK_DRIVERS);
}

TEST(a_worker_with_only_a_bundle_of_a_replica_is_drained_if_that_has_room)
{
    SCENE(s, 2);
    begin_rollout(s, "serve");
    place_actors(s, "w0", 0, 0);
    place_actors(s, "w1", 1, MOVE_IMPOSSIBLE);
    node_of(s, "w0")->may_have_serve_bundles = true;
    workloads_of(s, "w0")->resources.bundles = 1;
    mover_reports(s, "w0", "'bundles':1,'serve_error':'no room'", "");
    EXPECT(s, "", "WorkersBusy", "placement group cannot be moved: no room");
    mover_reports(s, "w0", "'bundles':1", "");
    EXPECT(s, "begin-drain w0", "RollingOut", "");
}

#define HELPER(rest) "'actors':[{'id':'h1','class':'_StatsActor','kind':'helper'" rest "}]"

TEST(rays_own_helper_is_ended_with_no_setting_once_it_is_not_in_use)
{
    SCENE(s, 2);
    change_template(s);
    place_actors(s, "w0", 1, MOVE_LIBRARIES);
    place_actors(s, "w1", 1, MOVE_IMPOSSIBLE);
    mover_reports(s, "w0", HELPER(",'in_use':'is in use'"), "");
    EXPECT(s, "", "WorkersBusy", "_StatsActor is in use");
    mover_reports(s, "w0", HELPER(""), "");
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    assert_int_equal(only_move(s)->restarts.count, 0);
    drain(s, "w0");
    assert_int_equal(only_move(s)->restarts.count, 1);
    workloads_of(s, "w0")->processes.drivers = 1;
    assert_int_equal(only_move(s)->restarts.count, 0);

    annotate(s, "'raywarden/move':'none'");
    assert_contains(work_of_first(s), "move: none keeps that from being moved");
    assert_int_equal(s->plan.moves.count, 0);
}

TEST(a_last_source_that_has_nothing_but_helpers_is_as_good_as_idle)
{
    SCENE(s, 1);
    change_template(s);
    place_actors(s, "w0", 1, MOVE_LIBRARIES);
    mover_reports(s, "w0", HELPER(""), "");
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    annotate(s, "'raywarden/when':'idle'");
    EXPECT(s, "begin-drain w0", "RollingOut", "");
    annotate(s, "'raywarden/when':null");
    workloads_of(s, "w0")->resources.in_use = true;
    EXPECT(s, "", "WorkersBusy", "the last source of CPU");
}

TEST(ray_datas_actors_all_leave_a_draining_worker_even_with_no_room)
{
#define IDLED(id) ACTOR(id, "MapWorker", ",'kind':'idled','room':'none'")
    SCENE(s, 2);
    change_template(s);
    place_actors(s, "w0", 2, MOVE_LIBRARIES);
    place_actors(s, "w1", 1, MOVE_IMPOSSIBLE);
    mover_reports(s, "w0",
                  "'actors':[" ACTOR("m", "MapWorker", ",'kind':'pooled','room':'none'") "]", "");
    EXPECT(s, "", "WorkersBusy", "no other worker has room for MapWorker");
    drain(s, "w0");
    mover_reports(s, "w0", "'actors':[" IDLED("m1") "," IDLED("m2") "]", "'MapWorker'");
    assert_int_equal(only_move(s)->restarts.count, 2);
}

TEST(the_movers_own_actor_is_not_called_a_users)
{
    SCENE(s, 1);
    begin_rollout(s, "objects");
    place_actors(s, "w0", 1, 0);
    node_of(s, "w0")->keepers = 1;
    EXPECT(s, "", "RollingOut", "take over the objects that were copied to w0");
    assert_string_equal(work_of_first(s), "copies of another worker's objects");
}

TEST(work_waits_for_a_new_worker_rather_than_move_twice)
{
    SCENE(s, 3);
    annotate(s, "'raywarden/max-unavailable':'2'");
    begin_rollout(s, "serve");
    place_actors(s, "w2", 1, MOVE_IMPOSSIBLE);
    place_actors(s, "w0", 1, MOVE_SERVE);
    drain(s, "w1");
    mover_reports(s, "w0", REPLICA("avoided"), "");
    EXPECT(s, "", "RollingOut", "draining w1");
    mover_reports(s, "w0", REPLICA("free"), "");
    EXPECT(s, "begin-drain w0", "RollingOut", "");
}

TEST(work_that_waits_for_a_missing_pod_names_that_pod)
{
    SCENE(s, 2);
    edit_group(s, "{'replicas':3}");
    annotate(s, "'raywarden/max-unavailable':'2'");
    begin_rollout(s, "serve");
    place_actors(s, "w0", 1, MOVE_SERVE);
    place_actors(s, "w1", 1, MOVE_IMPOSSIBLE);
    mover_reports(s, "w0", REPLICA("avoided"), "");
    EXPECT(s, "", "RollingOut", "waiting for the operator to create a pod");
}

TEST(one_actor_of_each_class_is_restarted_at_a_time)
{
    const char *three = "'actors':[" ACTOR("a1", "A", "") "," ACTOR("a2", "A", "") "," ACTOR(
        "b1", "B", "") "," ACTOR("c1", "C", ",'room':'none'") "]";
    SCENE(s, 2);
    begin_rollout(s, "actors");
    place_actors(s, "w0", 4, MOVE_ACTORS);
    drain(s, "w0");
    mover_reports(s, "w0", three, "");
    const struct evacuation *move = only_move(s);
    assert_int_equal(move->restarts.count, 2);
    assert_string_equal(move->restarts.items[0]->id, "a1");
    assert_string_equal(move->restarts.items[1]->id, "b1");
    EXPECT(s, "", "WorkersBusy", "room for C");

    mover_reports(s, "w0", three, "'A'");
    assert_int_equal(only_move(s)->restarts.count, 1);
    mover_reports(s, "w0", POOL, "'Pool'");
    assert_contains(work_of_first(s), "waiting for a restarted Pool to be back");
    s->now += MINUTE;
    assert_int_equal(only_move(s)->restarts.count, 0);
}

TEST(serve_is_given_the_earliest_deadline_whoever_removes_the_worker)
{
    SCENE(s, 2);
    annotate(s, "'raywarden/move':'serve'");
    keep_books(s);
    place_actors(s, "w0", 1, MOVE_SERVE);
    node_of(s, "w0")->activity.draining = true;
    assert_int_equal(only_move(s)->serve_deadline, DISTANT_DEADLINE);
    workloads_of(s, "w0")->resources.deadline = NOON + 2 * HOUR;
    assert_int_equal(only_move(s)->serve_deadline, NOON + 2 * HOUR);
    edit_pod(s, "w0", TERMINATING);
    assert_int_equal(only_move(s)->serve_deadline, NOON + HOUR);
}

TEST(a_worker_goes_before_ray_ends_it_only_when_all_that_is_left_has_been_copied)
{
    static const struct {
        const char *facts, *actions;
        struct raylet_processes processes;
    } rows[] = {
        {COPIED, "list w0"},
        {COPIED, "", {.outlive_task = true}},
        {COPIED, "", {.drivers = 1}},
        {COPIED, "", {.actors = 1}},
        {COPIED ",'quiet':false", ""},
        {"'quiet':true", ""},
        {"'quiet':true,'objects':{'copied':3}", ""},
        {"'quiet':true,'objects':{'left':1,'copied':3}", ""},
        {"'quiet':true,'objects':{'left':0,'copied':3,'error':'no room'}", ""},
    };
    EACH (row, rows) {
        SCENE(s, 2);
        begin_rollout(s, "objects");
        keep_objects_on_drained(s, "w0");
        workloads_of(s, "w0")->processes = row->processes;
        mover_reports(s, "w0", row->facts, "");
        assert_string_equal(replan(s), row->actions);
        if (*row->actions) /* should its removal keep failing, no work is to blame */
            assert_int_equal(s->plan.groups.items->wait.about, WAIT_DRAIN);
        s->now += MINUTE;
        assert_string_equal(replan(s), "");
    }
}

TEST(a_forced_timeout_is_a_deadline_for_objects_like_any_other)
{
    SCENE(s, 2);
    annotate(s, "'raywarden/when':'always','raywarden/on-timeout':'force'");
    begin_rollout(s, "objects");
    keep_objects_on_drained(s, "w0");
    place_actors(s, "w0", 1, MOVE_IMPOSSIBLE);
    assert_true(only_move(s)->objects);
    annotate(s, "'raywarden/on-timeout':'wait'");
    replan(s);
    assert_int_equal(s->plan.moves.count, 0);
}

TEST(the_hook_is_dismissed_only_while_that_is_true)
{
    SCENE(s, 2);
    begin_rollout(s, "objects");
    edit_pod(s, "w0", HOOKED);
    keep_objects_on_drained(s, "w0");
    edit_group(s, "{'scaleStrategy':{'workersToDelete':['w0']}}");
    mover_reports(s, "w0", COPIED, "");
    replan(s);
    assert_int_equal(s->plan.workers.items->order.note, NOTE_WITHDRAW);

    edit_pod(s, "w0", TERMINATING);
    replan(s);
    assert_int_equal(s->plan.workers.items->order.note, NOTE_DISMISS);
    mover_reports(s, "w0", "'quiet':true,'objects':{'left':1,'copied':2}", "");
    replan(s);
    assert_int_equal(s->plan.workers.items->order.note, NOTE_WITHDRAW);
}

TEST(copies_let_no_worker_go_before_a_look_at_what_its_last_task_left)
{
    SCENE(s, 2);
    change_template(s);
    keep_objects_on_drained(s, "w0");
    mover_reports(s, "w0", COPIED, "");
    workloads_of(s, "w0")->processes.tasks = 1;
    assert_string_equal(replan(s), "");
    workloads_of(s, "w0")->processes.tasks = 0;
    assert_string_equal(replan(s), "list w0");
}

TEST(copies_let_no_worker_go_on_an_old_inspection)
{
    SCENE(s, 2);
    begin_rollout(s, "objects");
    keep_objects_on_drained(s, "w0");
    replan(s);
    s->uninspected = true;
    s->now += MINUTE;
    mover_reports(s, "w0", COPIED, "");
    assert_string_equal(replan(s), "");
    assert_int_equal(s->plan.workers.items->inspection, INSPECTION_URGENT);
}

TEST(a_host_whose_objects_are_copied_is_not_named_for_the_work_of_another)
{
    SCENE(s, 3);
    edit_group(s, "{'replicas':1,'numOfHosts':2}");
    edit_pod(s, "w0", "{'metadata':{'labels':{'ray.io/worker-group-replica-name':'r'}}}");
    edit_pod(s, "w1", "{'metadata':{'labels':{'ray.io/worker-group-replica-name':'r'}}}");
    edit_pod(s, "w2", "{'metadata':{'labels':{'ray.io/worker-group-replica-name':'s'}}}");
    begin_rollout(s, "objects");
    keep_objects_on_drained(s, "w0");
    drain(s, "w1");
    occupy(s, "w1");
    s->now += HOUR;
    mover_reports(s, "w0", COPIED, "");
    replan(s);
    assert_contains(first_wait(s), "w1 is still held by running tasks");
}

TEST(objects_whose_copies_have_gone_are_reported_as_lost)
{
    static const struct {
        const char *first_report, *last_report;
        uint64_t losses;
    } rows[] = {{COPIED, NULL, 0}, {COPIED, UNCOPIED, 1}, {UNCOPIED, COPIED, 0}};
    EACH (row, rows) {
        SCENE(s, 2);
        AUTO(losses) losses = {0};
        AUTO(journal) journal = {0};
        begin_rollout(s, "objects");
        keep_objects_on_drained(s, "w0");
        edit_pod(s, "w0", TERMINATING);
        mover_reports(s, "w0", row->first_report, "");
        for (int round = 0; round < 3; round++) {
            replan(s);
            losses_follow(&losses, &s->plan, &journal);
            mover_reports(s, row->last_report ? "w0" : "w1",
                          row->last_report ? row->last_report : COPIED, "");
            node_of(s, "w0")->alive = round == 0;
        }
        assert_int_equal(losses.counts[LOSS_NO_HOOK], row->losses);
    }
}

TEST(the_status_follows_the_copies)
{
    SCENE(s, 2);
    begin_rollout(s, "none");
    keep_objects_on_drained(s, "w0");
    assert_string_equal(work_of_first(s),
                        "objects in its store (raywarden/move: none keeps that from being moved)");
    annotate(s, "'raywarden/move':null");
    mover_reports(s, "w0", "'objects':{'left':4,'copied':3}", "");
    assert_string_equal(work_of_first(s), "objects in its store (3 of 7 objects copied)");
}

TEST(serve_and_objects_move_with_no_setting_but_a_fresh_result_is_left_to_be_fetched)
{
    SCENE(s, 2);
    keep_books(s);
    keep_objects_on_drained(s, "w0");
    workloads_of(s, "w0")->tasks_seen_at = s->now;
    replan(s);
    assert_int_equal(s->plan.moves.count, 0);
    s->now += 5 * SECOND;
    assert_true(only_move(s)->objects);
    place_actors(s, "w0", 1, MOVE_SERVE);
    assert_int_equal(only_move(s)->serve_deadline, DISTANT_DEADLINE);
}

/* At noon, with a grace period of an hour. */
static void delete_with_actors(struct scene *s, int count, enum move needs)
{
    keep_books(s);
    edit_pod(s, "w0",
             "{'spec':{'containers':[{'lifecycle':{'preStop':{'exec':{'command':['/x/"
             "raywarden','--grace=1h']}}}}],'terminationGracePeriodSeconds':3600}}");
    edit_pod(s, "w0", TERMINATING);
    place_actors(s, "w0", count, needs);
    node_of(s, "w0")->activity.draining = true;
}

TEST(actors_that_a_deadline_would_kill_are_all_restarted_in_its_last_minute)
{
    const char *two = "'actors':[" ACTOR("a1", "A", ",'named':false") "," ACTOR(
        "a2", "A", ",'room':'none'") "," ACTOR("t", "T", ",'tied':true") "]";
    SCENE(s, 2);
    delete_with_actors(s, 3, MOVE_ACTORS);
    s->now += 58 * MINUTE;
    replan(s);
    assert_int_equal(s->plan.moves.count, 0);
    s->now += MINUTE;
    mover_reports(s, "w0", two, "'A'");
    assert_int_equal(only_move(s)->restarts.count, 2);
    assert_true(only_move(s)->last_call);
    annotate(s, "'raywarden/move':'none'");
    replan(s);
    assert_int_equal(s->plan.moves.count, 0);
}

TEST(a_deleted_worker_does_not_sit_out_its_hour_for_a_detached_actor)
{
    static const struct {
        int endless;
        struct raylet_processes processes;
        bool objects;
        enum note note;
    } rows[] = {
        {1, {.actors = 1}, .note = NOTE_DISMISS},
        {0, {.actors = 1}, .note = NOTE_WITHDRAW},
        {1, {.actors = 2}, .note = NOTE_WITHDRAW},
        {1, {.actors = 1, .called = true}, .note = NOTE_WITHDRAW},
        {1, {.actors = 1, .tasks = 1}, .note = NOTE_WITHDRAW},
        {1, {.actors = 1, .drivers = 1}, .note = NOTE_WITHDRAW},
        {1, {.actors = 1}, .objects = true, .note = NOTE_WITHDRAW},
    };
    EACH (row, rows) {
        SCENE(s, 2);
        delete_with_actors(s, 1, MOVE_IMPOSSIBLE);
        node_of(s, "w0")->endless = row->endless;
        node_of(s, "w0")->activity.objects = row->objects;
        workloads_of(s, "w0")->processes = row->processes;
        for (int minute = 1; minute <= 3; minute++) {
            s->now += MINUTE;
            mover_reports(s, "w0", "'objects':{'left':1,'copied':0}", "");
            workloads_of(s, "w0")->calls_seen_at = row->processes.called ? s->now - MINUTE : 0;
            replan(s);
            const struct drain_order *order = &s->plan.workers.items->order;
            assert_int_equal(order->note, minute == 3 ? row->note : NOTE_WITHDRAW);
            workloads_of(s, "w0")->resources.deadline = order->deadline;
        }
    }
}

TEST(a_deleted_workers_replica_is_stopped_early_only_if_no_room_is_coming)
{
    SCENE(s, 2);
    delete_with_actors(s, 1, MOVE_SERVE);
    node_of(s, "w0")->endless = 1;
    s->now += 2 * MINUTE;
    mover_reports(s, "w0", REPLICA("free"), "");
    assert_int_equal(only_move(s)->serve_deadline, NOON + HOUR - 2 * SECOND);
    mover_reports(s, "w0",
                  "'deployments':[{'room':'free','target':1,'serving':1},"
                  "{'room':'free','homeless':1,'migrating':true,'target':1,'serving':1}]",
                  "");
    assert_int_equal(only_move(s)->serve_deadline, NOON + HOUR - 2 * SECOND);
    mover_reports(s, "w0", ONLY_REPLICA, "");
    assert_int_equal(only_move(s)->serve_deadline, NOON + 3 * MINUTE);
    mover_reports(s, "w0", ONLY_REPLICA ",'actors':[{'kind':'proxy'}]", "");
    assert_int_equal(only_move(s)->serve_deadline, NOON + 3 * MINUTE);
    edit_pod(s, "new",
             "{'metadata':{'name':'new','creationTimestamp':'2030-01-01T12:01:00Z','labels':{'ray."
             "io/node-type':'worker','ray.io/group':'g'}}}");
    assert_int_equal(only_move(s)->serve_deadline, NOON + HOUR - 2 * SECOND);
}

TEST(replace_now_gives_up_even_a_driver_of_a_terminating_pod_and_says_so)
{
    SCENE(s, 1);
    AUTO(losses) losses = {0};
    AUTO(journal) journal = {0};
    delete_with_actors(s, 1, MOVE_IMPOSSIBLE);
    workloads_of(s, "w0")->processes.drivers = 1;
    edit_pod(s, "w0", "{'metadata':{'annotations':{'raywarden/replace':'now'}}}");
    replan(s);
    assert_int_equal(s->plan.workers.items->order.note, NOTE_DISMISS);
    losses_follow(&losses, &s->plan, &journal);
    node_of(s, "w0")->alive = false;
    replan(s);
    losses_follow(&losses, &s->plan, &journal);
    assert_contains(journal.entries.items->message.data,
                    "1 job driver; `raywarden replace --now` gave");
}

TEST(a_word_that_is_no_kind_of_move_is_refused)
{
    SCENE(s, 1);
    begin_rollout(s, "serve,actor");
    EXPECT(s, "", "InvalidSetting", "must be none, or any of serve, actors, objects and training");
}

/* Answers one round of calls as a head would that has this job and report. Returns the last. */
static enum mover_call converse(struct scene *s, struct mover *mover, const char *job_status,
                                const json_t *last_report)
{
    enum mover_call last = MOVER_NO_CALL;
    AUTO_JSON json_t *job = parse("{'status':'%s','message':'log:\\nKeyError: 1\\n'}", job_status);
    s->now += 3 * SECOND;
    replan(s);
    mover_follow(mover, &s->plan);
    for (enum mover_call call = mover_next(mover); call;) {
        last = call;
        struct mover_answer answer = {.status = call == MOVER_GET_JOB && !*job_status ? 404 : 200,
                                      .body = call == MOVER_GET_JOB ? job : last_report};
        call = mover_conclude(mover, &answer);
    }
    return last;
}

TEST(the_job_is_run_while_it_is_needed_and_then_deleted)
{
    SCENE(s, 2);
    AUTO(journal) journal = {0};
    AUTO(mover) mover = {&s->world, &journal};
    annotate(s, "'raywarden/move':'actors'");
    keep_books(s);
    assert_int_equal(converse(s, &mover, "", NULL), MOVER_NO_CALL);

    place_actors(s, "w0", 1, MOVE_ACTORS);
    node_of(s, "w0")->activity.draining = true;
    assert_int_equal(converse(s, &mover, "FAILED", NULL), MOVER_GET_JOB);
    assert_false(failed(&s->world.report.error)); /* that job was an earlier rollout's */
    assert_int_equal(converse(s, &mover, "", NULL), MOVER_SUBMIT_JOB);
    assert_int_equal(converse(s, &mover, "FAILED", NULL), MOVER_GET_JOB);
    assert_int_equal(converse(s, &mover, "FAILED", NULL), MOVER_DELETE_JOB);
    assert_contains(work_of_first(s), "the job raywarden-mover failed: KeyError: 1)");
    assert_int_equal(converse(s, &mover, "", NULL), MOVER_SUBMIT_JOB);
    assert_int_equal(converse(s, &mover, "RUNNING", NULL), MOVER_GET_JOB);
    s->now += 2 * MINUTE;
    assert_int_equal(converse(s, &mover, "RUNNING", NULL), MOVER_STOP_JOB);

    AUTO_JSON json_t *done = parse(
        "{'serial':%lld,'starting':[],'moved':[{'serial':1,'number':1,'node':'%s','kind':'actors'},"
        "{'serial':%lld,'number':2,'node':'%s','kind':'actors','class':'Pool','count':1}]}",
        (long long)s->now, format_node_id(&node_of(s, "w0")->id).text, (long long)s->now,
        format_node_id(&node_of(s, "w0")->id).text);
    assert_int_equal(converse(s, &mover, "RUNNING", done), MOVER_GET_REPORT);
    node_of(s, "w0")->alive = false;
    assert_int_equal(converse(s, &mover, "SUCCEEDED", done), MOVER_GET_JOB);
    assert_int_equal(converse(s, &mover, "SUCCEEDED", done), MOVER_DELETE_JOB);
    assert_true(json_true_at(mover.order, "end"));
    assert_int_equal(converse(s, &mover, "", done), MOVER_GET_JOB);
    assert_int_equal(converse(s, &mover, "", done), MOVER_NO_CALL);
    assert_int_equal(journal.moved[MOVE_ACTORS], 1);
    assert_contains(journal.entries.items->message.data,
                    "Pool away from w0; what it had in memory");
}

TEST(the_job_outlasts_the_last_worker_until_its_actor_is_back)
{
    SCENE(s, 2);
    AUTO(mover) mover = {&s->world};
    annotate(s, "'raywarden/move':'actors'");
    keep_books(s);
    place_actors(s, "w0", 1, MOVE_ACTORS);
    node_of(s, "w0")->activity.draining = true;
    converse(s, &mover, "", NULL);
    AUTO_JSON json_t *waiting =
        parse("{'serial':%lld,'starting':[],'restarting':['Pool']}", (long long)s->now);
    converse(s, &mover, "RUNNING", waiting);
    node_of(s, "w0")->alive = false;
    AUTO_JSON json_t *back = parse("{'serial':%lld,'starting':[]}", (long long)s->now + 1);
    converse(s, &mover, "RUNNING", back);
    assert_false(json_true_at(mover.order, "end"));
    converse(s, &mover, "RUNNING", back);
    assert_true(json_true_at(mover.order, "end"));
}

TEST(a_job_that_is_only_kept_for_later_is_not_submitted_again)
{
    SCENE(s, 2);
    AUTO(mover) mover = {&s->world};
    begin_rollout(s, "actors");
    place_actors(s, "w0", 1, MOVE_ACTORS);
    node_of(s, "w0")->activity.draining = true;
    assert_int_equal(converse(s, &mover, "", NULL), MOVER_SUBMIT_JOB);
    annotate(s, "'raywarden/move':'none'");
    assert_int_equal(converse(s, &mover, "", NULL), MOVER_GET_JOB);
}

TEST(an_actor_that_does_not_come_back_is_warned_of_and_not_counted)
{
    AUTO(journal) journal = {0};
    journal_moved(&journal, &(struct finished_move){.kind = MOVE_ACTORS, .class_name = "A"}, "w0");
    assert_int_equal(journal.moved[MOVE_ACTORS], 0);
    assert_int_equal(journal.entries.items->kind, ENTRY_WARNING);
    assert_string_equal(journal.entries.items->reason, "ActorNotRestarted");
}

TEST(a_missing_jobs_api_is_named)
{
    SCENE(s, 1);
    AUTO(mover) mover = {&s->world};
    begin_rollout(s, "actors");
    place_actors(s, "w0", 1, MOVE_ACTORS);
    converse(s, &mover, "RUNNING", NULL);
    mover.call = MOVER_GET_JOB;
    mover_conclude(&mover, &(struct mover_answer){"connection refused"});
    EXPECT(s, "", "WorkersBusy", "nothing can be moved: the head's Jobs API: connection refused");
}

int test_move(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_the_setting_nothing_runs_inside_ray_and_the_setting_is_named),
        cmocka_unit_test(a_worker_is_drained_only_once_all_its_actors_are_known_to_be_movable),
        cmocka_unit_test(an_actor_or_a_bundle_that_the_mover_has_not_seen_forbids_the_drain),
        cmocka_unit_test(a_driver_goes_with_a_replica_only_if_it_is_that_replicas_subprocess),
        cmocka_unit_test(a_worker_with_only_a_bundle_of_a_replica_is_drained_if_that_has_room),
        cmocka_unit_test(rays_own_helper_is_ended_with_no_setting_once_it_is_not_in_use),
        cmocka_unit_test(a_last_source_that_has_nothing_but_helpers_is_as_good_as_idle),
        cmocka_unit_test(ray_datas_actors_all_leave_a_draining_worker_even_with_no_room),
        cmocka_unit_test(the_movers_own_actor_is_not_called_a_users),
        cmocka_unit_test(work_waits_for_a_new_worker_rather_than_move_twice),
        cmocka_unit_test(work_that_waits_for_a_missing_pod_names_that_pod),
        cmocka_unit_test(one_actor_of_each_class_is_restarted_at_a_time),
        cmocka_unit_test(serve_is_given_the_earliest_deadline_whoever_removes_the_worker),
        cmocka_unit_test(
            a_worker_goes_before_ray_ends_it_only_when_all_that_is_left_has_been_copied),
        cmocka_unit_test(a_forced_timeout_is_a_deadline_for_objects_like_any_other),
        cmocka_unit_test(the_hook_is_dismissed_only_while_that_is_true),
        cmocka_unit_test(copies_let_no_worker_go_before_a_look_at_what_its_last_task_left),
        cmocka_unit_test(copies_let_no_worker_go_on_an_old_inspection),
        cmocka_unit_test(a_host_whose_objects_are_copied_is_not_named_for_the_work_of_another),
        cmocka_unit_test(objects_whose_copies_have_gone_are_reported_as_lost),
        cmocka_unit_test(the_status_follows_the_copies),
        cmocka_unit_test(
            serve_and_objects_move_with_no_setting_but_a_fresh_result_is_left_to_be_fetched),
        cmocka_unit_test(actors_that_a_deadline_would_kill_are_all_restarted_in_its_last_minute),
        cmocka_unit_test(a_deleted_worker_does_not_sit_out_its_hour_for_a_detached_actor),
        cmocka_unit_test(a_deleted_workers_replica_is_stopped_early_only_if_no_room_is_coming),
        cmocka_unit_test(replace_now_gives_up_even_a_driver_of_a_terminating_pod_and_says_so),
        cmocka_unit_test(a_word_that_is_no_kind_of_move_is_refused),
        cmocka_unit_test(the_job_is_run_while_it_is_needed_and_then_deleted),
        cmocka_unit_test(the_job_outlasts_the_last_worker_until_its_actor_is_back),
        cmocka_unit_test(a_job_that_is_only_kept_for_later_is_not_submitted_again),
        cmocka_unit_test(an_actor_that_does_not_come_back_is_warned_of_and_not_counted),
        cmocka_unit_test(a_missing_jobs_api_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
