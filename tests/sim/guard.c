/* The guard's budget in the fake API server, and P12. */
#include "tests/sim/sim.h"

int guard_apply(struct sim *sim, const json_t *body)
{
    const json_t *owner = json_array_get(json_at(body, "metadata.ownerReferences"), 0);
    struct fake_guard applied = {sim->guard.version, json_int_at(body, "spec.minAvailable", -1)};
    FORMAT(applied.owner, "%s", json_text_at(owner, "uid"));
    applied.version += memcmp(&applied, &sim->guard, sizeof applied) != 0;
    sim->guard = applied;
    watch_others(sim);
    if (!sim->attached && !pod_named(sim, applied.owner)->exists)
        guard_collect(sim, pod_named(sim, applied.owner));
    return applied.version;
}

void guard_collect(struct sim *sim, const struct fake_pod *gone)
{
    if (!same(sim->guard.owner, gone->name))
        return;
    sim->guard = (struct fake_guard){sim->guard.version + 1};
    watch_others(sim);
}

void guard_label(struct sim *sim, struct fake_pod *pod, const json_t *value)
{
    REQUIRE(sim, pod->stored.role != POD_OTHER, "P4: %s is labelled, but not ours", pod->name);
    pod->stored.guard = GUARD_NONE;
    for (enum guard guard = GUARD_NONE + 1; guard < GUARDS; guard++)
        pod->stored.guard = same(json_text(value), guard_name(guard)) ? guard : pod->stored.guard;
}

static int count_guarded(struct sim *sim)
{
    int count = 0;
    FOR_EACH_POD (pod, sim)
        count += pod->stored.guard && pod_is_healthy(pod);
    return count;
}

bool guard_refuses(struct sim *sim, const struct fake_pod *pod)
{
    return *sim->guard.owner && pod->stored.guard && pod_is_healthy(pod) &&
           count_guarded(sim) <= sim->guard.min_available;
}

/* What a deletion's grace period would not see the end of, and no move would take. */
static bool has_lasting_work(struct sim *sim, const struct fake_node *node)
{
    unsigned allowed = moves_allowed(&sim->spec, sim->pods[node->pod].group);
    bool like_pooled = allowed & MOVE_ACTORS; /* only the mover could tell a tied one from those */
    for (enum load load = ACTORS; load < KEEPER; load++)
        if (node->since[load] && !(move_for(load) & allowed) && !(load == TIED && like_pooled))
            return true;
    return node->since[TRAINER] || node->since[OWNED] || node->since[BUNDLES] ||
           node->since[DRIVERS];
}

static bool is_lost_anyway(struct sim *sim, const struct fake_pod *pod)
{
    bool doomed = pod->ever_pending_deletion || loads_forfeited(sim, &sim->spec, pod);
    for (int host = 0; host < sim->hosts[pod->group]; host++)
        doomed |= sim->pods[pod->replica + host].ever_doomed;
    return doomed;
}

static void check_pod(struct sim *sim, const struct fake_pod *pod, bool any_work, bool any_lasting)
{
    bool on = setting(&sim->spec, pod->group < 0 ? GROUPS : pod->group, GUARD)->value;
    const struct fake_node *node = node_of(sim, pod);
    bool at_work = pod->group < 0 && any_work;
    for (int host = 0; pod->group >= 0 && host < sim->hosts[pod->group]; host++) {
        const struct fake_node *sibling = node_of(sim, &sim->pods[pod->replica + host]);
        at_work |= sibling && node_has_work(sibling);
    }
    REQUIRE(sim, !pod->stored.guard || (on && at_work && !pdb_selects(sim, pod)),
            "P12: %s stays guarded, though it must not be", pod->name);
    bool needed = pod->group < 0 ? any_lasting && !sim->fault_tolerant
                                 : node && has_lasting_work(sim, node) && !is_lost_anyway(sim, pod);
    REQUIRE(sim,
            !needed || !on || !pod_is_healthy(pod) || pdb_selects(sim, pod) ||
                guard_refuses(sim, pod),
            "P12: the eviction of %s would be granted, and lose work", pod->name);
}

void check_guard(struct sim *sim)
{
    bool any_work = false;
    bool any_lasting = false;
    FOR_EACH_NODE (node, sim) {
        any_work |= node_has_work(node);
        any_lasting |= node->since[ACTORS] || node->since[REPLICA] || node->since[OBJECTS];
    }
    FOR_EACH_POD (pod, sim)
        if (pod->exists && !pod->stored.deletion_timestamp && !pod->unwritable &&
            (pod->id == sim->head || pod->group >= 0))
            check_pod(sim, pod, any_work, any_lasting);
    REQUIRE(sim, sim->guard.min_available == count_guarded(sim) || !*sim->guard.owner,
            "P12: the guard's budget asks for %d of %d pods", sim->guard.min_available,
            count_guarded(sim));
}
