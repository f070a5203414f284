/* A RayService's upgrade in place. */
#include "agent/view/rollout.h"
#include "status/conditions.h"
#include "tests/unit/scene.h"

#define ASKS "'raywarden/upgrade':'in-place'"
#define GROUP(name, image, rest) \
    "{'groupName':'" name "','replicas':2" rest \
    ",'template':{'spec':{'containers':[{'name':'ray','image':'" image "'}]}}}"
#define GROUPS(groups) "'workerGroupSpecs':[" groups "]"
#define OLD GROUPS(GROUP("g", "ray:1", ""))
#define NEW GROUPS(GROUP("g", "ray:2", ""))

static void put_service(struct scene *s, const char *type, const char *settings, const char *spec)
{
    s->world.ray_services.synced = true;
    put(&s->world.ray_services,
        "{'metadata':{'name':'llm','annotations':{%s}},'spec':{'upgradeStrategy':{'type':'%s'},"
        "'rayClusterConfig':{'rayVersion':'2.54.0',%s}},"
        "'status':{'activeServiceStatus':{'rayClusterName':'c'}}}",
        settings, type, spec);
}

static void begin_service(struct scene *s, const char *settings)
{
    edit_cluster(s, "{'metadata':{'ownerReferences':[{'kind':'RayService','name':'llm'}]}}");
    annotate(s, settings);
    put_service(s, "None", settings, OLD);
    keep_books(s);
    assert_string_equal(replan(s), "");
    assert_int_equal(s->plan.upgrade.about, WAIT_NONE);
}

static void do_upgrade(struct scene *s)
{
    replan(s);
    const struct action *action = FIND(each, s->plan.actions, each->kind == ACTION_UPGRADE);
    CHECK(action, "no upgrade: %s", s->actions.data);
    json_merge_patch(s->cluster, action->patch);
    edit_cluster(s, "{}");
    s->now += 10 * SECOND;
    keep_books(s);
}

static const char *condition_of(struct scene *s)
{
    AUTO(conditions) conditions = {0};
    replan(s);
    conditions_make(&conditions, &s->world, &s->health, &s->plan, "");
    const struct condition *condition = &conditions.all[CONDITION_UP_TO_DATE];
    text_set(&s->actions, condition->reason);
    text_printf(&s->actions, ": %s", condition->message.data);
    return s->actions.data;
}

TEST(a_new_template_rolls_and_the_old_manifest_takes_it_back)
{
    SCENE(s, 2);
    begin_service(s, ASKS);
    put_service(s, "None", ASKS, NEW);
    assert_string_equal(condition_of(s),
                        "RollingOut: taking what has changed from the RayService llm");
    do_upgrade(s);
    EXPECT(s, "begin-drain w0", "RollingOut", "draining w0");
    replace_worker(s, "w0", "n0");
    keep_books(s);

    put_service(s, "None", ASKS, OLD);
    assert_string_equal(replan(s), "upgrade; stamp n0");
    do_upgrade(s);
    assert_contains(replan(s), "begin-drain n0");
}

TEST(the_annotation_may_come_with_the_template_and_settings_come_and_go)
{
    SCENE(s, 2);
    begin_service(s, "'raywarden/canary':'0'");
    put_service(s, "None", ASKS ",'raywarden/paused':'true'", NEW);
    do_upgrade(s);
    EXPECT(s, "", "Paused", "");
    put_service(s, "None", ASKS ",'g.raywarden/max-surge':'1'", NEW);
    do_upgrade(s);
    EXPECT(s, "scale; begin-drain w0", "RollingOut", "");

    put_service(s, "None", "", OLD);
    do_upgrade(s);
    assert_int_equal(json_object_size(world_cluster(&s->world)->annotations), 1);
    assert_contains(condition_of(s), "annotate the service raywarden/upgrade: in-place");
}

TEST(sizes_stay_the_clusters_but_for_a_higher_maximum_and_a_new_group)
{
    SCENE(s, 2);
    begin_service(s, ASKS);
    edit_group(s, "{'replicas':3,'maxReplicas':3,'scaleStrategy':{'workersToDelete':['w1']}}");
    put_service(s, "None", ASKS, GROUPS(GROUP("g", "ray:1", ",'maxReplicas':2")));
    replan(s);
    assert_int_equal(s->plan.upgrade.about, WAIT_NONE);
    assert_contains(warning_at(s, 0).error.message, "has other replicas");

    put_service(s, "None", ASKS,
                GROUPS(GROUP("a", "ray:1", "") "," GROUP("g", "ray:1", ",'maxReplicas':4")));
    do_upgrade(s);
    const struct group *groups = world_cluster(&s->world)->groups.items;
    assert_int_equal(groups[0].replicas, 3);
    assert_int_equal(groups[0].max_replicas, 4);
    assert_int_equal(json_array_size(groups[0].listed), 1);
    assert_string_equal(groups[1].name, "a");
}

TEST(what_cannot_be_applied_is_named_and_none_of_it_is)
{
    static const struct {
        const char *settings, *spec, *cluster, *says;
    } rows[] = {
        {"", NEW, "{}",
         "ManagedByRayService: the RayService llm has a worker template that differs"},
        {ASKS, NEW ",'headGroupSpec':{'rayStartParams':{'a':'b'}}", "{}",
         "Unsupported: the RayService llm changes headGroupSpec, so none"},
        {ASKS, NEW ",'headGroupSpec':{'serviceType':'NodePort'}", "{'spec':{'headGroupSpec':{}}}",
         "changes headGroupSpec"},
        {"", NEW ",'rayVersion':'2.55.0'", "{}",
         "Unsupported: the RayService llm changes rayVersion"},
        {ASKS, NEW, "{'spec':{'enableInTreeAutoscaling':true}}", "changes enableInTreeAutoscaling"},
        {ASKS, GROUPS(GROUP("h", "ray:2", "")), "{}", "removes the group g"},
        {ASKS, NEW, "{'metadata':{'labels':{'kueue.x-k8s.io/queue-name':'q'}}}", "is under Kueue"},
        {ASKS, GROUPS(GROUP("g", "rayproject/ray:2.55.0", "")), "{}",
         "gives the group g another Ray"},
        {"'raywarden/upgrade':'inplace'", NEW, "{}",
         "InvalidSetting: raywarden/upgrade of the RayService llm is \"inplace\""},
    };
    EACH (row, rows) {
        SCENE(s, 2);
        begin_service(s, ASKS);
        edit_pod(s, "head", "{'spec':{'containers':[{'image':'rayproject/ray:2.54.0'}]}}");
        annotate(s, *row->settings ? row->settings : "'raywarden/upgrade':null");
        edit_cluster(s, "%s", row->cluster);
        put_service(s, "None", row->settings, row->spec);
        assert_string_equal(replan(s), "");
        assert_contains(condition_of(s), row->says);

        AUTO(rollout_status) status = {0};
        rollout_status_make(&status, &s->world, s->now);
        assert_int_equal(status.state, ROLLOUT_STALLED);
        assert_contains(status.message.data, "the RayService llm");
    }
}

TEST(neither_a_spelling_nor_what_raywarden_adds_to_the_cluster_is_a_change)
{
    SCENE(s, 2);
    begin_service(s, ASKS);
    edit_cluster(
        s, "{'spec':{'suspend':false,'autoscalerOptions':{'resources':{'limits':{'cpu':'500m'}}},"
           "'headGroupSpec':{'template':{'spec':{'initContainers':[{'name':'raywarden','image':'a'}"
           "]}}}}}");
    edit_group(s, "{'numOfHosts':1,'scaleStrategy':{},'template':{'spec':{'volumes':[{'name':'"
                  "raywarden-bin'}]}}}");
    put_service(s, "None", ASKS,
                OLD ",'autoscalerOptions':{'resources':{'limits':{'cpu':0.5}}},"
                    "'headGroupSpec':{'template':{'spec':{'initContainers':[{'name':'raywarden','"
                    "image':'b'}]}}}");
    replan(s);
    assert_int_equal(s->plan.upgrade.about, WAIT_NONE);
}

TEST(a_service_that_makes_new_clusters_keeps_its_templates)
{
    SCENE(s, 2);
    begin_service(s, ASKS);
    put_service(s, "NewCluster", ASKS, NEW);
    assert_string_equal(replan(s), "");
    assert_string_equal(warning_at(s, 0).reason, "UpgradeIgnored");
}

TEST(no_drain_begins_while_the_service_cannot_be_read)
{
    SCENE(s, 2);
    begin_service(s, ASKS);
    put_service(s, "None", ASKS, NEW);
    do_upgrade(s);
    s->world.ray_services.synced = false;
    EXPECT(s, "", "RollingOut", "taking what has changed");
    fail(&s->world.ray_services.last_error, "the Role lacks it");
    EXPECT(s, "", "ApiUnavailable", "the Role lacks it");
}

int test_upgrade(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_new_template_rolls_and_the_old_manifest_takes_it_back),
        cmocka_unit_test(the_annotation_may_come_with_the_template_and_settings_come_and_go),
        cmocka_unit_test(sizes_stay_the_clusters_but_for_a_higher_maximum_and_a_new_group),
        cmocka_unit_test(what_cannot_be_applied_is_named_and_none_of_it_is),
        cmocka_unit_test(neither_a_spelling_nor_what_raywarden_adds_to_the_cluster_is_a_change),
        cmocka_unit_test(a_service_that_makes_new_clusters_keeps_its_templates),
        cmocka_unit_test(no_drain_begins_while_the_service_cannot_be_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
