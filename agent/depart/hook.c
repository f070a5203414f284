#include "agent/depart/hook.h"

#include "agent/base/pace.h"
#include "agent/drain/sources.h"

#define INSPECTION_PERIOD (SECOND * 2 / 5)

/* How often the whole list is read while the drain is put off for want of another source. */
#define SOURCES_PERIOD (5 * SECOND)

/* A GCS that cannot be connected to is gone, as when its whole cluster is being deleted, unless it
 * is fault tolerant. Then it is, once its name has not resolved for a while. One that takes the
 * connection is only slow, and is waited for while there is time. */
#define UNREACHABLE_TIME (3 * SECOND / 2)
#define UNCONNECTED_TIME (10 * SECOND) /* with no refusal either, as with a full backlog */
#define UNRESOLVED_TIME (30 * SECOND)
#define REFUSING_TIME (15 * SECOND)
#define SILENT_TIME (2 * MINUTE) /* without a timeout */

/* A hook that finds no raylet, through GCS or beside it, cannot tell a busy worker from an idle
 * one, whose deletion it may delay by no more than this. */
#define BLIND_TIME (8 * SECOND)

/* In this time a raylet notices the result of its last task. */
#define EMPTY_TIME SECOND

static void end(struct hook *hook, enum drain_result result)
{
    hook->result = hook->result ?: result;
}

static void hear_from_gcs(struct hook *hook, const struct reply *reply, const char *error,
                          millis now)
{
    bool unconnected = error && !reply->connected;
    bool silent = reply->outcome == OUTCOME_SILENT;
    lasted(&hook->unconnected_since, unconnected, now);
    lasted(&hook->unreachable_since, unconnected && !silent, now);
    lasted(&hook->unresolved_since, unconnected && reply->unresolved, now);
    lasted(&hook->failing_since, error && !unconnected && !silent, now);
    fail(&hook->detail, "%s", error ?: "");
    hook->tried_at = now;
    hook->answered_at = error ? hook->answered_at : now;
}

struct ray_node *hook_node(const struct hook *hook)
{
    return hook->pod ? ray_nodes_find(&hook->ray.nodes, hook->pod, &hook->order.id) : NULL;
}

static bool is_put_off(const struct hook *hook)
{
    const struct ray_node *node = hook_node(hook);
    return node && !node->activity.draining && work_on(node) & hook->drain.order.veto.kinds;
}

bool hook_lacks_raylet(const struct hook *hook)
{
    const struct ray_node *node = hook_node(hook);
    return hook->order.from_inside && !hook->ray.in_view_since &&
           (!node || work_on(node) & WORK_UNSEEN);
}

enum hook_poll hook_poll(struct hook *hook, millis now)
{
    millis wait = INSPECTION_PERIOD;
    if (hook_node(hook) && !is_put_off(hook) && hook->ray.in_view_since)
        return POLL_NONE;
    if (hook->last_poll == POLL_ALL && hook_node(hook) && hook->ray.seen_at)
        wait = SOURCES_PERIOD;
    else if (hook->last_poll == POLL_OWN_ADDRESS && hook->ray.seen_at && hook->must_see_all)
        wait = 0;
    if (hook->last_poll && now < hook->ray.polled_at + hook->ray.poll_took + wait)
        return POLL_NONE;
    bool all = hook->must_see_all || hook->pod || !hook->order.from_inside;
    return hook->last_poll = all ? POLL_ALL : POLL_OWN_ADDRESS;
}

/* Of a pod's nodes, the one that started last is its present container's. */
static const struct ray_node *find_node(const struct hook *hook)
{
    const char *pod = hook->pod ? NULL : hook->order.pod;
    const struct ray_node *found = NULL;
    FOR_EACH (node, hook->ray.nodes)
        if ((pod ? same(node->pod, pod) : same_node(&node->id, &hook->order.id)) &&
            (!found || node->started_at > found->started_at))
            found = node;
    return found;
}

/* Another node that may have a hold may be going too, with a hook that counts on this one. */
static bool is_last_source(const struct hook *hook, const struct ray_node *node)
{
    AUTO_JSON json_t *sources = sources_count(&hook->ray.nodes);
    FOR_EACH (each, hook->ray.nodes)
        if (each == node || each->activity.reserved)
            sources_add(sources, each, -1);
    return sources_lacking(sources, node, AMOUNTS_BUT_CPU);
}

static void take_node(struct hook *hook, const struct ray_node *node)
{
    const struct hook_order *order = &hook->order;
    if (!hook->pod) {
        hook->pod = duplicate(node->pod);
        hook->order.id = node->id;
        hook->drain.fault_tolerant = order->restart_time;
        /* A person is told of a driver before anything is done, so that takes an inspection. */
        hook->drain.order = (struct drain_order){
            order->from_inside ? GOAL_ANYWAY : GOAL_INSPECT,
            .may_lose = order->despite_driver ? WORK_UNAWAITED : 0, .deadline = order->deadline,
            .cause = order->from_inside ? "its pod is being deleted" : "asked to by hand"};
    }
    /* Of two hooks that each hold before they look, one sees the other's hold. */
    bool too_soon = order->from_inside && !hook->drain.ended_at;
    bool may_be_last = hook->last_poll != POLL_ALL || too_soon || is_last_source(hook, node);
    hook->drain.order.veto.kinds = may_be_last && !order->despite_driver ? LAST_SOURCES_WORK : 0;
}

void hook_polled(struct hook *hook, const struct reply *reply, millis now, millis wall_time)
{
    const struct ray_node *node = find_node(hook);
    bool whole = hook->last_poll == POLL_ALL;
    const char *error = hook->ray.seen_at ? NULL : hook->ray.last_error.message;
    /* A node that has ended is listed as dead, and a whole list has a head. Less is no answer. */
    if (!error && !node && whole && (hook->pod || !ray_nodes_head(&hook->ray.nodes)))
        error = hook->pod ? "it no longer lists the node" : "it lists no head";
    hear_from_gcs(hook, reply, error, now);
    /* A Ray newer than any known may not take the filter. */
    hook->must_see_all |= error && reply->outcome == OUTCOME_ANSWERED;
    /* Its node may have joined after the last list, and must then be looked for beside it. */
    if (!hook->ray.seen_at && !hook->pod && (!node || !node->alive))
        hook->ray.in_view_since = 0;
    if (error && (!node || !node->alive || hook->pod))
        return;
    if (!node && whole)
        end(hook, DRAIN_NO_NODE);
    else if (!node || (!node->alive && !whole)) /* its present node may have another address */
        hook->must_see_all = true;
    else if (node->head)
        end(hook, DRAIN_IS_HEAD);
    else if (!node->alive)
        end(hook, DRAIN_RELEASED);
    else if (!ray_node_is_newborn(node, wall_time))
        take_node(hook, node);
}

bool hook_next(struct hook *hook, millis now)
{
    const struct ray_node *node = hook_node(hook);
    struct drain *drain = &hook->drain;
    if (!node || drain->call || now < drain_due_at(drain, node, INSPECTION_PERIOD))
        return false;
    drain_next(drain, node, now);
    if (hook->order.from_inside && node->activity.draining && now >= drain->noted_at + SECOND)
        drain->call = CALL_TAKE_NOTE;
    return true;
}

static void follow_inspection(struct hook *hook, const struct ray_node *node, millis now)
{
    struct drain_order *order = &hook->drain.order;
    const struct workloads *workloads = node->workloads;
    bool working = work_on(node) & ~(unsigned)WORK_OMENS;
    hook->empty = lasted(&hook->empty_since, !working, now) >= EMPTY_TIME;
    bool careful = order->goal == GOAL_INSPECT && !order->may_lose && !node->activity.draining;
    if (careful && workloads->error) {
        fail(&hook->detail, "%s", workloads->error);
        if (now >= hook->drain.failing_since + UNREACHABLE_TIME)
            end(hook, DRAIN_NO_RAYLET);
    } else if (careful && workloads->processes.drivers) {
        end(hook, DRAIN_HAS_DRIVER);
    } else if (order->goal == GOAL_INSPECT) {
        order->goal = GOAL_ANYWAY;
        hook->drain.hurried = true;
    }
}

bool hook_conclude(struct hook *hook, const struct reply *reply, const struct ray_answer *answer,
                   millis now)
{
    struct ray_node *node = hook_node(hook);
    enum ray_call call = hook->drain.call;
    if (!node) {
        hook->drain.call = CALL_NONE;
        return false;
    }
    if (is_call_of_gcs(call) && call != CALL_TAKE_NOTE && call != CALL_CREATE_GROUP) {
        bool forgotten = call == CALL_GET_NODE && !answer->error && !answer->node;
        hear_from_gcs(hook, reply, forgotten ? "it no longer lists the node" : answer->error, now);
    }
    drain_conclude(&hook->drain, node, answer, now);
    if (call == CALL_TAKE_NOTE && answer->accepted)
        end(hook, DRAIN_DISMISSED);

    /* Beside the raylet, a refusal at the port that GCS gave can only mean that it has ended. */
    bool refused = !is_call_of_gcs(call) && reply->outcome == OUTCOME_REFUSED && !reply->unresolved;
    if (!node->alive || (refused && hook->order.from_inside && hook->ray.in_view_since))
        end(hook, DRAIN_RELEASED);
    else if (node->workloads && !hook->drain.call)
        follow_inspection(hook, node, now);
    return hook->drain.call && !hook->result;
}

static bool has_lasted(millis since, millis time, millis now)
{
    return since && now >= since + time;
}

/* A failure lasts until the last attempt that has shown it. */
static bool has_lost_gcs(const struct hook *hook, millis now)
{
    bool blind = hook->order.from_inside && !hook_node(hook);
    millis restart_time = MAX(hook->order.restart_time, blind ? BLIND_TIME : 0);
    millis tried_at = hook->tried_at;
    millis heard_at = MAX(hook->answered_at, hook->began_at);
    return has_lasted(hook->unreachable_since, MAX(UNREACHABLE_TIME, restart_time), tried_at) ||
           has_lasted(hook->unconnected_since, MAX(UNCONNECTED_TIME, restart_time), tried_at) ||
           has_lasted(hook->unresolved_since, UNRESOLVED_TIME, tried_at) ||
           has_lasted(hook->failing_since, MAX(REFUSING_TIME, restart_time), tried_at) ||
           (!hook->order.timeout && !hook->order.from_inside && hook->last_poll &&
            failed(&hook->detail) && has_lasted(heard_at, SILENT_TIME, now));
}

void hook_check_time(struct hook *hook, millis now)
{
    const struct ray_node *node = hook_node(hook);
    bool late = hook->order.timeout && now >= hook->began_at + hook->order.timeout;
    bool begun = node && (node->activity.draining || is_put_off(hook));
    /* However short the timeout, a GCS that answers is given the drain. */
    bool hopeless =
        failed(&hook->detail) || now >= hook->began_at + REFUSING_TIME || hook->order.from_inside;
    bool needed = hook->order.from_inside && node && !hook->empty;
    if (late && (begun || (needed && node->workloads)))
        end(hook, DRAIN_TIMED_OUT);
    else if ((has_lost_gcs(hook, now) && !needed) || (late && hopeless))
        end(hook, DRAIN_NO_GCS);
    if (hook->result == DRAIN_NO_GCS && !failed(&hook->detail))
        fail(&hook->detail, "no answer in time");
}

void hook_clear(struct hook *hook)
{
    ray_nodes_clear(&hook->ray.nodes);
    free(hook->pod);
}
