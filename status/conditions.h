/* What raywarden's conditions should say, and the whole list of the workers that they name. */
#pragma once

#include "probes/health.h"
#include "status/words.h"

#define HEAD_CONDITION "HeadServicesReady"
#define JOINED_CONDITION "WorkersJoined"
#define ROLLOUT_CONDITION "WorkersUpToDate"
#define DRAINING_CONDITION "WorkersDraining"

enum condition_id {
    CONDITION_HEAD,
    CONDITION_JOINED,
    CONDITION_UP_TO_DATE,
    CONDITION_DRAINING,
    CONDITION_COUNT,
};

/* The longest message, at any size of cluster. It is also the most that an Event can carry. */
#define MESSAGE_LIMIT 1024

struct condition {
    const char *type;
    const char *status; /* NULL while there is no news: the stored condition then stays */
    const char *reason;
    struct text message;
    bool alarming;
};

struct conditions {
    struct condition all[CONDITION_COUNT];
};

/* `obstacle` is why the planner's actions are failing, or "". */
void conditions_make(struct conditions *conditions, const struct world *world,
                     const struct health *health, const struct plan *plan, const char *obstacle);
void conditions_clear(struct conditions *conditions);

/* A new array with `pod` and `waitsFor`, for up to MAX_WAITING workers with each kind of wait. */
#define MAX_WAITING 100
json_t *waiting_workers(const struct plan *plan, const struct ray *ray);
