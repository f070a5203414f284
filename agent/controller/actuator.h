/* Sends what the executor and the drainer ask for, and brings them the answers. */
#pragma once

#include "agent/controller/context.h"
#include "agent/ray/caller.h"
#include "agent/rollout/executor.h"

struct actuator {
    struct context *context;
    struct journal journal;
    struct executor executor;
    struct drainer drainer;

    struct kube_call write;
    struct drain_caller callers[16];
    uv_timer_t timer; /* for the next inspection */
};

void actuator_start(struct actuator *actuator, struct context *context);

/* Call it whenever either may have something new to send. */
void actuator_send(struct actuator *actuator);

void actuator_stop(struct actuator *actuator);
