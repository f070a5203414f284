/* A fake of one pass of the mover: it does as it is ordered, and reports what is there. */
#include "tests/sim/sim.h"

const char *class_of(enum load load)
{
    static const char *const names[LOADS] = {
        [ACTORS] = "Counter", [TIED] = "Tied",         [REPLICA] = "ServeReplica:app",
        [POOLED] = "Pooled",  [POOLED_TOO] = "Pooled", [TRAINER] = "RayTrainWorker",
        [KEEPER] = "Keeper"};
    return names[load];
}

static const char *kind_of(enum load load)
{
    return load == REPLICA ? "replica" : load == TRAINER ? "training" : "actor";
}

struct fake_node *node_named(struct sim *sim, const json_t *hex)
{
    struct node_id id;
    if (!parse_node_id(json_text(hex), &id))
        abort();
    return &sim->nodes[id.bytes[0]];
}

/* An actor's id is its kind of load, since no other comes to a draining node. */
enum load load_named(const json_t *id)
{
    return (enum load)strtol(json_text(id), NULL, 10);
}

/* The room that the nodes of an order have claimed so far. */
struct claims {
    bool avoided[MAX_NODES], leaving[MAX_NODES];
    uint16_t taken[MAX_NODES]; /* loads, as bits */
};

static const char *claim_room(struct sim *sim, struct claims *room, enum load load)
{
    for (int avoided = 0; avoided <= 1; avoided++) {
        for (int id = 0; id < sim->node_count; id++) {
            if (room->avoided[id] != avoided || room->leaving[id] || room->taken[id] >> load & 1 ||
                !node_has_room(sim, &sim->nodes[id], load))
                continue;
            room->taken[id] |= (uint16_t)(1 << load);
            return avoided ? "avoided" : "free";
        }
    }
    return "none";
}

static bool needs_room(const struct sim *sim, const struct fake_node *node)
{
    return node->replica == SERVING || (node->replica == MIGRATING && sim->waiting_replicas);
}

static json_t *describe_actors(struct sim *sim, struct claims *room, const struct fake_node *node,
                               bool asks_room, const char **replicas_room)
{
    json_t *actors = json_array();
    struct claims claimed = *room;
    bool all_fit = asks_room;
    claimed.leaving[node - sim->nodes] = true;
    for (enum load load = ACTORS; load < KEEPER; load++) {
        if (!node->since[load])
            continue;
        const char *where = NULL;
        if (asks_room)
            where = load == TRAINER || (load == REPLICA && !needs_room(sim, node))
                        ? "free"
                        : claim_room(sim, &claimed, load);
        if (load == REPLICA)
            *replicas_room = where;
        all_fit &= where && !same(where, "none");
        json_array_append_new(actors, json_pack("{so ss ss sb sb sb sb ss*}", "id",
                                                json_sprintf("%d", load), "class", class_of(load),
                                                "kind", kind_of(load), "named", true, "restartable",
                                                load != ACTORS && load != REPLICA, "tied",
                                                load == TIED && !node->owner, "owner",
                                                load == TIED && node->owner, "room", where));
    }
    if (all_fit || node->draining)
        *room = claimed;
    return actors;
}

static json_t *describe_objects(const struct fake_node *node, bool has_room)
{
    bool has = node->since[OBJECTS];
    bool copied = has && node->copied && node->keeper && !node->keeper->draining;
    return json_pack("{si si ss}", "left", has && !copied, "copied", copied, "error",
                     has && !has_room ? "no room" : "");
}

static bool act(struct sim *sim, struct fake_node *node, const json_t *entry, const bool *avoided)
{
    if (!node->draining)
        return true;
    if (json_integer_value(json_at(entry, "serve")))
        serve_migrate(sim, node, json_at(entry, "stop.replica"), avoided);
    JSON_FOR_EACH (id, json_at(entry, "restart"))
        moves_restart(sim, node, load_named(id));
    training_steer(sim, node, entry);
    node->copies_ordered = json_true_at(entry, "objects");
    return !node->copies_ordered || moves_copy(sim, node, avoided);
}

json_t *mover_obey(struct sim *sim, const json_t *order)
{
    struct claims room = {0};
    json_t *nodes = json_array();
    JSON_FOR_EACH (id, json_at(order, "avoid"))
        room.avoided[node_named(sim, id) - sim->nodes] = true;
    FOR_EACH_NODE (node, sim)
        node->copies_ordered = false;

    JSON_FOR_EACH (entry, json_at(order, "nodes")) {
        struct fake_node *node = node_named(sim, json_at(entry, "id"));
        if (!node->alive || node->hollow)
            continue;
        bool has_room = act(sim, node, entry, room.avoided);
        const char *where = NULL;
        json_t *actors = describe_actors(sim, &room, node, json_true_at(entry, "room"), &where);
        json_array_append_new(
            nodes, json_pack("{sO sb so so so* si so*}", "id", json_at(entry, "id"), "quiet",
                             json_true_at(entry, "quiet"), "actors", actors, "deployments",
                             serve_describe(sim, node, where), "runs", training_describe(sim, node),
                             "bundles", node_movable_bundles(node), "objects",
                             node->copies_ordered ? describe_objects(node, has_room) : NULL));
    }
    moves_wake(sim);
    return json_pack("{sO sb s[s*] so so so}", "serial", json_at(order, "serial"), "knows_serve",
                     true, "restarting", sim->restart.since ? class_of(POOLED) : NULL, "starting",
                     serve_describe_starts(sim), "nodes", nodes, "head",
                     head_obey(sim, json_at(order, "head")));
}
