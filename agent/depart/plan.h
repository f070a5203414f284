/* What the planner decides: actions, and an account of where each group stands. */
#pragma once

#include "agent/depart/remark.h"
#include "agent/drain/sources.h"
#include "agent/model/settings.h"

/* The most pods or names in one action, so that a more urgent one never waits long. */
#define BATCH 32

/* In order of urgency. Each write must carry the resourceVersion that the planner saw.
 *
 * No drain may begin while a pod of its group is being deleted. So all that can begin do so before
 * any pod is listed, which also lets them share the four writes of the spec that a listing costs.
 */
enum action_kind {
    ACTION_DRAIN,           /* drain workers that are going anyway, which takes no write */
    ACTION_DISOWN,          /* give up the ownership of workerGroupSpecs that a patch brought */
    ACTION_UPGRADE,         /* merge `patch`, which is what the RayService has, into the cluster */
    ACTION_PRUNE_DELETIONS, /* remove `names` from workersToDelete, if those pods do not exist */
    ACTION_RECORD,          /* store `record` */
    ACTION_SCALE,           /* store `record` and set `replicas`, for a surge */
    ACTION_CANCEL_DRAIN,    /* remove the annotation of a drain that Ray never began */
    ACTION_ANNOTATE_DRAIN,  /* with `value`: a drain that began without it */
    ACTION_EVICT_HEAD,
    ACTION_CLOSE_HEAD, /* try its eviction as a dry run, and annotate it with `value` */
    ACTION_EVICT,
    ACTION_BEGIN_DRAIN,       /* try the removal as a dry run, annotate with `value`, and drain */
    ACTION_REQUEST_DELETION,  /* add workers to workersToDelete; with `record`, set `replicas` */
    ACTION_SIZE_GUARD,        /* make the guard's budget, with `replicas` as its minAvailable */
    ACTION_LABEL_GUARD,       /* give each pod its worker's `guard` */
    ACTION_ANNOTATE_REVISION, /* with `value`, if the spec is still the same */
    ACTION_KINDS,
};

struct action {
    enum action_kind kind;
    const struct group *group; /* NULL for the cluster as a whole */
    const struct pod *retried; /* if set, it is kept apart because a write to that pod failed */
    LIST(const struct worker *) workers;
    LIST(const char *) names;
    char *record;
    json_t *patch;
    int replicas, min_replicas; /* for a group, with `record` */
    char value[48];
    const char *cause; /* for people: why these workers go */
    bool evict;        /* the removal to try before a drain */
};

struct progress {
    const struct group *group;
    struct settings settings;
    int size, current, old; /* replicas: wanted, up to date, to be replaced */
    int behind_canary;      /* those of the old that wait for a promotion */
    int old_hooks;          /* those of the current whose hook is not their template's */
    int score;              /* it rises with each step of the rollout */
    bool done;              /* no rollout is due or under way */
    bool endless;           /* what it waits for will not end by itself */
    bool late;              /* the score has stood still for the progress deadline */
    struct remark ban;      /* what forbids new drains */
    struct remark wait;     /* the most pressing */
};

/* Old pods count even in a group that is to have none. */
static inline int progress_total(const struct progress *progress)
{
    return MAX(progress->size, progress->old);
}

/* How many of those are up to date. A surge's replica counts only once an old one has gone. */
static inline int progress_reached(const struct progress *progress)
{
    return MAX(0, MIN(progress->current, progress->size - progress->old));
}

/* What the mover is to do about the head. It says what would end with that. */
struct head_order {
    const struct ray_node *node; /* NULL for nothing */
    bool survives;               /* what runs on the workers would not */
    bool close;                  /* if nothing would */
};

/* It points into the world, and holds until that changes. */
struct plan {
    const struct world *world;
    millis now;
    struct workers workers;
    struct replicas replicas;
    struct removed_groups removed;
    struct worker head;
    struct replica head_replica;
    json_t *sources;             /* see plan_sources() */
    LIST(struct action) actions; /* most urgent first; each stands alone, so do one and plan anew */
    LIST(struct progress) groups; /* with the removed ones, and the head while it is to go */
    LIST(struct remark) warnings;
    struct remark upgrade; /* why the cluster is not yet as its RayService has it */
    struct evacuations moves;
    struct head_order head_order;
    bool awaits_replica; /* of Serve, which only the mover can see */
    bool draining;       /* some node's end is awaited */
    bool choosing;       /* pods are to be chosen or reported on, which needs the list of actors */
    bool guarding;       /* some node is at work, so the guard needs that list too */
    bool old_head;       /* its template has changed */
    bool halted;         /* nothing may be written */
};

void plan_clear(struct plan *plan);

/* The plan's action of this kind for this group, added if it has none yet. The address holds until
 * the next action is added. */
struct action *plan_action(struct plan *plan, enum action_kind kind, const struct group *group);

/* The same, for an action that writes to these workers' pods. */
struct action *plan_pod_action(struct plan *plan, enum action_kind kind, struct workers workers);
void action_add_workers(struct action *action, struct workers workers);

/* Adds workers to an action that annotates, with the stored form of `value`. One action has one
 * value and about BATCH pods, so any others wait for the next plan. */
void action_annotate(struct action *action, struct workers workers, const char *value);

/* Those of its group; all are off if it has none. */
const struct settings *plan_settings_of(const struct plan *plan, const struct replica *replica);

/* The sources of each resource, without the workers that are leaving. */
json_t *plan_sources(struct plan *plan);
/* These are for a replica that is not leaving. They do as sources_add() and sources_lacking(). */
void plan_add_sources(struct plan *plan, const struct replica *replica, int times);
const char *plan_last_source_of(struct plan *plan, const struct replica *replica,
                                enum amounts amounts);

/* A repeat, or any past a few dozen, is dropped. */
void plan_warn(struct plan *plan, struct remark warning);

/* Says what the group waits for, unless something at least as pressing has been said. */
void progress_wait(struct progress *progress, struct remark wait);

static inline bool plan_needs_actors(const struct plan *plan)
{
    return plan->choosing || plan->draining || plan->guarding;
}

/* The uptime at which GCS is next to be polled. It is soon if the caller is `watchful`, or if the
 * plan waits for something. */
millis plan_next_poll(const struct plan *plan, const struct ray *ray, bool watchful);
