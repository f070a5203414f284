/* An action, spelled out as the requests that carry it out. Steps own all that they refer to, so
 * the world may change while they are taken. */
#pragma once

#include "agent/kube/request.h"
#include "agent/ray/messages.h"
#include "agent/rollout/plan.h"

enum step_kind {
    STEP_CONFIRM,  /* the object must still have the version that the planner saw */
    STEP_ABSENT,   /* the pod must not exist */
    STEP_REHEARSE, /* the write, as a dry run, must succeed */
    STEP_WRITE,
    STEP_DRAIN,
};

struct step {
    enum step_kind kind;
    struct kube_request request;
    const struct table *table; /* where the object is reflected */
    char *name, *version;      /* the object, as the planner saw it */
    struct message drain;
};

struct steps {
    struct step *items;
    size_t count;
};

void steps_make(struct steps *steps, const struct world *world, const struct action *action);
void steps_clear(struct steps *steps);

/* Whether the world has moved past the version that the step was made for. Since a write carries
 * that version as its precondition, the next one is the write itself, or what it lost to. */
bool step_is_reflected(const struct step *step);
