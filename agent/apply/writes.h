/* The planner's writes as a state machine: one action at a time, with the next held back until the
 * world shows the last. The caller sends what writes_request() gives, and brings the answer to
 * writes_conclude(). Instants are the world's uptime. */
#pragma once

#include "agent/apply/steps.h"
#include "agent/base/pace.h"

/* An action that must wait, so that one which keeps failing does not hold up the others. */
struct setback {
    enum action_kind kind;
    char *group;
    char *pod; /* if the action is the retry for that pod alone; else "" */
    struct backoff backoff;
    struct error error; /* empty if it only lost a race, or is being paced */
    bool denied;
};

/* The caller sets the first four fields. */
struct writes {
    struct world *world;
    struct drains *drains;
    struct journal *journal;
    uint64_t random;

    LIST(struct setback) setbacks;
    json_t *strangers; /* listed names that the world lacks, and when each last proved to exist */

    struct steps steps; /* of the action under way */
    size_t next;        /* the step being taken; those before it have ended */
    bool acting, sent;
    millis began_at, ended_at;
    millis throttled_until; /* by a Retry-After, which is about the client and not the action */
    struct entry action;
    char *retried_pod;
};

/* Whether an action is under way, or the world does not show it yet. A plan made meanwhile must
 * not be run. */
bool writes_are_busy(struct writes *writes);

/* Begins the plan's most urgent action that is not waiting, and returns it; or NULL. */
const struct action *writes_run(struct writes *writes, const struct plan *plan);

/* The request to send now, or NULL. Each is given once. */
const struct kube_request *writes_request(struct writes *writes);
void writes_conclude(struct writes *writes, const struct step_answer *answer);

/* Why an action that is still wanted has failed, or NULL. The guard's hold up no rollout. */
const struct setback *writes_obstacle(const struct writes *writes, bool of_guard);

void writes_clear(struct writes *writes);
