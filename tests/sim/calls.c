/* What the fake GCS and raylets answer raywarden, as the decoders would give it. */
#include "tests/sim/sim.h"

static bool shows_objects(const struct sim *sim, const struct fake_node *node)
{
    return node->since[OBJECTS] && sim->now >= node->since[OBJECTS] + 100;
}

struct ray_node ray_describe(const struct sim *sim, const struct fake_node *node)
{
    const struct fake_pod *pod = &sim->pods[node->pod];
    struct activity activity = {node->shows_draining, .busy = node_is_busy(node),
                                .objects = shows_objects(sim, node),
                                .reserved = node_has_hold(node)};
    activity.idle = !activity.draining && !activity.busy && !activity.objects && !activity.reserved;
    return (struct ray_node){
        .id = {{(uint8_t)(node - sim->nodes)}},
        .resources = pod->group < 0 ? "" : group_resources[pod->group],
        .started_at = node->born_at + pod->skew,
        .ended_at = node->died_at,
        .drained = !node->alive && node->draining && !node->hollow,
        .activity = node->hollow ? node->last : activity,
        .alive = node->alive,
        .head = pod->stored.role == POD_HEAD,
    };
}

/* GCS shows an actor's class and max_restarts, but not what ties it. */
static uint8_t needs_of(const struct fake_node *node)
{
    const millis *has = node->since;
    return (has[REPLICA] ? MOVE_SERVE : 0) |
           (has[TIED] || has[POOLED] || has[POOLED_TOO] ? MOVE_ACTORS : 0) |
           (has[TRAINER] ? MOVE_TRAINING : 0) | (has[ACTORS] ? MOVE_IMPOSSIBLE : 0);
}

void gcs_list(struct sim *sim, struct ray_nodes *nodes, const struct fake_pod *only, bool actors)
{
    FOR_EACH_NODE (node, sim) {
        const struct fake_pod *pod = &sim->pods[node->pod];
        bool ancient = !node->alive && !pod->exists && !sim->view.pods[pod->id].exists &&
                       node->died_at < sim->view.nodes_at && !node->awaits_event &&
                       !node->group_known;
        if (node->forgotten || ancient || (only && pod != only))
            continue;
        struct ray_node *listed = APPEND(*nodes);
        *listed = ray_describe(sim, node);
        listed->pod = duplicate(pod->name);
        listed->actors = actors ? node_count_actors(node) : 0;
        listed->keepers = actors && node->since[KEEPER];
        listed->needs = actors ? needs_of(node) : 0;
    }
}

static bool is_occupied(const struct fake_node *node)
{
    return (node->since[BUNDLES] && node->occupied) || node_movable_bundles(node);
}

static struct raylet_resources resources_of(const struct sim *sim, const struct fake_node *node)
{
    bool objects = shows_objects(sim, node);
    bool idle = !node_is_busy(node) && !objects && !node_has_hold(node);
    return (struct raylet_resources){
        .bundles = (node->since[BUNDLES] != 0) + node_movable_bundles(node),
        .holds = (node->prepared ? HOLD_MEMORY : 0) | (node->group_held ? HOLD_GROUP : 0),
        .room = HOLD_MEMORY | HOLD_NODE,
        .held = node->committed || node->group_held,
        .occupied = is_occupied(node),
        .draining = node->draining,
        .idle = idle && sim->now >= node->idle_since + 200,
        .in_use = node_is_busy(node),
        .objects = objects,
    };
}

/* Only GCS tells of it. */
static bool has_starting_actor(const struct sim *sim, const struct fake_node *node)
{
    return node->since[ACTORS] && sim->now < node->since[ACTORS] + SECOND;
}

static struct raylet_processes processes_of(const struct sim *sim, const struct fake_node *node)
{
    return (struct raylet_processes){
        .tasks = node->since[TASKS] != 0,
        .actors = node_count_actors(node) - has_starting_actor(sim, node),
        .drivers = node->since[DRIVERS] != 0,
        .owned_objects = node->since[OWNED] != 0,
        .outlive_task = node->since[OWNED] != 0,
        .awaited = node->since[TASKS] && node->awaits,
        .job = {{node_has_job(node, NEVER)}},
    };
}

static void serve_drain(struct sim *sim, struct fake_node *node, const struct drain *drain)
{
    check_drain(sim, node);
    if (drain->order.goal == GOAL_CHOSEN)
        check_chosen_drain(sim, node);
    if (!node->draining) {
        node->unheld = why_unheld(sim, node, drain);
        node->ungrouped = why_ungrouped(sim, node, drain);
    }
    node->deadline = drain->order.deadline ? drain->order.deadline : DISTANT_DEADLINE;
    ray_drain(sim, node);
}

/* Preparing again drops a bundle that was not committed, and a draining node takes no new one. */
static bool set_hold(struct sim *sim, struct fake_node *node, const struct drain *drain)
{
    enum ray_call call = drain->call;
    ray_changes(sim);
    if (call == CALL_PREPARE_HOLD) {
        node->prepared = node->committed || !node->draining;
    } else if (call == CALL_COMMIT_HOLD) {
        node->committed = node->prepared;
        node->hold_dropped &= !node->committed;
    } else if (drain->hold == HOLD_GROUP) {
        node->group_held = false;
        node->idle_since = sim->now;
    } else {
        sim->reach->feats[FEAT_FORGOTTEN_HOLD] += node->prepared && !node->draining;
        node->prepared = node->committed = false;
        node->idle_since = sim->now;
    }
    ray_reap(sim, node);
    return node->prepared;
}

static void place_group(struct sim *sim, int id)
{
    struct fake_node *node = &sim->nodes[id];
    if (!node->group_known || node->group_placed || !node->alive || node->hollow || node->draining)
        return;
    ray_changes(sim);
    TRACE(sim, "ray: node %d gets its hold's placement group", id);
    node->group_placed = node->group_held = true;
}

static void create_group(struct sim *sim, struct fake_node *node)
{
    REQUIRE(sim, !node->forgotten, "P5: GCS crashes over a job that it does not know");
    millis delay = span(sim, 1, fault(sim) ? 5 * SECOND : 50);
    if (!node->group_known)
        after(sim, delay, place_group, (int)(node - sim->nodes));
    if (!node->group_known && delay > 50)
        node->gcs_failed_at = sim->now + delay;
    node->group_known = true;
}

/* GCS's own word to the raylet can be lost. */
static void remove_group(struct sim *sim, struct fake_node *node)
{
    ray_changes(sim);
    sim->reach->feats[FEAT_GROUP_SWEPT] += node->group_known && !node->alive;
    node->group_held &= !node->group_placed || fault(sim);
    node->group_known = node->group_placed = false;
    node->idle_since = sim->now;
    ray_reap(sim, node);
}

static void free_bundles(struct sim *sim, struct fake_node *node, enum hold kept)
{
    REQUIRE(sim, node->draining && !is_occupied(node),
            "P1: a bundle of %s is freed, though it is or may be used", sim->pods[node->pod].name);
    sim->reach->feats[FEAT_BUNDLE_FREED] += node->since[BUNDLES] != 0;
    node->group_held &= kept == HOLD_GROUP;
    node->prepared = node->committed &= kept != HOLD_GROUP;
    ray_end_work(sim, node, BUNDLES);
}

static struct ray_answer carry_out(struct sim *sim, struct fake_node *node,
                                   const struct drain *drain, struct ray_node *listed)
{
    enum ray_call call = drain->call;
    struct ray_answer answer = {0};
    if (call == CALL_GET_NODE || call == CALL_CONFIRM_NODE) {
        *listed = ray_describe(sim, node);
        answer.node = node->forgotten ? NULL : listed;
    } else if (call == CALL_GET_ACTORS) {
        answer.starting_actors = has_starting_actor(sim, node);
    } else if (call == CALL_GET_DEADLINE) {
        answer.deadline = node->deadline;
    } else if (call == CALL_PUT_NOTE || call == CALL_TAKE_NOTE) {
        answer.accepted = node->noted;
        node->noted = call == CALL_PUT_NOTE;
    } else if (call == CALL_CREATE_GROUP) {
        create_group(sim, node);
    } else if (call == CALL_REMOVE_GROUP) {
        remove_group(sim, node);
    } else if (call == CALL_DRAIN) {
        serve_drain(sim, node, drain);
        answer.accepted = true;
    } else if (call == CALL_GET_RESOURCES) {
        answer.resources = resources_of(sim, node);
        node->inspected_at = drain->order.goal == GOAL_CHOSEN ? sim->now : node->inspected_at;
    } else if (call == CALL_GET_PROCESSES) {
        answer.processes = processes_of(sim, node);
    } else if (call == CALL_FREE_BUNDLES) {
        free_bundles(sim, node, drain->hold);
    } else {
        answer.accepted = set_hold(sim, node, drain);
    }
    return answer;
}

struct ray_answer ray_serve(struct sim *sim, struct fake_node *node, const struct drain *drain,
                            int head, struct ray_node *listed)
{
    static const char *const names[] = {
        "",          "the node",    "the jobs", "new actors",  "the deadline", "a note",
        "that note", "its listing", "a group",  "its removal", "a drain",      "resources",
        "processes", "a hold",      "a commit", "a release",   "free bundles"};
    enum ray_call call = drain->call;
    bool dead = !node->alive || node->hollow;
    bool reaches = is_call_of_gcs(call) ? sim->gcs_up && head == sim->head &&
                                              !(call == CALL_DRAIN && node->alive && node->hollow)
                                        : !dead;
    bool lost = reaches && fault(sim);
    TRACE(sim, "  asks for %s of node %d%s", names[call], (int)(node - sim->nodes),
          reaches && !lost ? "" : ": no answer");
    node->unanswered_at = lost && !is_call_of_gcs(call) ? sim->now : node->unanswered_at;
    if (is_call_of_gcs(call) && (lost || !reaches))
        node->gcs_failed_at = MAX(node->gcs_failed_at, sim->now);
    if (!reaches || (lost && one_in(sim, 2)))
        return (struct ray_answer){.error = "no answer"};

    struct ray_answer answer = carry_out(sim, node, drain, listed);
    return lost ? (struct ray_answer){.error = "no answer"} : answer;
}
