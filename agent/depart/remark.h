/* What a plan has to say, as values. status/words.c turns each into a reason, words and advice. */
#pragma once

#include "agent/depart/roster.h"

enum about {
    /* What a group waits for, from least to most pressing. First, in the usual course of things: */
    WAIT_NONE,
    WAIT_PROOF,
    WAIT_KEEPER,
    WAIT_ADMISSION,
    WAIT_MOVER,
    WAIT_CREATION,
    WAIT_MIN_READY,
    WAIT_NEW_WORKER,
    WAIT_FAILING_WORKER,
    WAIT_DRAIN,
    WAIT_DRAIN_OF_WORK,
    WAIT_REPLICA,
    WAIT_DELETION,
    WAIT_DELETION_OF_WORK,
    WAIT_HEAD_ASKED,
    WAIT_HEAD_CLOSING,
    WAIT_HEAD_FIRST,
    WAIT_UPGRADE,
    WAIT_PDBS,
    WAIT_NODES,

    /* Then those that can last: */
    WAIT_PROMOTION,
    WAIT_RECREATE,
    WAIT_RAY_SERVICE,
    WAIT_UPGRADE_UNASKED,
    WAIT_KEPT_BY_WHEN,
    WAIT_KEPT_BY_ACTOR,
    WAIT_KEPT_BY_PRECIOUS,
    WAIT_KEPT_UNHOLDABLE,
    WAIT_KEPT_AS_SOURCE,
    WAIT_KEPT_WITH_PEERS,
    WAIT_KEPT_UNMOVED,
    WAIT_FOREIGN_DRAIN,
    WAIT_UNMOVED,
    WAIT_BEHIND_HEAD,
    WAIT_HEAD_DRAINS,
    WAIT_HEAD_WORK,
    WAIT_HEAD_UNSEEN,
    WAIT_PDB,
    WAIT_PDB_OF_PEERS,
    WAIT_UNUSABLE_PDB,
    WAIT_TIMED_OUT,
    WAIT_TIMED_OUT_PRECIOUS,
    WAIT_LATE_WORKER,
    WAIT_STUCK_ON_NODE,
    WAIT_STUCK_ON_FINALIZER,
    WAIT_NO_BUDGET,
    WAIT_PAUSED,
    WAIT_UNLABELLED_HOSTS,
    WAIT_UPGRADE_OF_FIELD,
    WAIT_UPGRADE_OF_GROUPS,
    WAIT_UPGRADE_OF_RAY,
    WAIT_UPGRADE_UNDER_KUEUE,
    WAIT_NEWER_RECORD,
    WAIT_HEAD_FINAL,
    WAIT_HEAD_UNASKED,
    WAIT_OTHER_RAY,
    WAIT_HEAD_OUTDATED,
    WAIT_GCS,
    WAIT_API,
    WAIT_INVALID_UPGRADE,
    WAIT_INVALID_SETTING,
    WAIT_REPEATED_GROUP,
    WAIT_GROUP_SUSPENDED,
    WAIT_CLUSTER_SUSPENDED,
    WAIT_CLUSTER_DELETED,
    WAIT_NOT_LIVE_HEAD,

    WARN_UNKNOWN_KEY,
    WARN_OLD_KUBERAY,
    WARN_OLD_RAY,
    WARN_NEW_RAY,
    WARN_HEAD_CHANGED,
    WARN_HEAD_DOWN,
    WARN_NEWER_RECORD,
    WARN_UNREADABLE_STAMP,
    WARN_HEAD_LISTED,
    WARN_STRANGER_LISTED,
    WARN_NODE_ENDING,
    WARN_NODE_DELETED,
    WARN_HEALING_BACKED_OFF,
    WARN_SURGE_IGNORED,
    WARN_UPGRADE_IGNORED,
    WARN_REPLICAS_IGNORED,
    ABOUTS,
};

/* It has the fields that its words need. They point into the plan and its world. */
struct remark {
    enum about about;
    const char *name, *detail;
    const struct worker *worker;
    const struct group *group;
    millis time; /* a span or an instant */
    int count;
    enum no_surge no_surge;
};
