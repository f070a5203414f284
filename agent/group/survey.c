/* Sorting a group's replicas: which are to be replaced, and which are available. */
#include "agent/group/rollout.h"

static bool has_former_ray(const struct rollout *rollout, const struct replica *replica)
{
    const struct pod *pod = replica->workers.items->pod;
    return rollout->plan->head.pod && pod->created_at < rollout->situation->record.ray_since &&
           pod->image != rollout->group->image && pod->image != rollout->plan->head.pod->image &&
           pod_age(pod, rollout->group, rollout->since) == AGE_OLD;
}

/* It cannot join the new head. With Redis it may still be a node, where every task would fail. */
static void abandon(struct replica *replica)
{
    intent_add(&replica->intent, CAUSE_OTHER_RAY, 0);
    FOR_EACH (worker, replica->workers)
        if (worker->presence == PRESENCE_AWAITED)
            worker->presence = PRESENCE_ENDED;
}

void find_causes(struct rollout *rollout, struct replica *replica)
{
    struct intent *intent = &replica->intent;
    millis restart_at = rollout->settings->restart_at;
    bool others_replace = rollout->cluster->recreates || rollout->cluster->left_to_service;
    bool left_to_others = false;
    FOR_EACH (worker, replica->workers) {
        const struct pod *pod = worker->pod;
        bool old = pod_age(pod, rollout->group, rollout->since) == AGE_OLD;
        left_to_others |= old && others_replace;
        old &= !others_replace;
        if (old)
            intent_add(intent, CAUSE_TEMPLATE, 0);
        if (worker->cure == CURE_DUE)
            intent_add(intent, CAUSE_UNJOINED, 0);
        if (pod->created_at < restart_at && restart_at <= rollout->now)
            intent_add(intent, CAUSE_RESTART, 0);
        /* A notice that is not being watched may have been withdrawn. */
        if (worker->notice && (rollout->world->notices.synced || !old))
            intent_add(intent, cause_of_notice(worker->notice), 0);
        if (pod->replace)
            intent_add(intent, pod->despite_pause ? CAUSE_DESPITE_PAUSE : CAUSE_REPLACE, 0);
    }
    if (rollout->group->removed)
        intent_add(intent, CAUSE_REMOVED, 0);
    if (intent->replaces && !rollout->settings->paused && has_former_ray(rollout, replica))
        abandon(replica);
    rollout->left_to_others += left_to_others && !intent->replaces;
}

/* Since when it has been a working node, or 0. A RayService's worker is Ready only while it has a
 * Serve replica, so there readiness says nothing. */
static millis up_since(const struct rollout *rollout, const struct worker *worker)
{
    if (!(worker->presence & TAKES_WORK) ||
        (!worker->pod->ready_since && !rollout->cluster->under_ray_service))
        return 0;
    millis since = rollout->cluster->under_ray_service ? 1 : worker->pod->ready_since;
    FOR_EACH (node, worker->nodes)
        since = MAX(since, node->started_at);
    return since;
}

static void find_availability(const struct rollout *rollout, struct replica *replica)
{
    millis min_ready = rollout->settings->min_ready;
    replica->up = replica->workers.count >= (size_t)rollout->group->hosts &&
                  !ANY(worker, replica->workers, !up_since(rollout, worker));
    bool proven = !min_ready || !ANY(worker, replica->workers,
                                     rollout->now < up_since(rollout, worker) + min_ready);
    bool loading = replica->stage == STAGE_STAYING && start_on(rollout, replica);
    replica->available = replica->up && proven && !loading && !replica_is_leaving(replica);
}

static void count(struct rollout *rollout, const struct replica *replica)
{
    if (replica->available)
        rollout->tally.available++;
    else if (replica_is_leaving(replica))
        rollout->tally.leaving++;
    else if (replica->stage == STAGE_DUE)
        rollout->tally.unavailable_old++;
    else
        rollout->tally.unavailable_new++;

    bool going = replica->intent.replaces || replica->admitted_at;
    bool deleted = replica->intent.deletes;
    rollout->has_heir |= replica->up && replica->stage == STAGE_STAYING;
    rollout->staying += !deleted;
    rollout->due += going && !deleted;
    rollout->progress->old += going;
    if (going)
        rollout->progress->score -= deleted || replica_has_ended(replica) ? 1 : 2;
    else
        rollout->progress->score += replica->available;
    rollout->progress->current += !going && !deleted;
    rollout->progress->old_hooks += !going && !deleted && rollout->group->hook &&
                                    replica->workers.items->pod->hook != rollout->group->hook;
}

static void find_size(struct rollout *rollout)
{
    const struct group *group = rollout->group;
    const struct surge *surge = &rollout->state->surge;
    const struct min_surge *min_surge = &rollout->state->min_surge;
    int total = group_size(group, group->replicas);
    if (surge->raised) {
        rollout->extra = total - group_size(group, surge->base);
    } else if (min_surge->extra ||
               (rollout->cluster->autoscaled && rollout->settings->max_surge.value)) {
        /* An apply may have reset `replicas`, for which the operator deletes no pod here. */
        total = MIN(group_size(group, MAX(group->replicas, rollout->staying)), group->max_replicas);
        /* What the autoscaler adds meanwhile belongs to the size. */
        rollout->extra = CLAMP(total - min_surge->size, 0, min_surge->extra);
    }
    rollout->size = total - rollout->extra;
}

void survey(struct rollout *rollout)
{
    FOR_EACH (replica, rollout->replicas) {
        find_availability(rollout, replica);
        count(rollout, replica);
    }
    find_size(rollout);

    /* In a surge the group may have all its new replicas, and still an old one. */
    struct progress *progress = rollout->progress;
    progress->size = rollout->size;
    progress->old += rollout->left_to_others;
    progress->current = MAX(0, progress->current - rollout->left_to_others);
    progress->old_hooks = MIN(progress->old_hooks, progress->current);
}

static void explain_worker(struct rollout *rollout, const struct worker *worker)
{
    const struct pod *pod = worker->pod;
    millis deadline = rollout->settings->progress_deadline;
    bool late = !up_since(rollout, worker) &&
                rollout->now > MAX(pod->created_at, pod->unready_since) + deadline;
    if (late || *pod->failure)
        progress_wait(rollout->progress,
                      (struct remark){late ? WAIT_LATE_WORKER : WAIT_FAILING_WORKER,
                                      .worker = worker, .time = deadline});
}

void explain_unavailable(struct rollout *rollout)
{
    FOR_EACH (replica, rollout->replicas) {
        if (replica->available || replica_is_leaving(replica) ||
            (replica->stage == STAGE_DUE && !replica_has(replica, PRESENCE_AWAITED)))
            continue;
        progress_wait(
            rollout->progress,
            (struct remark){replica->up ? WAIT_MIN_READY : WAIT_NEW_WORKER, replica_name(replica)});
        const struct start *start = replica->up ? start_on(rollout, replica) : NULL;
        if (start)
            progress_wait(rollout->progress,
                          (struct remark){WAIT_REPLICA, start->deployment, start->message,
                                          replica->workers.items});
        FOR_EACH (worker, replica->workers)
            explain_worker(rollout, worker);
    }

    const json_t *failure = cluster_condition(rollout->cluster, "ReplicaFailure");
    if ((int)rollout->replicas.count < rollout->size + rollout->extra)
        progress_wait(rollout->progress,
                      (struct remark){WAIT_CREATION, .detail = json_text_at(failure, "message")});
}
