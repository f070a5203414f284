#include <openssl/pem.h>

#include "probes/certs.h"
#include "probes/readyz.h"
#include "probes/targets.h"
#include "tests/unit/scene.h"

TEST(each_outcome_has_its_finding)
{
    static const struct {
        enum check_id id;
        enum finding finding;
        struct reply reply;
        struct target target;
    } rows[] = {{CHECK_GCS, FINDING_GOOD, {.status = 200}},
                {CHECK_GCS, FINDING_WRONG, {.status = 200, .grpc_status = 14}},
                {CHECK_GCS, FINDING_UNSURE, {.status = 200, .grpc_status = GRPC_UNAUTHENTICATED}},
                {CHECK_GCS, FINDING_WRONG, {.status = 503}},
                {CHECK_GCS, FINDING_REFUSED, {OUTCOME_REFUSED, "why"}},
                {CHECK_GCS, FINDING_UNSURE, {OUTCOME_REFUSED, "why"}, {.guessed = true}},
                {CHECK_GCS, FINDING_BAD, {OUTCOME_SILENT, "why"}},
                {CHECK_GCS, FINDING_WRONG, {OUTCOME_BROKEN, "why"}},
                {CHECK_GCS, FINDING_UNSURE, {OUTCOME_BROKEN, "why"}, {.tls = true}},
                {CHECK_GCS, FINDING_WRONG, {OUTCOME_BROKEN, "why", 200}, {.tls = true}},
                {CHECK_GCS, FINDING_UNSURE, {OUTCOME_TLS, "why"}},
                {CHECK_GCS, FINDING_UNSURE, {OUTCOME_LOCAL, "why"}},
                {CHECK_DASHBOARD, FINDING_UNSURE, {.status = 401}},
                {CHECK_METRICS, FINDING_GOOD, {.status = 401}},
                {CHECK_DASHBOARD, FINDING_GOOD, {.status = 503}},
                {CHECK_AGENT, FINDING_WRONG, {.status = 503}},
                {CHECK_SERVE, FINDING_ABSENT, {.status = 503}},
                {CHECK_CLIENT, FINDING_ABSENT, {OUTCOME_REFUSED, "why"}},
                {CHECK_CLIENT, FINDING_REFUSED, {OUTCOME_REFUSED, "why"}, {.expected = true}}};
    EACH (row, rows) {
        struct error cause = {0};
        CHECK(check_judge(row->id, &row->target, &row->reply, &cause) == row->finding &&
                  (row->finding == FINDING_GOOD || failed(&cause)),
              "row %td", row - rows);
    }
}

TEST(ports_come_from_the_command_the_params_the_pod_and_the_service)
{
    static const struct {
        enum check_id id;
        int port;
        const char *command, *params, *pod, *service;
    } rows[] = {
        {CHECK_GCS, 6379},
        {CHECK_GCS, 1, "ulimit -n 9; ray start --head --dashboard-port=2 --port=1 --block"},
        {CHECK_GCS, 1, "ray start --port '1'", "'port':'2'"},
        {CHECK_GCS, 2, "sleep --port=1", "'port':'2'"},
        {CHECK_GCS, 6379, "ray start", .pod = "{'name':'gcs-server','containerPort':3}"},
        {CHECK_GCS, 3, "ray start --port=$P", .pod = "{'name':'gcs-server','containerPort':3}"},
        {CHECK_SERVE, 4, .service = "{'name':'serve','port':80,'targetPort':4}"},
        {CHECK_SERVE, 5, .pod = "{'name':'web','containerPort':5}",
         .service = "{'name':'serve','port':80,'targetPort':'web'}"},
        {CHECK_DASHBOARD, 0, "ray start --include-dashboard=False"},
        {CHECK_DASHBOARD, 0, .params = "'include-dashboard':'false'"},
        {CHECK_AGENT, 0, "ray start --dashboard-agent-listen-port=0"}};
    EACH (row, rows) {
        AUTO_JSON json_t *params = parse("{%s}", row->params ? row->params : "");
        AUTO_JSON json_t *pod = parse("[%s]", row->pod ? row->pod : "");
        AUTO_JSON json_t *service = parse("[%s]", row->service ? row->service : "");
        struct target target = target_of(row->id, &(struct head_facts){.command = row->command,
                                                                       .params = params,
                                                                       .pod_ports = pod,
                                                                       .service_ports = service});
        CHECK(target.port == row->port && !target.off == (row->port != 0), "row %td", row - rows);
    }
    const struct ray_node node = {.ip = "", .raylet_port = 6, .agent_port = 7};
    assert_int_equal(target_of(CHECK_RAYLET, &(struct head_facts){.node = &node}).port, 6);
    assert_int_equal(target_of(CHECK_AGENT, &(struct head_facts){.node = &node}).port, 7);
}

TEST(the_client_server_is_asked_at_the_nodes_address_or_else_the_pods)
{
    struct head_facts facts = {.pod_ip = "10.0.0.1", .node = &(struct ray_node){.ip = "10.0.0.2"}};
    assert_string_equal(target_of(CHECK_CLIENT, &facts).ip, "10.0.0.2");
    facts.node = &(struct ray_node){.ip = ""};
    assert_string_equal(target_of(CHECK_CLIENT, &facts).ip, "10.0.0.1");
}

static const char *after(struct scene *s, enum check_id id, enum finding finding, millis now)
{
    health_record(&s->health, id, finding, "why", now);
    return head_state_name(health_state(&s->health));
}

TEST(a_refusal_fails_fast_and_a_wrong_answer_slowly)
{
    SCENE(s, 0);
    assert_string_equal(after(s, CHECK_GCS, FINDING_REFUSED, HOUR), "Ready");
    assert_string_equal(after(s, CHECK_GCS, FINDING_REFUSED, HOUR + 200), "Unhealthy");
    assert_string_equal(after(s, CHECK_GCS, FINDING_GOOD, HOUR + SECOND), "Ready");
    assert_string_equal(after(s, CHECK_AGENT, FINDING_WRONG, 2 * HOUR), "Ready");
    assert_string_equal(after(s, CHECK_AGENT, FINDING_WRONG, 2 * HOUR + CHECK_PATIENCE - 1),
                        "Ready");
    assert_string_equal(after(s, CHECK_AGENT, FINDING_WRONG, 2 * HOUR + CHECK_PATIENCE),
                        "Unhealthy");
}

TEST(the_head_passes_through_five_states)
{
    SCENE(s, 0);
    s->health = (struct health){0};
    health_follow_world(&s->health, &s->world, NOON - HOUR);
    assert_string_equal(after(s, CHECK_GCS, FINDING_REFUSED, SECOND), "Starting");
    for (enum check_id id = 0; id < CHECK_COUNT; id++)
        after(s, id, FINDING_GOOD, MINUTE);
    assert_string_equal(after(s, CHECK_SERVE, FINDING_ABSENT, MINUTE), "Ready");
    assert_string_equal(after(s, CHECK_GCS, FINDING_UNSURE, MINUTE), "Degraded");
    assert_string_equal(after(s, CHECK_RAYLET, FINDING_BAD, MINUTE), "Unhealthy");
    edit_pod(s, "head", TERMINATING);
    health_follow_world(&s->health, &s->world, NOON);
    assert_int_equal(health_state(&s->health), HEAD_STOPPING);
}

TEST(a_flapping_part_changes_the_state_a_bounded_number_of_times)
{
    static const enum finding faults[] = {FINDING_BAD, FINDING_UNSURE};
    EACH (fault, faults) {
        SCENE(s, 0);
        int changes = 0;
        for (int second = 0; second < 600; second++) {
            enum head_state before = health_state(&s->health);
            after(s, CHECK_AGENT, second % 5 ? FINDING_GOOD : *fault, HOUR + second * SECOND);
            changes += health_state(&s->health) != before;
        }
        assert_in_range(changes, 1, 10);
        assert_string_equal(after(s, CHECK_AGENT, FINDING_GOOD, HOUR + 11 * MINUTE), "Ready");
    }
}

TEST(the_dashboard_gates_only_where_the_service_keeps_unready_pods)
{
    SCENE(s, 0);
    for (int keeps = 0; keeps < 2; keeps++) {
        put(&s->world.services, "{'spec':{'publishNotReadyAddresses':%s}}",
            keeps ? "true" : "false");
        health_follow_world(&s->health, &s->world, NOON);
        assert_string_equal(after(s, CHECK_DASHBOARD, FINDING_BAD, HOUR),
                            keeps ? "Unhealthy" : "Degraded");
    }
}

TEST(readyz_answers_as_the_api_servers_does)
{
    static const struct {
        const char *target;
        int status;
        const char *says;
    } rows[] = {{"/livez", 200, "ok"},
                {"/livez?verbose", 200, "livez check passed"},
                {"/readyz", 503, "[-]gcs failed: why\n[+]raylet ok\n"},
                {"/readyz?exclude=gcs", 200, "ok"},
                {"/readyz?verbose=1&exclude=%67cs", 200, "[+]gcs excluded: ok"},
                {"/readyz?exclude=x%0A&&%", 503, "no matches for \"x \""},
                {"/readyz/gcs", 503, "why"},
                {"/readyz/raylet", 200, "ok"},
                {"/readyz/serve", 200, "absent"},
                {"/readyz/none", 404, "not found"},
                {"/readyz%00", 404, "not found"},
                {"", 404, "not found"}};
    SCENE(s, 0);
    after(s, CHECK_GCS, FINDING_BAD, HOUR);
    EACH (row, rows) {
        AUTO(text) body = {0};
        CHECK(health_answer(&s->health, row->target, &body) == row->status, "%s", row->target);
        assert_contains(text_string(&body), row->says);
    }
}

struct identity {
    char certificate[2048], key[512];
};

/* Self-signed, and valid for the hour from noon. */
static struct identity make_identity(void)
{
    struct identity identity = {0};
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, "ED25519");
    X509 *certificate = X509_new();
    BIO *pem = BIO_new(BIO_s_mem());
    X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                               (const unsigned char *)"ray", -1, -1, 0);
    X509_set_issuer_name(certificate, X509_get_subject_name(certificate));
    ASN1_TIME_set(X509_getm_notBefore(certificate), NOON / SECOND);
    ASN1_TIME_set(X509_getm_notAfter(certificate), (NOON + HOUR) / SECOND);
    X509_set_pubkey(certificate, key);
    X509_sign(certificate, key, NULL);
    PEM_write_bio_X509(pem, certificate);
    BIO_read(pem, identity.certificate, sizeof identity.certificate - 1);
    PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL);
    BIO_read(pem, identity.key, sizeof identity.key - 1);
    BIO_free(pem);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return identity;
}

TEST(certificates_must_match_and_be_in_date)
{
    const struct identity a = make_identity();
    const struct identity b = make_identity();
    const struct {
        const char *certificate, *key, *authority;
        millis now;
        const char *says;
    } rows[] = {{a.certificate, a.key, a.certificate, NOON + MINUTE, ""},
                {a.certificate, a.key, a.certificate, NOON - MINUTE, "not yet valid"},
                {a.certificate, a.key, a.certificate, NOON + 2 * HOUR, "expired"},
                {a.certificate, b.key, a.certificate, NOON + MINUTE, "not the certificate's"},
                {a.certificate, a.key, b.certificate, NOON + MINUTE, "does not verify"},
                {"", a.key, a.certificate, NOON, "no certificate"},
                {a.certificate, "junk", a.certificate, NOON, "no key"}};
    EACH (row, rows) {
        struct error error = {0};
        CHECK(certs_are_sound(row->certificate, row->key, row->authority, row->now, &error) ==
                  !*row->says,
              "row %td: %s", row - rows, error.message);
        assert_contains(error.message, row->says);
    }
}

TEST(only_a_ray_that_never_had_an_agent_or_a_dashboard_goes_without_them)
{
    const struct reply refused = {OUTCOME_REFUSED, "why"};
    struct health health = {0};
    struct error cause = {0};
    health_record(&health, CHECK_RAYLET, FINDING_GOOD, "", HOUR);
#define AGENT_AFTER(time) \
    health_judge(&health, &(struct ray){0}, CHECK_AGENT, &refused, HOUR + (time), &cause)
    assert_int_equal(AGENT_AFTER(5 * SECOND), FINDING_REFUSED);
    assert_int_equal(AGENT_AFTER(MINUTE), FINDING_ABSENT);
    health_record(&health, CHECK_DASHBOARD, FINDING_GOOD, "", HOUR);
    assert_int_equal(AGENT_AFTER(MINUTE), FINDING_REFUSED);
}

TEST(a_raylet_that_gcs_has_just_named_is_not_failed_before_it_is_asked)
{
    SCENE(s, 0);
    enum finding finding = FINDING_GOOD;
    struct error cause = {0};
    replan(s);
    node_of(s, "head")->raylet_port = 4000;
    assert_false(health_judge_portless_raylet(&s->health, &s->world.ray, HOUR, &finding, &cause));
    node_of(s, "head")->alive = false;
    assert_true(health_judge_portless_raylet(&s->health, &s->world.ray, HOUR, &finding, &cause));
    assert_int_equal(finding, FINDING_BAD);
}

int test_probes(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_outcome_has_its_finding),
        cmocka_unit_test(ports_come_from_the_command_the_params_the_pod_and_the_service),
        cmocka_unit_test(the_client_server_is_asked_at_the_nodes_address_or_else_the_pods),
        cmocka_unit_test(a_refusal_fails_fast_and_a_wrong_answer_slowly),
        cmocka_unit_test(the_head_passes_through_five_states),
        cmocka_unit_test(a_flapping_part_changes_the_state_a_bounded_number_of_times),
        cmocka_unit_test(the_dashboard_gates_only_where_the_service_keeps_unready_pods),
        cmocka_unit_test(readyz_answers_as_the_api_servers_does),
        cmocka_unit_test(certificates_must_match_and_be_in_date),
        cmocka_unit_test(only_a_ray_that_never_had_an_agent_or_a_dashboard_goes_without_them),
        cmocka_unit_test(a_raylet_that_gcs_has_just_named_is_not_failed_before_it_is_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
