/* Calls to the API server, and its clock. */
#pragma once

#include "agent/base/pace.h"
#include "agent/io/http.h"
#include "agent/wire/request.h"

/* The caller sets the first five fields. The files may be NULL, and may rotate. */
struct kube {
    struct http_client *client;
    const char *url, *token_file, *ca_file, *namespace;

    millis clock_offset; /* the server's clock less the loop's; 0 before its first answer */
    millis clock_jumped_at;
    struct api_counts counts;
};

/* The caller owns it and sets the first four fields, as for an http_call. */
struct kube_call {
    void *owner;
    void (*on_done)(struct kube_call *call);
    void (*on_accepted)(struct kube_call *call); /* optional: a 200's headers have come */
    const char *(*on_data)(struct kube_call *call, const char *data, size_t size);

    /* The result: */
    int status;     /* 0 without a whole answer, when a write may or may not have been made */
    json_t *answer; /* NULL if it went to on_data, or is not JSON; lives until on_done returns */
    struct error error; /* empty after a 2xx */
    bool denied;        /* the error is a permission that the Role lacks */

    struct http_call http;
    struct kube *kube;
    struct kube_request request; /* its strings, other than constants, are gone */
    char resource[64];           /* as a Role names it */
    struct error token_error;
    millis sent_at;
};

void kube_send(struct kube *kube, struct kube_call *call, const struct kube_request *request);

/* Sets the call's error, with what was asked for as its context. */
void kube_call_fail(struct kube_call *call, const char *why);

/* Lengthens the backoff of a failed call, at least to its Retry-After. Returns the wait. */
millis kube_back_off(const struct kube_call *call, struct backoff *backoff, millis longest);

/* The time by the API server's clock, which sets every timestamp that raywarden compares. It is
 * never ahead, and at most about a second behind. Until the server answers it is the wall clock. */
millis kube_now(const struct kube *kube);
