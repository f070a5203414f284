#include "agent/depart/hook.h"
#include "tests/unit/support.h"

TEST(a_hook_that_loses_gcs_before_that_has_listed_its_node_looks_for_its_raylet)
{
    AUTO(hook) hook = {{"w0", .from_inside = true}, .began_at = SECOND};
    assert_int_equal(hook_poll(&hook, SECOND), POLL_OWN_ADDRESS);
    hook.ray.polled_at = SECOND;
    ray_take_nodes(&hook.ray, &(struct ray_nodes){0}, SECOND);
    hook_polled(&hook, &(struct reply){OUTCOME_ANSWERED, .connected = true}, SECOND, SECOND);
    assert_false(hook_lacks_raylet(&hook));

    assert_int_equal(hook_poll(&hook, 2 * SECOND), POLL_ALL);
    hook.ray.seen_at = 0;
    FORMAT(hook.ray.last_error.message, "connection refused");
    hook_polled(&hook, &(struct reply){OUTCOME_REFUSED}, 2 * SECOND, 2 * SECOND);
    assert_true(hook_lacks_raylet(&hook));
}

int test_hook(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(
            a_hook_that_loses_gcs_before_that_has_listed_its_node_looks_for_its_raylet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
