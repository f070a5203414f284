/* Training runs: when they are moved, and that their workers go as one. */
#include "tests/unit/scene.h"

#define STORED "'obstacle':'','age':130"
#define ASKED "'raywarden/move':'training'"

/* The run `line` has a worker on each of the scene's first `count`. */
static void report_run(struct scene *s, int count, const char *facts)
{
    AUTO_JSON json_t *report = parse("{'serial':%lld,'starting':[],'nodes':[]}", (long long)s->now);
    AUTO_JSON json_t *run = parse("{'id':'r','name':'line','nodes':[],%s}", facts);
    for (int i = 0; i < count; i++) {
        const char name[] = {'w', (char)('0' + i), '\0'};
        struct node_id_text id = format_node_id(&node_of(s, name)->id);
        json_t *node = parse("{'id':'%s','bundles':1,'runs':[],'actors':"
                             "[{'id':'a','class':'Worker','kind':'training','room':'free'}]}",
                             id.text);
        place_actors(s, name, 1, MOVE_TRAINING);
        workloads_of(s, name)->resources.bundles = 1;
        json_array_append_new(json_at(run, "nodes"), json_string(id.text));
        json_array_append(json_at(node, "runs"), run);
        json_array_append_new(json_at(report, "nodes"), node);
    }
    report_clear(&s->world.report);
    report_parse(&s->world.report, report);
}

/* Of the first order to restart a run: "soon", "late", or "none". */
static const char *restart_ordered(struct scene *s)
{
    replan(s);
    const struct evacuation *move = FIND(each, s->plan.moves, each->runs.count);
    return !move ? "none" : move->runs.items->soon ? "soon" : "late";
}

TEST(a_rollout_takes_all_workers_of_a_run_or_says_why_it_takes_none)
{
    static const struct {
        const char *settings, *facts, *actions, *reason, *says;
    } rows[] = {
        {"", STORED, "", "WorkersBusy", "raywarden/move: training would restart that"},
        {ASKED, STORED, "", "WorkersBusy",
         "the run line has 2 workers to replace, which go as one; set raywarden/max-unavailable: "
         "\"2\""},
        {ASKED ",'raywarden/max-unavailable':'2'", STORED, "begin-drain w0 w1", "RollingOut", ""},
        {ASKED ",'raywarden/canary':'1'", STORED, "begin-drain w0", "RollingOut", ""},
        {ASKED ",'raywarden/max-unavailable':'2'", "'age':-1", "", "RollingOut", "asking whether"},
        {ASKED ",'raywarden/max-unavailable':'2'", "'obstacle':'has never stored a checkpoint'", "",
         "WorkersBusy", "the run line has never stored a checkpoint"},
        {ASKED ",'raywarden/max-unavailable':'2'", STORED ",'hungry':true", "", "WorkersBusy",
         "its next checkpoint; raywarden/max-surge adds a worker; its last checkpoint is 2m old"},
        {ASKED ",'raywarden/max-unavailable':'2'", "'obstacle':'','age':1,'hungry':true",
         "begin-drain w0 w1", "RollingOut", ""},
    };
    EACH (row, rows) {
        SCENE(s, 2);
        annotate(s, row->settings);
        change_template(s);
        report_run(s, 2, row->facts);
        EXPECT(s, row->actions, row->reason, row->says);
        assert_string_equal(restart_ordered(s), "none");
    }
}

TEST(a_run_is_tried_again_after_failed_writes_and_holds_up_no_other_retry)
{
    SCENE(s, 3);
    annotate(s, ASKED ",'raywarden/max-unavailable':'2'");
    change_template(s);
    report_run(s, 2, STORED);
    s->world.failed_writes = parse("{'w0':1,'w1':1,'w2':2}");
    EXPECT(s, "begin-drain w0; begin-drain w1", "RollingOut", "");
    assert_int_equal(s->plan.moves.count, 2);
    annotate(s, "'raywarden/max-unavailable':'1'");
    EXPECT(s, "begin-drain w2", "RollingOut", "");

    /* The mover's answers are there when their turn comes. */
    json_object_set_new(s->world.failed_writes, "w2", json_integer(1));
    json_object_set_new(s->world.failed_writes, "w0", json_integer(2));
    json_object_set_new(s->world.failed_writes, "w1", json_integer(2));
    EXPECT(s, "begin-drain w2", "RollingOut", "");
    assert_int_equal(s->plan.moves.count, 2);
}

TEST(a_run_is_restarted_only_once_all_its_old_workers_drain_or_the_timeout_has_passed)
{
    SCENE(s, 2);
    annotate(s, ASKED);
    change_template(s);
    drain(s, "w0");
    report_run(s, 2, STORED);
    assert_string_equal(restart_ordered(s), "late");

    s->now += HOUR;
    report_run(s, 2, STORED);
    assert_string_equal(restart_ordered(s), "soon");

    drain(s, "w0");
    drain(s, "w1");
    assert_string_equal(restart_ordered(s), "soon");
}

TEST(waiting_for_a_checkpoint_is_no_timeout)
{
    SCENE(s, 1);
    annotate(s, ASKED);
    change_template(s);
    drain(s, "w0");
    s->now += HOUR;
    report_run(s, 1, STORED);
    keep_books(s);
    assert_int_equal(s->plan.groups.items->wait.about, WAIT_DRAIN_OF_WORK);
}

TEST(at_a_deadline_a_run_moves_unasked_even_with_no_checkpoint)
{
    static const struct {
        const char *settings, *facts, *order;
    } rows[] = {
        {"", STORED, "late"},
        {"", "'obstacle':'has never stored a checkpoint'", "late"},
        {ASKED, STORED, "soon"},
        {ASKED, "'obstacle':'has never stored a checkpoint'", "late"},
        {"'raywarden/move':'none'", STORED, "none"},
    };
    EACH (row, rows) {
        SCENE(s, 2);
        annotate(s, row->settings);
        keep_books(s);
        edit_pod(s, "w0", TERMINATING);
        node_of(s, "w0")->activity.draining = true;
        report_run(s, 2, row->facts);
        assert_string_equal(restart_ordered(s), row->order);
        FOR_EACH (move, s->plan.moves)
            assert_int_equal(move->training_deadline, s->plan.workers.items->pod->drain_ends_at);
    }
}

TEST(the_cost_of_a_move_is_told_and_counted)
{
    struct journal journal = {0};
    struct finished_move move = {.kind = MOVE_TRAINING, "line", 1, 12 * SECOND};
    journal_moved(&journal, &move, "w0");
    assert_string_equal(journal.entries.items->message.data,
                        "the run line has left w0 and resumed; the move cost it 12s");
    assert_int_equal(journal.training_cost, 12 * SECOND);
    journal_clear(&journal);
}

int test_training(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rollout_takes_all_workers_of_a_run_or_says_why_it_takes_none),
        cmocka_unit_test(
            a_run_is_restarted_only_once_all_its_old_workers_drain_or_the_timeout_has_passed),
        cmocka_unit_test(a_run_is_tried_again_after_failed_writes_and_holds_up_no_other_retry),
        cmocka_unit_test(waiting_for_a_checkpoint_is_no_timeout),
        cmocka_unit_test(at_a_deadline_a_run_moves_unasked_even_with_no_checkpoint),
        cmocka_unit_test(the_cost_of_a_move_is_told_and_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
