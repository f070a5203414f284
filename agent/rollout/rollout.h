/* One group's rollout, as the planner's steps share it. Internal to this folder. */
#pragma once

#include "agent/rollout/budget.h"
#include "agent/rollout/planner.h"
#include "agent/rollout/record.h"

/* What is replaced as one: a pod, or the pods of a multi-host replica. */
struct replica {
    struct workers workers;
    const char *name;
    const char *cause; /* why it is to be replaced, or NULL */
    millis drain_annotated_at;
    int starting, schedulable, draining; /* its pods in each phase; the rest are released */
    bool pending_deletion, leaving;
    bool up, available; /* Ready and open; and that for min-ready */
    bool idle, newborn;
};

struct rollout {
    struct plan *plan;
    const struct world *world;
    const struct cluster *cluster;
    const struct group *group;
    millis now;
    struct record *record;
    struct group_state *state;
    struct progress *progress;
    struct settings settings;
    struct workers workers;

    /* Found by survey(): */
    LIST(struct replica) replicas;
    struct tally tally;
    int size;     /* as the user wants it */
    int extra;    /* added to that by a surge */
    int staying;  /* replicas that are not pending deletion */
    int due;      /* those of them that raywarden has yet to remove */
    int withheld; /* old, but the operator or a RayService replaces them */
};

/* survey.c: sorts the group's replicas. `since` is the boundary of its revision. */
void survey(struct rollout *rollout, millis since);

/* survey.c: names what the group waits for, when that is a new worker. */
void explain_unavailable(struct rollout *rollout);

/* finish.c: sees begun drains through, and removes what Ray has released. With `may_begin`, that
 * includes old replicas that are broken and so need no drain. */
void finish_drains(struct rollout *rollout, bool may_begin);

/* finish.c: takes the mark off open workers whose group the spec no longer has. Nothing would
 * remove them, and they would count against PodDisruptionBudgets for good. */
void cancel_orphans_drains(struct plan *plan, const struct ray *ray);

/* choose.c: begins the next drain, or says why none may begin. */
void choose_replica(struct rollout *rollout, struct budget budget);

/* surge.c: forgets a surge that someone else has overwritten. */
void surge_notice_undoing(struct rollout *rollout);

/* surge.c: the group's budget, with the surge that can really be had. */
struct budget surge_budget(struct rollout *rollout);

/* surge.c: raises `replicas`, or lowers it where no pod has to go for that. */
void surge_adjust(struct rollout *rollout, struct budget budget);

/* surge.c: lowers `replicas` in the patch that lists `count` replicas, if they need no heirs. */
void surge_shrink_with(struct rollout *rollout, struct action *list, int count);
