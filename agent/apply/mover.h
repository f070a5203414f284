/* The mover's job, as a state machine: it runs while the plan has moves, and is then deleted.
 *
 *     put the order --> get the report --> if none comes: get the job --> submit, stop or delete it
 *
 * A submission takes three calls, as with Ray's own client: the mover's package is pinned, so that
 * the end of the last job cannot delete it, then uploaded, and then named in the job.
 *
 * The order is JSON, at raywarden/move/order in GCS's key-value store:
 *
 *     serial, end   the mover ends if `end` is true, or `serial` has not changed for 60 s
 *     watch         ask Serve which replicas are starting, even if no node below has any
 *     head          say what would end with the head of this `id`: all, unless it `survives`; with
 *                   `close`, have it refuse jobs if that is nothing, and then end
 *     avoid         the ids of old workers' nodes, on which moved work should not land
 *     nodes[]       by priority, each with its `id`; one that is not draining is only looked at
 *       .room       say whether its actors fit elsewhere
 *       .serve      have Serve leave it, by this deadline in Unix ms
 *       .stop       by the id of a replica, how many must go on serving if those of its deployment
 *                   on this node are stopped now
 *       .training   by this deadline in Unix ms, restart ...
 *       .runs       ... these runs: at the next checkpoint if true, else at the last that fits
 *       .restart    restart these actors, or end them if they are helpers
 *       .hurry      they are about to be killed, so do not wait for their turn
 *       .objects    copy its objects
 *       .quiet      nothing runs on it, which the report repeats
 *
 * The mover ends by itself when the orders stop, so nothing here need survive a crash. The caller
 * asks mover_next() for a call, makes it, and gives the answer to mover_conclude(). Instants are
 * uptimes. */
#pragma once

#include "agent/apply/journal.h"
#include "agent/base/pace.h"
#include "agent/model/names.h"

enum mover_call {
    MOVER_NO_CALL,
    MOVER_PUT_ORDER, /* of GCS's key-value store, like the next */
    MOVER_GET_REPORT,
    MOVER_GET_JOB, /* of the Jobs API, like the rest */
    MOVER_PIN_PACKAGE,
    MOVER_PUT_PACKAGE,
    MOVER_SUBMIT_JOB,
    MOVER_STOP_JOB,
    MOVER_DELETE_JOB,
};

struct mover_answer {
    const char *error;  /* NULL if the call was answered */
    int status;         /* the Jobs API's */
    const json_t *body; /* the report or the job; NULL if there is none */
};

/* The caller sets the first three fields. */
struct mover {
    struct world *world; /* whose report it keeps */
    struct journal *journal;
    bool dry_run; /* it runs nothing */

    json_t *order;        /* what MOVER_PUT_ORDER puts; NULL while no job is wanted or left */
    enum mover_call call; /* being made */
    bool needed, ending;  /* with neither, it lingers */
    millis due_at;        /* of the next call */
    millis began_at, needed_at, heard_at, job_seen_at, submitted_at;
    millis closing_serial;  /* of the last order to close the head */
    millis over_since;      /* when the job was first seen to have ended */
    struct backoff backoff; /* between submissions, since GCS remembers every job */
    millis told_serial;     /* of the last finished move that was told, like the next */
    int told_number;
};

void mover_follow(struct mover *mover, const struct plan *plan);

/* Stops the orders, and leaves the job to end by itself or to obey another raywarden. */
void mover_clear(struct mover *mover);

/* The call to make now, if any. Otherwise the next is at `due_at`, if there is an order. */
enum mover_call mover_next(struct mover *mover);

/* Returns the call that follows at once, if any. */
enum mover_call mover_conclude(struct mover *mover, const struct mover_answer *answer);
