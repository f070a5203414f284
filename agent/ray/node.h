/* Makes the calls that a drain's state machine asks for, of GCS or of a raylet. */
#pragma once

#include "agent/drain/drain.h"
#include "agent/ray/access.h"

/* The caller owns it and sets the first four fields. It makes one call at a time. */
struct node_client {
    const struct ray_access *access;
    void *owner;
    void (*on_answer)(struct node_client *client, const struct ray_answer *answer);
    const struct ray *ray; /* for its version */

    struct dialect dialect;
    struct grpc_call call;
    enum ray_call kind;
    struct ray_node node; /* its id, and its ip in the next field */
    char ip[46];
    struct ray_answer answer;
    struct findings findings;
};

void node_client_send(struct node_client *client, const struct drain *drain,
                      const struct ray_node *node);
void node_client_clear(struct node_client *client);
