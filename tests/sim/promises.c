/* The promises, checked against the ground truth whenever raywarden acts. Nothing here calls the
 * planner. README.md says what "as of the decision" excuses. */
#include "tests/sim/sim.h"

/* Kubernetes' times are cut to the second, and so is raywarden's reading of its clock. */
#define ROUNDING (2 * SECOND)

static bool is_ruthless(const struct spec *spec, int group)
{
    return setting(spec, group, WHEN)->value == WHEN_ALWAYS && setting(spec, group, FORCE)->value;
}

int count_replicas(struct sim *sim, const struct group_spec *group)
{
    int count = 0;
    FOR_EACH_POD (first, sim) {
        bool present = false;
        for (int host = 0; first->group == group->id && first->id == first->replica &&
                           host < sim->hosts[group->id];
             host++)
            present |= first[host].exists || first[host].deleted_at >= sim->decision.pods_at;
        count += present;
    }
    return count;
}

static int surge_of(const struct sim *sim, const struct group_spec *group)
{
    return sim->autoscaler ? group->added
                           : spec_size(group, group->replicas) - spec_size(group, group->wanted);
}

/* What a percentage is of. Under the autoscaler there may be more pods than `replicas`. */
static int largest_size(struct sim *sim, const struct group_spec *group)
{
    return spec_size(group, sim->autoscaler ? MAX(group->replicas, count_replicas(sim, group))
                                            : group->wanted);
}

static int surge_limit(struct sim *sim, const struct spec *spec, const struct group_spec *group)
{
    const struct choice *surge = setting(spec, group->id, SURGE);
    return surge->percent ? (largest_size(sim, group) * surge->value + 99) / 100 : surge->value;
}

static int unavailable_limit(struct sim *sim, const struct spec *spec,
                             const struct group_spec *group)
{
    const struct choice *limit = setting(spec, group->id, UNAVAILABLE);
    if (!spec_group((struct spec *)spec, group->id))
        return MAX(1,
                   limit->percent ? count_replicas(sim, group) * limit->value / 100 : limit->value);
    return limit->percent ? MAX(1, largest_size(sim, group) * limit->value / 100) : limit->value;
}

static void require_fresh(struct sim *sim, millis polled_at, const struct fake_pod *pod)
{
    REQUIRE(sim,
            sim->decision.at - polled_at <= (sim->slow_gcs ? SLOW_POLL_LIFETIME : POLL_LIFETIME),
            "P1: %s is acted on without a recent look at Ray", pod->name);
}

/* ---- P2: which pods may be replaced ---- */

/* Whether nothing that raywarden can see tells that this unstamped pod is old. */
static bool is_hidden(struct sim *sim, const struct group_spec *group, int recorded,
                      const struct fake_pod *pod)
{
    const struct group_spec *seen = spec_group(&sim->view.spec, group->id);
    bool changed_back = recorded == group->template || (seen && seen->template == group->template);
    millis head_created_at = sim->pods[sim->head].stored.created_at;
    return recorded < 0 || sim->recreates || sim->under_ray_service ||
           (changed_back && !pod->bounded) ||
           (pod->stored.created_at == head_created_at && sim->spec.written_at == head_created_at);
}

void note_doubts(struct sim *sim)
{
    FOR_EACH_GROUP (group, &sim->spec) {
        int recorded = spec_recorded_template(&sim->spec, group->id);
        FOR_EACH_POD (pod, sim) {
            if (pod->group != group->id || !pod->exists)
                continue;
            bool pending = false;
            for (int host = 0; host < sim->hosts[group->id]; host++)
                pending |= sim->pods[pod->replica + host].deleted_at ||
                           spec_lists(group, pod->replica + host);
            pod->ever_pending_deletion |= pending;
            pod->removed_at = pending ? pod->removed_at : 0;
            if (*pod->stamp || pod->known)
                continue;
            pod->doubtful |= recorded >= 0 && recorded != group->template;
            pod->adoptable |=
                pod->template != group->template && is_hidden(sim, group, recorded, pod);
        }
    }
}

void note_rest(struct sim *sim)
{
    struct view *view = &sim->view;
    if (!view->world.pods.synced || view->spec.version != sim->spec.version ||
        sim->spec.suspended || sim->pods[sim->head].stored.deletion_timestamp)
        return;
    FOR_EACH_GROUP (group, &sim->spec) {
        if (spec_recorded_template(&sim->spec, group->id) != group->template)
            continue;
        FOR_EACH_POD (pod, sim) {
            if (pod->group != group->id || pod->known || !view->pods[pod->id].exists)
                continue;
            const struct fake_node *node = node_of(sim, pod);
            pod->known = node && !node->draining && !pod->ever_pending_deletion &&
                         !pod->chosen_at && !pod->ever_doomed;
        }
    }
}

enum { DUE_FOR_TEMPLATE = 1, DUE_FOR_HEALING = 2, DUE_OTHERWISE = 4, DUE_DESPITE_PAUSE = 8 };

static unsigned possible_causes(struct sim *sim, struct spec *spec, const struct fake_pod *pod)
{
    const struct group_spec *group = group_or_removed(spec, pod->group);
    bool follows_template = !sim->recreates && !sim->under_ray_service;
    unsigned causes = group && !spec_group(spec, pod->group) ? DUE_OTHERWISE : 0;
    for (int host = 0; group && host < sim->hosts[group->id]; host++) {
        const struct fake_pod *each = &sim->pods[pod->replica + host];
        bool stamped_otherwise = each->adoptable && *each->stamp;
        if (follows_template &&
            (each->template != group->template || each->doubtful || stamped_otherwise))
            causes |= DUE_FOR_TEMPLATE;
        if (each->stored.replace || each->ever_noticed ||
            (each->stored.created_at < spec->restart_at && spec->restart_at <= sim->now))
            causes |= DUE_OTHERWISE;
        causes |= each->stored.despite_pause ? DUE_DESPITE_PAUSE : 0;
        causes |= may_be_healed(sim, spec, each) ? DUE_FOR_HEALING : 0;
    }
    return causes;
}

bool may_be_due(struct sim *sim, struct spec *spec, const struct fake_pod *pod)
{
    return possible_causes(sim, spec, pod);
}

/* What must hold whenever raywarden itself picks a pod to go. Returns its group. */
static const struct group_spec *check_choice(struct sim *sim, struct spec *spec,
                                             const struct fake_pod *pod)
{
    const struct group_spec *group = group_or_removed(spec, pod->group);
    REQUIRE(sim, group && pod->group == sim->decision.group,
            "P4: %s is picked for a group that it is not in", pod->name);
    if (!group)
        return NULL;
    unsigned causes = possible_causes(sim, spec, pod);
    bool paused = setting(spec, group->id, PAUSED)->value;
    sim->reach->feats[FEAT_DESPITE_PAUSE] += paused;
    sim->reach->feats[FEAT_HEALED] += causes == DUE_FOR_HEALING;
    /* A pod that only may pass for old can also go to end a surge. */
    bool for_template =
        causes == DUE_FOR_TEMPLATE &&
        (!surge_of(sim, group) || (pod->template != group->template && !pod->adoptable));
    if (for_template && has_canary(spec, group))
        check_canary(sim, spec, group, pod,
                     spec_size(group, group->replicas) - surge_of(sim, group),
                     largest_size(sim, group));
    if (for_template && sim->decision.kind == ACTION_BEGIN_DRAIN)
        check_new_workers(sim, spec, group, pod);
    REQUIRE(sim, causes || surge_of(sim, group) > 0,
            "P2: %s is replaced, though nothing has changed for it", pod->name);
    REQUIRE(sim,
            (!paused || causes & DUE_DESPITE_PAUSE) && !settings_are_invalid(spec, group->id) &&
                !spec->suspended && !group->suspended,
            "P3: %s is picked in a group that is paused, suspended or misconfigured", pod->name);
    return group;
}

/* ---- P1: removals ---- */

millis replica_chosen_at(struct sim *sim, const struct fake_pod *pod)
{
    millis chosen_at = 0;
    for (int host = 0; pod->group >= 0 && host < sim->hosts[pod->group]; host++)
        chosen_at = MAX(chosen_at, sim->pods[pod->replica + host].chosen_at);
    return chosen_at;
}

bool has_deleted_host(const struct sim *sim, const struct fake_pod *pod)
{
    for (int host = 0; host < sim->hosts[pod->group]; host++) {
        const struct fake_pod *each = &sim->pods[pod->replica + host];
        if (each->exists ? each->stored.deletion_timestamp
                         : each->deleted_at >= sim->decision.pods_at)
            return true;
    }
    return false;
}

/* The operator takes the whole replica with any one of its pods. */
static void check_removal(struct sim *sim, struct spec *spec, const struct fake_pod *pod)
{
    millis chosen_at = replica_chosen_at(sim, pod);
    bool for_operator = !spec_group(spec, pod->group) && has_deleted_host(sim, pod);
    if (!chosen_at && !is_given_up(sim, pod) && !for_operator && !check_choice(sim, spec, pod))
        return;
    unsigned forfeited = loads_forfeited(sim, spec, pod);
    require_fresh(sim, sim->decision.nodes_at, pod);
    for (int host = 0; host < sim->hosts[pod->group]; host++)
        if (!sim->pods[pod->replica + host].deleted_at)
            sim->pods[pod->replica + host].removed_at = sim->decision.nodes_at;
    FOR_EACH_NODE (node, sim) {
        struct fake_pod *host = &sim->pods[node->pod];
        if (host->replica != pod->replica || !node->alive || node->hollow ||
            node->born_at >= sim->decision.nodes_at)
            continue;
        REQUIRE(sim, forfeited || moves_allowed(spec, pod->group) & MOVE_OBJECTS,
                "P1: %s is removed before Ray has released %s", pod->name, host->name);
        check_release(sim, node, forfeited, sim->decision.reported_at,
                      sim->decision.looked_at[node - sim->nodes]);
        sim->reach->feats[forfeited ? FEAT_FORCED_REMOVAL : FEAT_COPIED_REMOVAL]++;
        host->forced_calmly =
            forfeited && sim->calm && sim->gcs_up && !sim->slow_gcs &&
            sim->now >= MAX(sim->pod_watch.stalled_until, sim->spec_watch.stalled_until) &&
            !host->stored.deletion_timestamp &&
            (host->stored.drain_annotated_at || !host->unwritable);
    }
}

void check_eviction(struct sim *sim, struct fake_pod *pod)
{
    REQUIRE(sim, pod->group == sim->decision.group, "P4: %s is evicted for another group",
            pod->name);
    sim->reach->feats[FEAT_REMOVED_GROUP_LEFT] += !spec_group(&sim->spec, pod->group);
    if (pod->group >= 0 && !pod->stored.deletion_timestamp)
        check_removal(sim, &sim->decision.spec, pod);
}

/* ---- P7: writes to the spec ---- */

/* How many replicas the operator would delete unasked, as of the decision. */
static int count_excess(struct sim *sim, const struct group_spec *group)
{
    int kept = 0;
    FOR_EACH_POD (first, sim) {
        bool counts = first->group == group->id && first->id == first->replica &&
                      first->born_at < sim->decision.pods_at;
        for (int host = 0; counts && host < sim->hosts[group->id]; host++) {
            const struct fake_pod *pod = first + host;
            bool present =
                (pod->exists && !pod->awaited) || pod->deleted_at >= sim->decision.pods_at;
            counts = present && !spec_lists(group, pod->id);
        }
        kept += counts;
    }
    return MAX(0, kept - spec_size(group, group->replicas));
}

static void check_replicas(struct sim *sim, const struct group_spec *before,
                           struct group_spec *group)
{
    const char *name = group_names[group->id];
    REQUIRE(sim, group->min == before->min, "P7: minReplicas of %s is written for no autoscaler",
            name);
    REQUIRE(sim, group->replicas >= group->wanted || surge_of(sim, group) > 0,
            "P7: replicas of %s is set to %d, but the user asked for %d", name, group->replicas,
            group->wanted);
    REQUIRE(sim,
            surge_of(sim, group) <= MAX(surge_of(sim, before), surge_limit(sim, &sim->spec, group)),
            "P7: %s is raised to %d replicas, past its surge", name, group->replicas);
    if (before->replicas == group->wanted)
        group->surged_at = sim->now;
    if (group->replicas == group->wanted)
        sim->reach->feats[FEAT_SURGE_ENDED]++;
    else
        group->raised = group->replicas;
}

static void check_autoscaled(struct sim *sim, const struct group_spec *before,
                             struct group_spec *group)
{
    const char *name = group_names[group->id];
    int limit = surge_limit(sim, &sim->spec, before);
    REQUIRE(sim, group->min >= group->wanted_min && group->min <= group->max,
            "P7: minReplicas of %s is set to %d, outside the user's limits", name, group->min);
    REQUIRE(sim, spec_size(group, group->replicas) <= largest_size(sim, before) + limit,
            "P7: %s is raised to %d replicas, past its surge", name, group->replicas);
    REQUIRE(sim,
            spec_size(group, group->replicas) >=
                spec_size(before, before->replicas) - before->added,
            "P7: %s loses replicas that the autoscaler gave it", name);
    if (group->min == group->wanted_min) {
        sim->reach->feats[FEAT_MINIMUM_RESTORED] += group->min != before->min;
        group->added = 0;
    } else {
        group->raised_min = group->min;
        group->added = MAX(group->added, limit);
    }
}

static void check_scaling(struct sim *sim, const struct group_spec *before,
                          struct group_spec *group)
{
    const char *name = group_names[group->id];
    REQUIRE(sim, !sim->under_ray_service,
            "P7: replicas of %s is written, though it is the RayService's", name);
    REQUIRE(sim, count_excess(sim, group) <= count_excess(sim, before),
            "P1: %s is scaled down, so that the operator will delete a pod undrained", name);
    for (int i = 0; i < group->listed_count; i++) {
        const struct fake_pod *pod = &sim->pods[group->listed[i]];
        REQUIRE(sim,
                spec_lists(before, pod->id) || !pod->deleted_at ||
                    pod->deleted_at >= sim->decision.asked_at,
                "P1: %s is scaled down for %s, which may have an heir by now", name, pod->name);
    }
    (sim->autoscaler ? check_autoscaled : check_replicas)(sim, before, group);
}

static void check_listing(struct sim *sim, const struct group_spec *group,
                          const struct fake_pod *pod)
{
    const char *name = group_names[group->id];
    REQUIRE(sim, pod->group == group->id, "P4: %s is listed in %s, but is not its worker",
            pod->name, name);
    if (pod->group != group->id || pod->stored.deletion_timestamp)
        return;
    check_removal(sim, &sim->spec, pod);
    FOR_EACH_POD (other, sim)
        REQUIRE(sim,
                !sim->autoscaler || other->group != group->id || !other->exists ||
                    !other->awaited || other->deleted_at >= sim->decision.pods_at,
                "P7: %s is listed while the operator ignores %s, which blocks the autoscaler",
                pod->name, name);
}

static void check_group_write(struct sim *sim, const struct group_spec *before,
                              struct group_spec *group)
{
    const struct choice *evict = setting(&sim->spec, group->id, EVICT);
    bool scaled = group->replicas != before->replicas || group->min != before->min;
    bool changed = scaled;
    for (int i = 0; i < before->listed_count; i++) {
        const struct fake_pod *pod = &sim->pods[before->listed[i]];
        changed |= !spec_lists(group, pod->id);
        REQUIRE(sim, spec_lists(group, pod->id) || !pod->exists,
                "P7: the entry for %s is lost from the list", pod->name);
    }
    for (int i = 0; i < group->listed_count; i++) {
        if (!spec_lists(before, group->listed[i])) {
            changed = true;
            check_listing(sim, group, &sim->pods[group->listed[i]]);
        }
    }
    if (scaled)
        check_scaling(sim, before, group);
    REQUIRE(sim,
            !changed || !(evict->value || evict->invalid) || is_surged(sim, before) ||
                before->added,
            "P7: the spec of %s is written, though removal is not list", group_names[group->id]);
}

void check_spec_write(struct sim *sim, struct spec *written)
{
    for (int i = 0; i < written->group_count; i++)
        check_group_write(sim, &sim->spec.groups[i], &written->groups[i]);

    sim->reach->feats[FEAT_SURGE_GIVEN_UP] += strstr(written->record, "surgeGivenUp") != NULL;

    /* From the record that names a revision on, older pods can be told from its own. */
    FOR_EACH_GROUP (group, written) {
        if (spec_recorded_template(written, group->id) ==
            spec_recorded_template(&sim->spec, group->id))
            continue;
        group->recorded_at = sim->now;
        FOR_EACH_POD (pod, sim)
            pod->bounded |= pod->group == group->id;
    }
}

/* ---- P3: drains ---- */

bool is_given_up(const struct sim *sim, const struct fake_pod *pod)
{
    bool given_up = false;
    for (int host = 0; pod->group >= 0 && host < sim->hosts[pod->group]; host++)
        given_up |= sim->pods[pod->replica + host].stored.replace_now;
    return given_up;
}

bool has_deadline(struct sim *sim, const struct fake_pod *pod)
{
    bool compelled = false;
    for (int host = 0; host < sim->hosts[pod->group]; host++) {
        const struct fake_pod *each = &sim->pods[pod->replica + host];
        compelled |= each->ever_pending_deletion || each->deleted_at || each->ever_doomed;
    }
    return compelled || pod->forcible;
}

void check_drain(struct sim *sim, struct fake_node *node)
{
    const struct fake_pod *pod = &sim->pods[node->pod];
    REQUIRE(sim, pod->group >= 0, "P4: %s is drained, but is no worker", pod->name);
    REQUIRE(sim, sim->now >= node->born_at + 2 * SECOND || sim->skewed,
            "P5: %s is drained before `ray start` has seen its node", pod->name);
    bool pending_deletion = pod->ever_pending_deletion || pod->stored.deletion_timestamp;
    /* A drain has no precondition, so it may not know yet that the group has been removed. */
    for (int host = 0; pod->group >= 0 && host < sim->hosts[pod->group]; host++) {
        millis deleted_at = sim->pods[pod->replica + host].deleted_at;
        pending_deletion |= deleted_at && deleted_at <= sim->planned_at[pod->group];
        pending_deletion |= sim->pods[pod->replica + host].ever_doomed;
    }
    REQUIRE(sim, pending_deletion || replica_chosen_at(sim, pod),
            "P4: %s is drained, though neither chosen nor being removed from its group", pod->name);
}

enum loss why_ungrouped(struct sim *sim, const struct fake_node *node, const struct drain *drain)
{
    if (node->group_held)
        return LOST_UNPERMITTED;
    if (!node_has_job(node, drain->began_at))
        return LOST_TO_LATE_WORK;
    millis asked_at = drain->ungrouped_since ?: drain->began_at;
    bool failed = MAX(node->gcs_failed_at, node->unanswered_at) >= asked_at;
    return failed && sim->fault_tolerant ? LOST_TO_SILENT_RAY : LOST_UNPERMITTED;
}

enum loss why_unheld(struct sim *sim, const struct fake_node *node, const struct drain *drain)
{
    if (node->committed || node->group_held)
        return LOST_UNPERMITTED;
    if (node->hold_dropped && drain->resources.held)
        return why_ungrouped(sim, node, drain);
    bool unanswered = node->unanswered_at >= drain->began_at;
    return unanswered && has_deadline(sim, &sim->pods[node->pod]) ? LOST_TO_SILENT_RAY
                                                                  : LOST_UNPERMITTED;
}

static bool was_healthy(const struct sim *sim, const struct fake_pod *pod)
{
    return pod_is_healthy(pod) || pod->unready_at >= sim->decision.pods_at;
}

static bool is_about_to_be_drained(const struct sim *sim, const struct fake_node *node)
{
    const struct fake_pod *pod = &sim->pods[node->pod];
    if (pod->group < 0)
        return false;
    bool by_others = (pod->ever_pending_deletion && !pod->stored.drain_annotated_at);
    for (int host = 0; host < sim->hosts[pod->group]; host++)
        by_others |= sim->pods[pod->replica + host].ever_doomed;
    return sidecar_is_about_to_drain(sim, node) && !by_others;
}

/* A drain that raywarden began is never news to it. */
bool was_schedulable(struct sim *sim, const struct fake_pod *pod)
{
    FOR_EACH_NODE (node, sim)
        if (node->pod == pod->id && !node->begun && !is_about_to_be_drained(sim, node) &&
            node->closed_at >= sim->decision.nodes_at)
            return true;
    return false;
}

static bool is_drained_by_choice(struct sim *sim, const struct fake_pod *pod)
{
    const struct fake_node *node = node_of(sim, pod);
    return node && (node->begun || is_about_to_be_drained(sim, node));
}

static bool was_available(struct sim *sim, const struct group_spec *group, int replica)
{
    millis min_ready = setting(&sim->decision.spec, group->id, MIN_READY)->value * SECOND;
    for (int host = 0; host < sim->hosts[group->id]; host++) {
        const struct fake_pod *pod = &sim->pods[replica + host];
        bool present = !pod->stored.deletion_timestamp || pod->deleted_at >= sim->decision.pods_at;
        bool proven = sim->now + ROUNDING >= pod->first_ready_at + MIN(0, pod->skew) + min_ready;
        if (!present || spec_lists(group, pod->id) || !was_schedulable(sim, pod) ||
            (!sim->under_ray_service && !sim->in_place && (!was_healthy(sim, pod) || !proven)))
            return false;
    }
    return true;
}

static bool is_surely_available(struct sim *sim, const struct group_spec *group, int replica)
{
    millis min_ready = setting(&sim->decision.spec, group->id, MIN_READY)->value * SECOND;
    for (int host = 0; host < sim->hosts[group->id]; host++) {
        const struct fake_pod *pod = &sim->pods[replica + host];
        const struct fake_node *node = node_of(sim, pod);
        millis since = pod->stored.ready_since + MAX(0, -pod->skew) + ROUNDING + min_ready;
        if (!pod_is_healthy(pod) || !node || since >= sim->decision.pods_at)
            return false;
    }
    return true;
}

/* By the mover's report behind the decision. */
static bool had_starting_replica(struct sim *sim, const struct fake_pod *pod)
{
    FOR_EACH_NODE (node, sim)
        if (sim->pods[node->pod].replica == pod->replica && node->starting_until &&
            node->starting_until >= sim->decision.reported_at)
            return true;
    return false;
}

/* Serve migrates it, or is about to. */
static bool was_migrating(struct sim *sim, int replica)
{
    FOR_EACH_NODE (node, sim)
        if (sim->pods[node->pod].replica == replica && node->draining &&
            (node->replica >= MIGRATING || (node->replica == SERVING && node->since[REPLICA])))
            return true;
    return false;
}

/* Whether a surge has brought a worker, has had minutes to do so, or was undone. */
static bool surge_was_tried(struct sim *sim, const struct group_spec *group)
{
    millis long_ago = sim->decision.at - 4 * MINUTE;
    int started = 0;
    bool stuck = is_surged(sim, group) && group->surged_at < long_ago;
    FOR_EACH_POD (pod, sim) {
        if (pod->group != group->id || (!pod->exists && pod->deleted_at < sim->decision.pods_at))
            continue;
        bool joined = false;
        FOR_EACH_NODE (node, sim)
            joined |= node->pod == pod->id;
        started += pod->id == pod->replica && (joined || may_be_due(sim, &sim->decision.spec, pod));
        stuck |= !joined && pod->born_at < long_ago;
    }
    return started > spec_size(group, group->wanted) || stuck ||
           strstr(sim->decision.spec.record, "surgesUndone") ||
           strstr(sim->decision.spec.record, "surgeGivenUp");
}

/* With max-surge alone, it may then be drained only if it is idle. */
static bool lacks_heir(struct sim *sim, const struct group_spec *group,
                       const struct fake_pod *chosen)
{
    const struct spec *spec = &sim->decision.spec;
    bool alone =
        setting(spec, group->id, SURGE)->value && !*setting(spec, group->id, UNAVAILABLE)->text;
    bool possible = !sim->under_ray_service && !sim->autoscaler &&
                    spec_size(group, group->wanted) < group->max &&
                    !setting(spec, group->id, EVICT)->value;
    return alone && possible && !surge_was_tried(sim, group) &&
           !had_starting_replica(sim, chosen) && is_surely_available(sim, group, chosen->replica);
}

static void check_budget(struct sim *sim, const struct group_spec *group,
                         const struct fake_pod *chosen)
{
    int limit = unavailable_limit(sim, &sim->decision.spec, group);
    int floor = spec_size(group, group->replicas) - surge_of(sim, group) - limit;
    int available = 0;
    int draining = 1;
    int stand_ins = 0;
    bool awaited = had_starting_replica(sim, chosen);
    FOR_EACH_POD (pod, sim) {
        if (pod->group != group->id || pod->id != pod->replica || pod->replica == chosen->replica)
            continue;
        available += was_available(sim, group, pod->id);
        draining += is_drained_by_choice(sim, pod);
        stand_ins += awaited && was_migrating(sim, pod->replica);
    }
    /* It serves nothing, and the drains that wait for it cannot end before it goes. */
    if (stand_ins && stand_ins >= draining - 1) {
        sim->reach->feats[FEAT_FAILED_HEIR] += draining > limit + surge_of(sim, group);
        return;
    }
    REQUIRE(sim, available >= floor || !is_surely_available(sim, group, chosen->replica),
            "P3: draining %s leaves %d available, but %d must be", chosen->name, available, floor);
    REQUIRE(sim, draining <= limit + surge_of(sim, group),
            "P3: with %s, %d drain at once, but %d may", chosen->name, draining,
            limit + surge_of(sim, group));
}

static void check_pdb(struct sim *sim, const struct fake_pod *chosen)
{
    int healthy = 0;
    FOR_EACH_POD (pod, sim)
        healthy += pdb_selects(sim, pod) && pod->replica != chosen->replica &&
                   was_healthy(sim, pod) && !is_drained_by_choice(sim, pod);
    bool costs = pdb_selects(sim, chosen) && pod_is_healthy(chosen) &&
                 chosen->stored.ready_since - chosen->skew + ROUNDING < sim->decision.pods_at;
    REQUIRE(sim, !costs || healthy >= sim->decision.pdb_minimum,
            "P3: draining %s leaves %d healthy, but the PodDisruptionBudget needs %d", chosen->name,
            healthy, sim->decision.pdb_minimum);
}

/* ---- P9: no drain that cannot be finished, or that could hang a job ---- */

static void check_group_can_remove(struct sim *sim, const struct fake_pod *chosen)
{
    FOR_EACH_POD (pod, sim)
        REQUIRE(sim,
                pod->group != chosen->group || !pod->exists || !pod->deleted_at ||
                    pod->deleted_at >= sim->decision.pods_at,
                "P9: %s is drained while %s, which may never go, is Terminating", chosen->name,
                pod->name);
}

static bool was_last_source(struct sim *sim, const struct fake_pod *chosen)
{
    FOR_EACH_POD (pod, sim) {
        bool offers = pod->group >= 0 && (chosen->group == 0 || pod->group == chosen->group);
        bool stays = !pod->exists || !pod->deleted_at || pod->deleted_at >= sim->decision.pods_at;
        if (offers && stays && pod->replica != chosen->replica && was_schedulable(sim, pod))
            return false;
    }
    return true;
}

/* ---- Chosen drains: the annotation is the decision, and the drain must follow it closely ---- */

static unsigned protected_work(struct sim *sim, const struct fake_pod *pod)
{
    const struct spec *spec = &sim->decision.spec;
    int when = setting(spec, pod->group, WHEN)->value;
    bool last = was_last_source(sim, pod);
    if (is_ruthless(spec, pod->group))
        return 0;
    sim->reach->feats[FEAT_LAST_SOURCE] += last;
    /* A run can wait for the replacement of a last source, and so can tasks with no subtasks. */
    const struct fake_node *node = node_of(sim, pod);
    bool trains = node && moves_allowed(spec, pod->group) & MOVE_TRAINING &&
                  (node->since[TRAINER] || node->shed_at >= sim->decision.nodes_at);
    if (when == WHEN_IDLE || (last && !trains))
        return ~0U;
    unsigned loads = 1 << DRIVERS | 1 << OWNED;
    if (last)
        loads |= 1U << OBJECTS | (node->since[TASKS] && node->awaits ? 1U << TASKS : 0);
    for (enum load load = ACTORS; load <= BUNDLES && when != WHEN_ALWAYS; load++)
        loads |= move_for(load) & moves_allowed(spec, pod->group) ? 0 : 1U << load;
    return loads;
}

void check_drain_annotation(struct sim *sim, struct fake_pod *pod)
{
    pod->chosen_at = sim->decision.at;
    if (sim->decision.kind == ACTION_ANNOTATE_DRAIN) {
        bool doomed = false;
        for (int host = 0; host < sim->hosts[pod->group]; host++) {
            const struct fake_pod *other = &sim->pods[pod->replica + host];
            doomed |= other->ever_doomed || other->deleted_at; /* which takes its replica along */
            /* It follows a host that was chosen, and shares its timeout. */
            if (other != pod && other->chosen_at) {
                pod->chosen_at = other->chosen_at;
                return;
            }
        }
        REQUIRE(sim, doomed, "P3: %s skips the budget with no certain notice", pod->name);
        return;
    }
    const struct group_spec *group = check_choice(sim, &sim->decision.spec, pod);
    if (!group)
        return;
    REQUIRE(sim, !sim->autoscaler || may_be_due(sim, &sim->decision.spec, pod),
            "P7: %s is drained to end a surge, for which the autoscaler may make up", pod->name);
    REQUIRE(sim,
            !sim->in_place || !setting(&sim->decision.service, group->id, PAUSED)->value ||
                possible_causes(sim, &sim->decision.spec, pod) & DUE_DESPITE_PAUSE,
            "P3: %s is drained, though the RayService is paused", pod->name);
    require_fresh(sim, sim->decision.nodes_at, pod);
    check_budget(sim, group, pod);
    check_pdb(sim, pod);
    check_group_can_remove(sim, pod);
    pod->lacks_heir = lacks_heir(sim, group, pod);
    pod->protected = protected_work(sim, pod);
    pod->reported_at = sim->decision.reported_at;
}

void check_chosen_drain(struct sim *sim, struct fake_node *node)
{
    const struct fake_pod *pod = &sim->pods[node->pod];
    if (!node->alive || node->draining)
        return;
    REQUIRE(sim, sim->now <= pod->chosen_at + 2 * DECISION_LIFETIME,
            "P3: %s is drained long after that was decided", pod->name);
    for (enum load load = 0; load < LOADS; load++) {
        /* A result shows a moment late, and then an earlier look has seen its task. */
        bool unseen = node->since[load] >= node->inspected_at - (load == OBJECTS ? 100 : 0);
        /* A raylet only counts actors and bundles, so one can pass for another that has ended. */
        unseen |= load >= ACTORS && load <= BUNDLES && pod->reported_at &&
                  MIN(node->since[load], node->shed_at) >= pod->reported_at;
        REQUIRE(sim, !(pod->protected >> load & 1) || !node->since[load] || unseen,
                "%s: %s is drained with work that should keep it",
                load == TASKS && pod->protected == ~0U ? "P9" : "P1", pod->name);
    }
    REQUIRE(sim,
            !pod->lacks_heir || !node->since[TASKS] || node->since[TASKS] >= node->inspected_at,
            "P3: the busy %s is drained before its surge", pod->name);
    node->begun = true;
    sim->reach->feats[FEAT_MULTI_HOST_DRAIN] += sim->hosts[pod->group] > 1;
}
