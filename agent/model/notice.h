/* A Kubernetes node whose end has been announced, and the signs by which that is done.
 *
 * A drain tells Ray a deadline, which Ray only passes on; one with none tells DISTANT_DEADLINE. As
 * read in Ray's source: from 2.58 Train restarts its workers from their last checkpoint at the
 * deadline, and before that it ignores a drain. From 2.60 Serve stops a replica that has no
 * successor at the deadline less its graceful shutdown time. From 2.54 a raylet that gets SIGTERM
 * goes by the first deadline that it was told, so a pod that is deleted in mid-drain costs its
 * tasks a retry. */
#pragma once

#include "agent/model/table.h"
#include "agent/model/workloads.h"

#define CORDON "cordon"   /* the name of the sign spec.unschedulable */
#define DELETED "deleted" /* and of metadata.deletionTimestamp */

/* A taint's key, or the type of a condition that is true. */
struct sign {
    const char *name;
    millis time_left;   /* from the sign to the node's certain end; 0 if it can be withdrawn */
    const char *saying; /* if set, only a condition whose message has this word */
    bool ignored;
    const char *label; /* if set, only on a node where this label is true */
};

/* Of those that fit a taint or a condition, the first counts. */
struct signs {
    struct sign *items;
    size_t count;
    char *names; /* of the user's */
};

/* `added` is the user's list, such as "example.com/reclaim=90s,Repair,cordon=off", or NULL.
 * Without `known` there is only the cordon besides. */
bool signs_make(struct signs *signs, const char *added, bool known, struct error *error);
void signs_clear(struct signs *signs);

struct notice {
    struct object object;
    const struct sign *sign; /* the most pressing that the node has */
    millis since;            /* no earlier than the sign itself */
};

/* Its table's context is a `struct signs`. Nodes that have none of them take no memory. */
extern const struct kind notice_kind;

/* When the node will end for certain, or 0. An end that is long overdue was not certain. A sign
 * whose time is DISTANT_DEADLINE is certain but has no time: it gives that, and is due at once. */
millis notice_deadline(const struct notice *notice, millis now);
