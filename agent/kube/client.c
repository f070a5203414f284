#include "agent/kube/client.h"

#include "agent/io/system.h"
#include "agent/model/world.h"
#include "agent/wire/parse.h"

#define USUAL_TIMEOUT (10 * SECOND)

millis kube_now(const struct kube *kube)
{
    return kube->clock_offset ? uptime(kube->client) + kube->clock_offset : wall_clock();
}

/* A Date is the server's time, cut to the second, at some moment between request and answer. Each
 * one therefore bounds the offset from both sides, and the best lower bound is kept. */
static void follow_clock(struct kube *kube, const struct kube_call *call)
{
    uv_update_time(&kube->client->loop);
    millis lowest = call->http.date - uptime(kube->client);
    millis highest = call->http.date + SECOND - call->sent_at;
    if (kube->clock_offset &&
        (kube->clock_offset < lowest - CLOCK_JUMP || kube->clock_offset > highest + CLOCK_JUMP))
        kube->clock_jumped_at = call->http.date;
    if (!kube->clock_offset || kube->clock_offset < lowest || kube->clock_offset > highest)
        kube->clock_offset = lowest;
}

static void on_headers(struct http_call *http)
{
    struct kube_call *call = http->owner;
    if (http->date)
        follow_clock(call->kube, call);
    if (http->reply.status == 200 && call->on_accepted)
        call->on_accepted(call);
}

static const char *on_data(struct http_call *http, const char *data, size_t size)
{
    struct kube_call *call = http->owner;
    return call->on_data(call, data, size);
}

void kube_call_fail(struct kube_call *call, const char *why)
{
    if (call->request.resource->global)
        fail(&call->error, "%s %s: %s", call->request.verb, call->resource, why);
    else
        fail(&call->error, "%s %s in \"%s\": %s", call->request.verb, call->resource,
             call->kube->namespace, why);
}

millis kube_back_off(const struct kube_call *call, struct backoff *backoff, millis longest)
{
    millis now = uptime(call->kube->client);
    backoff_lengthen(backoff, longest, random_number(), now);
    backoff->until = MAX(backoff->until, now + call->http.retry_after);
    return backoff->until - now;
}

/* Admission answers 403 too. A policy's Status has causes and a webhook's has no details, but only
 * the words tell a quota's from the authorizer's. */
static bool is_from_authorizer(const json_t *status, const char *verb)
{
    char words[32];
    FORMAT(words, " cannot %s resource \"", verb);
    return json_at(status, "details.kind") && !json_at(status, "details.causes") &&
           strstr(json_text_at(status, "message"), words);
}

static void explain_refusal(struct kube_call *call)
{
    const struct kube_request *request = &call->request;
    const char *message = json_text_at(call->answer, "message");
    struct error why;

    /* Without a token the request was anonymous, and the Role is not to blame. */
    bool anonymous = failed(&call->token_error) && (call->status == 401 || call->status == 403);
    /* An apply that makes its object needs that right too. */
    const char *verb = is_from_authorizer(call->answer, "create") ? "create" : request->verb;
    call->denied = call->status == 403 && (anonymous || is_from_authorizer(call->answer, verb));
    if (anonymous)
        fail(&why, "%d: %s", call->status, call->token_error.message);
    else if (call->denied)
        fail(&why,
             "403: the %sRole lacks %s/%s; add the rule "
             "{apiGroups: [\"%s\"], resources: [%s], verbs: [%s]}",
             request->resource->global ? "Cluster" : "", call->resource, verb,
             request->resource->group, call->resource, verb);
    else
        fail(&why, "%d: %s", call->status, *message ? message : "no reason given");
    kube_call_fail(call, why.message);
}

static enum api_result result_of(int status)
{
    if (!status)
        return API_UNREACHABLE;
    if (status == 409)
        return API_CONFLICT;
    return status / 100 == 2 ? API_OK : API_REJECTED;
}

static void on_done(struct http_call *http)
{
    struct kube_call *call = http->owner;
    struct api_counts *counts = &call->kube->counts;
    AUTO_JSON json_t *answer = parse_whole(text_string(&http->body), http->body.length);
    text_clear(&http->body);
    call->answer = answer;
    call->status = http->reply.outcome == OUTCOME_ANSWERED ? http->reply.status : 0;
    (call->request.body ? counts->writes : counts->reads)[result_of(call->status)]++;

    if (!call->status)
        kube_call_fail(call, http->reply.detail);
    else if (call->status / 100 != 2)
        explain_refusal(call);
    call->on_done(call);
    call->answer = NULL;
}

void kube_send(struct kube *kube, struct kube_call *call, const struct kube_request *request)
{
    AUTO(text) body = {0};
    AUTO(text) token = {0};
    AUTO(text) url = text_of("%s", kube->url);
    text_truncate(&url, url.length - (url.length && url.data[url.length - 1] == '/'));
    text_add_request_target(&url, request, kube->namespace);
    if (request->body)
        text_add_json(&body, request->body);

    call->kube = kube;
    call->request = *request;
    FORMAT(call->resource, "%s%s%s", request->resource->name, request->subresource ? "/" : "",
           request->subresource ? request->subresource : "");
    call->error = call->token_error = (struct error){0};
    call->denied = false;
    call->sent_at = uptime(kube->client);
    call->http.owner = call;
    call->http.on_headers = on_headers;
    call->http.on_data = call->on_data ? on_data : NULL;
    call->http.on_done = on_done;
    if (kube->token_file)
        read_small_file(kube->token_file, &token, &call->token_error);

    const char *content_type = request->patch_type ?: "application/json";
    http_send(kube->client, &call->http,
              &(struct http_request){
                  .method = request_method(request),
                  .url = url.data,
                  .content_type = request->body ? content_type : NULL,
                  .accept = request->brief ? "application/json;as=PartialObjectMetadata;"
                                             "g=meta.k8s.io;v=v1,application/json"
                                           : "application/json",
                  .token = token.length ? token.data : NULL,
                  .body = body.data,
                  .body_size = body.length,
                  .tls.authority = kube->ca_file,
                  .timeout = request->timeout ?: USUAL_TIMEOUT,
              });
}
