/* The promises about moves, checked against the ground truth. Settings count as the watch has
 * delivered them, since an order has no precondition. */
#include "tests/sim/sim.h"

static void check_entry(struct sim *sim, const json_t *entry)
{
    const struct fake_node *node = node_named(sim, json_at(entry, "id"));
    const struct fake_pod *pod = &sim->pods[node->pod];
    unsigned allowed = pod->group < 0 ? 0 : moves_allowed(&sim->view.spec, pod->group);
    millis deadline = json_integer_value(json_at(entry, "serve"));
    unsigned ordered = (deadline ? MOVE_SERVE : 0) |
                       (json_array_size(json_at(entry, "restart")) ? MOVE_ACTORS : 0) |
                       (json_true_at(entry, "objects") ? MOVE_OBJECTS : 0);
    if (json_at(entry, "runs.run")) {
        ordered |= MOVE_TRAINING;
        allowed |= allowed && has_deadline(sim, pod) ? MOVE_TRAINING : 0;
        check_restart(sim, node, json_true_at(entry, "runs.run"));
    }
    if (json_true_at(entry, "hurry") && allowed) {
        REQUIRE(sim, has_deadline(sim, pod), "P10: %s is hurried with no deadline", pod->name);
        sim->reach->feats[FEAT_LAST_CALL] += (ordered & ~allowed) == MOVE_ACTORS;
        allowed |= MOVE_ACTORS;
    }
    REQUIRE(sim, allowed && !(ordered & ~allowed),
            "P10: the mover is sent to %s for moves %#x, unasked", pod->name, ordered);
    REQUIRE(sim, !ordered || node->draining || !node->alive || node->hollow,
            "P10: work is moved off %s, which is not draining", pod->name);
    REQUIRE(sim,
            !deadline || deadline == DISTANT_DEADLINE || deadline == node->deadline ||
                has_deadline(sim, pod),
            "P1: Serve is given a deadline for %s that nobody set", pod->name);
    if (json_at(entry, "stop.replica"))
        check_stop(sim, node, json_int_at(entry, "stop.replica", 0));
    JSON_FOR_EACH (id, json_at(entry, "restart"))
        REQUIRE(sim, load_named(id) == POOLED || load_named(id) == POOLED_TOO,
                "P1: %s on %s is restarted", class_of(load_named(id)), pod->name);
}

void check_order(struct sim *sim, const json_t *order)
{
    size_t restarts = sim->restart.since && sim->restart.since < sim->view.world.report.serial;
    JSON_FOR_EACH (entry, json_at(order, "nodes")) {
        check_entry(sim, entry);
        restarts += json_true_at(entry, "hurry") ? 0 : json_array_size(json_at(entry, "restart"));
    }
    if (json_at(order, "head"))
        check_head_order(sim, json_at(order, "head"));
    REQUIRE(sim, restarts <= 1, "P10: %zu actors of one class are restarted at once", restarts);
}

void check_submission(struct sim *sim)
{
    const json_t *order = sim->sidecar.warden.mover.order;
    bool awaits_replica =
        strstr(sim->view.spec.record, "awaitedSince") || sim->view.world.report.starts.count;
    REQUIRE(sim,
            json_array_size(json_at(order, "nodes")) || json_at(order, "head") ||
                (json_true_at(order, "watch") && awaits_replica),
            "P10: the mover's job is submitted with nothing to do");
}

/* ---- Once nothing moves ---- */

unsigned move_for(enum load load)
{
    static const unsigned moves[LOADS] = {[REPLICA] = MOVE_SERVE,
                                          [POOLED] = MOVE_ACTORS,
                                          [POOLED_TOO] = MOVE_ACTORS,
                                          [TRAINER] = MOVE_TRAINING,
                                          [OBJECTS] = MOVE_OBJECTS};
    return moves[load];
}

/* Room that another draining node may have claimed does not count. */
static bool can_move(struct sim *sim, const struct fake_node *node, enum load load)
{
    int room = 0;
    FOR_EACH_NODE (other, sim) {
        bool sibling = sim->pods[other->pod].replica == sim->pods[node->pod].replica;
        bool rival =
            other->draining || sibling || sim->pods[other->pod].group != sim->pods[node->pod].group;
        room += other != node && node_has_room(sim, other, load) && (node->draining || !sibling);
        room -= other != node && rival && load != OBJECTS && other->since[load] &&
                (other->draining || !node->draining);
    }
    if (load == TRAINER)
        room = run_can_leave(sim, node);
    const struct fake_pod *pod = &sim->pods[node->pod];
    const struct group_spec *group = spec_group(&sim->spec, pod->group);
    /* One that may pass for current goes only as a spare, and so has no replacement. */
    bool spare = group && is_surged(sim, group) && (pod->doubtful || pod->adoptable);
    bool replaced = group && (node->draining || (may_be_due(sim, &sim->spec, pod) && !spare));
    if (load == REPLICA)
        room = (room > 0 && !serve_is_short(sim)) || (replaced && serve_can_spare(sim, node));
    return move_for(load) & moves_allowed(&sim->spec, sim->pods[node->pod].group) && room > 0 &&
           !sim->no_jobs_api && !(move_for(load) == MOVE_ACTORS && sim->restart.since);
}

bool has_unmovable_work(struct sim *sim, const struct fake_node *node)
{
    for (enum load load = 0; load < LOADS; load++)
        if (node->since[load] && !can_move(sim, node, load))
            return true;
    return false;
}

void check_moves_have_ended(struct sim *sim)
{
    FOR_EACH_NODE (node, sim) {
        const struct fake_pod *pod = &sim->pods[node->pod];
        if (!node->alive || !node->draining || pod->group < 0)
            continue;
        for (enum load load = ACTORS; load < KEEPER; load++)
            REQUIRE(sim, !node->since[load] || !can_move(sim, node, load),
                    "P9: %s is left on %s, though it could be moved", class_of(load), pod->name);
    }

    bool needed = sim->sidecar.reasons[GROUPS] != REASON_UP_TO_DATE;
    FOR_EACH_NODE (node, sim) {
        const struct fake_pod *pod = &sim->pods[node->pod];
        needed |= pod->group >= 0 && node_has_work(node) && moves_allowed(&sim->spec, pod->group) &&
                  (node->draining || pod->ever_pending_deletion ||
                   sim->sidecar.reasons[pod->group] != REASON_UP_TO_DATE);
    }
    REQUIRE(sim,
            !job_is_active(&sim->job) || needed || sim->job.abandoned ||
                (sim->job.hung && sim->no_jobs_api),
            "P10: the mover's job is left running");
    REQUIRE(sim, !sim->job.hung || sim->job.abandoned || sim->no_jobs_api,
            "P9: the mover is left hanging");
}
