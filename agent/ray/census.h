/* Asks GCS what the cluster has, and keeps a `struct ray` up to date with it. */
#pragma once

#include "agent/ray/access.h"

/* The caller owns it and sets the first five fields. */
struct census {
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
void census_take(struct census *census, bool tenants, millis now);
void census_clear(struct census *census);

static inline bool census_is_busy(const struct census *census)
{
    return http_call_is_busy(&census->call.http);
}
