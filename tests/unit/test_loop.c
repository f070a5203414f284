/* The HTTP server, the client and the reflector, on a real loop over loopback. */
#include <errno.h>
#include <unistd.h>

#include "agent/io/server.h"
#include "agent/kube/reflector.h"
#include "agent/model/service.h"
#include "tests/unit/support.h"

#define LARGE (16 << 20)

#define RUN_UNTIL(loop, condition) \
    for (uint64_t began = uv_hrtime(); !(condition); uv_run(loop, UV_RUN_NOWAIT), uv_sleep(1)) \
    CHECK(uv_hrtime() - began < 60000000000, "never came true: %s", #condition)

static void close_loop(uv_loop_t *loop)
{
    uv_run(loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(loop), 0);
}

struct site {
    uv_loop_t loop;
    struct server server;
    int port;
    const char *const *script; /* as a fake API server: "STATUS BODY" for each request in turn */
    struct text requests;
};

static int answer(void *owner, const char *target, struct text *body, const char **content_type)
{
    (void)content_type;
    struct site *site = owner;
    text_printf(&site->requests, "%s\n", target);
    if (!site->script) {
        text_printf(body, "%*s", same(target, "/large") ? LARGE : 0, target);
        return 200;
    }
    const char *line = *site->script ? *site->script++ : "500 ";
    for (const char *c = line + 4; *c; c++)
        text_add_bytes(body, *c == '\'' ? "\"" : c, 1);
    return (int)strtol(line, NULL, 10);
}

static void site_start(struct site *site)
{
    char address[32];
    struct error error = {0};
    /* With SO_REUSEADDR the server can share the port, which keeps it from anyone else. */
    int reserved = reserve_port(&site->port);
    setsockopt(reserved, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    FORMAT(address, "127.0.0.1:%d", site->port);
    uv_loop_init(&site->loop);
    CHECK(server_start(&site->server, &site->loop, address, answer, site, &error), "%s",
          error.message);
    close(reserved);
}

static void site_stop(struct site *site)
{
    server_stop(&site->server);
    close_loop(&site->loop);
    text_clear(&site->requests);
}

static int dial(const struct site *site, const char *request)
{
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", site->port, &address);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(connect(client, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(write(client, request, strlen(request)), strlen(request));
    return client;
}

static bool has_ended(int client, struct text *response)
{
    char bytes[1 << 16];
    ssize_t size = 0;
    while ((size = recv(client, bytes, sizeof bytes, MSG_DONTWAIT)) > 0)
        text_add_bytes(response, bytes, (size_t)size);
    return size == 0 || errno != EAGAIN;
}

static struct text hear(struct site *site, int client)
{
    struct text response = {0};
    RUN_UNTIL(&site->loop, has_ended(client, &response));
    close(client);
    return response;
}

TEST(the_server_answers_get_and_head_and_refuses_the_rest)
{
    AUTO(text) oversized = {0};
    text_printf(&oversized, "GET /%020000d HTTP/1.1\r\n\r\n", 0);
    const struct {
        const char *request, *status, *end;
    } rows[] = {{"GET /a?b HTTP/1.1\r\nHost: x\r\n\r\n", "HTTP/1.1 200 ", "Length: 4\r\n\r\n/a?b"},
                {"GET /a HTTP/1.0\r\n\r\nGET /b HTTP/1.0\r\n\r\n", "HTTP/1.1 200 ", "\r\n\r\n/a"},
                {"HEAD /a HTTP/1.1\r\n\r\n", "HTTP/1.1 200 ", "Length: 2\r\n\r\n"},
                {"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nx", "HTTP/1.1 405 ", "served\n"},
                {"\026\003\001", "HTTP/1.1 400 ", "not HTTP\n"},
                {oversized.data, "HTTP/1.1 431 ", "16 KiB\n"}};
    struct site site = {0};
    site_start(&site);
    EACH (row, rows) {
        AUTO(text) response = hear(&site, dial(&site, row->request));
        CHECK(after_prefix(text_string(&response), row->status), "%s", text_string(&response));
        assert_string_equal(response.data + response.length - strlen(row->end), row->end);
    }
    RUN_UNTIL(&site.loop, !site.server.count);
    site_stop(&site);
}

TEST(a_client_that_ends_its_half_gets_the_whole_answer)
{
    struct site site = {0};
    site_start(&site);
    int client = dial(&site, "GET /large HTTP/1.1\r\n\r\n");
    shutdown(client, SHUT_WR);
    AUTO(text) response = hear(&site, client);
    site_stop(&site);
    assert_true(response.length > LARGE);
}

TEST(idle_connections_keep_no_one_out_and_are_dropped)
{
    struct site site = {0};
    int idle[200];
    site_start(&site);
    for (size_t i = 0; i < LENGTH(idle); i++) {
        idle[i] = dial(&site, "GET /");
        uv_run(&site.loop, UV_RUN_NOWAIT);
    }
    AUTO(text) response = hear(&site, dial(&site, "GET /a HTTP/1.1\r\n\r\n"));
    assert_contains(text_string(&response), "200 OK");
    assert_true(site.server.count < LENGTH(idle));
    RUN_UNTIL(&site.loop, !site.server.count);
    EACH (client, idle)
        close(*client);
    site_stop(&site);
}

static void ignore_call(struct http_call *call)
{
    (void)call;
}

TEST(a_call_that_fails_says_how_far_it_came)
{
    enum { CLOSED = -1, FULL = 0, SILENT = 8 }; /* the listener's backlog */
    static const struct {
        const char *start;
        int backlog;
        millis timeout, connect_timeout;
        bool unresolved, connected;
    } rows[] = {{"http://127.0.0.1", SILENT, 500, .connected = true},
                {"https://127.0.0.1", SILENT, 0, 500, .connected = true},
                {"http://127.0.0.1", FULL, 0, 100},
                {"http://127.0.0.1", CLOSED},
                /* No lookup is sent for a name with an empty label. */
                {"http://a..b", CLOSED, .unresolved = true}};
    EACH (row, rows) {
        struct site site = {0};
        struct http_client client = {0};
        struct http_call call = {.on_done = ignore_call};
        char url[64];
        int listener = reserve_port(&site.port);
        if (row->backlog != CLOSED)
            listen(listener, row->backlog);
        int queued = row->backlog == FULL ? dial(&site, "") : dup(listener);
        FORMAT(url, "%s:%d/", row->start, site.port);
        assert_true(http_client_start(&client, &(struct error){0}));

        http_send(&client, &call,
                  &(struct http_request){.url = url,
                                         .http2 = true,
                                         .timeout = row->timeout,
                                         .connect_timeout = row->connect_timeout});
        RUN_UNTIL(&client.loop, !http_call_is_busy(&call));

        CHECK(call.reply.unresolved == row->unresolved && call.reply.connected == row->connected,
              "%s, backlog %d: %s", url, row->backlog, call.reply.detail);
        if (row->timeout)
            assert_string_equal(call.local_ip, "127.0.0.1");
        http_call_clear(&call);
        http_client_stop(&client);
        close(queued);
        close(listener);
    }
}

/* Notes the table as "[names]" while it is synced, and else its last error. */
static void note_table(struct reflector *reflector)
{
    struct text *history = reflector->owner;
    text_add(history, reflector->table->synced ? "[" : reflector->table->last_error.message);
    if (reflector->table->synced) {
        FOR_EACH_OBJECT (struct object, object, reflector->table)
            text_add(history, object->name);
        text_add(history, "]");
    }
}

/* Reflects a fake API server until the table's history holds `expected`. Adds the requests that it
 * got to `requests`, which may be NULL. */
static void reflect(const char *const *script, const char *expected, struct text *requests)
{
    struct site site = {.script = script};
    struct http_client client = {0};
    AUTO(table) table = {.kind = &service_kind};
    AUTO(text) history = {0};
    char url[32];
    site_start(&site);
    FORMAT(url, "http://127.0.0.1:%d", site.port);
    assert_true(http_client_start(&client, &(struct error){0}));
    struct kube kube = {.client = &client, .url = url, .namespace = "ml"};
    struct reflector reflector = {.kube = &kube,
                                  .log = &(struct log){0},
                                  .resource = &services,
                                  .table = &table,
                                  .owner = &history,
                                  .on_change = note_table};
    reflector_start(&reflector, "labelSelector", "a=b");
    RUN_UNTIL(&site.loop,
              (uv_run(&client.loop, UV_RUN_NOWAIT),
               strstr(text_string(&history), expected) || strstr(text_string(&history), "500")));

    if (requests)
        text_add(requests, text_string(&site.requests));
    reflector_stop(&reflector);
    http_client_stop(&client);
    site_stop(&site);
    assert_contains(text_string(&history), expected);
}

#define OBJECT(name) "{'metadata':{'name':'" name "'}}"
#define PAGE(items, next) \
    "200 {'metadata':{'resourceVersion':'9','continue':'" next "'},'items':[" items "]}"

TEST(the_reflector_lists_in_pages_and_then_watches)
{
    static const char *const script[] = {PAGE(OBJECT("a"), "x/y"), PAGE(OBJECT("b"), ""),
                                         "200 {'type':'ADDED','object':" OBJECT(
                                             "c") "}\n{'type':'DELETED','object':" OBJECT("a") "}",
                                         NULL};
    AUTO(text) requests = {0};
    reflect(script, "[ab][abc][bc]", &requests);
    assert_contains(requests.data, "/api/v1/namespaces/ml/services?labelSelector=a%3Db&");
    assert_contains(requests.data, "continue=x%2Fy\n");
    assert_contains(requests.data, "resourceVersion=9\n");
}

TEST(an_expired_watch_or_page_is_listed_anew_without_complaint)
{
    static const char *const script[] = {PAGE(OBJECT("a"), ""),
                                         "200 {'type':'ERROR','object':{'code':410}}",
                                         PAGE(OBJECT("b"), "x"),
                                         "410 {}",
                                         PAGE(OBJECT("c"), ""),
                                         "200 ",
                                         NULL};
    reflect(script, "[a][c]", NULL);
}

TEST(a_list_that_is_cut_short_is_not_trusted)
{
    static const char *const script[] = {"200 {'items':[" OBJECT("a") ",", PAGE(OBJECT("b"), ""),
                                         "200 ", NULL};
    reflect(script, "not a whole list[b]", NULL);
}

TEST(a_missing_permission_is_named_with_the_rule_to_add)
{
    static const char *const script[] = {
        "403 {'message':'x cannot list resource \\'services\\'','details':{'kind':'services'}}",
        NULL};
    reflect(script, "list services in \"ml\": 403: the Role lacks services/list; add the rule",
            NULL);
}

TEST(no_other_403_is_blamed_on_the_role)
{
    static const char *const rows[][2] = {
        {"403 {'message':'policy: you cannot list resource \\'x\\'',"
         "'details':{'kind':'services','causes':[{}]}}",
         "403: policy: you cannot"},
        {"403 {'message':'webhook: you cannot list resource \\'x\\''}", "403: webhook: you cannot"},
        {"403 {'message':'quota: it cannot be','details':{'kind':'services'}}", "403: quota: it"},
        {"403 <html>", "403: no reason given"}};
    for (size_t i = 0; i < LENGTH(rows); i++)
        reflect((const char *const[]){rows[i][0], NULL}, rows[i][1], NULL);
}

int test_loop(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_server_answers_get_and_head_and_refuses_the_rest),
        cmocka_unit_test(a_client_that_ends_its_half_gets_the_whole_answer),
        cmocka_unit_test(idle_connections_keep_no_one_out_and_are_dropped),
        cmocka_unit_test(a_call_that_fails_says_how_far_it_came),
        cmocka_unit_test(the_reflector_lists_in_pages_and_then_watches),
        cmocka_unit_test(an_expired_watch_or_page_is_listed_anew_without_complaint),
        cmocka_unit_test(a_list_that_is_cut_short_is_not_trusted),
        cmocka_unit_test(a_missing_permission_is_named_with_the_rule_to_add),
        cmocka_unit_test(no_other_403_is_blamed_on_the_role),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
