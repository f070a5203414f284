/* A fake of Ray: nodes, the work on them, and drains. */
#include "tests/sim/sim.h"

static const char *const work_names[WORK_KINDS] = {"tasks", "an actor", "a bundle", "a driver"};

static int id_of(const struct sim *sim, const struct fake_node *node)
{
    return (int)(node - sim->nodes);
}

static void before_change(struct sim *sim)
{
    sidecar_before_ray_changes(sim);
    autoscaler_wake(sim);
}

struct fake_node *node_of(struct sim *sim, const struct fake_pod *pod)
{
    FOR_EACH_NODE (node, sim)
        if (node->pod == pod->id && node->alive && !node->hollow)
            return node;
    return NULL;
}

bool node_is_held(const struct fake_node *node)
{
    return node->since[TASKS] || node->since[ACTORS] || node->since[BUNDLES];
}

static void die(struct sim *sim, int id)
{
    struct fake_node *node = &sim->nodes[id];
    if (!node->alive)
        return;
    before_change(sim);
    TRACE(sim, "ray: node %d of %s is dead", id, sim->pods[node->pod].name);
    node->alive = false;
    node->closed_at = MIN(node->closed_at, sim->now);
    memset(node->since, 0, sizeof node->since);
    if (node->draining && !node->hollow)
        pod_lose_raylet(sim, &sim->pods[node->pod]);
}

void ray_join(struct sim *sim, struct fake_pod *pod)
{
    if (sim->node_count == MAX_NODES) {
        break_promise(sim, "P2: nodes come and go without end");
        return;
    }
    before_change(sim);
    TRACE(sim, "ray: %s joins as node %d", pod->name, sim->node_count);
    struct fake_node *node = &sim->nodes[sim->node_count++];
    *node = (struct fake_node){pod->id, .alive = true, .born_at = sim->now, .closed_at = NEVER};
    sim->gcs_up |= pod->id == sim->head;
    if (!sim->calm && one_in(sim, 3))
        ray_add_work(sim, node, one_in(sim, 3) ? (enum work)pick(sim, WORK_KINDS) : TASKS);
}

void ray_kill(struct sim *sim, struct fake_pod *pod, bool noticed)
{
    struct fake_node *node = node_of(sim, pod);
    if (!node)
        return;
    node->hollow = true;
    after(sim, noticed ? 0 : 15 * SECOND, die, id_of(sim, node));
}

static void end_work(struct sim *sim, int argument)
{
    ray_end_work(sim, &sim->nodes[argument / WORK_KINDS], (enum work)(argument % WORK_KINDS));
}

void ray_add_work(struct sim *sim, struct fake_node *node, enum work work)
{
    if (node->draining || node->since[work])
        return;
    before_change(sim);
    TRACE(sim, "ray: %s gets %s", sim->pods[node->pod].name, work_names[work]);
    node->since[work] = sim->now;
    if (work == TASKS || one_in(sim, 2))
        after(sim, span(sim, 10, one_in(sim, 4) ? 20 * MINUTE : 30 * SECOND), end_work,
              id_of(sim, node) * WORK_KINDS + (int)work);
}

void ray_end_work(struct sim *sim, struct fake_node *node, enum work work)
{
    if (!node->since[work] || node->hollow)
        return;
    before_change(sim);
    TRACE(sim, "ray: %s is done with %s", sim->pods[node->pod].name, work_names[work]);
    node->since[work] = 0;
    if (node->draining && !node_is_held(node))
        after(sim, span(sim, 0, 150), die, id_of(sim, node));
}

static void show_drain(struct sim *sim, int id)
{
    struct fake_node *node = &sim->nodes[id];
    if (!node->alive)
        return;
    before_change(sim);
    node->shows_draining = true;
    node->closed_at = MIN(node->closed_at, sim->now);
}

enum drain_result ray_drain(struct sim *sim, struct fake_node *node, bool only_if_idle)
{
    if (!sim->gcs_up || (node->alive && node->hollow))
        return DRAIN_FAILED;
    if (!node->alive || node->draining)
        return DRAIN_ACCEPTED;
    if (only_if_idle && node_is_held(node))
        return DRAIN_REFUSED;
    node->draining = true;
    after(sim, span(sim, 1, fault(sim) ? 2 * SECOND : 200), show_drain, id_of(sim, node));
    if (!node_is_held(node))
        after(sim, span(sim, 1, 150), die, id_of(sim, node));
    return DRAIN_ACCEPTED;
}

void ray_set_gcs(struct sim *sim, int up)
{
    before_change(sim);
    sim->gcs_up = up && node_of(sim, &sim->pods[sim->head]);
    TRACE(sim, "ray: GCS is %s", sim->gcs_up ? "up" : "down");
}

/* The next GCS knows nothing, and the workers end and start again. */
void ray_lose_head(struct sim *sim)
{
    ray_set_gcs(sim, false);
    FOR_EACH_POD (pod, sim)
        if (pod->exists && pod->stored.running_since)
            pod_crash(sim, pod);
    FOR_EACH_NODE (node, sim) {
        die(sim, id_of(sim, node));
        node->forgotten = true;
    }
}
