/* What the mover has seen and done inside Ray.
 *
 * It writes this as JSON to raywarden/move/report in GCS's key-value store:
 *
 *     serial          that of the order which it read before it looked
 *     awaited         the ids of actors that a mover has restarted, and that are not back
 *     restarting      their classes; no other actor of those is restarted meanwhile
 *     resuming        the training runs that are to move, until each runs again
 *     starting[]      deployments that serve, and have fewer running replicas than they want:
 *                     name, Serve's message, and the node where a new one was last placed
 *     knows_serve     that list is current
 *     head            `work`, if it was asked; and `closed`, its id once it is
 *     moved[]         the last 32 moves: serial, number, node, kind, class, count and seconds
 *     nodes[]         those whose raylet answers, each with the fields of `node_report`, and
 *       .objects      left (with no checked copy), copied and error
 *       .deployments[]  the fields of `deployment`
 *       .runs[]       the fields of `run`, with `age` in seconds; no `obstacle` until it answers
 *       .actors[]     id, class, restartable, named, tied, owner, in_use, and
 *         .kind       proxy; replica, also for an actor that ends with one; pooled, by Ray Data;
 *                     idled, if that gives it no more work, so that it must not wait for room;
 *                     helper; training, for any part of a run; or actor
 *         .room       it fits on a new worker (free), only on one that the order says to avoid
 *                     (avoided), or nowhere (none) */
#pragma once

#include "agent/base/json.h"
#include "agent/model/ray.h"

/* Where else an actor would fit. */
enum room { ROOM_UNKNOWN, ROOM_NONE, ROOM_ON_OLD_WORKER, ROOM_FREE };

/* How an actor leaves its node. */
enum way {
    WAY_RESTART,
    WAY_SERVE, /* Serve replaces it, or the replica that it belongs to */
    WAY_RUN,   /* with the restart of its training run */
    WAY_END,   /* a helper, which its library makes anew when it needs one */
};

struct actor {
    char id[33];
    char class_name[64];
    enum move kind;
    enum way way;
    enum room room;
    bool restartable, tied, owner;
    bool named;      /* if not, Ray hides some of what could make its restart fail */
    bool must_wait;  /* it, or another of its class, is being restarted */
    char in_use[96]; /* why a helper may not end yet, as words that follow its name; or empty */
};

/* A new Serve replica that does not run yet. It may be loading, or failing again and again. */
struct start {
    char deployment[64], message[200];
    struct node_id node;
    bool placed; /* on that node */
};

/* One of Serve's, as seen from a node that has a part of some replica that serves. */
struct deployment {
    char name[64];
    char id[33];         /* of the actor of one of those replicas */
    int here, homeless;  /* how many they are, and how many have no room elsewhere */
    enum room room;      /* of the others */
    bool migrating;      /* the mover knew that Serve may have placed their successors already */
    int target, serving; /* in the whole cluster; -1 until the controller has told */
    const struct start *start; /* if one is placed; else NULL */
};

/* A run of Ray Train's, or a trial of Tune's. */
struct run {
    char id[33], name[64];
    char obstacle[160];         /* why it cannot move, as words that follow its name; or empty */
    LIST(struct node_id) nodes; /* those of its workers, sorted */
    millis checkpoint_age;      /* negative if it has none */
    bool answered;
    bool hungry;  /* it reads a dataset that tasks compute */
    bool streams; /* and none that is materialized */
};

bool run_is_on(const struct run *run, const struct node_id *node);

struct node_report {
    struct node_id id;
    LIST(struct actor) actors;
    LIST(struct deployment) deployments;
    LIST(struct run) runs;
    int bundles;                      /* those that go with a replica or a run */
    int serve_drivers;                /* those that go with a replica */
    int unknown_drivers;              /* whose parent it has yet to learn */
    int objects_left, objects_copied; /* -1 unless it was told to copy them */
    bool quiet;                       /* nothing ran on the node by the time they were counted */
    char serve_error[200], actors_error[200], objects_error[200];
};

struct finished_move {
    millis serial;
    int number; /* it and `serial` give the order of events */
    struct node_id node;
    enum move kind;
    char class_name[64];
    int count;   /* 0 for an actor that did not come back */
    millis cost; /* to a training run: from its checkpoint until its new workers had started */
};

struct head_report {
    char work[240];      /* what would end with it, in words; or empty */
    bool seen;           /* the order named it */
    bool closing;        /* an order to close it may yet be obeyed */
    bool closed;         /* it takes no more jobs, which is for good ... */
    struct node_id node; /* ... as this node */
};

struct report {
    millis serial; /* the uptime of the order that it answers; 0 if there is no report */
    LIST(struct node_report) nodes; /* sorted by id */
    LIST(struct start) starts;
    LIST(struct finished_move) finished;
    struct head_report head;
    bool knows_serve;   /* so that `starts` is whole */
    bool restarting;    /* an actor has yet to come back */
    bool resuming;      /* and so has a training run */
    struct error error; /* why the mover does not report */
};

/* What it cannot read counts as not movable. */
void report_parse(struct report *report, const json_t *json);
void report_clear(struct report *report);

bool report_is_fresh(const struct report *report, millis uptime);

/* NULL if the report lacks that node, or is too old to act on. */
const struct node_report *report_of_node(const struct report *report, const struct node_id *id,
                                         millis uptime);
