/* A fake of Ray: nodes, the work on them, and drains. */
#include "tests/sim/sim.h"

/* A raylet takes this long to notice a task's result in its store. */
#define STORE_LAG 100

const char *const group_resources[GROUPS] = {"CPU\t1\n", "CPU\t1\nGPU\t1\n", "CPU\t1\nTPU\t1\n"};

const char *const load_names[LOADS] = {
    "tasks",     "an actor", "a tied actor", "a replica", "a pooled actor", "another pooled actor",
    "a trainer", "a keeper", "a bundle",     "a result",  "a driver",       "something to own"};

static int id_of(const struct sim *sim, const struct fake_node *node)
{
    return (int)(node - sim->nodes);
}

void ray_changes(struct sim *sim)
{
    sidecar_before_ray_changes(sim);
    autoscaler_wake(sim);
    moves_wake(sim);
    job_wake(sim);
}

struct fake_node *node_of(struct sim *sim, const struct fake_pod *pod)
{
    FOR_EACH_NODE (node, sim)
        if (node->pod == pod->id && node->alive && !node->hollow)
            return node;
    return NULL;
}

int node_count_actors(const struct fake_node *node)
{
    int count = 0;
    for (enum load load = ACTORS; load <= KEEPER; load++)
        count += node->since[load] != 0;
    return count;
}

int node_movable_bundles(const struct fake_node *node)
{
    return (node->since[REPLICA] && node->grouped) + (node->since[TRAINER] != 0);
}

enum load ray_pick_load(struct sim *sim)
{
    static const enum load plain[] = {TASKS, ACTORS, BUNDLES, OBJECTS, DRIVERS, OWNED};
    static const enum load movable[] = {TIED,       REPLICA, REPLICA, POOLED,  POOLED,
                                        POOLED_TOO, TRAINER, OBJECTS, OBJECTS, OBJECTS};
    return sim->movable && !one_in(sim, 8) ? movable[pick(sim, LENGTH(movable))]
                                           : plain[pick(sim, LENGTH(plain))];
}

bool node_is_busy(const struct fake_node *node)
{
    return node->since[TASKS] || node_count_actors(node) || node->since[BUNDLES];
}

bool node_has_work(const struct fake_node *node)
{
    return node_is_busy(node) || node->since[OBJECTS] || node->since[DRIVERS] || node->since[OWNED];
}

bool node_has_job(const struct fake_node *node, millis before)
{
    for (enum load load = 0; load < LOADS; load++)
        if (load != BUNDLES && load != OBJECTS && node->since[load] && node->since[load] < before)
            return true;
    return false;
}

bool node_has_hold(const struct fake_node *node)
{
    return node->prepared || node->group_held;
}

static bool looks_idle(const struct sim *sim, const struct fake_node *node)
{
    return !node_is_busy(node) && !node_has_hold(node) &&
           (!node->since[OBJECTS] || sim->now < node->since[OBJECTS] + STORE_LAG);
}

static void die(struct sim *sim, int id)
{
    struct fake_node *node = &sim->nodes[id];
    if (!node->alive)
        return;
    ray_changes(sim);
    TRACE(sim, "ray: node %d of %s is dead", id, sim->pods[node->pod].name);
    node->alive = false;
    node->died_at = sim->now;
    node->closed_at = MIN(node->closed_at, sim->now);
    memset(node->since, 0, sizeof node->since);
    if (node->draining && !node->hollow)
        pod_lose_raylet(sim, &sim->pods[node->pod]);
}

void ray_reap(struct sim *sim, struct fake_node *node)
{
    if (!node->alive || node->hollow || !node->draining || !looks_idle(sim, node))
        return;
    check_end_of_drain(sim, node);
    die(sim, id_of(sim, node));
}

void ray_join(struct sim *sim, struct fake_pod *pod)
{
    if (sim->node_count == MAX_NODES) {
        break_promise(sim, "P2: nodes come and go without end");
        return;
    }
    ray_changes(sim);
    TRACE(sim, "ray: %s joins as node %d", pod->name, sim->node_count);
    struct fake_node *node = &sim->nodes[sim->node_count++];
    *node = (struct fake_node){pod->id, .alive = true, .born_at = sim->now, .closed_at = NEVER};
    sim->gcs_up |= pod->id == sim->head;
    if (!sim->calm && one_in(sim, 3))
        ray_add_work(sim, node, one_in(sim, 3) ? ray_pick_load(sim) : TASKS);
}

void ray_kill(struct sim *sim, struct fake_pod *pod, bool noticed)
{
    struct fake_node *node = node_of(sim, pod);
    if (!node)
        return;
    node->last = ray_describe(sim, node).activity;
    node->hollow = true;
    after(sim, noticed ? 0 : 15 * SECOND, die, id_of(sim, node));
}

/* A task that ends by itself may leave a large result behind, or something that it made. */
static void end_work(struct sim *sim, int argument)
{
    struct fake_node *node = &sim->nodes[argument / LOADS];
    enum load load = (enum load)(argument % LOADS);
    if (load == TASKS && node->since[TASKS] && !node->hollow && one_in(sim, 2)) {
        sim->reach->feats[FEAT_RESULT_SAVED] += node->draining && node->committed;
        ray_start_work(sim, node, one_in(sim, 3) ? OWNED : OBJECTS);
    }
    ray_end_work(sim, node, load);
}

void ray_start_work(struct sim *sim, struct fake_node *node, enum load load)
{
    node->copied &= load != OBJECTS;
    if (node->since[load])
        return;
    ray_changes(sim);
    TRACE(sim, "ray: %s gets %s", sim->pods[node->pod].name, load_names[load]);
    node->since[load] = sim->now;
    node->idle_since = load == OBJECTS ? sim->now : node->idle_since; /* its task has just ended */
    node->awaits = load == TASKS ? one_in(sim, 3) : node->awaits;
    node->occupied = load == BUNDLES ? one_in(sim, 2) : node->occupied;
    node->owner = load == TIED ? one_in(sim, 2) : node->owner;
    if (load == REPLICA && node->replica != STARTING)
        node->replica = SERVING;
    node->grouped = load == REPLICA ? one_in(sim, 3) : node->grouped;
    bool lasts = load != TASKS && one_in(sim, load == OBJECTS && !sim->movable ? 8 : 2);
    lasts |= (load == REPLICA || load == TRAINER) && one_in(sim, 2);
    if (load != KEEPER && !lasts)
        after(sim, span(sim, 10, one_in(sim, 4) ? 20 * MINUTE : 30 * SECOND), end_work,
              id_of(sim, node) * LOADS + (int)load);
}

void ray_add_work(struct sim *sim, struct fake_node *node, enum load load)
{
    if (!node->draining && !head_refuses_work(sim, node))
        ray_start_work(sim, node, load);
}

void ray_end_work(struct sim *sim, struct fake_node *node, enum load load)
{
    if (!node->since[load] || node->hollow)
        return;
    ray_changes(sim);
    TRACE(sim, "ray: %s is done with %s", sim->pods[node->pod].name, load_names[load]);
    node->since[load] = 0;
    node->seen &= ~(1U << load);
    node->shed_at = load >= ACTORS && load <= BUNDLES ? sim->now : node->shed_at;
    node->owned_until = load == OWNED ? sim->now : node->owned_until;
    node->idle_since = load <= OBJECTS ? sim->now : node->idle_since;
    ray_reap(sim, node);
}

static void show_drain(struct sim *sim, int id)
{
    struct fake_node *node = &sim->nodes[id];
    if (!node->alive || node->hollow) /* only its raylet can tell GCS */
        return;
    ray_changes(sim);
    node->shows_draining = true;
    node->closed_at = MIN(node->closed_at, sim->now);
}

void ray_drain(struct sim *sim, struct fake_node *node)
{
    if (!node->alive || node->draining)
        return;
    node->draining = true;
    after(sim, span(sim, 1, fault(sim) ? 2 * SECOND : 200), show_drain, id_of(sim, node));
    ray_reap(sim, node);
}

bool ray_drain_as_other(struct sim *sim, struct fake_node *node, bool only_if_idle)
{
    if (!sim->gcs_up || (only_if_idle && !looks_idle(sim, node)))
        return false;
    if (!node->draining && !node->group_held) {
        node->ungrouped = LOST_TO_FOREIGN_DRAIN; /* a prepared hold may yet be committed */
        if (!node->committed)
            node->unheld = LOST_TO_FOREIGN_DRAIN;
    }
    ray_drain(sim, node);
    return true;
}

/* Only with fault tolerance do nodes outlive GCS. One that has restarted makes the raylets drop the
 * bundles that it does not know. */
void ray_set_gcs(struct sim *sim, int up)
{
    ray_changes(sim);
    sim->gcs_up = up && node_of(sim, &sim->pods[sim->head]);
    TRACE(sim, "ray: GCS is %s", sim->gcs_up ? "up" : "down");
    if (!sim->gcs_up || !sim->fault_tolerant || one_in(sim, 4))
        return;
    FOR_EACH_NODE (node, sim) {
        node->hold_dropped |= node->prepared;
        node->group_held &= node->group_placed;
        sim->reach->feats[FEAT_HOLD_LASTED] += node->alive && node->draining && node->group_held;
        if (node->committed && node->draining)
            node->unheld = node->ungrouped;
        node->prepared = node->committed = false;
        ray_reap(sim, node);
    }
}

/* The next GCS knows nothing, and most workers end and start again. */
void ray_lose_head(struct sim *sim)
{
    ray_set_gcs(sim, false);
    job_forget(sim);
    sim->waiting_replicas = sim->run.waiting = 0;
    forget_losses(sim, true);
    FOR_EACH_POD (pod, sim)
        if (pod->exists && pod->stored.running_since)
            (pod->group >= 0 && !sim->calm && one_in(sim, 3) ? pod_strand : pod_crash)(sim, pod);
    FOR_EACH_NODE (node, sim) {
        die(sim, id_of(sim, node));
        node->forgotten = true;
        node->group_known = false;
    }
}
