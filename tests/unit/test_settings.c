#include "agent/group/budget.h"
#include "tests/unit/scene.h"

static struct settings settings_from(const char *annotations)
{
    SCENE(s, 0);
    struct settings settings;
    annotate(s, annotations);
    settings_read(&settings, world_cluster(&s->world), world_cluster(&s->world)->groups.items);
    return settings;
}

TEST(defaults_are_cautious)
{
    struct settings settings = settings_from("");
    assert_int_equal(settings.max_unavailable.value, 1);
    assert_int_equal(settings.when, WHEN_NO_ACTORS);
    assert_int_equal(settings.drain_timeout, 10 * MINUTE);
    assert_int_equal(settings.progress_deadline, 10 * MINUTE);
    assert_false(settings.max_surge.value || settings.min_ready || settings.restart_at ||
                 settings.force || settings.evict || settings.paused || failed(&settings.invalid));
}

TEST(every_key_means_what_it_plainly_says)
{
    struct settings settings = settings_from(
        "'raywarden/max-unavailable':'25 %','raywarden/max-surge':' 2 ','raywarden/when':'Idle',"
        "'raywarden/drain-timeout':'1h30m','raywarden/on-timeout':'force\\n',"
        "'raywarden/min-ready':'30s','raywarden/progress-deadline':'1m','raywarden/"
        "removal':'EVICT',"
        "'raywarden/paused':'True','raywarden/restart-at':'2030-01-01T13:00:00+01:00'");
    assert_string_equal(settings.invalid.message, "");
    assert_true(settings.max_unavailable.value == 25 && settings.max_unavailable.percent);
    assert_true(settings.max_surge.value == 2 && !settings.max_surge.percent);
    assert_int_equal(settings.when, WHEN_IDLE);
    assert_int_equal(settings.drain_timeout, 90 * MINUTE);
    assert_int_equal(settings.min_ready, 30 * SECOND);
    assert_int_equal(settings.progress_deadline, MINUTE);
    assert_int_equal(settings.restart_at, NOON);
    assert_true(settings.force && settings.evict && settings.paused);
}

TEST(the_start_of_a_value_that_is_too_long_has_no_effect)
{
    AUTO(text) entry = text_of("'raywarden/move':'actors%100s'", "x");
    assert_int_equal(settings_from(entry.data).move, settings_from("").move);
}

TEST(a_group_overrides_the_cluster_in_any_order_and_only_for_itself)
{
    assert_int_equal(settings_from("'g.raywarden/when':'idle','raywarden/when':'always'").when,
                     WHEN_IDLE);
    assert_int_equal(settings_from("'raywarden/when':'always','g.raywarden/when':'idle'").when,
                     WHEN_IDLE);
    assert_int_equal(settings_from("'gpu.raywarden/when':'idle'").when, WHEN_NO_ACTORS);
}

TEST(an_invalid_value_is_named_with_its_key_and_what_is_allowed)
{
    static const struct {
        const char *key, *value, *allowed;
    } rows[] = {{"raywarden/max-unavailable", "101%", "percentage"},
                {"raywarden/max-unavailable", "0", "at least 1"},
                {"raywarden/max-surge", "-1", "count"},
                {"raywarden/max-surge", "1.5", "count"},
                {"raywarden/max-surge", "", "count"},
                {"g.raywarden/when", "never", "idle, no-actors or always"},
                {"raywarden/drain-timeout", "600", "unit"},
                {"raywarden/on-timeout", "kill", "wait or force"},
                {"raywarden/min-ready", "soon", "duration"},
                {"raywarden/progress-deadline", "-1m", "duration"},
                {"raywarden/removal", "delete", "list or evict"},
                {"raywarden/paused", "maybe", "true or false"},
                {"raywarden/restart-at", "now", "RFC 3339"}};
    EACH (row, rows) {
        char text[80];
        FORMAT(text, "'%s':'%s'", row->key, row->value);
        struct settings settings = settings_from(text);
        FORMAT(text, "%s is \"%s\"", row->key, row->value);
        assert_contains(settings.invalid.message, text);
        assert_contains(settings.invalid.message, row->allowed);
    }
}

TEST(an_unknown_key_is_answered_with_the_nearest)
{
    static const char *const rows[][2] = {
        {"raywarden/maxUnavailable", "nearest is raywarden/max-unavailable"},
        {"g.raywarden/pause", "nearest is g.raywarden/paused"},
        {"h.raywarden/paused", "names no worker group"},
        {"raywarden/replace", "put it on a pod"}};
    SCENE(s, 0);
    struct error error;
    assert_true(settings_know_key(world_cluster(&s->world), "g.raywarden/when", &error));
    EACH (row, rows) {
        assert_false(settings_know_key(world_cluster(&s->world), (*row)[0], &error));
        assert_contains(error.message, (*row)[1]);
    }
}

TEST(budgets_round_as_a_deployments_do)
{
    static const struct {
        int size;
        struct amount unavailable, surge;
        int room;
        struct budget budget;
    } rows[] = {{10, {25, true}, {25, true}, 5, {2, 3}},
                {3, {25, true}, {0}, 5, {1, 0}},
                {3, {25, true}, {1, true}, 5, {0, 1}},
                {3, {0}, {2}, 0, {0, 0}},
                {3, {2}, {9}, 4, {2, 4}},
                {INT32_MAX, {100, true}, {0}, 0, {INT32_MAX, 0}}};
    EACH (row, rows) {
        struct settings settings = {.max_unavailable = row->unavailable, .max_surge = row->surge};
        struct budget budget = budget_of(&settings, row->size, row->room);
        CHECK(budget.unavailable == row->budget.unavailable && budget.surge == row->budget.surge,
              "row %td", row - rows);
    }
}

int test_settings(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults_are_cautious),
        cmocka_unit_test(every_key_means_what_it_plainly_says),
        cmocka_unit_test(the_start_of_a_value_that_is_too_long_has_no_effect),
        cmocka_unit_test(a_group_overrides_the_cluster_in_any_order_and_only_for_itself),
        cmocka_unit_test(an_invalid_value_is_named_with_its_key_and_what_is_allowed),
        cmocka_unit_test(an_unknown_key_is_answered_with_the_nearest),
        cmocka_unit_test(budgets_round_as_a_deployments_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
