/* What the sidecar's parts share. */
#pragma once

#include "agent/cluster/step.h"
#include "agent/kube/events.h"
#include "agent/ray/access.h"
#include "status/metrics.h"

struct sidecar_options {
    const char *cluster, *namespace, *pod, *listen, *ray_host;
    const char *kube_url, *kube_token_file, *kube_ca_file, *log_format;
    const char *lease; /* if set, raywarden is attached, and `pod` is not the head */
    bool dry_run, node_notices, no_state;
    const struct signs *signs;
};

struct context {
    const struct sidecar_options *options;
    struct log log;
    struct http_client client;
    struct kube kube;
    struct ray_access ray;
    struct events events;
    struct world world;
    struct health health;
    struct warden warden;

    /* Asks for the next reconciliation to be soon. It never calls back at once. */
    void (*wake)(struct context *context);
};
