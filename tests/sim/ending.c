/* What must be true once faults have stopped and nothing moves any more. */
#include "tests/sim/sim.h"

static bool is_old(const struct fake_pod *pod, const struct group_spec *group)
{
    return pod->template != group->template && !pod->adoptable;
}

static void check_finished_pod(struct sim *sim, const struct group_spec *group,
                               const struct fake_pod *pod)
{
    const struct spec *spec = &sim->spec;
    REQUIRE(sim,
            !pod->stranded || !setting(spec, group->id, HEAL)->value || pod->backed_off ||
                pod->ever_pending_deletion || setting(spec, group->id, PAUSED)->value,
            "P8: %s is no Ray node, and is not healed", pod->name);
    REQUIRE(sim, !is_old(pod, group) || sim->recreates || sim->under_ray_service,
            "P8: %s has an old template, but is taken for current", pod->name);
    REQUIRE(sim,
            !pod->stored.replace && pod->stored.created_at >= sim->spec.restart_at &&
                (pod->unscheduled || pod->stored.created_at > sim->machines[pod->host].since),
            "P8: %s was to be replaced, but is still there", pod->name);
    REQUIRE(sim, !pod->stored.drain_annotated_at, "P8: %s is left marked", pod->name);
}

static void check_finished(struct sim *sim, const struct group_spec *group)
{
    const char *name = group_names[group->id];
    REQUIRE(sim, !is_surged(sim, group), "P7: %s is left with %d replicas and a minimum of %d",
            name, group->replicas, group->min);
    for (int i = 0; i < group->listed_count; i++) {
        const struct fake_pod *pod = &sim->pods[group->listed[i]];
        REQUIRE(sim, pod->exists || setting(&sim->spec, group->id, EVICT)->value,
                "P7: %s is left in the list of %s", pod->name, name);
    }
    FOR_EACH_POD (pod, sim)
        if (pod->exists && pod->group == group->id)
            check_finished_pod(sim, group, pod);
}

/* What is really in a group's way. */
struct obstacles {
    bool work, held_drain, missing_worker, old_template, stuck_pod, asked_for;
    bool due_and_idle; /* and nothing is wrong with it */
};

static bool is_last_source(struct sim *sim, const struct fake_pod *pod)
{
    FOR_EACH_POD (other, sim) {
        const struct fake_node *node = node_of(sim, other);
        bool offers = other->group >= 0 && (pod->group == 0 || other->group == pod->group);
        bool marked_for_good = other->unwritable && other->stored.drain_annotated_at;
        if (offers && node && !node->draining && !marked_for_good &&
            other->replica != pod->replica && !has_deleted_host(sim, other))
            return false;
    }
    return true;
}

static bool is_kept_by_work(struct sim *sim, const struct fake_pod *pod,
                            const struct fake_node *node)
{
    bool must_be_idle =
        setting(&sim->spec, pod->group, WHEN)->value == WHEN_IDLE || is_last_source(sim, pod);
    /* Ray keeps a node for objects that have copies, so its pod must be due for those to help. */
    bool may_go =
        pod->stored.drain_annotated_at || (pod->stored.replace && sim->hosts[pod->group] == 1);
    if (node->draining ? !may_go : must_be_idle)
        return node_has_work(node);
    return has_unmovable_work(sim, node);
}

static struct obstacles find_obstacles(struct sim *sim, const struct group_spec *group)
{
    struct obstacles found = {0};
    int pods_wanted = spec_size(group, group->replicas) * sim->hosts[group->id];
    FOR_EACH_POD (pod, sim) {
        if (!pod->exists || pod->group != group->id)
            continue;
        const struct fake_node *node = node_of(sim, pod);
        bool due = may_be_due(sim, &sim->spec, pod) || is_surged(sim, group);
        found.work |= node && (due || node->draining) && is_kept_by_work(sim, pod, node);
        found.stuck_pod |= pod->stored.deletion_timestamp != 0;
        bool paused = setting(&sim->spec, group->id, PAUSED)->value && !pod->stored.despite_pause;
        found.due_and_idle |= node && !node_has_work(node) && !pod->unwritable &&
                              pod->stored.replace && !paused && !pod->stored.drain_annotated_at;
        found.asked_for |= pod->stored.replace;
        found.held_drain |= node && node->draining;
        found.missing_worker |= !node || !pod_is_healthy(pod) || node->replica == STARTING;
        found.old_template |= pod->template != group->template || pod->doubtful || pod->adoptable;
        pods_wanted--;
    }
    found.missing_worker |= pods_wanted > 0;
    return found;
}

/* A drained pod is still Ready, but is as good as gone. */
static bool pdb_is_tight(struct sim *sim, const struct group_spec *group)
{
    int staying = 0;
    int peers = 0; /* of the run, which go as one */
    FOR_EACH_POD (pod, sim) {
        const struct fake_node *node = node_of(sim, pod);
        peers += pod->group == group->id && node && node->since[TRAINER];
        staying += pdb_selects(sim, pod) && pod_is_healthy(pod) && node && !node->draining &&
                   !pod->stored.drain_annotated_at;
    }
    return sim->pdb.exists &&
           staying - MAX(1, peers) * sim->hosts[group->id] < sim->pdb.min_available;
}

/* Whether a pod that cannot be written keeps another from being replaced. */
static bool is_held_up(struct sim *sim, const struct group_spec *group, struct obstacles obstacles)
{
    bool budget_is_taken = false;
    FOR_EACH_POD (pod, sim)
        budget_is_taken |= pod->exists && pod->group == group->id &&
                           (pod->stored.drain_annotated_at || pod->stored.replace_now);
    return obstacles.due_and_idle && !budget_is_taken && sim->hosts[group->id] == 1;
}

/* Of the workers that were made since, one is not up. */
static bool awaits_heir(struct sim *sim)
{
    FOR_EACH_GROUP (group, &sim->spec)
        if (find_obstacles(sim, group).missing_worker)
            return true;
    return false;
}

/* No worker has joined with the new image, and the one that is to try may be another group's. */
static bool awaits_proof(struct sim *sim, struct obstacles obstacles)
{
    return obstacles.old_template && sim->spec.ray_version != sim->pods[sim->head].ray_version &&
           awaits_heir(sim);
}

static bool is_true(struct sim *sim, const struct group_spec *group, enum reason reason)
{
    const struct spec *spec = &sim->spec;
    struct obstacles obstacles = find_obstacles(sim, group);
    bool pdb_forbids = pdb_is_tight(sim, group);
    switch (reason) {
    case REASON_DELETION_STUCK:
        return obstacles.stuck_pod;
    case REASON_CANARY:
        return has_canary(spec, group) && obstacles.old_template && !obstacles.asked_for &&
               !is_surged(sim, group);
    case REASON_RECREATE:
        return sim->recreates && obstacles.old_template;
    case REASON_RAY_SERVICE:
        return sim->under_ray_service && obstacles.old_template;
    case REASON_WORKERS_BUSY:
        return obstacles.work;
    case REASON_HEAD_BUSY:
        return spec->ray_version != sim->pods[sim->head].ray_version &&
               sim->sidecar.reasons[GROUPS] != REASON_UP_TO_DATE;
    case REASON_DISRUPTION_BUDGET:
        return pdb_forbids;
    case REASON_DRAIN_TIMED_OUT:
        return obstacles.held_drain;
    case REASON_STALLED: /* beside it, the status gives a request that keeps failing */
        return obstacles.missing_worker || awaits_proof(sim, obstacles) ||
               (sim->sidecar.refused[group->id] &&
                writes_obstacle(&sim->sidecar.warden.writes, false) &&
                (pdb_forbids || !is_held_up(sim, group, obstacles)));
    case REASON_NO_BUDGET:
        return !setting(spec, group->id, UNAVAILABLE)->value;
    case REASON_PAUSED:
        return setting(spec, group->id, PAUSED)->value;
    case REASON_HEAD_OUTDATED:
        return spec->ray_version != sim->pods[sim->head].ray_version;
    case REASON_INVALID_SETTING:
        return settings_are_invalid(spec, group->id);
    case REASON_SUSPENDED:
        return group->suspended;
    default:
        return false;
    }
}

/* A rollout may stand still for days, and must not keep idle workers from the autoscaler. */
static void check_minimum(struct sim *sim, const struct group_spec *group)
{
    int needed = MAX(spec_size(group, group->replicas), count_replicas(sim, group));
    FOR_EACH_POD (first, sim) {
        bool idle = first->group == group->id && first->id == first->replica;
        for (int host = 0; idle && host < sim->hosts[group->id]; host++) {
            const struct fake_pod *pod = first + host;
            const struct fake_node *node = node_of(sim, pod);
            idle = pod_is_healthy(pod) && node && !node_has_work(node) && !node->draining &&
                   !pod->stored.drain_annotated_at && !pod->ever_pending_deletion;
        }
        needed -= idle;
    }
    REQUIRE(sim, group->min <= MAX(group->wanted_min, needed) + group->added,
            "P7: %s is kept at %d replicas, though idle", group_names[group->id], group->min);
    REQUIRE(sim, group->min <= group->max, "P7: %s is left with minReplicas above maxReplicas",
            group_names[group->id]);
}

static bool check_removed(struct sim *sim, int id)
{
    const struct group_spec *group = group_or_removed(&sim->spec, id);
    enum reason reason = sim->sidecar.reasons[id];
    FOR_EACH_POD (pod, sim)
        REQUIRE(sim, !pod->exists || pod->group != id || reason != REASON_UP_TO_DATE,
                "P8: %s runs on unseen, though its group was removed", pod->name);
    REQUIRE(sim,
            reason == REASON_UP_TO_DATE || is_true(sim, group, reason) ||
                (reason == REASON_STALLED && awaits_heir(sim)),
            "P9: the removed %s stands still as %s, which is untrue", group_names[id],
            reason_name(reason));
    return reason == REASON_UP_TO_DATE;
}

static bool check_head(struct sim *sim)
{
    enum reason reason = sim->sidecar.reasons[GROUPS];
    REQUIRE(sim, !sim->closed, "P8: the head is left closed");
    if (reason == REASON_UP_TO_DATE)
        check_head_is_current(sim);
    else
        REQUIRE(sim,
                (reason == REASON_HEAD_BUSY && head_must_wait(sim)) ||
                    (reason == REASON_PAUSED && setting(&sim->spec, GROUPS, PAUSED)->value) ||
                    (reason == REASON_INVALID_SETTING && settings_are_invalid(&sim->spec, GROUPS)),
                "P9: the head stands still as %s, which is untrue", reason_name(reason));
    return reason == REASON_UP_TO_DATE;
}

bool check_ending(struct sim *sim)
{
    bool finished = check_head(sim);
    for (int id = 0; id < GROUPS; id++)
        finished &= spec_group(&sim->spec, id) || check_removed(sim, id);
    REQUIRE(sim, !sim->spec.claimed, "P7: raywarden is left owning workerGroupSpecs");
    FOR_EACH_NODE (node, sim) {
        const struct fake_pod *pod = &sim->pods[node->pod];
        REQUIRE(sim,
                !node->alive || !node_has_hold(node) || node_has_work(node) ||
                    pod->stored.deletion_timestamp,
                "P9: %s is left with a hold, and nothing else", pod->name);
        REQUIRE(sim, node->alive || !node->group_known,
                "P7: the placement group that held %s is left pending", pod->name);
    }
    check_moves_have_ended(sim);
    check_losses_were_reported(sim);
    check_guard(sim);
    if (sim->in_place)
        check_service_is_followed(sim);
    FOR_EACH_GROUP (group, &sim->spec) {
        enum reason reason = sim->sidecar.reasons[group->id];
        check_minimum(sim, group);
        finished &= reason == REASON_UP_TO_DATE;
        if (reason == REASON_UP_TO_DATE)
            check_finished(sim, group);
        else
            REQUIRE(sim, is_true(sim, group, reason), "P9: %s stands still as %s, which is untrue",
                    group_names[group->id], reason_name(reason));
    }
    return finished;
}
