/* Asks GCS for its nodes, and keeps a `struct ray` up to date with them. */
#pragma once

#include "agent/ray/access.h"

/* The caller owns it and sets the first five fields. */
struct gcs_poller {
    const struct ray_access *access;
    struct ray *ray;
    millis timeout; /* of each call; it grows for a GCS that is slow */
    void *owner;
    void (*on_done)(void *owner);

    /* If set, only for the nodes at this address; if empty, at the one that GCS is asked from. */
    const char *address;

    struct grpc_call call;
    struct findings findings;
    size_t question, last_question;
    millis began_at, began_uptime;
};

void gcs_poll(struct gcs_poller *poller, bool with_actors, millis now);
void gcs_poller_clear(struct gcs_poller *poller);

static inline bool gcs_poller_is_busy(const struct gcs_poller *poller)
{
    return http_call_is_busy(&poller->call.http);
}
