#include "agent/ray/drain.h"

#include "agent/io/system.h"
#include "agent/ray/poller.h"
#include "probes/checks.h"

#define TICK (SECOND * 2 / 5)

/* A GCS that refuses is gone, as when its whole cluster is being deleted. One that is silent may
 * only be busy, and once the drain has begun there is work that is worth waiting for. */
#define REFUSAL_TIME (3 * SECOND / 2)
#define FIRST_SILENCE (4 * SECOND)
#define LATER_SILENCE (15 * SECOND)

/* A fault-tolerant GCS may be back after this, with the work unharmed. One that is not is most
 * likely being deleted, which then takes no longer than a pod's usual grace period. */
#define RESTART_TIME (30 * SECOND)

struct drain {
    const struct drain_order *order;
    struct error *detail;
    enum drain_result result;
    bool over, accepted;
    struct ray_node node; /* a copy, without its pod; `alive` once it has been found */
    millis began_at, answered_at, refused_since;
    millis least_patience;
    struct text work;

    uv_loop_t loop;
    uv_timer_t timer;
    struct http_client client;
    struct ray_access access;
    struct ray ray;
    struct gcs_poller poller;
    struct grpc_call gcs, raylet;
};

static void end(struct drain *drain, enum drain_result result)
{
    drain->result = drain->over ? drain->result : result;
    drain->over = true;
    uv_stop(&drain->loop);
}

static bool heard_from_gcs(struct drain *drain, const struct grpc_call *call)
{
    millis now = (millis)uv_now(&drain->loop);
    if (gcs_succeeded(call, drain->detail)) {
        drain->answered_at = now;
        drain->refused_since = 0;
        return true;
    }
    if (call->http.reply.outcome == OUTCOME_REFUSED && !drain->refused_since)
        drain->refused_since = now;
    return false;
}

static void on_gcs(struct grpc_call *call)
{
    struct drain *drain = call->owner;
    drain->accepted |= heard_from_gcs(drain, call); /* Ray never refuses a preemption */
}

static void on_raylet(struct grpc_call *call)
{
    if (call->http.reply.outcome == OUTCOME_REFUSED)
        end(call->owner, DRAIN_RELEASED);
}

static void send_drain(struct drain *drain)
{
    const struct drain_order *order = drain->order;
    struct message request =
        encode_drain_request(&drain->node.id, false, order->deadline,
                             order->from_inside ? "its pod is being deleted" : "asked to by hand");
    ray_send_drain(&drain->access, &drain->gcs, &request, FIRST_SILENCE);
}

/* Of a pod's nodes, the one that started last is its present container's. */
static const struct ray_node *find_node(const struct drain *drain)
{
    const struct node_id *id = drain->node.alive ? &drain->node.id : &drain->order->id;
    const char *pod = drain->node.alive ? NULL : drain->order->pod;
    const struct ray_node *found = NULL;
    FOR_EACH (node, drain->ray.nodes)
        if ((pod ? same(node->pod, pod) : same_node(&node->id, id)) &&
            (!found || node->started_at > found->started_at))
            found = node;
    return found;
}

static void follow_work(struct drain *drain, const struct ray_node *node)
{
    AUTO(text) work = {0};
    text_add_work(&work, node, &drain->ray.tenancy);
    text_sanitize(&work, 200);
    if (node->idle || same(work.data, text_string(&drain->work)))
        return;
    text_truncate(&drain->work, 0);
    text_add(&drain->work, work.data);
    if (drain->order->on_progress)
        drain->order->on_progress(work.data);
}

static void on_poll(void *owner)
{
    struct drain *drain = owner;
    const struct ray_node *node = find_node(drain);
    /* A released node is listed as dead, and a whole list has a head. Less is no answer. */
    if (!failed(&drain->ray.last_error) && !node &&
        (drain->node.alive || !ray_nodes_head(&drain->ray.nodes))) {
        fail(drain->detail, drain->node.alive ? "it no longer lists the node" : "it lists no head");
        return;
    }
    if (!heard_from_gcs(drain, &drain->poller.call))
        return;
    const struct tenants *tenants = node ? tenancy_find(&drain->ray.tenancy, &node->id) : NULL;

    if (!node) {
        end(drain, DRAIN_NO_NODE);
    } else if (node->head) {
        end(drain, DRAIN_IS_HEAD);
    } else if (!node->alive) {
        end(drain, DRAIN_RELEASED);
    } else if (drain->node.alive) {
        follow_work(drain, node);
    } else if (tenants && tenants->drivers && !drain->order->despite_driver) {
        end(drain, DRAIN_HAS_DRIVER);
    } else if (!ray_node_is_newborn(node, wall_clock())) {
        drain->node = *node;
        drain->node.pod = NULL;
        follow_work(drain, node);
        send_drain(drain);
    }
}

/* Thousands of hooks may wait at once, and must not each keep asking GCS for every node. The
 * raylet beside them ends with the drain, so they watch that, and only check that GCS lives. */
static void look_from_inside(struct drain *drain)
{
    const struct message empty = {0};
    struct ray_access beside = drain->access;
    beside.host = *drain->node.ip ? drain->node.ip : "localhost";
    if (!http_call_is_busy(&drain->raylet.http))
        ray_send_grpc(&beside, &drain->raylet, drain->node.raylet_port,
                      check_kinds[CHECK_RAYLET].path, &empty, SECOND);
    if (!http_call_is_busy(&drain->gcs.http))
        ray_send_grpc(&drain->access, &drain->gcs, drain->access.gcs_port,
                      check_kinds[CHECK_GCS].path, &empty, 2 * SECOND);
}

/* KubeRay sets this variable only on the workers of a cluster with GCS fault tolerance. */
static millis time_for_restart(const struct drain_order *order)
{
    int seconds = 0;
    parse_integer(environment("RAY_gcs_rpc_server_reconnect_timeout_s"), 0, INT32_MAX, &seconds);
    millis time = MIN(seconds * SECOND, RESTART_TIME);
    return order->timeout ? MIN(time, order->timeout) : time;
}

static bool has_lost_gcs(const struct drain *drain, millis now)
{
    millis silence = now - drain->answered_at;
    return silence >= drain->least_patience &&
           ((drain->refused_since && now >= drain->refused_since + REFUSAL_TIME) ||
            silence >= (drain->node.alive ? LATER_SILENCE : FIRST_SILENCE));
}

static void on_tick(uv_timer_t *timer)
{
    struct drain *drain = timer->data;
    const struct drain_order *order = drain->order;
    millis now = (millis)uv_now(&drain->loop);
    bool asking = gcs_poller_is_busy(&drain->poller) || http_call_is_busy(&drain->gcs.http);

    if (has_lost_gcs(drain, now)) {
        if (!failed(drain->detail))
            fail(drain->detail, "no answer in time");
        end(drain, DRAIN_NO_GCS);
    } else if (order->timeout && now >= drain->began_at + order->timeout && drain->node.alive) {
        fail(drain->detail, "%s", drain->work.length ? drain->work.data : "its work");
        end(drain, DRAIN_TIMED_OUT);
    } else if (drain->node.alive && !drain->accepted && !asking) {
        send_drain(drain);
    } else if (drain->accepted && order->from_inside) {
        look_from_inside(drain);
    } else if (!asking) {
        gcs_poll(&drain->poller, !order->from_inside, wall_clock());
    }
}

enum drain_result drain_and_wait(const struct drain_order *order, struct error *detail)
{
    AUTO_FREE struct drain *drain = allocate(sizeof *drain);
    *detail = (struct error){0};
    if (uv_loop_init(&drain->loop) < 0) {
        fail(detail, "cannot make an event loop");
        return DRAIN_NO_GCS;
    }
    http_client_start(&drain->client, &drain->loop);
    ray_access_init(&drain->access, &drain->client, order->host);
    drain->access.gcs_port = order->gcs_port;
    drain->order = order;
    drain->detail = detail;
    drain->least_patience = time_for_restart(order);
    drain->began_at = drain->answered_at = (millis)uv_now(&drain->loop);
    drain->poller = (struct gcs_poller){&drain->access, &drain->ray, LATER_SILENCE, drain, on_poll};
    drain->gcs = (struct grpc_call){drain, on_gcs};
    drain->raylet = (struct grpc_call){drain, on_raylet};
    uv_timer_init(&drain->loop, &drain->timer);
    drain->timer.data = drain;
    uv_timer_start(&drain->timer, on_tick, 0, TICK);
    uv_run(&drain->loop, UV_RUN_DEFAULT);

    uv_close((uv_handle_t *)&drain->timer, NULL);
    gcs_poller_clear(&drain->poller);
    grpc_call_clear(&drain->gcs);
    grpc_call_clear(&drain->raylet);
    http_client_stop(&drain->client);
    uv_run(&drain->loop, UV_RUN_DEFAULT);
    uv_loop_close(&drain->loop);
    ray_nodes_clear(&drain->ray.nodes);
    tenancy_clear(&drain->ray.tenancy);
    text_clear(&drain->work);
    return drain->result;
}
