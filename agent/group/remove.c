/* The end of a departure, which is the group's: how an empty replica is removed, and when. */
#include "agent/group/rollout.h"

/* A pod that is still there this long after its grace period will not go by itself. */
#define STUCK_TIME (30 * SECOND)

struct removal {
    bool possible;
    enum action_kind kind;
    int count;
};

/* For people: why it may go now. */
static const char *ground_for(const struct replica *replica)
{
    if (replica->intent.forfeit == FORFEIT_NOW)
        return replica->intent.words;
    if (replica->intent.deletes)
        return "another host of its replica has been deleted";
    if (!replica_has_ended(replica))
        return replica->intent.may_lose
                   ? "its drain timed out, and on-timeout is force"
                   : "its objects have been copied, and nothing else is left on it";
    if (replica->admitted_at)
        return "Ray has released it";
    if (replica->intent.replaces && replica->workers.items->cure != CURE_DUE)
        return "it is old and not a live Ray node";
    return replica->intent.words;
}

static void remove_replica(struct rollout *rollout, struct removal *removal,
                           const struct replica *replica)
{
    /* The guard lets an empty worker go at once. If it cannot, the refusal is what shows that. */
    bool guarded = ANY(each, replica->workers,
                       each->pod->guard && !each->pod->deletion_timestamp &&
                           !json_object_get(rollout->world->failed_writes, each->pod->object.name));
    if (!removal->possible || (removal->kind == ACTION_EVICT && guarded))
        return;
    struct action *action = removal->kind == ACTION_EVICT
                                ? plan_pod_action(rollout->plan, ACTION_EVICT, replica->workers)
                                : plan_action(rollout->plan, removal->kind, rollout->group);
    FOR_EACH (worker, replica->workers)
        if (!worker->pod->deletion_timestamp)
            *APPEND(action->workers) = worker;
    action->cause = ground_for(replica);
    removal->count++;
}

/* The operator deletes the other hosts of a replica that loses one, unless it ignores the group. */
static bool is_left_half_deleted(const struct replica *replica)
{
    return replica_is_of_removed_group(replica) && replica->stage == STAGE_DELETING &&
           ANY(worker, replica->workers, !worker->pod->deletion_timestamp);
}

/* A replica that is empty already takes no budget, and needs no drain. */
static bool goes_undrained(struct rollout *rollout, const struct removal *removal,
                           const struct replica *replica)
{
    bool ended = replica_has_ended(replica);
    if (!intent_is_revocable(&replica->intent) || is_withheld(rollout, replica) ||
        (!ended && replica->stage != STAGE_EMPTY))
        return false;
    if (!replica->intent.replaces)
        return ended && rollout->extra > count_needing_heirs(rollout) + removal->count;
    rollout->template_quota -= replica->stage == STAGE_DUE && replica->intent.heeds & BRAKE_CANARY;
    return true;
}

static enum about wait_for_work(const struct rollout *rollout, const struct worker *holder)
{
    const struct replica *replica = holder->replica;
    const struct settings *settings = rollout->settings;
    /* A run's checkpoints may be hours apart. */
    bool late = replica->admitted_at && replica->stage == STAGE_EMPTYING &&
                holder->judgement.why != WHY_NEXT_CHECKPOINT &&
                rollout->now >= departure_timeout(rollout->plan, replica, settings);
    unsigned spared = judgement_seen(&holder->judgement) & work_that_force_spares(settings);
    /* Such a drain has no timeout, so it may hold up the rollout for good. */
    if (!replica_is_committed(replica))
        return WAIT_FOREIGN_DRAIN;
    if (late && (spared || !settings->force))
        return spared ? WAIT_TIMED_OUT_PRECIOUS : WAIT_TIMED_OUT;
    if (holder->judgement.why >= WHY_ROOM_ONLY_ON_OLD && !rollout->tally.unavailable_new)
        return WAIT_UNMOVED;
    return WAIT_DRAIN_OF_WORK;
}

static void note_drain(struct rollout *rollout, const struct replica *replica)
{
    struct remark wait = {WAIT_DRAIN, replica_name(replica),
                          .time = rollout->settings->drain_timeout};
    bool ours = replica_is_committed(replica);
    if (ours)
        progress_wait(rollout->progress, wait);
    FOR_EACH (worker, replica->workers) {
        /* A host that cannot be seen cannot be held, and so is not drained. */
        if (ours && worker->presence & TAKES_WORK &&
            judgement_seen(&worker->judgement) & WORK_UNSEEN)
            progress_wait(rollout->progress, (struct remark){WAIT_UNMOVED, .worker = worker});
        bool as_good_as_empty =
            (ours && worker_is_empty(worker)) || worker->inspection == INSPECTION_URGENT;
        if (worker->presence != PRESENCE_CLOSED || as_good_as_empty)
            continue;
        wait.about = wait_for_work(rollout, worker);
        wait.worker = worker;
        progress_wait(rollout->progress, wait);
    }
}

/* Returns whether the deletion is stuck. */
static bool note_deletion(struct rollout *rollout, const struct replica *replica)
{
    FOR_EACH (worker, replica->workers) {
        const struct pod *pod = worker->pod;
        if (!pod->deletion_timestamp || rollout->now < pod->deletion_timestamp + STUCK_TIME)
            continue;
        progress_wait(
            rollout->progress,
            (struct remark){*pod->finalizer ? WAIT_STUCK_ON_FINALIZER : WAIT_STUCK_ON_NODE,
                            pod->object.name, *pod->finalizer ? pod->finalizer : pod->host});
        return true;
    }
    bool working = ANY(worker, replica->workers, worker->pod->deletion_timestamp) &&
                   !replica_has_ended(replica);
    progress_wait(
        rollout->progress,
        (struct remark){working ? WAIT_DELETION_OF_WORK : WAIT_DELETION, replica_name(replica)});
    return false;
}

bool remove_replicas(struct rollout *rollout, bool may_begin)
{
    int deleting = 0;
    int stuck = 0;
    FOR_EACH (replica, rollout->replicas) {
        deleting += replica->intent.deletes;
        stuck += replica->intent.deletes && note_deletion(rollout, replica);
    }

    bool evict = !removes_by_list(rollout);
    /* The operator ignores a group until a pod that it deleted is gone, and a name that waits in
     * the list stops the autoscaler. But it may be someone else who deleted a pod that is stuck. */
    bool listable = !deleting || (deleting == stuck && !rollout->cluster->autoscaled);
    struct removal removal = {rollout->settings->removal_known && (evict || listable),
                              evict ? ACTION_EVICT : ACTION_REQUEST_DELETION};

    FOR_EACH (replica, rollout->replicas) {
        if (is_left_half_deleted(replica))
            remove_replica(rollout, &removal, replica);
        if (replica->intent.deletes)
            continue;
        bool ours = replica->admitted_at || replica->intent.forfeit == FORFEIT_NOW;
        bool goes = ours ? replica->stage == STAGE_EMPTY
                         : may_begin && goes_undrained(rollout, &removal, replica);
        if (goes)
            remove_replica(rollout, &removal, replica);
        if (replica_is_leaving(replica) && (!goes || ours))
            note_drain(rollout, replica);
    }
    if (removal.count && !evict)
        surge_shrink_with(rollout, plan_action(rollout->plan, removal.kind, rollout->group),
                          removal.count);
    return !deleting;
}
