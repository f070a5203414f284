/* An action, spelled out as the requests that carry it out. Steps own all that they refer to, so
 * the world may change while they are taken. */
#pragma once

#include "agent/rollout/plan.h"
#include "agent/wire/messages.h"
#include "agent/wire/request.h"

/* A decision older than this is not acted on in Ray, where nothing carries a precondition. */
#define DECISION_LIFETIME (5 * SECOND)

/* How long a watch may take to show a write. By then Ray's own view shows any drain. */
#define WRITE_REFLECTION_TIME (10 * SECOND)

/* How long a listed name that proved to exist is left alone. */
#define STRANGER_TIME (5 * SECOND)

enum step_kind {
    STEP_CONFIRM, /* the object must still have the version that the planner saw */
    STEP_ABSENT,  /* the pod must not exist */
    STEP_DRY_RUN, /* the write, as a dry run, must succeed */
    STEP_WRITE,
    STEP_DRAIN,
};

struct step {
    enum step_kind kind;
    struct kube_request request;
    const struct table *table; /* where the object is reflected; NULL if nothing is awaited */
    char *name, *version;      /* the object, as the planner saw it */
    struct message drain;
};

struct steps {
    struct step *items;
    size_t count;
};

void steps_make(struct steps *steps, const struct world *world, const struct action *action);
void steps_clear(struct steps *steps);

/* What the API server said to a step's request. */
struct step_answer {
    int status;          /* 0 if there was none */
    const char *version; /* of the object, or "" */
    const char *subject; /* the name that a refusal is about, or "" */
};

enum step_result { STEP_DONE, STEP_RACED, STEP_FAILED };

/* Judges the answer, and notes in the step whether the world has a change to show for it. */
enum step_result step_conclude(struct step *step, struct step_answer answer);

/* Whether the world has moved past the versions that the first `count` steps were made for, where
 * it has a change to show. Since a write carries that version as its precondition, the next one is
 * the write itself, or what it lost to. */
bool steps_are_reflected(const struct steps *steps, size_t count);
