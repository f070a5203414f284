/* An HTTP client: libcurl, driven by a libuv loop. TLS is always verified, and neither redirects
 * nor proxies from the environment are followed. */
#pragma once

#include <curl/curl.h>
#include <uv.h>

#include "agent/base/error.h"
#include "agent/base/time.h"
#include "agent/model/reply.h"

struct http_client {
    uv_loop_t loop; /* which the rest of the program runs on too */
    CURLM *multi;
    uv_timer_t timer;
    const char *unix_socket; /* if set after the start, every request goes there */
};

/* Paths of PEM files, read anew for each connection. Each may be NULL. */
struct tls_files {
    const char *authority, *certificate, *key;
};

struct http_request {
    const char *method; /* NULL for GET */
    const char *url;
    const char *content_type, *accept, *token; /* each may be NULL */
    const void *body;
    size_t body_size;
    struct tls_files tls;
    bool http2;
    millis timeout;
    millis connect_timeout; /* optional; it covers the name's lookup and the TLS handshake */
};

/* One request at a time. The caller owns it, sets the first five fields, and may send it again,
 * from on_done too. No callback is ever made from within http_send(). */
struct http_call {
    void *owner;
    void (*on_done)(struct http_call *call);
    /* Optional: the status and headers have come. */
    void (*on_headers)(struct http_call *call);
    /* Optional: takes the body of a 200 as it comes. To end the call, returns why. */
    const char *(*on_data)(struct http_call *call, const char *data, size_t size);
    /* Optional: it is made so often that a cleartext HTTP/2 connection is worth keeping. */
    bool frequent;

    struct reply reply;
    struct text body; /* what on_data did not take, up to 8 MiB */
    millis date;      /* the Date header, or 0 */
    millis retry_after;
    bool has_grpc_status;
    double seconds;    /* that it took */
    char local_ip[46]; /* from which the request was sent; empty if it was not */

    struct http_client *client; /* while it is under way */
    CURL *easy;
    struct curl_slist *headers;
};

/* `client` must be zeroed. On failure there is nothing to stop. */
bool http_client_start(struct http_client *client, struct error *error);

/* Every call must have been cleared first, and every other handle of the loop closed. */
void http_client_stop(struct http_client *client);

/* The loop's clock, which never jumps. */
static inline millis uptime(const struct http_client *client)
{
    return (millis)uv_now(&client->loop);
}

static inline void timer_init(uv_timer_t *timer, struct http_client *client, void *owner)
{
    uv_timer_init(&client->loop, timer);
    timer->data = owner;
}

/* Nothing in `request` need outlive this function. */
void http_send(struct http_client *client, struct http_call *call,
               const struct http_request *request);

/* Abandons the request, if one is under way, and frees all that the call holds. */
void http_call_clear(struct http_call *call);

static inline bool http_call_is_busy(const struct http_call *call)
{
    return call->client != NULL;
}

/* Adds "HOST:PORT", with brackets around an IPv6 address. */
void text_add_address(struct text *text, const char *host, int port);
