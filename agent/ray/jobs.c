#include "agent/ray/jobs.h"

#include "agent/mover/mover_package.h"
#include "agent/wire/parse.h"

#define JOBS "/api/jobs/"
#define PACKAGE "/api/packages/gcs/" MOVER_PACKAGE_NAME
#define ORDER_KEY "raywarden/move/order"
#define REPORT_KEY "raywarden/move/report"

/* Without that resource, a cluster may be set to run a job's driver on a worker. */
static const char job[] = "{\"submission_id\": \"" MOVER_JOB "\","
                          "\"entrypoint\": \"python -m raywarden_mover\","
                          "\"entrypoint_resources\": {\"node:__internal_head__\": 0.001},"
                          "\"runtime_env\": {\"py_modules\": [\"gcs://" MOVER_PACKAGE_NAME "\"]}}";

static const struct {
    const char *method, *path, *content_type;
    const void *body;
    size_t body_size;
} calls[] = {
    [MOVER_PUT_ORDER] = {.path = KEY_STORE "InternalKVPut"},
    [MOVER_GET_REPORT] = {.path = KEY_STORE "InternalKVGet"},
    [MOVER_GET_JOB] = {"GET", JOBS MOVER_JOB},
    [MOVER_PIN_PACKAGE] = {"GET", PACKAGE},
    [MOVER_PUT_PACKAGE] = {"PUT", PACKAGE, "application/zip", mover_package, sizeof mover_package},
    [MOVER_SUBMIT_JOB] = {"POST", JOBS, "application/json", job, sizeof job - 1},
    [MOVER_STOP_JOB] = {"POST", JOBS MOVER_JOB "/stop"},
    [MOVER_DELETE_JOB] = {"DELETE", JOBS MOVER_JOB},
};

static bool on_field(void *owner, const uint8_t *field, size_t size)
{
    struct jobs_client *client = owner;
    return decode_value(&client->report, field, size);
}

static void on_grpc_done(struct grpc_call *call)
{
    struct jobs_client *client = call->owner;
    struct error error;
    AUTO_JSON json_t *body = parse_whole(text_string(&client->report), client->report.length);
    text_clear(&client->report);
    client->on_answer(
        client, &(struct mover_answer){ray_call_succeeded(call, &error) ? NULL : error.message,
                                       .body = body});
}

static void on_http_done(struct http_call *call)
{
    struct jobs_client *client = call->owner;
    const struct reply *reply = &call->reply;
    AUTO_JSON json_t *body = parse_whole(text_string(&call->body), call->body.length);
    text_clear(&call->body);
    client->on_answer(
        client, &(struct mover_answer){reply->outcome == OUTCOME_ANSWERED ? NULL : reply->detail,
                                       reply->status, body});
}

static void ask_gcs(struct jobs_client *client, const struct mover *mover)
{
    bool put = mover->call == MOVER_PUT_ORDER;
    AUTO(text) order = {0};
    AUTO(text) request = {0};
    if (put)
        text_add_json(&order, mover->order);
    text_add_key_request(&request, put ? ORDER_KEY : REPORT_KEY, order.data);
    client->grpc.owner = client;
    client->grpc.on_field = put ? NULL : on_field;
    client->grpc.on_done = on_grpc_done;
    ray_send_grpc(client->access, &client->grpc, client->access->gcs_port, calls[mover->call].path,
                  request.data, request.length, 10 * SECOND);
}

static void ask_dashboard(struct jobs_client *client, enum mover_call call)
{
    const struct target *dashboard = client->dashboard;
    if (dashboard->off) {
        client->on_answer(client, &(struct mover_answer){dashboard->off});
        return;
    }
    struct http_request request = {calls[call].method,
                                   calls[call].path,
                                   calls[call].content_type,
                                   .body = calls[call].body,
                                   .body_size = calls[call].body_size,
                                   .timeout = 20 * SECOND};
    client->http.owner = client;
    client->http.on_done = on_http_done;
    struct ray_access access = ray_access_to(client->access, dashboard);
    ray_send_http(&access, &client->http, dashboard->port, true, request);
}

void jobs_client_send(struct jobs_client *client, const struct mover *mover)
{
    if (calls[mover->call].method)
        ask_dashboard(client, mover->call);
    else
        ask_gcs(client, mover);
}

void jobs_client_clear(struct jobs_client *client)
{
    grpc_call_clear(&client->grpc);
    http_call_clear(&client->http);
    text_clear(&client->report);
}
