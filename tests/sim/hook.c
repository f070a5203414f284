/* Runs the real hook's state machine in a fake pod that is Terminating. Like the sidecar, it looks
 * less and less often while nothing happens. */
#include "tests/sim/sim.h"

#define LONGEST_SLEEP_OF_HOOK (4 * SECOND)

static handler tick, take_answer;

/* An event carries which pod it is for, so that it lapses with that one's hook. */
static struct fake_hook *hook_of(struct sim *sim, int pod)
{
    FOR_EACH_OF(hook, sim->hooks, LENGTH(sim->hooks))
    if (hook->pod == (pod < 0 ? NULL : &sim->pods[pod]))
        return hook;
    return NULL;
}

static struct reply reply_of(bool answered, bool reached)
{
    if (answered)
        return (struct reply){OUTCOME_ANSWERED, .connected = true};
    return (struct reply){reached ? OUTCOME_SILENT : OUTCOME_REFUSED, .connected = reached};
}

static void find_raylet(struct sim *sim, struct fake_hook *hook)
{
    const struct fake_node *node = node_of(sim, hook->pod);
    struct ray_nodes *nodes = &hook->hook.ray.nodes;
    if (!hook_lacks_raylet(&hook->hook))
        return;
    ray_nodes_clear(nodes);
    if (!node)
        return;
    struct ray_node listed = ray_describe(sim, node);
    sim->reach->feats[FEAT_RAYLET_FOUND]++;
    *APPEND(*nodes) =
        (struct ray_node){.id = listed.id, .started_at = listed.started_at, .alive = true};
    ray_node_name(nodes->items, hook->pod->name, "", "");
}

static void poll_gcs(struct sim *sim, struct fake_hook *hook, enum hook_poll poll)
{
    struct ray *ray = &hook->hook.ray;
    struct ray_nodes nodes = {0};
    struct reply reply = reply_of(sim->gcs_up, false);
    ray->polled_at = sim->now;
    if (sim->gcs_up) {
        gcs_list(sim, &nodes, poll == POLL_OWN_ADDRESS ? hook->pod : NULL, false);
        ray_take_nodes(ray, &nodes, sim->now);
    } else {
        ray->seen_at = 0;
        fail(&ray->last_error, "GCS does not answer");
        find_raylet(sim, hook);
    }
    hook->pod->hook_looked_at = hook->hook.pod ? hook->pod->hook_looked_at : sim->now;
    hook_polled(&hook->hook, &reply, sim->now, sim->now + hook->pod->skew);
}

static void end(struct sim *sim, struct fake_hook *hook)
{
    struct fake_pod *pod = hook->pod;
    enum drain_result result = hook->hook.result;
    TRACE(sim, "hook of %s: ends with result %d", pod->name, (int)result);
    const struct fake_node *node = node_of(sim, pod);
    REQUIRE(sim, result != DRAIN_RELEASED || !node || node->born_at >= pod->hook_looked_at,
            "P1: the hook of %s returns while its node lives", pod->name);
    /* It learns of an owner's end at its next look, and of its dismissal at the one after. */
    bool owner =
        node && (node->since[OWNED] || sim->now < node->owned_until + 2 * LONGEST_SLEEP_OF_HOOK);
    REQUIRE(sim,
            result != DRAIN_TIMED_OUT || !pod->forced_calmly || !node ||
                (owner && !(node->forfeited & 1U << OWNED)),
            "P9: the hook of %s waits, though on-timeout is force", pod->name);
    pod->hook_result = result;
    pod->hook_left_at = sim->now;
    if (sim->now >= hook->hook.began_at + hook->hook.order.timeout)
        pod->hook_result = DRAIN_TIMED_OUT;
    sim->reach->feats[FEAT_HOOK_RELEASED] += result == DRAIN_RELEASED;
    if (result == DRAIN_DISMISSED && node)
        sim->reach->feats[node->forfeited ? FEAT_HOOK_FORCED : FEAT_COPIED_HOOK]++;
    hook_stop(sim, pod);
    after(sim, span(sim, 5, SECOND), pod_stop, pod->id);
}

static void take_answer(struct sim *sim, int pod)
{
    struct fake_hook *hook = hook_of(sim, pod);
    if (!hook)
        return;
    struct ray_node listed;
    struct fake_node *node = &sim->nodes[hook->hook.order.id.bytes[0]];
    TRACE(sim, "hook of %s:", hook->pod->name);
    struct ray_answer answer = ray_serve(sim, node, &hook->hook.drain, sim->head, &listed);
    if (hook->hook.drain.call == CALL_GET_RESOURCES && !answer.error)
        hook->pod->hook_looked_at = sim->now - 100; /* a result shows that late */
    bool reached =
        is_call_of_gcs(hook->hook.drain.call) ? sim->gcs_up : node->alive && !node->hollow;
    struct reply reply = reply_of(!answer.error, reached);
    if (hook_conclude(&hook->hook, &reply, &answer, sim->now))
        after(sim, span(sim, 1, 20), take_answer, pod);
    else
        after(sim, hook->hook.drain.hurried ? 150 : hook->sleep, tick, pod);
}

static void tick(struct sim *sim, int pod)
{
    struct fake_hook *hook = hook_of(sim, pod);
    if (!hook)
        return;
    hook->sleep = MIN(2 * hook->sleep, LONGEST_SLEEP_OF_HOOK);
    hook_check_time(&hook->hook, sim->now);
    enum hook_poll poll = hook->hook.result ? POLL_NONE : hook_poll(&hook->hook, sim->now);
    if (poll)
        poll_gcs(sim, hook, poll);
    if (hook->hook.result)
        end(sim, hook);
    else if (hook_next(&hook->hook, sim->now))
        after(sim, span(sim, 1, 20), take_answer, pod);
    else
        after(sim, hook->sleep, tick, pod);
}

void hook_start(struct sim *sim, struct fake_pod *pod)
{
    struct fake_hook *hook = hook_of(sim, -1);
    millis wait = pod->stored.wait;
    if (!hook)
        abort();
    *hook = (struct fake_hook){
        pod,
        {{pod->name, .timeout = wait, .deadline = sim->now + pod->skew + wait, .from_inside = true},
         .began_at = sim->now},
        .sleep = 200};
    hook->hook.order.restart_time = sim->fault_tolerant ? 10 * MINUTE : 0;
    after(sim, span(sim, 1, 300), tick, pod->id);
}

void hook_stop(struct sim *sim, const struct fake_pod *pod)
{
    struct fake_hook *hook = hook_of(sim, pod->id);
    if (hook) {
        hook_clear(&hook->hook);
        hook->pod = NULL;
    }
}
