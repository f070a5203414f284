#include "agent/apply/drains.h"

#include "agent/base/sorted.h"

/* A draining node is inspected four times a second, and any other once. With many, that slows so as
 * to stay within these many inspections a second. */
#define DRAINING_RATE 100
#define WAITING_RATE 20

/* How long a failure counts as an obstacle: until the drain has been planned and tried again. */
#define OBSTACLE_TIME (20 * SECOND)

static int by_id(const void *entry, const void *id)
{
    return memcmp(&((const struct node_drain *)entry)->id, id, sizeof(struct node_id));
}

static struct node_drain *entry_for(struct drains *drains, const struct node_id *id,
                                    const char *pod, const char *group)
{
    struct node_drain *entry = FIND_SORTED(id, drains->nodes, by_id);
    if (!entry) {
        entry = INSERT_SORTED(id, drains->nodes, by_id);
        *entry = (struct node_drain){*id, duplicate(pod), duplicate(group)};
    }
    return entry;
}

static void node_drain_clear(struct node_drain *entry)
{
    free(entry->pod);
    free(entry->group);
}

static struct ray_node *living_node(const struct ray *ray, const struct node_drain *entry)
{
    struct ray_node *node = ray_nodes_find(&ray->nodes, entry->pod, &entry->id);
    return node && node->alive ? node : NULL;
}

static bool is_chosen(struct node_drain *entry, millis now)
{
    if (entry->drain.order.goal == GOAL_CHOSEN && now > entry->expires_at)
        entry->drain.order.goal = GOAL_INSPECT;
    return entry->drain.order.goal == GOAL_CHOSEN;
}

static void take_up(struct drains *drains, const struct worker *worker, millis now)
{
    FOR_EACH (node, worker->nodes) {
        struct node_drain *entry =
            entry_for(drains, &node->id, worker->pod->object.name, worker->pod->group);
        struct drain *drain = &entry->drain;
        entry->planned = true;
        entry->urgent = worker->inspection == INSPECTION_URGENT;
        drain->order.dry_run = drains->dry_run;
        if (drains->dry_run || (worker->order.goal == GOAL_INSPECT && is_chosen(entry, now)))
            continue;
        if (worker->order.goal > drain->order.goal || worker->order.note != drain->order.note)
            drain->ended_at = 0;
        drain->order = worker->order;
    }
}

void drains_follow(struct drains *drains, const struct plan *plan, struct ray *ray, millis now)
{
    FOR_EACH (entry, drains->nodes)
        entry->planned = false;
    FOR_EACH (worker, plan->workers)
        if (worker->inspection)
            take_up(drains, worker, now);
    if (plan->head.inspection)
        take_up(drains, &plan->head, now);

    size_t kept = 0;
    FOR_EACH (entry, drains->nodes) {
        bool on_its_way = is_chosen(entry, now) || entry->drain.call == CALL_DRAIN;
        struct ray_node *node = on_its_way ? living_node(ray, entry) : NULL;
        if (node)
            drain_stir(node, now);
        else if (!entry->planned)
            entry->drain.order = (struct drain_order){.dry_run = drains->dry_run};
        if (node || entry->planned || entry->drain.call)
            drains->nodes.items[kept++] = *entry;
        else
            node_drain_clear(entry);
    }
    drains->nodes.count = kept;

    drains->sweep.wanted = false;
    if (!plan->world || drains->dry_run)
        return;
    drains->fault_tolerant = world_cluster(plan->world)->fault_tolerant;
    sweep_follow(&drains->sweep, ray, drains->fault_tolerant);
}

void drains_begin(struct drains *drains, struct ray *ray, const struct node_drain *chosen,
                  millis now)
{
    struct node_drain *entry = entry_for(drains, &chosen->id, chosen->pod, chosen->group);
    struct ray_node *node = living_node(ray, entry);
    if (!node || entry->drain.order.goal == GOAL_ANYWAY)
        return;
    drain_stir(node, now);
    entry->drain.order = chosen->drain.order;
    entry->drain.ended_at = 0;
    entry->expires_at = chosen->expires_at;
}

static millis due_at(const struct drains *drains, const struct node_drain *entry,
                     const struct ray_node *node)
{
    millis count = (millis)drains->nodes.count;
    millis period = MAX(SECOND, count * SECOND / WAITING_RATE);
    if (entry->urgent)
        period = SECOND / 4;
    else if (node->activity.draining)
        period = MAX(SECOND / 4, count * SECOND / DRAINING_RATE);
    return drain_due_at(&entry->drain, node, period);
}

struct ray_request drains_next(struct drains *drains, const struct ray *ray, millis now)
{
    struct node_drain *next = NULL;
    struct ray_request request = {0};
    bool next_is_pressing = false;
    FOR_EACH (entry, drains->nodes) {
        const struct ray_node *node = entry->drain.call ? NULL : living_node(ray, entry);
        if (!node)
            continue;
        /* A drain that is due goes before any mere inspection. */
        millis due = due_at(drains, entry, node);
        bool ordered = is_chosen(entry, now) || entry->drain.order.goal == GOAL_ANYWAY;
        bool pressing = ordered && !node->activity.draining && due <= now;
        if (next && (pressing == next_is_pressing ? due >= request.due_at : next_is_pressing))
            continue;
        next = entry;
        next_is_pressing = pressing;
        request = (struct ray_request){.node = node, .due_at = due};
    }
    if (next && request.due_at <= now) {
        next->drain.fault_tolerant = drains->fault_tolerant;
        drain_next(&next->drain, request.node, now);
        request.drain = &next->drain;
        return request;
    }
    /* A call that is still under way may be the one that makes the group. */
    struct sweep *sweep = &drains->sweep;
    if (!FIND_SORTED(&sweep->node.id, drains->nodes, by_id) && sweep_next(sweep, now))
        return (struct ray_request){&sweep->drain, &sweep->node};
    return request;
}

static void tell(struct drains *drains, const struct node_drain *entry, struct drain_order order,
                 enum drain_news news, const struct error *error)
{
    AUTO(entry)
    action = describe_drain(order.goal == GOAL_CHOSEN ? ACTION_BEGIN_DRAIN : ACTION_DRAIN,
                            entry->group, entry->pod, order.cause ?: "");
    if (news == DRAIN_BEGUN)
        journal_add(drains->journal, ENTRY_DONE, &action, NULL);
    else if (news == DRAIN_DECLINED)
        journal_add(drains->journal, ENTRY_DECLINED, &action, "work arrived that keeps the worker");
    else
        journal_add(drains->journal, ENTRY_FAILED, &action, error_news(error, &drains->error));
}

/* Nothing will show whether a result was lost, and the node may end before any plan has seen it.
 * So the risk is told while it can be seen. */
static void warn_if_unheld(struct drains *drains, struct node_drain *entry,
                           const struct ray_node *node)
{
    const struct workloads *workloads = node->workloads;
    unsigned unawaited = work_on(node) & WORK_UNAWAITED & ~entry->drain.order.may_lose;
    if (entry->warned || !workloads->resources.draining || workloads->resources.holds ||
        (!workloads->processes.tasks && !unawaited))
        return;
    journal_warn(drains->journal, "DrainNotHeld", entry->pod,
                 text_of("%s drains without a hold, since someone else drained it first or Ray did "
                         "not keep one; Ray waits for neither drivers nor owners there, and loses "
                         "the last task's result if that is over 100 KB",
                         entry->pod));
    entry->warned = true;
}

struct ray_request drains_conclude(struct drains *drains, struct ray *ray, const struct node_id *id,
                                   const struct ray_answer *answer, millis now)
{
    if (drains->sweep.drain.call && same_node(id, &drains->sweep.node.id)) {
        sweep_conclude(&drains->sweep, ray, answer, now);
        return (struct ray_request){0};
    }
    struct node_drain *entry = FIND_SORTED(id, drains->nodes, by_id);
    struct ray_node *node = living_node(ray, entry);
    if (!node) {
        entry->drain.call = CALL_NONE;
        return (struct ray_request){0};
    }

    const struct drain_order order = entry->drain.order;
    enum ray_call call = entry->drain.call;
    if (call != CALL_DRAIN)
        is_chosen(entry, now);
    enum drain_news news = drain_conclude(&entry->drain, node, answer, now);
    if (call == CALL_GET_PROCESSES && !answer->error)
        warn_if_unheld(drains, entry, node);
    struct error error = {0};
    if (news == DRAIN_FAILED)
        fail(&error, "%s %s: %s", drain_call_purpose(call), entry->pod, answer->error);
    if (news)
        tell(drains, entry, order, news, &error);
    if (news == DRAIN_BEGUN || news == DRAIN_FAILED) {
        drains->error = error;
        drains->failed_at = now;
    }
    if (!node->alive) { /* a pod's living nodes come first */
        struct ray_nodes of_pod = ray_nodes_of_pod(&ray->nodes, entry->pod);
        ray_nodes_sort(&of_pod);
    }
    return entry->drain.call ? (struct ray_request){&entry->drain, node} : (struct ray_request){0};
}

const struct error *drains_obstacle(const struct drains *drains, millis now)
{
    bool recent = failed(&drains->error) && now < drains->failed_at + OBSTACLE_TIME;
    return recent ? &drains->error : NULL;
}

void drains_clear(struct drains *drains)
{
    FOR_EACH (entry, drains->nodes)
        node_drain_clear(entry);
    free(drains->nodes.items);
}
