/* What the fake Ray does once the mover has asked for a move. A node has room for one of each kind
 * of actor. */
#include "tests/sim/sim.h"

bool node_has_room(const struct sim *sim, const struct fake_node *node, enum load load)
{
    return node->alive && !node->hollow && !node->draining && sim->pods[node->pod].group >= 0 &&
           (load == OBJECTS ? !sim->stores_full : !node->since[load]);
}

struct fake_node *find_room(struct sim *sim, enum load load, const bool *avoided)
{
    struct fake_node *found = NULL;
    FOR_EACH_NODE (node, sim)
        if (node_has_room(sim, node, load) && (!found || !avoided || !avoided[node - sim->nodes]))
            found = node;
    return found;
}

millis time_to_move(struct sim *sim)
{
    return span(sim, 10, fault(sim) ? 2 * MINUTE : 3 * SECOND);
}

static void leave(struct sim *sim, int id)
{
    ray_end_work(sim, &sim->nodes[id], sim->restart.load);
    sim->restart.homeless = true;
    moves_wake(sim);
}

static void come_back(struct sim *sim, int unused)
{
    (void)unused;
    TRACE(sim, "ray: the restarted actor is alive");
    ray_changes(sim);
    sim->reach->feats[FEAT_ACTOR_MOVED]++;
    sim->restart = (struct fake_restart){0};
}

void moves_restart(struct sim *sim, struct fake_node *node, enum load load)
{
    if (!node->since[load] || sim->restart.since)
        return;
    TRACE(sim, "mover: restarts an actor of %s", sim->pods[node->pod].name);
    sim->restart = (struct fake_restart){sim->now, load};
    after(sim, time_to_move(sim), leave, (int)(node - sim->nodes));
}

static void finish_copy(struct sim *sim, int id)
{
    struct fake_node *node = &sim->nodes[id];
    node->copying = false;
    ray_changes(sim);
    struct fake_node *target = node->copy_target;
    if (!node->alive || node->hollow || !node->since[OBJECTS] || !target->since[KEEPER])
        return;
    TRACE(sim, "mover: has copied the objects of %s to %s", sim->pods[node->pod].name,
          sim->pods[target->pod].name);
    node->keeper = target;
    node->copied = true;
}

bool moves_copy(struct sim *sim, struct fake_node *node, const bool *avoided)
{
    bool kept = node->keeper && !node->keeper->draining;
    if (!node->since[OBJECTS] || node->copying || (node->copied && kept))
        return true;
    node->copy_target = find_room(sim, OBJECTS, avoided);
    if (!node->copy_target)
        return false;
    node->copying = true;
    ray_add_work(sim, node->copy_target, KEEPER);
    after(sim, time_to_move(sim), finish_copy, (int)(node - sim->nodes));
    return true;
}

/* A copy becomes the primary one when its source dies. No time limit ends a keeper. */
static void tend_copy(struct sim *sim, struct fake_node *node)
{
    struct fake_node *keeper = node->keeper;
    if (node->alive && node->since[OBJECTS] && keeper->since[KEEPER] && !keeper->hollow)
        return;
    ray_changes(sim);
    if (!node->alive && keeper->since[KEEPER] && !keeper->hollow)
        ray_start_work(sim, keeper, OBJECTS);
    node->keeper = NULL;
    node->copy_lost_at = sim->now;
}

static void end_keeper(struct sim *sim, int id)
{
    struct fake_node *target = &sim->nodes[id];
    target->keeper_ending = false;
    FOR_EACH_NODE (node, sim)
        if (node->keeper == target || (node->copying && node->copy_target == target))
            return;
    ray_end_work(sim, target, KEEPER);
}

static void tend(struct sim *sim, int unused)
{
    (void)unused;
    struct fake_restart *restart = &sim->restart;
    struct fake_node *target = restart->homeless ? find_room(sim, restart->load, NULL) : NULL;
    if (target) {
        restart->homeless = false;
        ray_add_work(sim, target, restart->load);
        after(sim, time_to_move(sim), come_back, 0);
    }
    serve_tend(sim, NULL);
    training_tend(sim);
    FOR_EACH_NODE (node, sim) {
        if (node->keeper)
            tend_copy(sim, node);
        if (node->since[KEEPER] && !node->keeper_ending) {
            node->keeper_ending = true;
            after(sim, 10 * SECOND, end_keeper, (int)(node - sim->nodes));
        }
    }
}

void moves_wake(struct sim *sim)
{
    if (sim->movable)
        within(sim, 1, tend);
}
