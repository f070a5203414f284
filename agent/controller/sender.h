/* Sends what the writes, the drains, the mover and the Lease ask for, and brings them the answers.
 */
#pragma once

#include "agent/controller/context.h"
#include "agent/ray/jobs.h"
#include "agent/ray/node.h"

struct sender {
    struct context *context;
    struct warden *warden;
    struct kube_call write, lease;
    struct error lease_error; /* of the last request for it */
    struct node_client nodes[16];
    struct jobs_client jobs;
    uv_timer_t timer; /* for the next inspection, order or renewal */
};

void sender_start(struct sender *sender, struct context *context);

/* Call it whenever one of them may have something new to send. */
void sender_send(struct sender *sender);

void sender_stop(struct sender *sender);
