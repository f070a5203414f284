/* What the planner decides: actions, and an account of where each group stands. */
#pragma once

#include "agent/rollout/roster.h"

/* In order of urgency. Each write must carry the resourceVersion that the planner saw. */
enum action_kind {
    ACTION_DRAIN,  /* drain workers that are going anyway; no write */
    ACTION_DISOWN, /* give up the ownership of workerGroupSpecs that a patch brought */
    ACTION_UNLIST, /* remove `names` from workersToDelete, if those pods do not exist */
    ACTION_LIST,   /* add workers to workersToDelete; with `record`, also set `replicas` */
    ACTION_EVICT,
    ACTION_RECORD, /* store `record` */
    ACTION_SCALE,  /* store `record` and set `replicas`, for a surge */
    ACTION_UNMARK, /* take back the mark of a drain that Ray never began */
    ACTION_BEGIN,  /* rehearse the removal, mark one replica's workers with `value`, drain them */
    ACTION_STAMP,  /* stamp workers with `value`, if the spec is still the same */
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
enum standing {
    STANDING_UP_TO_DATE,
    STANDING_ROLLING_OUT,
    STANDING_RECREATE,
    STANDING_RAY_SERVICE,
    STANDING_WORKERS_BUSY,
    STANDING_DISRUPTION_BUDGET,
    STANDING_DRAIN_TIMED_OUT,
    STANDING_STALLED,
    STANDING_NO_BUDGET,
    STANDING_PAUSED,
    STANDING_UNSUPPORTED,
    STANDING_HEAD_OUTDATED,
    STANDING_GCS_UNAVAILABLE,
    STANDING_API_UNAVAILABLE,
    STANDING_INVALID_SETTING,
    STANDING_SUSPENDED,
    STANDING_NOT_LIVE_HEAD,
};

struct progress {
    const struct group *group;
    int size, current, old; /* replicas: wanted, not to be replaced, to be replaced */
    bool done;              /* no rollout is due or under way */
    enum standing standing;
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
void progress_note(struct progress *progress, enum standing standing, const char *format, ...);

const char *action_name(enum action_kind kind);
const char *standing_name(enum standing standing);
