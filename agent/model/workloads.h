/* What a raylet says is on its node. GCS knows neither what a process owns nor what is reserved.
 *
 * GCS's tables of jobs and placement groups are never pruned. So the sidecar reads only the first,
 * and only when the head's drivers have changed. */
#pragma once

#include "agent/base/time.h"

/* A hold is a placement group bundle that reserves next to nothing. It keeps a draining node alive,
 * which Ray itself does neither for a task's result nor for an owner or a driver. The second kind
 * is for a node whose memory is all taken. A GCS that restarts has the raylet drop those two, so
 * with fault tolerance the third is added, as a placement group of GCS's own. These are bits. */
enum hold { HOLD_MEMORY = 1, HOLD_NODE = 2, HOLD_GROUP = 4 };

/* GCS crashes if a placement group names a job that it does not know. All zeros are none. */
struct job_id {
    uint8_t bytes[4];
};

static inline bool is_job(struct job_id job)
{
    return job.bytes[0] | job.bytes[1] | job.bytes[2] | job.bytes[3];
}

/* The deadline of a drain that has none. It is the year 2100. */
#define DISTANT_DEADLINE ((millis)4102444800000)

struct raylet_resources {
    millis deadline; /* of its drain, which GCS tells; 0 for none */
    int bundles;     /* other than holds */
    uint8_t holds;   /* those that are there, even if they were never committed */
    uint8_t room;    /* those that could be placed */
    bool held;       /* by a committed one */
    bool shared;     /* some bundle is not the first of its group */
    bool occupied;   /* some bundle is, by a task or an actor, even one that is only starting */
    bool draining, idle, in_use, objects;
};

struct raylet_processes {
    int tasks, actors, drivers;
    int owned_objects, owned_actors, owned_tasks; /* made by tasks, running or finished */
    int stored_objects, stored_mebibytes;         /* in the memory of its object store */
    bool outlive_task;                            /* some of those belong to no running task */
    bool awaited; /* some are unfinished tasks, or belong to a running task as results do */
    bool called;  /* an actor is in a call */
    unsigned driver_marks; /* it changes when the drivers do */
    unsigned calls;        /* that its actors have ever begun; it wraps */
    struct job_id job;     /* of a process at work, which could make a placement group itself */
    uint64_t task_marks;   /* a bit for each running task, the same for as long as that runs */
};

/* Its instants are uptimes. */
struct workloads {
    struct raylet_resources resources;
    struct raylet_processes processes;
    millis seen_at;                      /* when the raylet was asked */
    millis stirred_at;                   /* when a drain was last on its way to the node */
    char *error;                         /* why the raylet did not tell, or NULL */
    millis tasks_seen_at, calls_seen_at; /* the last inspection that showed any */
    int dashboard_drivers;               /* of a head's, those that are no user's ... */
    unsigned driver_marks;               /* ... as of these */
    uint64_t lasting_marks;              /* of the tasks that every inspection has shown ... */
    millis lasting_since;                /* ... since this one ... */
    int lasting_looks;                   /* ... which are so many */
};
