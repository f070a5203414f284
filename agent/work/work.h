/* The kinds of work that a Ray node can have. Whether some can be moved is decided here alone.
 *
 * A new kind is a bit below, a row of the table in work.c, and a file with that row's functions. */
#pragma once

#include "agent/work/verdict.h"

enum work {
    WORK_UNSEEN = 1 << 0,     /* whatever its raylet has not told of */
    WORK_TASKS = 1 << 1,      /* or anything else that keeps a process or a resource busy */
    WORK_UNSETTLED = 1 << 2,  /* Ray does not call it idle, though nothing shows why */
    WORK_SUBTASKS = 1 << 3,   /* it may be waiting for some that have yet to be scheduled */
    WORK_UNHOLDABLE = 1 << 4, /* its tasks leave no room for a hold */
    WORK_OBJECTS = 1 << 5,
    WORK_OWNED = 1 << 6, /* what a finished task made is still in use */
    WORK_DRIVERS = 1 << 7,
    WORK_BUNDLES = 1 << 8,
    WORK_ACTORS = 1 << 9, /* it counts those of the next three as well */
    WORK_SERVE = 1 << 10,
    WORK_HELPERS = 1 << 11,
    WORK_TRAINING = 1 << 12,
};
#define WORK_KINDS 13

/* What Ray itself calls not idle. */
#define WORK_ACTIVITY (WORK_TASKS | WORK_UNSETTLED | WORK_OBJECTS)

/* Ray ends a draining node without waiting for these. */
#define WORK_UNAWAITED (WORK_DRIVERS | WORK_OWNED)

/* These speak against beginning a drain, but are nothing that could be lost. */
#define WORK_OMENS (WORK_UNSETTLED | WORK_SUBTASKS | WORK_UNHOLDABLE)

enum care {
    CARE_PASSING,  /* it ends by itself, so a drain can wait for it */
    CARE_LASTING,  /* it may never end */
    CARE_PRECIOUS, /* its loss reaches beyond the node, or cannot be told */
};

/* The kinds that need at least this care. */
unsigned work_needing(enum care care);

/* The kinds that Ray shows on the node. */
unsigned work_on(const struct ray_node *node);

/* The work that forbids a drain, for a last look just before it. */
struct veto {
    unsigned kinds;
    uint16_t movable[WORK_KINDS]; /* up to so many of each are let pass */
};

/* The kinds on the node that forbid it. */
unsigned work_vetoes(const struct veto *veto, const struct ray_node *node);

/* The rulings on one or more nodes, in sum. Zeroed, all is clear. */
struct judgement {
    uint16_t kinds[VERDICTS]; /* that have each verdict */
    uint8_t needs, allowed;   /* bits of `enum move` */
    enum why why;
    const char *subject, *detail;
    const struct run *run;            /* the subject, if it is one */
    const struct node_report *copies; /* if that counts the copies of its objects */
};

/* The kinds that are not clear; and the same, but for an inspection that is only awaited. */
unsigned judgement_left(const struct judgement *judgement);
unsigned judgement_seen(const struct judgement *judgement);

/* Adds the rulings on `veto->kinds`, and lets pass in `veto` what could be moved. */
void work_judge(struct judgement *judgement, struct veto *veto, struct site *site);

/* The kinds that keep a judged site open while it is the last source of a resource. A training run
 * is not among them, since it can wait for the replacement. */
unsigned work_that_needs_a_source(const struct site *site, const struct judgement *judgement);

/* Adds a move for a site that has been judged. Nothing is moved until its node drains. */
void work_evacuate(struct evacuations *moves, const struct judgement *judgement,
                   const struct site *site);
