/* A fake of Serve, with one deployment, and what raywarden promises about its replicas. Those that
 * users start and end change its target. */
#include "tests/sim/sim.h"

static bool has_replica(const struct fake_node *node, enum replica_state state)
{
    return node->alive && node->since[REPLICA] && node->replica == state;
}

static int count_serving(struct sim *sim)
{
    int count = 0;
    FOR_EACH_NODE (node, sim)
        count += has_replica(node, SERVING) || has_replica(node, MIGRATING);
    return count;
}

static int find_target(struct sim *sim)
{
    int count = sim->waiting_replicas;
    FOR_EACH_NODE (node, sim)
        count += has_replica(node, SERVING) || node->replica == STARTING;
    return count;
}

static struct fake_node *find_starting(struct sim *sim)
{
    FOR_EACH_NODE (node, sim)
        if (has_replica(node, STARTING) && !node->draining)
            return node;
    return NULL;
}

static int floor_for(const struct spec *spec, int group, int target)
{
    const struct choice *limit = setting(spec, group, UNAVAILABLE);
    int missing = limit->percent ? MAX(1, target * limit->value / 100) : limit->value;
    return MAX(1, target - (limit->invalid ? 1 : missing));
}

/* ---- The controller ---- */

static void finish_requests(struct sim *sim, int id)
{
    sim->reach->feats[FEAT_REPLICA_MOVED]++;
    ray_end_work(sim, &sim->nodes[id], REPLICA);
}

static void stop(struct sim *sim, struct fake_node *node)
{
    TRACE(sim, "serve: stops the replica on %s", sim->pods[node->pod].name);
    ray_changes(sim);
    node->replica = STOPPING;
    after(sim, time_to_move(sim), finish_requests, (int)(node - sim->nodes));
}

static void finish_loading(struct sim *sim, int id)
{
    struct fake_node *node = &sim->nodes[id];
    if (!has_replica(node, STARTING) || sim->pods[node->pod].template == BAD_MODEL)
        return;
    TRACE(sim, "serve: the replica on %s runs", sim->pods[node->pod].name);
    ray_changes(sim);
    node->replica = SERVING;
    node->starting_until = sim->now;
}

void serve_tend(struct sim *sim, const bool *avoided)
{
    FOR_EACH_NODE (node, sim) {
        if (node->replica != STARTING || has_replica(node, STARTING))
            continue;
        node->replica = SERVING;
        node->starting_until = sim->now;
        sim->waiting_replicas += !node->forgotten;
    }
    for (struct fake_node *host;
         sim->waiting_replicas && (host = find_room(sim, REPLICA, avoided));) {
        sim->waiting_replicas--;
        ray_add_work(sim, host, REPLICA);
        host->replica = STARTING;
        host->starting_until = NEVER;
        after(sim, time_to_move(sim), finish_loading, (int)(host - sim->nodes));
    }
    FOR_EACH_NODE (node, sim)
        if (has_replica(node, MIGRATING) && count_serving(sim) > find_target(sim))
            stop(sim, node);
}

void serve_migrate(struct sim *sim, struct fake_node *node, const json_t *floor,
                   const bool *avoided)
{
    if (has_replica(node, STARTING))
        ray_end_work(sim, node, REPLICA);
    if (has_replica(node, SERVING)) {
        ray_changes(sim);
        node->replica = MIGRATING;
        sim->waiting_replicas++;
    }
    serve_tend(sim, avoided);
    if (floor && has_replica(node, MIGRATING) && count_serving(sim) > json_integer_value(floor)) {
        sim->reach->feats[FEAT_REPLICA_STOPPED]++;
        stop(sim, node);
    }
}

/* ---- What the mover reports ---- */

json_t *serve_describe(struct sim *sim, const struct fake_node *node, const char *room)
{
    if (!has_replica(node, SERVING) && !has_replica(node, MIGRATING))
        return json_array();
    bool homeless = room && same(room, "none");
    return json_pack("[{ss ss sb si si ss* si si}]", "name", "app/Model", "id", "replica",
                     "migrating", node->replica == MIGRATING, "here", 1, "homeless", homeless,
                     "room", homeless ? "free" : room, "target", find_target(sim), "serving",
                     count_serving(sim));
}

json_t *serve_describe_starts(struct sim *sim)
{
    const struct fake_node *node = find_starting(sim);
    struct node_id id = {{node ? (uint8_t)(node - sim->nodes) : 0}};
    if ((!node && !sim->waiting_replicas) || !count_serving(sim))
        return json_array();
    return json_pack("[{ss ss}]", "name", "app/Model", "node",
                     node ? format_node_id(&id).text : "");
}

/* ---- The promises ---- */

void check_stop(struct sim *sim, const struct fake_node *node, int floor)
{
    const struct fake_pod *pod = &sim->pods[node->pod];
    const struct node_report *told = report_of_node(
        &sim->view.world.report, &(struct node_id){{(uint8_t)(node - sim->nodes)}}, sim->now);
    REQUIRE(sim, floor >= floor_for(&sim->view.spec, pod->group, told->deployments.items->target),
            "P3: the replica on %s may be stopped with %d left", pod->name, floor);
    REQUIRE(sim, replica_chosen_at(sim, pod) || has_deadline(sim, pod),
            "P4: the replica on %s is stopped, though nothing removes its pod", pod->name);
}

bool serve_can_spare(struct sim *sim, const struct fake_node *node)
{
    const struct fake_pod *pod = &sim->pods[node->pod];
    return (!node->draining || pod->stored.drain_annotated_at) && !find_starting(sim) &&
           count_serving(sim) > floor_for(&sim->spec, pod->group, find_target(sim));
}

bool serve_is_short(struct sim *sim)
{
    return find_starting(sim) || sim->waiting_replicas;
}
