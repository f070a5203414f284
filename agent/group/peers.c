#include "agent/group/peers.h"

#include "agent/depart/departure.h"

static bool has_part_of(const struct worker *worker, const struct run *run)
{
    return ANY(node, worker->nodes, run_is_on(run, &node->id));
}

static void add_peers(struct peers *peers, struct plan *plan, const struct run *run)
{
    FOR_EACH (worker, plan->workers) {
        struct replica *replica = worker->replica;
        if (!has_part_of(worker, run) || ANY(peer, *peers, *peer == replica))
            continue;
        peers->run = run;
        peers->begun |= replica_is_leaving(replica);
        if (replica->stage == STAGE_DUE && replica->group == peers->items[0]->group)
            *APPEND(*peers) = replica;
    }
}

struct peers peers_of(struct plan *plan, struct replica *first)
{
    const struct world *world = plan->world;
    struct peers peers = {0};
    AUTO_JSON json_t *seen = NULL; /* the ids of runs */
    *APPEND(peers) = first;
    if (!ANY(worker, first->workers, worker->judgement.needs & MOVE_TRAINING))
        return peers;

    seen = json_object();
    for (size_t i = 0; i < peers.count; i++) {
        struct workers hosts = peers.items[i]->workers;
        FOR_EACH (host, hosts) {
            const struct node_report *report =
                host->nodes.count
                    ? report_of_node(&world->report, &host->nodes.items->id, world->uptime)
                    : NULL;
            for (size_t r = 0; report && r < report->runs.count; r++) {
                const struct run *run = &report->runs.items[r];
                if (run->nodes.count > 1 && !json_object_get(seen, run->id))
                    add_peers(&peers, plan, run);
                json_object_set_new(seen, run->id, json_true());
            }
        }
    }
    return peers;
}

void peers_clear(struct peers *peers)
{
    free(peers->items);
}

bool is_awaited_by_run(const struct plan *plan, const struct replica *replica)
{
    return ANY(
        move, plan->moves,
        ANY(restart, move->runs, ANY(worker, replica->workers, has_part_of(worker, restart->run))));
}

static bool is_to_follow(const struct worker *worker)
{
    const struct replica *replica = worker->replica;
    return worker->presence != PRESENCE_CLOSED &&
           (replica_is_leaving(replica) || (replica->stage == STAGE_DUE && !replica->withheld));
}

/* Runs that span groups can wait for each other's budgets, so the wait ends with the timeout. */
static bool may_wait(const struct plan *plan, const struct replica *replica)
{
    return replica->admitted_at && intent_is_revocable(&replica->intent) &&
           plan->now < departure_timeout(plan, replica, plan_settings_of(plan, replica));
}

static void await_peers(struct plan *plan, struct evacuation *move)
{
    struct worker *worker =
        FIND(each, plan->workers, ANY(node, each->nodes, same_node(&node->id, &move->node)));
    if (!may_wait(plan, worker->replica))
        return;
    FOR_EACH (restart, move->runs) {
        if (!ANY(peer, plan->workers, is_to_follow(peer) && has_part_of(peer, restart->run)))
            continue;
        restart->soon = false;
        if (worker->judgement.why == WHY_NEXT_CHECKPOINT)
            worker->judgement.why = WHY_PEERS;
    }
}

void peers_await(struct plan *plan)
{
    FOR_EACH (move, plan->moves)
        if (move->runs.count)
            await_peers(plan, move);
}
