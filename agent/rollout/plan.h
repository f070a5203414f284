/* What the planner decides: actions, and an account of where each group stands. */
#pragma once

#include "agent/rollout/roster.h"

/* In order of urgency. Each write must carry the resourceVersion that the planner saw. */
enum action_kind {
    ACTION_DRAIN,            /* drain workers that are going anyway; no write */
    ACTION_DISOWN,           /* give up the ownership of workerGroupSpecs that a patch brought */
    ACTION_PRUNE_DELETIONS,  /* remove `names` from workersToDelete, if those pods do not exist */
    ACTION_REQUEST_DELETION, /* add workers to workersToDelete; with `record`, also set `replicas`
                              */
    ACTION_EVICT,
    ACTION_RECORD,       /* store `record` */
    ACTION_SCALE,        /* store `record` and set `replicas`, for a surge */
    ACTION_CANCEL_DRAIN, /* take back the mark of a drain that Ray never began */
    ACTION_BEGIN_DRAIN, /* rehearse the removal, mark one replica's workers with `value`, drain them
                         */
    ACTION_ANNOTATE_REVISION, /* stamp workers with `value`, if the spec is still the same */
    ACTION_KINDS,
};

struct action {
    enum action_kind kind;
    const struct group *group; /* NULL for the cluster as a whole */
    LIST(const struct worker *) workers;
    LIST(const char *) names;
    char *record;
    int replicas;
    char value[48];
    const char *cause; /* for people: why these workers go */
    millis deadline;   /* to tell Ray; 0 for none */
    bool only_if_idle; /* BEGIN: let Ray refuse if work has arrived meanwhile */
    bool evict;        /* BEGIN: the removal to rehearse */
};

/* The reasons of WorkersUpToDate, from least to most in need of attention. */
enum reason {
    REASON_UP_TO_DATE,
    REASON_ROLLING_OUT,
    REASON_RECREATE,
    REASON_RAY_SERVICE,
    REASON_WORKERS_BUSY,
    REASON_DISRUPTION_BUDGET,
    REASON_DRAIN_TIMED_OUT,
    REASON_STALLED,
    REASON_NO_BUDGET,
    REASON_PAUSED,
    REASON_UNSUPPORTED,
    REASON_HEAD_OUTDATED,
    REASON_GCS_UNAVAILABLE,
    REASON_API_UNAVAILABLE,
    REASON_INVALID_SETTING,
    REASON_SUSPENDED,
    REASON_NOT_LIVE_HEAD,
};

struct progress {
    const struct group *group;
    int size, current, old; /* replicas: wanted, not to be replaced, to be replaced */
    bool done;              /* no rollout is due or under way */
    enum reason reason;
    struct text detail;
};

struct warning {
    const char *reason; /* of its Event */
    struct error error;
};

/* It points into the world, and holds until that changes. */
struct plan {
    struct workers roster;
    LIST(struct action) actions; /* most urgent first; each stands alone, so do one and plan anew */
    LIST(struct progress) groups;
    LIST(struct warning) warnings;
    bool draining; /* some node's end is awaited */
    bool choosing; /* workers are to be chosen, which needs Ray's tenants */
};

void plan_clear(struct plan *plan);

/* The plan's action of this kind for this group, added if it has none yet. The address holds until
 * the next action is added. */
struct action *plan_action(struct plan *plan, enum action_kind kind, const struct group *group);
void action_add_workers(struct action *action, struct workers workers);

/* Past a few dozen, warnings are dropped. */
PRINTF(3, 4) void plan_warn(struct plan *plan, const char *reason, const char *format, ...);

/* Says why the group stands still, unless something at least as pressing has been said. */
PRINTF(3, 4)
void progress_note(struct progress *progress, enum reason reason, const char *format, ...);

const char *action_name(enum action_kind kind);
const char *reason_name(enum reason reason);
