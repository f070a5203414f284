/* Makes the calls that the mover's state machine asks for, to GCS and to the head's Jobs API. */
#pragma once

#include "agent/apply/mover.h"
#include "agent/ray/access.h"

/* The caller sets the first four fields. */
struct jobs_client {
    const struct ray_access *access;
    const struct target *dashboard;
    void *owner;
    void (*on_answer)(struct jobs_client *client, const struct mover_answer *answer);

    struct grpc_call grpc;
    struct http_call http;
    struct text report;
};

/* Makes `mover->call`. If the head has no dashboard to ask, it answers at once. */
void jobs_client_send(struct jobs_client *client, const struct mover *mover);
void jobs_client_clear(struct jobs_client *client);
