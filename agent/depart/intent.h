/* Why a replica is to leave, and on what terms. A cause only makes an intent: what follows asks for
 * the terms, and never for the cause. A new cause is a row of the table in intent.c. */
#pragma once

#include "agent/model/notice.h"

/* Where several apply, the last of them sets the terms. */
enum cause {
    CAUSE_NONE, /* such a replica is taken only after a surge, or to scale its group down */
    CAUSE_TEMPLATE,
    CAUSE_UNJOINED,
    CAUSE_RESTART,
    CAUSE_REMOVED,
    CAUSE_CORDON,
    CAUSE_NOTICE,
    CAUSE_REPLACE,
    CAUSE_DESPITE_PAUSE,
    CAUSE_OTHER_RAY,
    CAUSE_DELETION,
    CAUSE_NODE_END,
    CAUSE_NOW,
};

/* Why some of its work is no longer waited for. */
enum forfeit { FORFEIT_TIMEOUT, FORFEIT_NOW, FORFEIT_ENDLESS };

/* What can hold a departure back, as bits. */
enum brake {
    BRAKE_BUDGET = 1, /* the group's, the PodDisruptionBudgets, and work that keeps it open */
    BRAKE_PAUSE = 2,
    BRAKE_CANARY = 4,
    BRAKE_FAILURES = 8, /* of new workers */
    BRAKE_NOTICE = 16,  /* its notice, which may have been withdrawn */
};

struct intent {
    const char *words; /* for people and for Ray: "its template changed" */
    enum cause cause;
    unsigned heeds;       /* bits of `enum brake` */
    bool replaces;        /* it counts as old in its group's rollout */
    bool deletes;         /* its pods' deletion has been asked for */
    millis deadline;      /* when it ends, done or not; 0 for never */
    unsigned may_lose;    /* the bits of `enum work` that are no longer waited for ... */
    enum forfeit forfeit; /* ... and why */
};

struct intent intent_of(enum cause cause);

/* Of one that can be withdrawn. */
enum cause cause_of_notice(const struct notice *notice);

/* Adds a further cause, with its deadline or 0. */
void intent_add(struct intent *intent, enum cause cause, millis deadline);

/* Gives up further kinds of work. */
void intent_forfeit(struct intent *intent, unsigned kinds, enum forfeit why);

/* If not, the replica is going whatever raywarden does, and is drained at once. */
static inline bool intent_is_revocable(const struct intent *intent)
{
    return intent->heeds;
}
