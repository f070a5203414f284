/* Observes Kubernetes: finds the cluster that the pod belongs to, and reflects its objects. */
#pragma once

#include "agent/controller/context.h"
#include "agent/kube/reflector.h"

enum {
    WATCH_CLUSTER,
    WATCH_PODS,
    WATCH_SERVICES,
    WATCH_PDBS,
    WATCH_NODES,
    WATCH_RAY_SERVICE,
    WATCH_COUNT
};

struct watcher {
    struct context *context;
    struct reflector reflectors[WATCH_COUNT];
    char *cluster;                   /* its name, once that is known */
    millis started_at, recovered_at; /* by the loop's clock */
    bool was_failing;

    struct kube_call lookup; /* of the own pod */
    struct backoff backoff;
    uv_timer_t timer;
};

void watcher_start(struct watcher *watcher, struct context *context);
void watcher_stop(struct watcher *watcher);

/* Whether the first lists have ended, one way or the other, or have had their time. */
bool watcher_has_looked(const struct watcher *watcher);

/* Whether the watches are coming back from an outage, when the world is only partly true. */
bool watcher_is_recovering(const struct watcher *watcher);

/* Returns false while a watch is in trouble, and says what that is. */
bool watcher_is_well(const struct watcher *watcher, struct error *error);

void watcher_add_metrics(const struct watcher *watcher, struct text *page);
