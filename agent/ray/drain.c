#include "agent/ray/drain.h"

#include <unistd.h>

#include "agent/io/system.h"
#include "agent/ray/node.h"
#include "agent/ray/poller.h"
#include "agent/ray/raylet.h"
#include "status/work.h"

#define TICK (SECOND / 15)

struct runner {
    const struct drain_options *options;
    struct hook hook;
    struct text work;  /* as last told */
    unsigned attempts; /* to find the raylet without GCS */

    uv_timer_t timer;
    struct http_client client;
    struct ray_access access;
    struct gcs_poller poller;
    struct node_client node;
};

static void tell_of_work(struct runner *runner, const struct ray_node *node)
{
    AUTO(text) work = {0};
    if (!node || !node->alive || !(work_on(node) & ~(unsigned)WORK_OMENS))
        return;
    text_add_work(&work, node);
    text_sanitize(&work, 200);
    if (same(work.data, text_string(&runner->work)))
        return;
    text_set(&runner->work, work.data);
    if (runner->options->verbose)
        dprintf(STDOUT_FILENO, "waiting for %s\n", work.data);
}

static void on_poll(void *owner)
{
    struct runner *runner = owner;
    if (hook_lacks_raylet(&runner->hook))
        raylet_find(&runner->hook.ray, runner->hook.order.pod, runner->attempts++);
    hook_polled(&runner->hook, &runner->poller.call.http.reply, uptime(&runner->client),
                wall_clock());
}

static void on_answer(struct node_client *client, const struct ray_answer *answer)
{
    struct runner *runner = client->owner;
    struct hook *hook = &runner->hook;
    if (hook_conclude(hook, &client->call.http.reply, answer, uptime(&runner->client)))
        node_client_send(client, &hook->drain, hook_node(hook));
    else if (!hook->result)
        tell_of_work(runner, hook_node(hook));
}

static void on_tick(uv_timer_t *timer)
{
    struct runner *runner = timer->data;
    struct hook *hook = &runner->hook;
    const char *own_address = runner->options->node_ip ?: "";
    hook_check_time(hook, uptime(&runner->client));
    if (hook->result) {
        uv_stop(&runner->client.loop);
        return;
    }
    enum hook_poll poll =
        gcs_poller_is_busy(&runner->poller) ? POLL_NONE : hook_poll(hook, uptime(&runner->client));
    if (poll) {
        runner->poller.address = poll == POLL_OWN_ADDRESS ? own_address : NULL;
        gcs_poll(&runner->poller, !hook->order.from_inside, wall_clock());
    }
    if (hook_next(hook, uptime(&runner->client)))
        node_client_send(&runner->node, &hook->drain, hook_node(hook));
}

static void on_removed(struct node_client *client, UNUSED const struct ray_answer *answer)
{
    uv_stop(client->owner);
}

/* The pod is about to end, and there may be no sidecar to remove the hold's placement group. */
static void remove_group(struct runner *runner)
{
    uv_loop_t *loop = &runner->client.loop;
    struct node_client client = {&runner->access, loop, on_removed, &runner->hook.ray};
    node_client_send(&client, &(struct drain){.call = CALL_REMOVE_GROUP},
                     &(struct ray_node){.id = runner->hook.order.id, .ip = ""});
    uv_run(loop, UV_RUN_DEFAULT);
    node_client_clear(&client);
}

enum drain_result drain_and_wait(const struct hook_order *order,
                                 const struct drain_options *options, struct error *detail)
{
    AUTO_FREE struct runner *runner = allocate(sizeof *runner);
    if (!http_client_start(&runner->client, detail))
        return DRAIN_NO_GCS;
    ray_access_init(&runner->access, &runner->client, options->host);
    runner->access.gcs_port = options->gcs_port;
    runner->access.connect_timeout = 3 * SECOND / 2;
    runner->options = options;
    runner->hook = (struct hook){*order, .began_at = uptime(&runner->client)};
    runner->poller = (struct gcs_poller){&runner->access, &runner->hook.ray, 30 * SECOND, runner,
                                         .on_done = on_poll};
    runner->node = (struct node_client){&runner->access, runner, on_answer, &runner->hook.ray};
    timer_init(&runner->timer, &runner->client, runner);
    uv_timer_start(&runner->timer, on_tick, 0, TICK);
    uv_run(&runner->client.loop, UV_RUN_DEFAULT);

    *detail = runner->hook.detail;
    if (runner->hook.result == DRAIN_TIMED_OUT)
        fail(detail, "%s", runner->work.length ? runner->work.data : "its work");
    uv_close((uv_handle_t *)&runner->timer, NULL);
    gcs_poller_clear(&runner->poller);
    node_client_clear(&runner->node);
    if (order->from_inside && runner->hook.drain.grouped)
        remove_group(runner);
    http_client_stop(&runner->client);
    hook_clear(&runner->hook);
    text_clear(&runner->work);
    return runner->hook.result;
}
