/* One group's rollout: which of its replicas are due, which are admitted, and when they are
 * removed. The departure itself is the same in every group; see agent/depart/departure.h. */
#pragma once

#include "agent/depart/departure.h"
#include "agent/group/budget.h"
#include "agent/group/disruption.h"
#include "agent/group/record.h"

/* After this long, the operator is taken to be unable to make a missing pod. */
#define CREATION_TIME MINUTE

/* What holds for every group. */
struct situation {
    struct record record;
    struct remark halt; /* if there is one, nothing is written */
    bool ray_in_view, head_outdated, surge_undone;
    bool head_first;                /* it is about to be replaced */
    bool proving;                   /* some worker is on its way that has an unproven image */
    struct disruptions disruptions; /* counted when they are first needed */
    int candidates;                 /* for a move */
};

/* The caller sets the first six fields. */
struct rollout {
    struct plan *plan;
    struct situation *situation;
    const struct group *group;
    struct group_state *state;
    struct progress *progress;
    struct replicas replicas;

    /* Found by rollout_begin(): */
    const struct world *world;
    const struct cluster *cluster;
    const struct settings *settings;
    millis now;
    struct workers workers;
    millis since;       /* the boundary of the group's revision */
    bool recorded;      /* that revision is */
    bool unproven;      /* no worker with its new image has joined */
    int left_to_others; /* old replicas that the operator or a RayService replaces */

    /* Found by survey(): */
    struct tally tally;
    int size;           /* as the user wants it */
    int extra;          /* added to that by a surge */
    bool surge_overdue; /* none of those could be scheduled, for a long time */
    bool has_heir;      /* a replica that is up, and is to stay */
    int staying;        /* replicas that are not being deleted */
    int due;            /* those of them that raywarden has yet to remove */

    /* Found by withhold(): */
    int template_quota;      /* how many more may go for their template alone */
    int half_gone;           /* how much of that is kept for replicas that are going anyway */
    int trials;              /* replicas that are to go despite a pause */
    const char *last_canary; /* under a canary, the revision of the youngest old pod; else NULL */
    bool failing;            /* a new worker crashes, or does not join */
};

/* A surge can only end in a patch of the spec, even if `removal` has changed since it began. */
static inline bool removes_by_list(const struct rollout *rollout)
{
    return !rollout->settings->evict || rollout->extra;
}

/* For how many replicas a surge is still wanted. */
static inline int count_needing_heirs(const struct rollout *rollout)
{
    return rollout->state->surge_given_up ? 0 : rollout->due;
}

/* rollout.c: reads the settings, and gives each replica its intent. */
void rollout_begin(struct rollout *rollout);

/* rollout.c: the rest, once every departure has been advanced. */
void rollout_advance(struct rollout *rollout);

/* ---- The parts of those two ---- */

/* heal.c: finds the workers that are to be healed. With `may_record` it begins a round for those
 * that have become due. */
void heal_choose(struct rollout *rollout, bool may_record);

/* heal.c: after the survey, ends the back-off if the group is whole. */
void heal_forget(struct rollout *rollout);

/* proof.c: once the replicas have their intents, finds `unproven` and `proving`. */
void proof_begin(struct rollout *rollout);

/* heirs.c: for a group that was removed, the new worker that is to come up first. */
struct remark find_awaited_heir(const struct rollout *rollout);

/* survey.c: adds the causes that are raywarden's own to a replica's intent. */
void find_causes(struct rollout *rollout, struct replica *replica);

/* survey.c: counts the replicas by stage and availability. */
void survey(struct rollout *rollout);

/* serving.c: after the survey, records that a Serve replica is awaited, or no longer. */
void serving_follow(struct rollout *rollout);

/* serving.c: the Serve replica that is starting on it, or is about to; else NULL. */
const struct start *start_on(const struct rollout *rollout, const struct replica *replica);

/* survey.c: names what the group waits for, when that is a new worker. */
void explain_unavailable(struct rollout *rollout);

/* withhold.c: after the survey, takes out of `due` what is to stay for now. */
void withhold(struct rollout *rollout);
bool is_withheld(const struct rollout *rollout, const struct replica *replica);

/* withhold.c: says so if nothing but a promotion is awaited. */
void note_canary(struct rollout *rollout);

/* remove.c: lists or evicts the replicas that are empty, and names what the others wait for. With
 * `may_begin`, that includes those which are due and need no drain. Returns whether a drain that
 * began now could be finished. */
bool remove_replicas(struct rollout *rollout, bool may_begin);

/* admit.c: begins the next drains, or says why none may begin. */
void admit_replicas(struct rollout *rollout, struct budget budget);

/* surge.c: forgets a surge that someone else has overwritten, and returns whether it did. */
bool surge_notice_undoing(struct group_state *state, const struct group *group);

/* surge.c: when a surge last asked for a pod, or one went. */
millis quiet_since(const struct rollout *rollout);

/* surge.c: after the survey, finds `surge_overdue`, and each replica's `no_surge`. */
void surge_survey(struct rollout *rollout);

/* surge.c: gives up an overdue surge once the rollout goes on without it, and tries again once that
 * can go no further. */
void surge_reconsider(struct rollout *rollout);

/* surge.c: the group's budget, with the surge that can really be had. */
struct budget surge_budget(struct rollout *rollout);

/* surge.c: lowers a raised minReplicas that is past maxReplicas, or keeps idle workers from the
 * autoscaler. That is due even while the rollout may not go on. */
void surge_give_way(struct rollout *rollout);

/* surge.c: whether spare replicas are left to the autoscaler. Its v2 would make up for each that
 * raywarden drained, without end. */
bool surge_ends_by_autoscaler(const struct rollout *rollout);

/* surge.c: raises `replicas`, or lowers it where no pod has to go for that. */
void surge_adjust(struct rollout *rollout, struct budget budget);

/* surge.c: lowers `replicas` in the patch that lists `count` replicas, if they need no heirs. */
void surge_shrink_with(struct rollout *rollout, struct action *list, int count);
