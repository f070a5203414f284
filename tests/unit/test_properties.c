/* What must hold for any input, tried on many. A failure names its seed. */
#include "agent/group/budget.h"
#include "status/patch.h"
#include "tests/unit/scene.h"

#define HOLDS(property) CHECK(property, "seed %d: not so: %s", (int)seed, #property)
#define ONE_OF(random, ...) \
    ((const char *[]){__VA_ARGS__})[below(LENGTH(((const char *[]){__VA_ARGS__})), random)]

static json_t *any_container(uint64_t *random)
{
    json_t *container =
        parse("{'name':'c','image':'ray:%zu','args':[],'env':[],"
              "'resources':{'limits':{'cpu':%zu,'memory':%zu}}}",
              below(9, random), 1 + below(64, random), (1 + below(999, random)) << 20);
    for (size_t i = below(4, random); i--;) {
        json_array_append_new(json_at(container, "args"), parse("'a%zu'", below(9, random)));
        json_array_append_new(json_at(container, "env"),
                              parse("{'name':'V%zu','value':'v%zu'}", i, below(9, random)));
    }
    return container;
}

static json_t *any_group(uint64_t *random)
{
    json_t *group = parse("{'numOfHosts':%zu,'rayStartParams':{'p%zu':'1'},'template':{"
                          "'metadata':{'labels':{'l%zu':'x'}},'spec':{'containers':[]}}}",
                          2 + below(4, random), below(9, random), below(9, random));
    for (size_t i = 1 + below(3, random); i--;)
        json_array_append_new(json_at(group, "template.spec.containers"), any_container(random));
    return group;
}

/* As a client might write it back: keys in another order, nulls, quantities in other units. */
static json_t *rewritten(json_t *json, uint64_t *random)
{
    if (!json_is_object(json) && !json_is_array(json))
        return json_incref(json);
    json_t *copy = json_is_array(json) ? json_array() : json_object();
    JSON_FOR_EACH (item, json)
        json_array_append_new(copy, rewritten(item, random));

    while (json_object_size(copy) < json_object_size(json)) {
        const char *key = NULL;
        json_t *member = NULL;
        json_object_foreach (json, key, member) {
            json_int_t amount = json_integer_value(member);
            if (below(2, random))
                continue;
            if (same(key, "cpu") && below(2, random))
                json_object_set_new(copy, key, parse("'%lld000m'", amount));
            else if (same(key, "memory") && below(2, random))
                json_object_set_new(copy, key, parse("'%lldKi'", amount >> 10));
            else
                json_object_set_new(copy, key, rewritten(member, random));
        }
    }
    if (below(2, random))
        json_object_set_new(copy, "unset", json_null());
    return copy;
}

TEST(any_rewrite_keeps_the_hash)
{
    for (uint64_t seed = 1, random = seed; seed <= 500; random = ++seed) {
        AUTO_JSON json_t *group = any_group(&random);
        AUTO_JSON json_t *copy = rewritten(group, &random);
        json_object_set_new(copy, "replicas", json_integer((json_int_t)below(99, &random)));
        HOLDS(same(revision_of(group).hash, revision_of(copy).hash));
    }
}

/* Changes each string and number under `json` in turn, and gives how many left the hash alone. */
static int unnoticed_changes(json_t *json, const json_t *group, const char *hash)
{
    int count = 0;
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach (json, key, member)
        count += unnoticed_changes(member, group, hash);
    JSON_FOR_EACH (item, json)
        count += unnoticed_changes(item, group, hash);
    if (!json_is_string(json) && !json_is_integer(json))
        return count;

    AUTO_FREE char *text = duplicate(json_text(json));
    json_int_t number = json_integer_value(json);
    json_string_set(json, "changed"); /* each setter ignores the other type */
    json_integer_set(json, number + 1);
    count += same(revision_of(group).hash, hash);
    json_string_set(json, text);
    json_integer_set(json, number);
    return count;
}

TEST(any_changed_value_changes_the_hash)
{
    for (uint64_t seed = 1, random = seed; seed <= 100; random = ++seed) {
        AUTO_JSON json_t *group = any_group(&random);
        HOLDS(!unnoticed_changes(group, group, revision_of(group).hash));
    }
}

static struct amount any_amount(uint64_t *random)
{
    return (struct amount){below(3, random) ? (int)below(101, random) : 0, below(2, random)};
}

/* In hundredths of a replica. */
static int exactly(struct amount amount, int size)
{
    return amount.value * (amount.percent ? size : 100);
}

TEST(a_budget_is_what_was_asked_for_and_rounding_never_blocks_it)
{
    for (uint64_t seed = 1, random = seed; seed <= 20000; random = ++seed) {
        struct settings asked = {any_amount(&random), any_amount(&random)};
        int size = (int)below(below(2, &random) ? 8 : 5001, &random);
        int room = (int)below(200, &random) - 50;
        struct budget budget = budget_of(&asked, size, room);
        int under = exactly(asked.max_unavailable, size) - 100 * budget.unavailable;
        int over = 100 * budget.surge - exactly(asked.max_surge, size);
        bool rescued = budget.unavailable == 1 && !budget.surge && asked.max_unavailable.value;

        HOLDS(under < 100 && (under >= 0 || rescued));
        HOLDS(over < 100 && (over >= 0 || budget.surge == MAX(room, 0)));
        HOLDS(budget.surge >= 0 && budget.surge <= MAX(room, 0));
        HOLDS(budget.unavailable + budget.surge || !asked.max_unavailable.value);
    }
}

TEST(no_order_of_leaving_goes_below_the_floor)
{
    for (uint64_t seed = 1, random = seed; seed <= 5000; random = ++seed) {
        struct tally tally = {(int)below(20, &random), 0, (int)below(5, &random),
                              (int)below(5, &random)};
        int floor = (int)below(20, &random);
        int most = (int)below(8, &random);
        int lowest = MIN(floor, tally.available);
        for (int try = 0; try < 60; try++) {
            bool available = below(2, &random);
            int *from = available ? &tally.available : &tally.unavailable_old;
            if (*from && budget_allows(tally, floor, most, available)) {
                --*from;
                tally.leaving++;
            }
        }
        HOLDS(tally.available >= lowest && tally.leaving <= most);
        HOLDS(tally.available <= floor || tally.leaving == most);
    }
}

static void disturb(struct scene *s, uint64_t *random)
{
    s->now += (millis)below(HOUR, random);
    edit_pod(s, "head", "%s", ONE_OF(random, READY, UNREADY));
    node_of(s, "w0")->activity.draining = below(2, random);
    health_record(&s->health, (enum check_id)below(CHECK_COUNT, random),
                  (enum finding)below(FINDING_ABSENT + 1, random), "\"why\"\n", s->now - NOON);
    edit_cluster(s, "{'status':{%s}}",
                 ONE_OF(random, "", "", "'state':'ready'", "'state':null", "'state':'suspended'",
                        "'state':'unhealthy','reason':'not ours'", "'conditions':null",
                        "'conditions':[{'type':'HeadPodReady','status':'False','x':1}]",
                        "'conditions':[{'type':'WorkersJoined'},{'type':'HeadPodReady'}]",
                        "'endpoints':{'theirs':'1'}", "'head':null", "'readyWorkerReplicas':7"));
}

static json_t *patch_for(struct scene *s, struct status_rules rules)
{
    AUTO(conditions) conditions = {0};
    replan(s);
    conditions_make(&conditions, &s->world, &s->health, &s->plan, "");
    return status_patch(&s->world, &s->health, &conditions, rules, s->now);
}

static json_t *others_part(const json_t *status)
{
    return json_pack("[O? O? O?]", json_find(json_at(status, "conditions"), "type", "HeadPodReady"),
                     json_at(status, "endpoints.theirs"), json_at(status, "readyWorkerReplicas"));
}

TEST(one_status_patch_is_enough_and_it_spares_what_others_wrote)
{
    for (uint64_t seed = 1, random = seed; seed <= 200; random = ++seed) {
        SCENE(s, 2);
        struct status_rules rules = {!below(4, &random), (unsigned)below(8, &random)};
        for (int step = 0; step < 20; step++) {
            disturb(s, &random);
            json_t *status = json_at(s->cluster, "status");
            AUTO_JSON json_t *before = json_deep_copy(status);
            AUTO_JSON json_t *patch = patch_for(s, rules);
            json_merge_patch(status, patch);
            edit_cluster(s, "{}");
            AUTO_JSON json_t *second = patch_for(s, rules);
            AUTO_JSON json_t *theirs_before = others_part(before);
            AUTO_JSON json_t *theirs = others_part(status);
            const char *was = json_text_at(before, "state");
            bool taken =
                same(was, "unhealthy") && !same(json_text_at(before, "reason"), "not ours");

            HOLDS(!second && (patch == NULL) == json_equal(status, before));
            HOLDS(json_equal(theirs, theirs_before));
            HOLDS(!json_at(patch, "state") || taken || same(was, "ready"));
            HOLDS(!(status_newer_fields(patch) & rules.lacks));
        }
    }
}

int test_properties(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_rewrite_keeps_the_hash),
        cmocka_unit_test(any_changed_value_changes_the_hash),
        cmocka_unit_test(a_budget_is_what_was_asked_for_and_rounding_never_blocks_it),
        cmocka_unit_test(no_order_of_leaving_goes_below_the_floor),
        cmocka_unit_test(one_status_patch_is_enough_and_it_spares_what_others_wrote),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
