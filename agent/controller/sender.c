#include "agent/controller/sender.h"

static millis read_uptime(struct context *context)
{
    return context->world.uptime = uptime(&context->client);
}

static void go_on(struct sender *sender)
{
    sender->context->wake(sender->context);
    sender_send(sender);
}

static void on_written(struct kube_call *call)
{
    struct sender *sender = call->owner;
    const json_t *items = json_at(call->answer, "items");
    const json_t *object = items ? json_array_get(items, 0) : call->answer;
    read_uptime(sender->context);
    writes_conclude(&sender->warden->writes,
                    &(struct step_answer){
                        .status = call->status,
                        .version = json_text_at(object, "metadata.resourceVersion"),
                        .cluster = json_label(object, LABEL_CLUSTER),
                        .subject = json_text_at(call->answer, "details.name"),
                        .error = call->error,
                        .denied = call->denied,
                        .retry_after = call->http.retry_after,
                    });
    if (!sender->warden->writes.acting)
        sender->context->wake(sender->context);
    sender_send(sender);
}

static void on_answer(struct node_client *client, const struct ray_answer *answer)
{
    struct sender *sender = client->owner;
    struct context *context = sender->context;
    struct ray_request next = drains_conclude(&sender->warden->drains, &context->world.ray,
                                              &client->node.id, answer, read_uptime(context));
    if (next.drain)
        node_client_send(client, next.drain, next.node);
    else
        go_on(sender);
}

static void on_mover_answer(struct jobs_client *client, const struct mover_answer *answer)
{
    struct sender *sender = client->owner;
    read_uptime(sender->context);
    if (mover_conclude(&sender->warden->mover, answer))
        jobs_client_send(client, &sender->warden->mover);
    else
        go_on(sender);
}

static void on_lease(struct kube_call *call)
{
    struct sender *sender = call->owner;
    struct error error = call->status == 409 ? (struct error){0} : call->error;
    if (error_news(&error, &sender->lease_error))
        LOG(&sender->context->log, "warning", "lease not reached", "error", error.message);
    sender->lease_error = error;
    lease_conclude(&sender->warden->lease, call->status, call->answer,
                   read_uptime(sender->context));
    go_on(sender);
}

static void on_timer(uv_timer_t *timer)
{
    sender_send(timer->data);
}

static void send_by(struct sender *sender, millis due_at)
{
    uv_timer_t *timer = &sender->timer;
    uint64_t delay = (uint64_t)MAX(0, due_at - sender->context->world.uptime);
    if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_due_in(timer) > delay)
        uv_timer_start(timer, on_timer, delay, 0);
}

void sender_send(struct sender *sender)
{
    struct context *context = sender->context;
    millis now = read_uptime(context);
    const struct kube_request *write = writes_request(&sender->warden->writes);
    if (write)
        kube_send(&context->kube, &sender->write, write);

    struct lease *lease = &sender->warden->lease;
    if (lease->name && now < lease->due_at) {
        send_by(sender, lease->due_at);
    } else if (lease->name && !http_call_is_busy(&sender->lease.http)) {
        struct kube_request request = lease_next(lease, now, kube_now(&context->kube));
        kube_send(&context->kube, &sender->lease, &request);
        json_decref(request.body);
    }

    if (mover_next(&sender->warden->mover))
        jobs_client_send(&sender->jobs, &sender->warden->mover);
    else if (sender->warden->mover.order && !sender->warden->mover.call)
        send_by(sender, sender->warden->mover.due_at);

    EACH (client, sender->nodes) {
        if (http_call_is_busy(&client->call.http))
            continue;
        struct ray_request next = drains_next(&sender->warden->drains, &context->world.ray, now);
        if (!next.drain && next.node)
            send_by(sender, next.due_at);
        if (!next.drain)
            break;
        node_client_send(client, next.drain, next.node);
    }
}

void sender_start(struct sender *sender, struct context *context)
{
    *sender = (struct sender){
        .context = context,
        .warden = &context->warden,
        .jobs = {&context->ray, &context->health.checks[CHECK_DASHBOARD].target, sender,
                 on_mover_answer},
        .write = {sender, .on_done = on_written},
        .lease = {sender, .on_done = on_lease},
    };
    EACH (client, sender->nodes)
        *client = (struct node_client){&context->ray, sender, on_answer, &context->world.ray};
    timer_init(&sender->timer, &context->client, sender);
}

void sender_stop(struct sender *sender)
{
    http_call_clear(&sender->write.http);
    http_call_clear(&sender->lease.http);
    EACH (client, sender->nodes)
        node_client_clear(client);
    jobs_client_clear(&sender->jobs);
    uv_close((uv_handle_t *)&sender->timer, NULL);
}
