#include "agent/sidecar/drainer.h"

#include "agent/base/system.h"

/* Draining a node twice is harmless, so one that still looks open after this is asked again. */
#define RESEND_TIME (3 * SECOND)

static void on_done(struct grpc_call *call)
{
    struct drain_slot *slot = call->owner;
    struct context *context = slot->drainer->context;
    struct error news = {0};
    context->world.ray.stirred_at = kube_now(&context->kube);
    context->wake(context);

    if (!gcs_succeeded(call, &news)) {
        slot->drainer->counts->failed[ACTION_DRAIN]++;
        LOG(&context->log, "warning", "action failed", "action", action_name(ACTION_DRAIN), "group",
            slot->group, "pods", slot->pod, "error", news.message);
    } else if (!slot->again) {
        slot->drainer->counts->done[ACTION_DRAIN]++;
        fail(&news, "draining %s: %s", slot->pod, slot->cause);
        LOG(&context->log, "info", action_name(ACTION_DRAIN), "group", slot->group, "pods",
            slot->pod, "message", news.message);
        events_add(&context->events, TOPIC_ACTIONS, false, "DrainStarted", news.message);
    }
}

static struct drain_slot *free_slot(struct drainer *drainer)
{
    for (size_t i = 0; i < LENGTH(drainer->slots); i++)
        if (!http_call_is_busy(&drainer->slots[i].call.http))
            return &drainer->slots[i];
    return NULL;
}

/* Returns when the node was last asked, or 0. */
static millis drain_node(struct drainer *drainer, const struct action *action,
                         const struct worker *worker, const struct node *node, millis sent_at)
{
    millis now = loop_now(drainer->context->loop);
    struct drain_slot *slot = free_slot(drainer);
    if (!slot || (sent_at && now < sent_at + RESEND_TIME) || node_is_newborn(node, wall_clock()))
        return sent_at;

    free(slot->pod);
    free(slot->group);
    slot->pod = duplicate(worker->pod->object.name);
    slot->group = duplicate(worker->pod->group);
    slot->cause = action->cause;
    slot->again = sent_at != 0;
    struct message request = encode_drain_request(&node->id, false, worker->until, action->cause);
    ray_send_drain(&drainer->context->ray, &slot->call, &request, RESEND_TIME);
    return now;
}

static void report_loss(void *owner, const char *pod, const char *message)
{
    struct context *context = owner;
    LOG(&context->log, "warning", "WorkCutShort", "pods", pod, "message", message);
    events_add(&context->events, TOPIC_WARNINGS, true, "WorkCutShort", message);
}

void drainer_run(struct drainer *drainer, const struct plan *plan)
{
    losses_follow(&drainer->losses, &drainer->context->world, plan->roster, report_loss,
                  drainer->context);

    AUTO_JSON json_t *earlier = drainer->sent;
    drainer->sent = json_object();
    FOR_EACH (action, plan->actions) {
        if (action->kind != ACTION_DRAIN)
            continue;
        FOR_EACH (worker, action->workers) {
            FOR_EACH (node, (*worker)->nodes) {
                struct node_id_text id = format_node_id(&node->id);
                millis sent_at = json_integer_value(json_object_get(earlier, id.text));
                if (!node->draining)
                    json_object_set_new(
                        drainer->sent, id.text,
                        json_integer(drain_node(drainer, action, *worker, node, sent_at)));
            }
        }
    }
}

void drainer_start(struct drainer *drainer, struct context *context, struct action_counts *counts)
{
    *drainer = (struct drainer){.context = context, .counts = counts};
    for (struct drain_slot *slot = drainer->slots; slot < drainer->slots + LENGTH(drainer->slots);
         slot++)
        *slot = (struct drain_slot){drainer, .call = {slot, .on_done = on_done}};
}

void drainer_stop(struct drainer *drainer)
{
    for (size_t i = 0; i < LENGTH(drainer->slots); i++) {
        grpc_call_clear(&drainer->slots[i].call);
        free(drainer->slots[i].pod);
        free(drainer->slots[i].group);
    }
    json_decref(drainer->sent);
    losses_clear(&drainer->losses);
}
