/* Makes the checks' requests, each on its own schedule, and records what they find. */
#pragma once

#include "agent/ray/access.h"
#include "probes/health.h"
#include "probes/targets.h"

struct probe {
    struct prober *prober;
    enum check_id id;
    uv_timer_t timer;
    struct grpc_call grpc;
    struct http_call http;
    bool serving, retried;
    bool older; /* the route of an older Ray is in use */
};

/* The caller owns it and sets the first six fields. */
struct prober {
    const struct ray_access *access;
    const struct ray *ray;
    struct health *health;
    bool once; /* make one attempt at each check */
    void *owner;
    void (*on_change)(void *owner, enum check_id id); /* of a verdict or its cause */

    bool aimed;
    struct probe probes[CHECK_KUBE_API];
};

void prober_start(struct prober *prober);

/* Nothing is asked before the first of these. A check whose target moves is made again at once. */
void prober_aim(struct prober *prober, const struct target targets[CHECK_COUNT]);

/* Records a finding from elsewhere, such as kube-api's. Returns the time until the next is due. */
millis prober_record(struct prober *prober, enum check_id id, enum finding finding,
                     const char *cause);

void prober_stop(struct prober *prober);
