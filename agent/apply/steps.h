/* An action, spelled out as the requests that carry it out. Steps own all that they refer to, so
 * the world may change while they are taken. */
#pragma once

#include "agent/apply/drains.h"
#include "agent/wire/request.h"

enum step_kind {
    STEP_CONFIRM, /* the object must still have the version that the planner saw */
    STEP_ABSENT,  /* the pod must not exist */
    STEP_DRY_RUN, /* the write, as a dry run, must succeed */
    STEP_WRITE,
    STEP_DRAIN, /* no request: drains_begin() takes over */
};

struct step {
    enum step_kind kind;
    struct kube_request request;
    const struct table *table; /* where the object is reflected; NULL if nothing is awaited */
    char *name, *version;      /* the object, as the planner saw it */
    struct text query;
    struct node_drain drain;
    bool guarded; /* the pod, so that the dry run of its eviction is refused */
};

struct steps {
    struct step *items;
    size_t count;
};

void steps_make(struct steps *steps, const struct world *world, const struct action *action);
void steps_clear(struct steps *steps);

/* What the API server said to a step's request. Its strings are "" where it has none. */
struct step_answer {
    int status;          /* 0 if there was none */
    const char *version; /* of the object, or of the one in a list */
    const char *cluster; /* that the object is labelled as part of */
    const char *subject; /* the name that a refusal is about */
    struct error error;  /* unless the status is 2xx */
    bool denied;         /* that error is a permission that the Role lacks */
    millis retry_after;
};

enum step_result {
    STEP_DONE,
    STEP_RACED,
    STEP_VOID, /* a write was accepted, and changed nothing */
    STEP_FAILED,
};

/* Judges the answer, and notes in the step whether the world has a change to show for it. */
enum step_result step_conclude(struct step *step, const struct step_answer *answer);

/* Whether the world has moved past the versions that the first `count` steps were made for, where
 * it has a change to show. Since a write carries that version as its precondition, the next one is
 * the write itself, or what it lost to. */
bool steps_are_reflected(const struct steps *steps, size_t count);
