/* Drains workers that are going anyway. These drains race with the kubelet, so they wait neither
 * for the API server nor for each other. Where that race is lost, it reports the work. */
#pragma once

#include "agent/controller/context.h"
#include "agent/rollout/account.h"

struct drain_slot {
    struct drainer *drainer;
    struct grpc_call call;
    struct account account;
    bool again;
};

struct drainer {
    struct context *context;
    struct action_counts *counts;
    json_t *sent; /* by node id, when each was last asked to drain, while it still looks open */
    struct drain_slot slots[16];
    struct losses losses;
};

void drainer_start(struct drainer *drainer, struct context *context, struct action_counts *counts);
void drainer_run(struct drainer *drainer, const struct plan *plan);
void drainer_stop(struct drainer *drainer);
