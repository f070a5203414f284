/* Carries out the planner's writes, one action at a time, and holds the next back until the world
 * shows the last. */
#pragma once

#include "agent/controller/context.h"
#include "agent/rollout/account.h"
#include "agent/rollout/steps.h"

/* An action that must wait, so that one which keeps failing does not hold up the others. */
struct setback {
    enum action_kind kind;
    char *group;
    struct backoff backoff;
    struct error error; /* empty if it only lost a race, or is being paced */
    bool denied;
};

struct executor {
    struct context *context;
    struct action_counts *counts;
    LIST(struct setback) setbacks;
    json_t *strangers; /* listed names that the world lacks, and when each last proved to exist */

    struct steps steps; /* of the action under way */
    size_t next;        /* the step being taken; those before it have ended */
    bool ended;
    millis began_at, ended_at; /* by the loop's clock */
    struct account account;
    struct kube_call call;
    struct grpc_call drain;
    bool accepted;
};

void executor_start(struct executor *executor, struct context *context,
                    struct action_counts *counts);
void executor_stop(struct executor *executor);

/* Whether an action is under way, or the world does not show it yet. A plan made meanwhile must
 * not be run. */
bool executor_is_busy(struct executor *executor);

/* Begins the plan's most urgent action that is not waiting. */
void executor_run(struct executor *executor, const struct plan *plan);

/* Why an action that is still wanted has failed, or NULL. */
const struct setback *executor_obstacle(const struct executor *executor);
