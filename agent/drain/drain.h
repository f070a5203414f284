/* The drain of one Ray node, as a state machine. The sidecar, the hook and `raywarden drain` each
 * run it, and may do so for one node at the same time: all that it knows it reads from Ray.
 *
 *     inspect --> hold --> drain --> inspect until only the hold is left --> release --> dead
 *
 * Even an idle node is held, since in the moment before its drain a task can make it an owner.
 * The caller asks drain_next() for a call, makes it, and gives the answer to drain_conclude().
 * Instants are uptimes. */
#pragma once

#include "agent/work/work.h"

/* What puts off the drain of a resource's last source, even if that is going anyway. */
#define LAST_SOURCES_WORK (WORK_SUBTASKS | WORK_DRIVERS)

enum drain_goal {
    GOAL_INSPECT, /* only look, and release a hold that has done its job or was forgotten */
    GOAL_CHOSEN,  /* drain it unless it has certain work, and then give up */
    GOAL_ANYWAY,  /* it is going: hold it at once, and put the drain off while it has that work */
};

/* The note in GCS's key-value store that tells a pod's hook to wait no more. */
enum note { NOTE_AS_IT_IS, NOTE_DISMISS, NOTE_WITHDRAW };

struct drain_order {
    enum drain_goal goal;
    struct veto veto;
    unsigned may_lose; /* the bits of `enum work` that the hold does not wait for */
    enum note note;
    bool frees_bundles; /* once they are stranded */
    bool dry_run;       /* with GOAL_INSPECT: release nothing */
    millis deadline;    /* to tell Ray, as an instant of its own; 0 for none */
    const char *cause;  /* for people; a constant */
};

enum ray_call {
    CALL_NONE,
    CALL_GET_NODE, /* of GCS, like the next nine */
    CALL_GET_JOBS,
    CALL_GET_ACTORS,
    CALL_GET_DEADLINE,
    CALL_PUT_NOTE,
    CALL_TAKE_NOTE,
    CALL_CONFIRM_NODE, /* a GCS that lists it knows the jobs that run there */
    CALL_CREATE_GROUP, /* of HOLD_GROUP */
    CALL_REMOVE_GROUP,
    CALL_DRAIN,
    CALL_GET_RESOURCES, /* of the raylet, like the rest */
    CALL_GET_PROCESSES,
    CALL_PREPARE_HOLD,
    CALL_COMMIT_HOLD,
    CALL_RELEASE_HOLD,
    CALL_FREE_BUNDLES, /* all but the hold; it would kill whatever runs in them */
};

static inline bool is_call_of_gcs(enum ray_call call)
{
    return call < CALL_GET_RESOURCES;
}

/* For messages: "ask GCS to drain", which the pod's name follows. */
const char *drain_call_purpose(enum ray_call call);

struct ray_answer {
    const char *error; /* NULL if the call succeeded; then the field for that call is filled */
    bool accepted;
    const struct ray_node *node; /* NULL if GCS does not list it */
    millis deadline;
    int dashboard_drivers, starting_actors;
    struct raylet_resources resources;
    struct raylet_processes processes;
};

/* Zeroed, it inspects at once. The caller may change the first two fields at any time. */
struct drain {
    struct drain_order order;
    bool fault_tolerant; /* the node would outlive a restart of GCS */
    enum ray_call call;  /* the one to make, or being made; none between two inspections */
    enum hold hold;      /* that the call is about */

    millis began_at, ended_at; /* of the last inspection, with all that followed from it */
    bool hurried;              /* the next should follow soon */
    struct raylet_resources resources;
    int starting_actors; /* in this inspection: those that the raylet does not show yet */
    bool gcs_agrees;     /* in this inspection: it knows of the drain, and of no work */
    bool gcs_silent;
    bool was_open;       /* the node, when this inspection began */
    bool knows_deadline; /* GCS has told that of `resources` */
    enum note noted;     /* what is known to have been done about the note ... */
    millis noted_at;     /* ... and when that was last tried */
    bool grouped;        /* HOLD_GROUP has been asked for or seen, and not removed since */
    bool failed;         /* a hold, a drain or a release has */
    millis quiet_since, held_since, ungrouped_since, stranded_since, failing_since;
};

enum drain_news {
    DRAIN_NO_NEWS,
    DRAIN_BEGUN,    /* Ray has accepted the drain of a node that took work until now */
    DRAIN_DECLINED, /* the chosen node has work that forbids its drain */
    DRAIN_FAILED,   /* a hold, a drain or a release did, as the answer says */
};

/* When the next inspection is due, if they are to be `period` apart. */
millis drain_due_at(const struct drain *drain, const struct ray_node *node, millis period);

/* Begins an inspection, and returns its first call. */
enum ray_call drain_next(struct drain *drain, const struct ray_node *node, millis now);

/* Notes in `node` what was learned, and sets `drain->call` to the call that follows at once. A
 * chosen drain that has been begun or declined turns into GOAL_INSPECT. */
enum drain_news drain_conclude(struct drain *drain, struct ray_node *node,
                               const struct ray_answer *answer, millis now);

/* Notes that a drain is on its way to the node. */
void drain_stir(struct ray_node *node, millis now);
