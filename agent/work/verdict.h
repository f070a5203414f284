/* What the kinds of work share: the site that each judges, and the ruling that it gives. */
#pragma once

#include "agent/model/report.h"
#include "agent/model/settings.h"

/* From best to worst for a departure. */
enum verdict {
    VERDICT_CLEAR,   /* there is none, or it is safe elsewhere */
    VERDICT_MOVE,    /* the mover can take it */
    VERDICT_UNKNOWN, /* the raylet or the mover has yet to tell */
    VERDICT_BLOCKED, /* it would take a move, and something is in the way of that */
    VERDICT_WAIT,    /* only its own end clears it */
    VERDICTS,
};

/* From least to most worth telling. status/work.c has the words for each. */
enum why {
    WHY_NONE,
    WHY_NOT_ASKED,
    WHY_MOVING,
    WHY_STOPPING,
    WHY_RESTARTING,
    WHY_STARTING,
    WHY_LAST_CHECKPOINT,
    WHY_NEXT_CHECKPOINT,
    WHY_PEERS,
    WHY_ROOM_ONLY_ON_OLD, /* from here on they are obstacles */
    WHY_HUNGRY,
    WHY_SHORT,
    WHY_PAST_BUDGET,
    WHY_ONLY_REPLICA,
    WHY_NO_ROOM,
    WHY_NOT_COPIED, /* and from here on, ones that more room would not remove */
    WHY_BUNDLE_ERROR,
    WHY_FOREIGN_DRIVER,
    WHY_FOREIGN_BUNDLE,
    WHY_ERROR,
    WHY_OWNER,
    WHY_NO_RESTART,
    WHY_UNNAMED,
    WHY_TIED,
    WHY_IN_USE,
    WHY_NEEDS_ACTORS,
    WHY_RUN,
    WHY_NO_MOVER,
    WHYS,
};

struct ruling {
    enum verdict verdict;
    enum why why;
    const char *subject, *detail; /* for its words: an actor's class, and an error */
    const struct run *run;        /* if that is the subject */
    unsigned needs;               /* the bits of `enum move` that Ray shows it to need */
    int movable;                  /* how many of its kind the mover knows, and would take */
};

/* One living Ray node, in the light of one departure. */
struct site {
    const struct ray *ray;
    const struct ray_node *node;
    const struct report *mover; /* its last report */
    millis uptime;
    unsigned asked, allowed; /* bits of `enum move`: by the setting, and with those of a deadline */
    millis deadline;         /* 0 for none */
    enum room room;          /* that moved work must find */
    struct amount max_unavailable;
    bool may_stop;    /* a Serve replica, since no room is coming for its successor */
    bool last_source; /* of some resource, and not draining yet */
    bool last_call;   /* the deadline is near, so that a restart can do no harm */
    bool patient;     /* a drain may wait for actors that come and go */

    /* Set by work_judge(): */
    const struct node_report *report; /* or NULL */
    bool draining;
    bool quiet; /* it drains, and has nothing but objects, so no new one can appear */
};

/* Serve is not to wait for successors to these replicas, as long as `floor` others serve. */
struct stop {
    const struct deployment *deployment;
    int floor;
};

/* A training run is to leave at its last checkpoint before the deadline, or `soon`, at its next. */
struct restart {
    const struct run *run;
    bool soon;
};

/* What the mover is to do about one node. With none of the kinds it only looks. */
struct evacuation {
    struct node_id node;
    millis serve_deadline; /* 0 leaves Serve alone */
    LIST(struct stop) stops;
    LIST(const struct actor *) restarts; /* a helper is ended instead */
    millis training_deadline;
    LIST(struct restart) runs;
    bool objects;
    bool asks_room, yields; /* it takes only the room that all others leave */
    bool quiet, last_call;
};

/* In order of their claim to room. */
struct evacuations {
    struct evacuation *items;
    size_t count;
};

/* The worse verdict of the two, with the reason that is more worth telling. */
struct ruling ruling_worse(struct ruling a, struct ruling b);

/* For work that takes this move: whether the setting allows it, and the mover has reported. */
struct ruling ruling_of_mover(const struct site *site, unsigned move);

/* What the raylet last told, or nothing at all. */
const struct workloads *workloads_told(const struct ray_node *node);
