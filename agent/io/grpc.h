/* Unary gRPC calls. */
#pragma once

#include "agent/io/http.h"
#include "agent/wire/frame.h"

/* The caller owns it and sets the first three fields. The result is in `http.reply`, where a reply
 * that was cut short or could not be decoded is OUTCOME_BROKEN. */
struct grpc_call {
    void *owner;
    void (*on_done)(struct grpc_call *call);
    field_handler *on_field; /* optional */

    struct http_call http;
    struct frame frame;
};

/* `request` gives the URL, credentials and timeout, and the encoded message as its body. */
void grpc_send(struct http_client *client, struct grpc_call *call, struct http_request request);
void grpc_call_clear(struct grpc_call *call);
