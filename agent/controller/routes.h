/* Serves the sidecar's port from a thread of its own, so that the kubelet never waits for a relist
 * or a plan. The thread sees nothing of the sidecar but its last bulletin. */
#pragma once

#include "agent/io/server.h"
#include "probes/health.h"

/* With no bulletin for this long the sidecar's loop is stuck, and /livez fails. */
#define BULLETIN_LIFETIME (30 * SECOND)

struct bulletin {
    struct health health;
    struct text metrics; /* all but those of `health` */
    json_t *waiting;     /* for /status; NULL before the first plan */
    json_t *outlook;     /* for /work; NULL unless that was asked for lately */
    millis seen_at;      /* when Ray was asked for the outlook */
    millis posted_at;    /* both by monotonic_clock() */
};

struct routes {
    uv_mutex_t mutex; /* guards the bulletin */
    struct bulletin bulletin;
    uv_async_t *bell; /* of the sidecar's loop; each request for /work rings it */

    uv_thread_t thread;
    uv_loop_t loop;
    uv_async_t stopper;
    struct server server;
};

/* `health` is the first bulletin. On failure there is nothing to stop. */
bool routes_start(struct routes *routes, const char *address, const struct health *health,
                  uv_async_t *bell, struct error *error);
void routes_stop(struct routes *routes);

/* Takes what the bulletin holds, and sets `posted_at`. */
void routes_post(struct routes *routes, const struct bulletin *bulletin);
