/* Runs the hook, or a drain by hand, on a loop of its own, until it has a result. */
#pragma once

#include "agent/depart/hook.h"
#include "agent/ray/access.h"

struct drain_options {
    const char *host;
    int gcs_port;
    const char *node_ip; /* of this pod; NULL for the address that GCS is asked from */
    bool verbose;        /* print what keeps the node, whenever that changes */
};

/* `detail` says what was wrong with Ray, or what kept the node when the time was up. */
enum drain_result drain_and_wait(const struct hook_order *order,
                                 const struct drain_options *options, struct error *detail);
