/* Asks GCS what the cluster has, and keeps a `struct ray` up to date with it. */
#pragma once

#include "agent/ray/access.h"

/* The caller owns it and sets the first five fields. */
struct gcs_poller {
    const struct ray_access *access;
    struct ray *ray;
    millis timeout; /* of each call */
    void *owner;
    void (*on_done)(void *owner);

    struct grpc_call call;
    struct findings findings;
    size_t question, last_question;
    millis began_at;
};

/* Asks for the nodes, and with `tenants` also for actors, placement groups and drivers. */
void gcs_poll(struct gcs_poller *poller, bool tenants, millis now);
void gcs_poller_clear(struct gcs_poller *poller);

static inline bool gcs_poller_is_busy(const struct gcs_poller *poller)
{
    return http_call_is_busy(&poller->call.http);
}
