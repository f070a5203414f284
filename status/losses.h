/* Work that was cut short. Once a pod is gone little tells what ran on it, so raywarden remembers
 * that. For a loss that no raywarden saw, it goes by the last activity that GCS keeps of the node.
 */
#pragma once

#include "agent/apply/journal.h"

enum loss_cause {
    LOSS_NO_HOOK,
    LOSS_GRACE,
    LOSS_FORCED,
    LOSS_STOPPED, /* by someone else, before any deadline */
    LOSS_NO_HOLD, /* its drain ended, but nothing made that wait for a driver or an owner */
    LOSS_SUSPENDED,
    LOSS_UNSEEN, /* by this raywarden, which started later */
    LOSS_CAUSES,
};

/* A node that is on its way out, until GCS tells how it ended. */
struct endangered {
    struct node_id node;
    char *pod;
    enum loss_cause cause;
    enum forfeit forfeit; /* with LOSS_FORCED */
    millis grace, grace_ends_at;
    bool leaving;     /* the present plan says so */
    bool stopping;    /* Ray on it may have been told to stop */
    bool copied;      /* its objects all had copies, when the mover last told */
    unsigned work;    /* as last seen, in bits of `enum work` ... */
    struct text what; /* ... and in words */
};

struct losses {
    LIST(struct endangered) endangered; /* sorted by node */
    millis pods_shrunk_at;              /* as of the last call */
    bool suspended;                     /* likewise */
    bool caught_up;                     /* with what happened before this raywarden acted */
    millis last_at;                     /* the last end of a node that it has reported ... */
    millis told_at;                     /* ... and when it did, by uptime */
    millis all_until;                   /* it has reported every one up to this end */
    uint64_t counts[LOSS_CAUSES];
};

/* Warns once of each node whose work has been cut short since the last call. */
void losses_follow(struct losses *losses, const struct plan *plan, struct journal *journal);
void losses_clear(struct losses *losses);

const char *loss_cause_name(enum loss_cause cause);
