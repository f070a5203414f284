#include "agent/depart/roster.h"

#include "agent/base/sorted.h"

/* How long a pod with no node is given to join, before it counts as broken. */
#define JOIN_TIME (2 * MINUTE)

static int count_living_workers(struct ray_nodes nodes)
{
    return COUNT(node, nodes, node->alive && !node->head);
}

static struct ray_nodes ended_nodes(const struct worker *worker)
{
    return (struct ray_nodes){worker->ended ? worker->nodes.items + worker->nodes.count : NULL,
                              (size_t)worker->ended};
}

/* Gives each worker the nodes that its pod has had, in one pass over both sorted lists. Returns
 * whether a living worker node belongs to no known pod. It might be anyone's. */
static bool enrol(struct workers *workers, const struct world *world, const struct ray_node *head)
{
    struct ray_nodes rest = world->ray.nodes;
    int strays = count_living_workers(rest);
    workers->items = allocate_array(world->pods.objects.count, sizeof *workers->items);
    FOR_EACH_OBJECT (struct pod, pod, &world->pods) {
        struct ray_nodes nodes = ray_nodes_take_pod(&rest, pod->object.name);
        strays -= count_living_workers(nodes);
        if (pod->role != POD_WORKER || (head && same(head->pod, pod->object.name)))
            continue;
        int living = COUNT(node, nodes, node->alive);
        workers->items[workers->count++] = (struct worker){
            pod, .nodes = {nodes.items, (size_t)living}, .ended = (int)nodes.count - living};
    }
    return strays;
}

static enum presence presence_of_living(const struct worker *worker, const struct ray *ray)
{
    if (!ANY(node, worker->nodes, !node->activity.draining))
        return PRESENCE_CLOSED;
    FOR_EACH (node, worker->nodes) {
        millis stirred_at = workloads_told(node)->stirred_at;
        if (stirred_at && ray->polled_at < stirred_at + SETTLING_TIME)
            return PRESENCE_CLOSING;
    }
    return PRESENCE_OPEN;
}

static void find_presence(struct worker *worker, const struct ray *ray, const struct ray_node *head,
                          bool strays)
{
    const struct pod *pod = worker->pod;
    if (worker->nodes.count) {
        worker->presence = presence_of_living(worker, ray);
        return;
    }
    millis ray_started_at = head ? head->started_at : ray->seen_at;
    millis chance_began =
        MAX(MAX(pod->created_at, pod->running_since), MAX(ray_started_at, ray->forgot_at));
    bool overdue = ray->seen_at > chance_began + JOIN_TIME;
    bool certain = worker->ended || !strays;
    bool ended = pod->running_since ? worker_has_lost_its_node(worker) || (overdue && certain)
                                    : *pod->failure || overdue;
    worker->presence = ended ? PRESENCE_ENDED : PRESENCE_AWAITED;
    if (!pod->running_since || !head || !certain)
        return;
    worker->unjoined_since = chance_began;
    FOR_EACH (node, ended_nodes(worker))
        worker->unjoined_since = MAX(worker->unjoined_since, node->ended_at);
}

static int by_replica(const void *left, const void *right)
{
    const struct pod *a = ((const struct worker *)left)->pod;
    const struct pod *b = ((const struct worker *)right)->pod;
    return strcmp(a->group, b->group) ?: strcmp(a->replica, b->replica) ?: strcmp(a->object.name, b->object.name);
}

static bool is_sorted(struct workers workers)
{
    for (size_t i = 1; i < workers.count; i++)
        if (by_replica(&workers.items[i - 1], &workers.items[i]) > 0)
            return false;
    return true;
}

/* Anyone can label a pod as a worker. A group with any such pod was never the operator's. */
static void find_removed(struct removed_groups *removed, struct workers workers,
                         const struct cluster *cluster)
{
    for (size_t first = 0, end = 0; first < workers.count; first = end) {
        char *name = workers.items[first].pod->group;
        bool owned = true;
        for (; end < workers.count && same(workers.items[end].pod->group, name); end++)
            owned &= workers.items[end].pod->owned;
        if (owned && !cluster_group(cluster, name))
            *APPEND(*removed) =
                (struct group){name, .hosts = 1, .removed = true, .misplaced_key = (char *)""};
    }
}

static const struct group *find_group(const struct cluster *cluster, struct removed_groups removed,
                                      const char *name)
{
    return cluster_group(cluster, name) ?: FIND(each, removed, same(each->name, name));
}

static void form_replicas(struct replicas *replicas, struct workers workers,
                          const struct cluster *cluster, struct removed_groups removed)
{
    struct replica *replica = NULL;
    replicas->items = allocate_array(workers.count, sizeof *replicas->items);
    FOR_EACH (worker, workers) {
        const struct pod *pod = worker->pod;
        bool same_group = replica && replica->group && same(replica->group->name, pod->group);
        if (!same_group || !same(replica_name(replica), pod->replica)) {
            const struct group *group =
                same_group ? replica->group : find_group(cluster, removed, pod->group);
            replica = &replicas->items[replicas->count++];
            *replica = (struct replica){{worker}, group, intent_of(CAUSE_NONE)};
        }
        replica->workers.count++;
        replica->admitted_at = MAX(replica->admitted_at, pod->drain_annotated_at);
        worker->replica = replica;
    }
}

static void compel(struct replica *replica, enum cause cause, millis deadline)
{
    intent_add(&replica->intent, cause, deadline);
    if (deadline != DISTANT_DEADLINE)
        replica->until = earlier_deadline(replica->until, deadline);
}

/* A pod that came after the notice tolerates it, and so would its replacement. */
static void find_others_intent(struct worker *worker, const struct world *world,
                               const json_t *listed, millis now)
{
    const struct pod *pod = worker->pod;
    const struct notice *notice = table_find(&world->notices, pod->host);
    worker->notice = notice && pod->created_at <= notice->since ? notice : NULL;
    millis ends_at = worker->notice ? notice_deadline(notice, now) : 0;
    if (ends_at)
        compel(worker->replica, CAUSE_NODE_END, ends_at);

    if (pod->replace_now && (worker->replica->group || pod->deletion_timestamp))
        intent_add(&worker->replica->intent, CAUSE_NOW, 0);
    if (pod->deletion_timestamp)
        compel(worker->replica, CAUSE_DELETION, pod->drain_ends_at);
    else if (json_object_get(json_object_get(listed, pod->group), pod->object.name))
        intent_add(&worker->replica->intent, CAUSE_DELETION, now + pod->wait); /* at the earliest */
}

/* The names in workersToDelete, as a set for each group. */
static json_t *find_listed(const struct cluster *cluster)
{
    json_t *listed = json_object();
    FOR_EACH (group, cluster->groups) {
        if (!group->listed || cluster_group(cluster, group->name) != group)
            continue;
        json_t *names = json_object();
        JSON_FOR_EACH (name, group->listed)
            json_object_set(names, json_text(name), name);
        json_object_set_new(listed, group->name, names);
    }
    return listed;
}

void roster_build(struct workers *workers, struct replicas *replicas,
                  struct removed_groups *removed, const struct world *world, millis now)
{
    const struct ray_node *head = ray_nodes_head(&world->ray.nodes);
    AUTO_JSON json_t *listed = find_listed(world_cluster(world));
    bool strays = enrol(workers, world, head);
    if (!is_sorted(*workers)) /* KubeRay's names begin with the group's, so it mostly is */
        SORT(*workers, by_replica);
    find_removed(removed, *workers, world_cluster(world));
    form_replicas(replicas, *workers, world_cluster(world), *removed);
    FOR_EACH (worker, *workers) {
        find_presence(worker, &world->ray, head, strays);
        find_others_intent(worker, world, listed, now);
    }
}

void roster_add_head(struct worker *head, struct replica *replica, const struct world *world)
{
    struct ray_node *node = (struct ray_node *)ray_nodes_head(&world->ray.nodes);
    const struct pod *pod = world_own_head(world);
    *head = (struct worker){pod, replica,
                            .nodes = {node, node && pod && same(node->pod, pod->object.name)}};
    *replica = (struct replica){{head, 1}, .intent = intent_of(CAUSE_NONE)};
}

struct replicas replicas_of_group(struct replicas replicas, const struct group *group)
{
    return (struct replicas){FIND(replica, replicas, replica->group == group),
                             (size_t)COUNT(replica, replicas, replica->group == group)};
}

struct workers workers_of(struct replicas replicas)
{
    struct workers slice = {replicas.count ? replicas.items->workers.items : NULL};
    FOR_EACH (replica, replicas)
        slice.count += replica->workers.count;
    return slice;
}

const char *replica_name(const struct replica *replica)
{
    return replica->workers.items->pod->replica;
}

bool replica_has(const struct replica *replica, unsigned presence)
{
    return ANY(worker, replica->workers, worker->presence & presence);
}

bool replica_is_idle(const struct replica *replica)
{
    return !ANY(worker, replica->workers, ANY(node, worker->nodes, !node->activity.idle));
}

bool worker_is_leaving(const struct worker *worker)
{
    return !intent_is_revocable(&worker->replica->intent) || worker->pod->drain_annotated_at ||
           worker->presence & (PRESENCE_CLOSING | PRESENCE_CLOSED);
}

bool worker_is_draining(const struct worker *worker)
{
    return worker->presence == PRESENCE_CLOSED ||
           (worker->pod->deletion_timestamp && worker->nodes.count);
}

bool worker_is_newborn(const struct worker *worker, millis now)
{
    return ANY(node, worker->nodes, ray_node_is_newborn(node, now));
}

bool worker_has_lost_its_node(const struct worker *worker)
{
    return ANY(node, ended_nodes(worker),
               !worker->nodes.count && node->started_at >= worker->pod->running_since);
}

bool worker_was_drained(const struct worker *worker)
{
    return ANY(node, ended_nodes(worker), node->drained);
}

unsigned worker_work(const struct worker *worker)
{
    unsigned work = 0;
    FOR_EACH (node, worker->nodes)
        work |= work_on(node);
    return work;
}
