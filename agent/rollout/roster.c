#include "agent/rollout/roster.h"

/* How long a pod with no node is given to join, before it counts as broken. */
#define JOIN_TIME (2 * MINUTE)

/* Whether a living worker node belongs to no known pod. It might be anyone's. */
static bool has_stray_node(const struct world *world)
{
    FOR_EACH (node, world->ray.nodes)
        if (node->alive && !node->head && !table_find(&world->pods, node->pod))
            return true;
    return false;
}

static void find_phase(struct worker *worker, const struct ray *ray, millis ray_started_at,
                       bool strays)
{
    const struct pod *pod = worker->pod;
    struct nodes all = nodes_of_pod(&ray->nodes, pod->object.name);
    bool open = false;
    worker->nodes.items = all.items;
    FOR_EACH (node, all) {
        worker->nodes.count += node->alive;
        open |= node->alive && !node->draining;
        worker->lost |= !node->alive && node->started_at >= pod->running_since;
    }
    if (worker->nodes.count) {
        worker->lost = false;
        worker->phase = open ? PHASE_OPEN : PHASE_DRAINING;
        return;
    }

    millis chance_began = MAX(MAX(pod->created_at, pod->running_since), ray_started_at);
    bool overdue = ray->seen_at > chance_began + JOIN_TIME;
    bool released = pod->running_since ? worker->lost || (overdue && (all.count || !strays))
                                       : *pod->trouble || overdue;
    worker->phase = released ? PHASE_RELEASED : PHASE_STARTING;
}

static int by_replica(const void *left, const void *right)
{
    const struct pod *a = ((const struct worker *)left)->pod;
    const struct pod *b = ((const struct worker *)right)->pod;
    int order = strcmp(a->group, b->group);
    order = order ? order : strcmp(a->replica, b->replica);
    return order ? order : strcmp(a->object.name, b->object.name);
}

/* The operator deletes the rest of a multi-host replica with any one of its pods, but only in a
 * group that the spec still has. */
static void spread_doom(struct workers rest)
{
    while (rest.count) {
        struct workers replica = workers_take_replica(&rest);
        bool doomed = false;
        FOR_EACH (worker, replica)
            doomed |= worker->listed || worker->pod->deadline;
        FOR_EACH (worker, replica)
            worker->doomed = worker->group ? doomed : worker->pod->deadline != 0;
    }
}

void roster_build(struct workers *roster, const struct world *world)
{
    const struct cluster *cluster = world_cluster(world);
    const struct node *head = nodes_head(&world->ray.nodes);
    bool strays = has_stray_node(world);

    FOR_EACH_OBJECT (struct pod, pod, &world->pods) {
        if (pod->role != POD_WORKER || (head && same(head->pod, pod->object.name)))
            continue;
        struct worker *worker = APPEND(*roster);
        worker->pod = pod;
        worker->group = cluster_group(cluster, pod->group);
        worker->listed = worker->group && group_lists(worker->group, pod->object.name);
        worker->until = pod->deadline;
        find_phase(worker, &world->ray, head ? head->started_at : world->ray.seen_at, strays);
    }
    SORT(*roster, by_replica);
    spread_doom(*roster);
}

struct workers workers_of_group(struct workers roster, const struct group *group)
{
    struct workers slice = {0};
    FOR_EACH (worker, roster)
        if (worker->group == group && !slice.count++)
            slice.items = worker;
    return slice;
}

struct workers workers_take_replica(struct workers *workers)
{
    struct workers replica = {workers->items, 0};
    for (; workers->count; workers->items++, workers->count--, replica.count++)
        if (workers->items->group != replica.items->group ||
            !same(workers->items->pod->replica, replica.items->pod->replica))
            break;
    return replica;
}

bool worker_is_leaving(const struct worker *worker)
{
    return worker->doomed || worker->pod->marked_at || worker->phase == PHASE_DRAINING;
}

bool worker_is_newborn(const struct worker *worker, millis now)
{
    FOR_EACH (node, worker->nodes)
        if (node_is_newborn(node, now))
            return true;
    return false;
}

void text_add_worker_work(struct text *text, const struct worker *worker, const struct ray *ray)
{
    FOR_EACH (node, worker->nodes) {
        text_add(text, node == worker->nodes.items ? "" : " and ");
        text_add_work(text, node, &ray->tenancy);
    }
}
