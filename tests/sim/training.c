/* A fake of one training run, which has a worker on each node with a TRAINER, and its promises. */
#include "agent/model/names.h"
#include "tests/sim/sim.h"

static bool trains(const struct fake_node *node)
{
    return node->since[TRAINER] && !node->hollow;
}

json_t *training_describe(struct sim *sim, const struct fake_node *node)
{
    if (!trains(node))
        return NULL;
    json_t *nodes = json_array();
    FOR_EACH_NODE (each, sim) {
        struct node_id id = {{(uint8_t)(each - sim->nodes)}};
        if (trains(each))
            json_array_append_new(nodes, json_string(format_node_id(&id).text));
    }
    return json_pack("[{ss ss so ss si}]", "id", "run", "name", "run", "nodes", nodes, "obstacle",
                     sim->run.checkpoints ? "" : "has never stored a checkpoint", "age",
                     sim->run.checkpoints ? 1 : -1);
}

static void restart(struct sim *sim, int unused)
{
    (void)unused;
    int draining = 0;
    FOR_EACH_NODE (node, sim)
        draining += trains(node) && node->draining;
    if (!draining)
        return;
    TRACE(sim, "ray: the run restarts");
    sim->reach->feats[draining > 1 ? FEAT_PEERS_MOVED : FEAT_RUN_MOVED]++;
    FOR_EACH_NODE (node, sim) {
        sim->run.waiting += trains(node);
        ray_end_work(sim, node, TRAINER);
    }
}

void training_steer(struct sim *sim, const struct fake_node *node, const json_t *entry)
{
    millis deadline = json_integer_value(json_at(entry, "training"));
    if (!trains(node) || !json_at(entry, "runs.run"))
        return;
    if (json_true_at(entry, "runs.run"))
        within(sim, time_to_move(sim), restart);
    else if (deadline != DISTANT_DEADLINE)
        within(sim, MAX(1, deadline - sim->now - 8 * SECOND), restart);
}

void training_tend(struct sim *sim)
{
    int room = 0;
    FOR_EACH_NODE (node, sim)
        room += node_has_room(sim, node, TRAINER);
    for (; room >= sim->run.waiting && sim->run.waiting; sim->run.waiting--)
        ray_add_work(sim, find_room(sim, TRAINER, NULL), TRAINER);
}

/* As the watches show it, nothing keeps it from following. */
static bool is_to_follow(struct sim *sim, const struct fake_node *node)
{
    struct spec *spec = &sim->view.spec;
    const struct pod_news *seen = &sim->view.pods[node->pod];
    const struct group_spec *group = spec_group(spec, sim->pods[node->pod].group);
    if (!group || !seen->exists || node->draining || setting(spec, group->id, PAUSED)->value)
        return false;
    const char *hash = after_prefix(seen->stamp, FORMAT_VERSION);
    return !has_canary(spec, group) && !sim->recreates && !sim->under_ray_service && hash &&
           !same(hash, template_revision(group->template).hash);
}

void check_restart(struct sim *sim, const struct fake_node *node, bool soon)
{
    const struct fake_pod *pod = &sim->pods[node->pod];
    millis admitted_at = sim->view.pods[pod->id].pod.drain_annotated_at;
    if (has_deadline(sim, pod))
        return;
    REQUIRE(sim, sim->run.checkpoints, "P10: the run on %s is restarted with no checkpoint",
            pod->name);
    if (!soon || !admitted_at ||
        sim->now >= admitted_at + setting(&sim->view.spec, pod->group, TIMEOUT)->value * SECOND)
        return;
    FOR_EACH_NODE (peer, sim)
        REQUIRE(sim,
                !trains(peer) || peer->since[TRAINER] >= sim->view.world.report.serial ||
                    !is_to_follow(sim, peer),
                "P2: the run leaves %s without %s, and would restart twice", pod->name,
                sim->pods[peer->pod].name);
}

/* Its other workers must go with it, and the budget must allow that. */
bool run_can_leave(struct sim *sim, const struct fake_node *node)
{
    int group = sim->pods[node->pod].group;
    const struct choice *limit = setting(&sim->spec, group, UNAVAILABLE);
    int peers = 0;
    bool whole = !sim->pdb.exists;
    FOR_EACH_NODE (each, sim) {
        const struct fake_pod *pod = &sim->pods[each->pod];
        if (pod->group != group || !each->alive)
            continue;
        peers += trains(each);
        whole &= pod_is_healthy(pod) && !each->draining && !pod->unwritable;
        for (enum load load = 0; load < LOADS; load++)
            whole &= load == TRAINER || !each->since[load];
    }
    return sim->run.checkpoints &&
           (node->draining || peers == 1 || (whole && !limit->percent && peers <= limit->value));
}
