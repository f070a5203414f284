#include "status/addresses.h"
#include "status/conditions.h"
#include "status/metrics.h"
#include "status/patch.h"
#include "tests/unit/scene.h"

/* Stores the status patch, and returns whether there was one. */
static bool report(struct scene *s, struct status_rules rules)
{
    AUTO(conditions) conditions = {0};
    replan(s);
    conditions_make(&conditions, &s->world, &s->health, &s->plan, "");
    AUTO_JSON json_t *patch = json_pack(
        "{so*}", "status", status_patch(&s->world, &s->health, &conditions, rules, s->now));
    json_merge_patch(s->cluster, patch);
    edit_cluster(s, "{}");
    return json_object_size(patch);
}

static const struct status_rules usual = {0};

static const char *condition(const struct scene *s, const char *type, const char *field)
{
    return json_text_at(json_find(json_at(s->cluster, "status.conditions"), "type", type), field);
}

TEST(nothing_is_written_while_nothing_changes_and_others_conditions_stay)
{
    SCENE(s, 2);
    edit_cluster(s, "{'status':{'conditions':[{'type':'HeadPodReady','status':'True'}]}}");
    assert_true(report(s, usual));
    s->now += HOUR;
    assert_false(report(s, usual));
    assert_string_equal(condition(s, "HeadPodReady", "status"), "True");
    assert_string_equal(condition(s, "WorkersJoined", "status"), "True");
    edit_cluster(s, "{'status':{'conditions':null}}");
    assert_true(report(s, usual));
}

TEST(a_worker_that_the_autoscaler_has_drained_is_no_fault_for_a_while)
{
    SCENE(s, 2);
    edit_cluster(s, "{'spec':{'enableInTreeAutoscaling':true}}");
    struct ray_node *node = node_of(s, "w0");
    node->alive = false;
    node->drained = true;
    node->ended_at = s->now;
    report(s, usual);
    assert_string_equal(condition(s, "WorkersJoined", "reason"), "AllJoined");
    s->now += 10 * MINUTE;
    report(s, usual);
    assert_string_equal(condition(s, "WorkersJoined", "reason"), "NotJoined");
}

TEST(old_pods_count_in_a_group_that_is_to_have_none)
{
    SCENE(s, 2);
    change_template(s);
    edit_group(s, "{'replicas':0}");
    report(s, usual);
    assert_contains(condition(s, "WorkersUpToDate", "message"), "g: 0 of 2 up to date");
}

#define WITH_HOOK(image) \
    "{'spec':{'initContainers':[{'name':'raywarden-install','image':'" image "'}]," \
    "'containers':[{'lifecycle':{'preStop':{'exec':{'command':['/x/raywarden']}}}}]}}"

TEST(an_outdated_hook_or_head_is_named_and_replaces_nothing)
{
    SCENE(s, 2);
    edit_group(s, "{'template':" WITH_HOOK("a/raywarden:2") "}");
    edit_pod(s, "w0", WITH_HOOK("mirror/raywarden:2"));
    edit_pod(s, "w1", WITH_HOOK("a/raywarden:1"));
    keep_books(s);
    edit_cluster(s, "{'spec':{'headGroupSpec':{'rayStartParams':{'num-cpus':'7'}}}}");

    report(s, usual);

    assert_string_equal(replan(s), "");
    assert_string_equal(condition(s, "WorkersUpToDate", "message"),
                        "no worker is waiting to be replaced; the head is outdated until it is "
                        "replaced (see raywarden/head); "
                        "g: 1 of 2 lack the template's hook until `raywarden rollout restart`");
}

TEST(the_transition_time_moves_only_with_the_status)
{
    SCENE(s, 0);
    report(s, usual);
    s->now += HOUR;
    health_record(&s->health, CHECK_CERTS, FINDING_BAD, "expired", HOUR);
    report(s, usual);
    assert_string_equal(condition(s, "HeadServicesReady", "reason"), "Degraded");
    assert_string_equal(condition(s, "HeadServicesReady", "lastTransitionTime"),
                        "2030-01-01T12:00:00Z");
    health_record(&s->health, CHECK_GCS, FINDING_BAD, "silent\n", HOUR);
    report(s, usual);
    assert_string_equal(condition(s, "HeadServicesReady", "message"),
                        "gcs: silent ; certs: expired");
    assert_string_equal(condition(s, "HeadServicesReady", "lastTransitionTime"),
                        "2030-01-01T13:00:00Z");
}

TEST(messages_stay_bounded_at_5000_pods)
{
    SCENE(s, 5000);
    FOR_EACH (node, s->world.ray.nodes) {
        node->activity.draining = !node->head;
        node->alive = node->head || node->pod[strlen(node->pod) - 1] % 2;
    }
    report(s, usual);
    assert_contains(condition(s, "WorkersJoined", "message"), "and 2495 more");
    assert_contains(condition(s, "WorkersDraining", "message"), "and 2495 more");
    JSON_FOR_EACH (entry, json_at(s->cluster, "status.conditions"))
        assert_in_range(strlen(json_text_at(entry, "message")), 1, MESSAGE_LIMIT);
}

TEST(ready_is_taken_only_where_no_one_would_fight_and_is_never_granted)
{
    static const struct {
        const char *cluster, *pod, *failing, *recovered;
        bool no_state;
    } rows[] = {
        {"{}", UNREADY, "unhealthy", "ready"},
        {"{}", "{}", "ready", "ready"},
        {"{}", UNREADY, "ready", "ready", true},
        {"{'metadata':{'labels':{'kueue.x-k8s.io/queue-name':'q'}}}", UNREADY, "ready", "ready"},
        {"{'spec':{'suspend':true}}", UNREADY, "ready", "ready"},
        {"{'status':{'state':null}}", UNREADY, "", ""},
        {"{'status':{'state':'unhealthy','reason':'not ours'}}", UNREADY, "unhealthy",
         "unhealthy"}};
    EACH (row, rows) {
        SCENE(s, 0);
        struct status_rules rules = {.no_state = row->no_state};
        edit_cluster(s, "{'status':{'state':'ready'}}");
        edit_cluster(s, "%s", row->cluster);
        edit_pod(s, "head", "%s", row->pod);
        health_record(&s->health, CHECK_GCS, FINDING_BAD, "silent", HOUR);
        report(s, rules);
        CHECK(same(json_text_at(s->cluster, "status.state"), row->failing), "row %td", row - rows);
        assert_false(report(s, rules));
        health_record(&s->health, CHECK_GCS, FINDING_GOOD, "", 2 * HOUR);
        report(s, rules);
        CHECK(same(json_text_at(s->cluster, "status.state"), row->recovered), "row %td",
              row - rows);
        assert_null(after_prefix(json_text_at(s->cluster, "status.reason"), "raywarden:"));
    }
}

TEST(addresses_fill_only_what_the_operator_leaves_out)
{
    static const struct {
        const char *service, *endpoints, *ip;
    } rows[] = {{"'clusterIP':'10.1.0.1','ports':[]", "{'dashboard':'8265'}", "10.1.0.1"},
                {"'clusterIP':'None','ports':[{'name':'dashboard','port':8265}]", "{}", "10.0.0.1"},
                {"'ports':[{'name':'ui','port':80,'targetPort':8265}]", "{}", ""},
                {"'ports':[{'port':8265}]", "{'dashboard':'8265'}", ""},
                {"'type':'NodePort','ports':[{'port':8265,'nodePort':30001}]",
                 "{'dashboard':'30001'}", ""}};
    EACH (row, rows) {
        SCENE(s, 0);
        s->health.checks[CHECK_DASHBOARD].target.port = 8265;
        put(&s->world.services, "{'metadata':{'name':'custom'},'spec':{%s}}", row->service);
        edit_cluster(s, "{'status':{'head':{'podIP':'theirs'}}}");
        AUTO_JSON json_t *endpoints = endpoints_patch(&s->world, &s->health);
        AUTO_JSON json_t *head = head_patch(&s->world);
        assert_json(endpoints, row->endpoints);
        assert_string_equal(json_text_at(head, "serviceName"), "custom");
        assert_string_equal(json_text_at(head, "serviceIP"), row->ip);
        assert_null(json_at(head, "podIP"));
    }
}

TEST(only_its_own_endpoints_are_withdrawn)
{
    SCENE(s, 0);
    edit_cluster(
        s, "{'status':{'endpoints':{'serve':'8000','client':'10001'}},'metadata':{'managedFields':["
           "{'manager':'raywarden','subresource':'status','fieldsV1':{'f:status':{'f:endpoints':{'"
           "f:serve':{}}}}}]}}");
    report(s, usual);
    assert_json(json_at(s->cluster, "status.endpoints"), "{'client':'10001'}");
}

TEST(several_services_are_reported_and_not_guessed_between)
{
    SCENE(s, 0);
    put(&s->world.services, "{'metadata':{'name':'one'}}");
    put(&s->world.services, "{'metadata':{'name':'two'}}");
    report(s, usual);
    assert_contains(condition(s, "HeadServicesReady", "message"), "one two");
    assert_json(json_at(s->cluster, "status.head"), "{'podName':'head','podIP':'10.0.0.1'}");
}

TEST(an_old_crd_gets_the_rest_once)
{
    SCENE(s, 0);
    struct status_rules rules = {.lacks = LACKS_CONDITIONS | LACKS_POD_NAME | LACKS_SERVICE_NAME};
    put(&s->world.services, "{'metadata':{'name':'one'}}");
    report(s, rules);
    assert_json(json_at(s->cluster, "status"), "{'head':{'podIP':'10.0.0.1'}}");
    assert_false(report(s, rules));
}

TEST(a_groups_name_stays_text_in_metrics)
{
    SCENE(s, 2);
    AUTO(text) page = {0};
    edit_group(s, "{'groupName':'a\\'b\\\\c\\nd'}");
    replan(s);
    metrics_add_plan(&page, &s->plan);
    assert_contains(page.data,
                    "\nraywarden_replicas{group=\"a\\\"b\\\\c\\nd\",state=\"desired\"} 2\n");
}

/* Plans, and gives what has been reported as lost since the last call. */
static const char *lost(struct scene *s, struct losses *losses)
{
    AUTO(journal) journal = {0};
    replan(s);
    losses_follow(losses, &s->plan, &journal);
    text_truncate(&s->actions, 0);
    FOR_EACH (entry, journal.entries)
        text_printf(&s->actions, "%s: %s\n", entry->pods.data, entry->message.data);
    return text_string(&s->actions);
}

TEST(a_kill_is_reported_by_what_the_dead_node_was_doing_and_a_finished_drain_is_not)
{
    SCENE(s, 3);
    AUTO(losses) losses = {0};
    const char *const pods[] = {"w0", "w1", "w2"};
    for (size_t i = 0; i < LENGTH(pods); i++)
        edit_pod(s, pods[i], "{'metadata':{'deletionTimestamp':'2030-01-01T12:00:30Z'}}");
    assert_string_equal(lost(s, &losses), "");

    /* All looked idle. w0 had just got a task, w1 got one and finished it, w2 never had any. */
    for (size_t i = 0; i < LENGTH(pods); i++) {
        struct ray_node *node = node_of(s, pods[i]);
        node->alive = false;
        node->ended_at = NOON;
        node->activity.idle = i == 2;
        node->activity.busy = true;
        node->drained = i == 1;
    }
    assert_string_equal(lost(s, &losses), "w0: w0 was removed with running tasks; the preStop hook "
                                          "`raywarden drain --self` would have saved that\n");
    assert_string_equal(lost(s, &losses), "");
    assert_int_equal(losses.counts[LOSS_NO_HOOK], 1);
}

TEST(a_loss_is_reported_once_though_raywarden_restarts_before_and_after)
{
    SCENE(s, 0);
    /* c0 was killed at work, c1 ended with only its hold, and c2 crashed but stays. */
    static const char *const pods[] = {"c0", "c1", "c2"};
    EACH (pod, pods)
        add_worker(s, *pod, NOON - HOUR);
    keep_books(s);
    EACH (pod, pods) {
        struct ray_node *node = node_of(s, *pod);
        node->alive = false;
        node->ended_at = NOON - MINUTE;
        node->activity = (struct activity){.busy = pod != &pods[1], .reserved = true};
    }
    table_remove(&s->world.pods, "c0", NOON);
    table_remove(&s->world.pods, "c1", NOON);

    AUTO(losses) first = {0};
    assert_contains(lost(s, &first), "c0: c0 was removed with running tasks or actors");
    assert_int_equal(first.counts[LOSS_UNSEEN], 1);
    s->world.loss_at = first.all_until;
    keep_books(s);

    AUTO(losses) second = {0};
    assert_string_equal(lost(s, &second), "");
}

TEST(a_forced_removal_is_reported_though_its_actors_end_before_their_node)
{
    SCENE(s, 2);
    AUTO(losses) losses = {0};
    annotate(s, "'raywarden/on-timeout':'force'");
    edit_pod(s, "w0", HOOKED);
    edit_pod(s, "w0", "{'metadata':{'annotations':{'raywarden/drain':'v1:2030-01-01T11:00:00Z'}}}");
    keep_books(s);
    struct ray_node *node = node_of(s, "w0");
    node->activity = (struct activity){.draining = true, .busy = true};
    node->actors = 1;
    assert_string_equal(lost(s, &losses), "");

    edit_pod(s, "w0", TERMINATING);
    node->activity.busy = false;
    node->actors = 0;
    assert_string_equal(lost(s, &losses), "");
    node->alive = false;
    node->drained = true;
    const char *report = lost(s, &losses);
    assert_contains(report, "w0 was removed with 1 actor; such work does not end by itself");
    assert_null(strstr(report, "longer"));
    assert_int_equal(losses.counts[LOSS_FORCED], 1);
}

TEST(the_kubelets_last_deletion_of_a_pod_does_not_change_its_grace_period)
{
    SCENE(s, 2);
    AUTO(losses) losses = {0};
    edit_pod(s, "w0", HOOKED);
    edit_pod(s, "w0", TERMINATING);
    occupy(s, "w0");
    lost(s, &losses);
    edit_pod(s, "w0", "{'metadata':{'deletionGracePeriodSeconds':0}}");
    lost(s, &losses);
    node_of(s, "w0")->alive = false;
    node_of(s, "w0")->ended_at = NOON + HOUR;
    assert_contains(lost(s, &losses), "longer than 30s");
}

TEST(each_other_loss_is_reported_with_its_own_cause)
{
    static const struct {
        enum loss_cause cause;
        millis ended_after;
        bool drained, held, vanished;
    } rows[] = {{LOSS_GRACE, HOUR - SECOND, .held = true},
                {LOSS_STOPPED, MINUTE, .held = true},
                {LOSS_STOPPED, MINUTE, .vanished = true},
                {LOSS_NO_HOLD, MINUTE, .drained = true}};
    EACH (row, rows) {
        SCENE(s, 0);
        AUTO(losses) losses = {0};
        add_worker(s, "c-w", NOON - HOUR);
        edit_pod(s, "c-w", HOOKED);
        edit_pod(s, "c-w", TERMINATING);
        if (row->vanished)
            table_remove(&s->world.pods, "c-w", s->now);
        *workloads_of(s, "c-w") =
            (struct workloads){.resources = {NOON + HOUR, .held = row->held},
                               .processes = {.owned_actors = 1, .outlive_task = true}};
        assert_string_equal(lost(s, &losses), "");

        struct ray_node *node = node_of(s, "c-w");
        node->alive = false;
        node->drained = row->drained;
        node->ended_at = NOON + row->ended_after;
        assert_contains(lost(s, &losses), "c-w was removed with 1 actor that it owns");
        assert_int_equal(losses.counts[row->cause], 1);
    }
}

TEST(a_loss_that_only_the_last_inspection_saw_is_reported)
{
    SCENE(s, 1);
    AUTO(losses) losses = {0};
    annotate_drain(s, "w0");
    assert_string_equal(lost(s, &losses), "");

    workloads_of(s, "w0")->processes.drivers = 1;
    node_of(s, "w0")->alive = false;
    node_of(s, "w0")->drained = true;
    assert_contains(lost(s, &losses), "w0 was removed with 1 job driver");
}

TEST(a_driver_that_ends_just_before_its_unheld_node_is_reported)
{
    SCENE(s, 1);
    AUTO(losses) losses = {0};
    drain(s, "w0");
    edit_pod(s, "w0", TERMINATING);
    workloads_of(s, "w0")->processes.drivers = 1;
    assert_string_equal(lost(s, &losses), "");

    workloads_of(s, "w0")->processes.drivers = 0;
    assert_string_equal(lost(s, &losses), "");
    node_of(s, "w0")->alive = false;
    node_of(s, "w0")->drained = true;
    assert_contains(lost(s, &losses), "w0 was removed with 1 job driver");
}

TEST(a_suspension_under_running_work_is_reported_at_once_and_counted_once)
{
    SCENE(s, 3);
    AUTO(losses) losses = {0};
    occupy(s, "w1");
    assert_string_equal(lost(s, &losses), "");
    edit_cluster(s, "{'spec':{'suspend':true}}");
    edit_pod(s, "w1", TERMINATING);
    assert_contains(lost(s, &losses), "suspended with tasks or actors on 1 worker, such as w1");
    node_of(s, "w1")->alive = false;
    assert_contains(lost(s, &losses), "w1 was removed with running tasks");
    assert_int_equal(losses.counts[LOSS_SUSPENDED], 1);
    assert_int_equal(losses.counts[LOSS_NO_HOOK], 0);
}

TEST(every_remark_has_words_and_a_known_reason)
{
    SCENE(s, 1);
    AUTO(text) events = {0};
    replan(s);
    for (enum about about = WAIT_NONE + 1; about < ABOUTS; about++) {
        struct remark remark = {about,
                                "raywarden/x",
                                "d\t2\n",
                                s->plan.workers.items,
                                s->plan.groups.items->group,
                                MINUTE,
                                .no_surge = NO_SURGE_KUEUE};
        bool is_wait = about < WARN_UNKNOWN_KEY;
        s->plan.groups.items->wait = remark;
        struct warning warning = is_wait ? (struct warning){0} : warning_of(&s->plan, &remark);
        const char *words = is_wait ? first_wait(s) : warning.error.message;
        CHECK(*words && !strpbrk(words, "{}"), "%d: %s", about, words);
        CHECK(!strstr(words, "Kueue owns") ==
                  (about != WAIT_NO_BUDGET && about != WARN_SURGE_IGNORED),
              "an unknown field: %s", words);
        text_printf(&events, "%s", is_wait ? "" : warning.reason);
        text_add(&events, is_wait ? "" : " ");
    }
    assert_string_equal(
        events.data,
        "UnknownAnnotation OldKubeRay OldRay NewRay HeadTemplateChanged HeadNotStarting "
        "UnreadableRecord UnreadableStamp ForeignPodListed ForeignPodListed "
        "NodeEnding NodeEnding HealingBackedOff SurgeIgnored UpgradeIgnored ReplicasIgnored ");
}

TEST(the_workers_conditions_claim_no_more_than_is_so)
{
    SCENE(s, 1);
    edit_pod(s, "w0", TERMINATING);
    report(s, usual);
    assert_string_equal(condition(s, "WorkersDraining", "reason"), "Draining");
    node_of(s, "w0")->alive = false;
    report(s, usual);
    assert_string_equal(condition(s, "WorkersDraining", "reason"), "NoDrains");
    assert_string_equal(condition(s, "WorkersJoined", "reason"), "NoLiveWorkers");
}

TEST(the_list_of_waiting_workers_is_bounded_and_one_kind_hides_no_other)
{
    SCENE(s, 2 * MAX_WAITING);
    replan(s);
    AUTO_JSON json_t *none = waiting_workers(&s->plan, &s->world.ray);
    assert_json(none, "[]");

    FOR_EACH (worker, s->plan.workers)
        worker->presence = PRESENCE_CLOSED;
    struct worker *last = &s->plan.workers.items[s->plan.workers.count - 1];
    last->presence = PRESENCE_OPEN;
    last->kept_by = WORK_ACTORS;
    node_of(s, last->pod->object.name)->actors = 2;
    AUTO_JSON json_t *waiting = waiting_workers(&s->plan, &s->world.ray);
    assert_int_equal(json_array_size(waiting), MAX_WAITING + 1);
    assert_contains(json_text_at(json_find(waiting, "pod", last->pod->object.name), "waitsFor"),
                    "2 actors");
}

int test_status(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_written_while_nothing_changes_and_others_conditions_stay),
        cmocka_unit_test(a_worker_that_the_autoscaler_has_drained_is_no_fault_for_a_while),
        cmocka_unit_test(old_pods_count_in_a_group_that_is_to_have_none),
        cmocka_unit_test(an_outdated_hook_or_head_is_named_and_replaces_nothing),
        cmocka_unit_test(the_transition_time_moves_only_with_the_status),
        cmocka_unit_test(a_loss_is_reported_once_though_raywarden_restarts_before_and_after),
        cmocka_unit_test(a_forced_removal_is_reported_though_its_actors_end_before_their_node),
        cmocka_unit_test(the_kubelets_last_deletion_of_a_pod_does_not_change_its_grace_period),
        cmocka_unit_test(each_other_loss_is_reported_with_its_own_cause),
        cmocka_unit_test(the_workers_conditions_claim_no_more_than_is_so),
        cmocka_unit_test(the_list_of_waiting_workers_is_bounded_and_one_kind_hides_no_other),
        cmocka_unit_test(messages_stay_bounded_at_5000_pods),
        cmocka_unit_test(ready_is_taken_only_where_no_one_would_fight_and_is_never_granted),
        cmocka_unit_test(addresses_fill_only_what_the_operator_leaves_out),
        cmocka_unit_test(only_its_own_endpoints_are_withdrawn),
        cmocka_unit_test(several_services_are_reported_and_not_guessed_between),
        cmocka_unit_test(an_old_crd_gets_the_rest_once),
        cmocka_unit_test(a_groups_name_stays_text_in_metrics),
        cmocka_unit_test(
            a_kill_is_reported_by_what_the_dead_node_was_doing_and_a_finished_drain_is_not),
        cmocka_unit_test(a_loss_that_only_the_last_inspection_saw_is_reported),
        cmocka_unit_test(a_driver_that_ends_just_before_its_unheld_node_is_reported),
        cmocka_unit_test(a_suspension_under_running_work_is_reported_at_once_and_counted_once),
        cmocka_unit_test(every_remark_has_words_and_a_known_reason),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
