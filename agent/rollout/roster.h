/* The cluster's workers: each pod joined with its group and its Ray nodes. */
#pragma once

#include "agent/model/world.h"
#include "agent/rollout/drain.h"

/* How long after a drain was sent GCS is sure to show it. */
#define SETTLING_TIME (3 * SECOND)

enum phase {
    PHASE_STARTING,    /* no living node, but one may still appear */
    PHASE_SCHEDULABLE, /* a living node takes work */
    PHASE_DRAINING,    /* its living nodes take none */
    PHASE_DEAD,        /* no living node, and none is coming: nothing runs on it */
};

/* Why a worker is to be replaced. */
enum cause { CAUSE_NONE, CAUSE_TEMPLATE, CAUSE_REPLACE, CAUSE_RESTART, CAUSE_CORDON };

enum inspection {
    INSPECTION_NONE,
    INSPECTION_ROUTINE,
    INSPECTION_URGENT, /* a decision waits for it */
};

struct worker {
    const struct pod *pod;
    const struct group *group; /* NULL if the spec no longer has it */
    struct ray_nodes nodes;    /* the living ones */
    enum phase phase;
    bool lost;             /* its present container had a node, which has died */
    bool stirred;          /* a drain may be on its way to it, which GCS would not show yet */
    bool listed;           /* in its own group's workersToDelete */
    bool pending_deletion; /* it, or a pod of its replica, is listed or Terminating */

    /* Once a plan is made: */
    bool kept;   /* it is due, but stays schedulable for the work on it */
    bool forced; /* its drain has timed out, and on-timeout is force */
    enum cause cause;
    enum inspection inspection; /* whether the drainer is to follow its nodes ... */
    struct drain_order order;   /* ... and to what end */
    millis until;               /* when its drain times out or it is killed; 0 if never */
};

/* For people: "its template changed". */
const char *cause_name(enum cause cause);

/* A slice of the roster, or the whole of it. */
struct workers {
    struct worker *items; /* sorted by group, then replica */
    size_t count;
};

/* The roster points into `world`, and holds until that changes. */
void roster_build(struct workers *roster, const struct world *world);

struct workers workers_of_group(struct workers roster, const struct group *group);

/* Takes the first replica off the front of `workers`. It is empty when they are. */
struct workers workers_take_replica(struct workers *workers);

/* Whether it takes no more work, or is about to. */
bool worker_is_leaving(const struct worker *worker);

/* Whether it drains, or is Terminating with a living node, which its hook then holds. */
bool worker_is_draining(const struct worker *worker);

/* Whether its drain must be put off, for a node that ray_node_is_newborn(). */
bool worker_is_newborn(const struct worker *worker, millis now);

/* The bits of `enum work` on its nodes, and the same in words. */
unsigned worker_work(const struct worker *worker);
void text_add_worker_work(struct text *text, const struct worker *worker);
