#include "agent/cluster/stakes.h"

#include "agent/work/kinds.h"

/* Short tasks share their marks, so it takes some inspections to tell that one lasts. */
#define ENOUGH_LOOKS 8

static unsigned stake(enum guard guard, bool holds)
{
    return (unsigned)holds << guard;
}

static bool has_driver(const struct ray_node *node)
{
    const struct workloads *told = workloads_told(node);
    return told->processes.drivers > told->dashboard_drivers;
}

static bool ends_with_head(const struct world *world, const struct ray_node *node)
{
    if (world_cluster(world)->fault_tolerant)
        return node->head && (has_driver(node) || node->needs & MOVE_IMPOSSIBLE);
    bool only_helpers = node->needs == MOVE_LIBRARIES && node->endless == node->actors;
    return has_driver(node) || (node->needs && !only_helpers) ||
           (world->ray.has_actors && work_on(node) & (WORK_TASKS | WORK_OBJECTS));
}

static unsigned stakes_on(const struct world *world, const struct pod *pod,
                          const struct ray_node *node, const struct settings *settings)
{
    const struct workloads *told = workloads_told(node);
    millis much = pod->hooked ? pod->wait / 2 : 0;
    millis turnover = ray_node_turnover(node, world->uptime);
    bool passing = turnover && turnover < much;
    /* Only the mover could tell a replica's subprocess and bundles from others beside it. */
    bool serves = settings->move && node->needs & MOVE_SERVE && node->may_have_serve_bundles;
    unsigned work = work_on(node);
    return stake(GUARD_DRIVER, work & WORK_DRIVERS && !serves) |
           stake(GUARD_OWNER, work & WORK_OWNED) |
           stake(GUARD_TRAINING, node->needs & MOVE_TRAINING && !passing) |
           stake(GUARD_ACTORS, (node->needs & ~settings->move || node->doubtful) && !passing) |
           stake(GUARD_PLACEMENT_GROUP,
                 work & WORK_BUNDLES && !serves && !(passing && bundles_go_with_actors(node))) |
           stake(GUARD_LONG_TASK, much && told->lasting_marks &&
                                      told->lasting_looks >= ENOUGH_LOOKS &&
                                      told->seen_at - told->lasting_since > much) |
           stake(GUARD_NO_HOOK,
                 (!pod->hooked || pod->cut_off) && work & (WORK_TASKS | WORK_OBJECTS));
}

/* Work that could move, if there were anywhere for it to go. */
static bool needs_room(const struct ray_node *node)
{
    unsigned work = work_on(node);
    return (node->needs && work & WORK_TASKS) || (work & WORK_OBJECTS && !(work & WORK_TASKS));
}

unsigned stakes_of(struct plan *plan, const struct worker *worker, const struct settings *settings)
{
    const struct world *world = plan->world;
    if (worker == &plan->head)
        return stake(GUARD_JOBS,
                     ANY(node, world->ray.nodes, node->alive && ends_with_head(world, node)));
    /* One host takes its whole replica with it. */
    unsigned stakes = 0;
    bool homeless = false;
    FOR_EACH (host, worker->replica->workers) {
        FOR_EACH (node, host->nodes) {
            stakes |= stakes_on(world, host->pod, node, settings);
            homeless |= needs_room(node);
        }
    }
    return stakes |
           stake(GUARD_LAST_SOURCE, homeless && !replica_is_leaving(worker->replica) &&
                                        plan_last_source_of(plan, worker->replica, AMOUNTS_NONE));
}
