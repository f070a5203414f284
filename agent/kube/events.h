/* Kubernetes Events about the RayCluster. A repeat adds to the count of the first, and each topic
 * has a rate of its own, so that a long rollout cannot crowd out news of the head. They are core
 * Events, since only those can have the time by which `kubectl describe` sorts. */
#pragma once

#include "agent/io/log.h"
#include "agent/kube/client.h"
#include "agent/model/world.h"

enum topic { TOPIC_HEAD, TOPIC_WORKERS, TOPIC_ACTIONS, TOPIC_WARNINGS, TOPIC_COUNT };

struct event {
    json_t *body;
    millis last_at;
    int count, sent; /* how often it has happened, and how often the server knows that it has */
};

/* The caller owns it and sets the first four fields. */
struct events {
    struct kube *kube;
    const struct log *log;
    const struct world *world;
    bool muted;

    struct error denial; /* the permission that keeps Events from being written */

    uint64_t last_name;
    struct event recent[32];
    struct event *sending;
    int sending_count;
    struct rate rates[TOPIC_COUNT];
    struct backoff backoff;
    struct kube_call call;
};

/* `note` must be sanitized, and at most 1,024 bytes. */
void events_add(struct events *events, enum topic topic, bool warning, const char *reason,
                const char *note);

/* Sends what is waiting, if it is time to. */
void events_flush(struct events *events);
void events_clear(struct events *events);
