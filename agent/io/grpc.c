#include "agent/io/grpc.h"

static const char *on_data(struct http_call *http, const char *data, size_t size)
{
    struct grpc_call *call = http->owner;
    return frame_feed(&call->frame, data, size, call->on_field, call->owner);
}

static void on_done(struct http_call *http)
{
    struct grpc_call *call = http->owner;
    struct reply *reply = &http->reply;
    bool whole =
        http->has_grpc_status && (reply->grpc_status != GRPC_OK || frame_is_whole(&call->frame));
    if (reply->outcome == OUTCOME_ANSWERED && reply->status == 200 && !whole) {
        reply->outcome = OUTCOME_BROKEN;
        reply->detail = "the answer was cut short";
    }
    frame_clear(&call->frame);
    call->on_done(call);
}

void grpc_send(struct http_client *client, struct grpc_call *call, struct http_request request)
{
    AUTO(text) body = {0};
    text_add_frame(&body, request.body, request.body_size);
    request.method = "POST";
    request.content_type = "application/grpc";
    request.body = body.data;
    request.body_size = body.length;
    request.http2 = true;

    frame_clear(&call->frame);
    call->http.owner = call;
    call->http.on_data = on_data;
    call->http.on_done = on_done;
    http_send(client, &call->http, &request);
}

void grpc_call_clear(struct grpc_call *call)
{
    http_call_clear(&call->http);
    frame_clear(&call->frame);
}
