#include "agent/controller/drainer.h"

#include "agent/controller/announcer.h"

/* Draining a node twice is harmless, so one that still looks open after this is asked again. */
#define RESEND_TIME (3 * SECOND)

static void on_done(struct grpc_call *call)
{
    struct drain_slot *slot = call->owner;
    struct context *context = slot->drainer->context;
    struct error error = {0};
    context->world.ray.stirred_at = kube_now(&context->kube);
    context->wake(context);

    if (!gcs_succeeded(call, &error)) {
        slot->drainer->counts->failed[ACTION_DRAIN]++;
        announce_failure(context, &slot->account, &error);
    } else if (!slot->again) {
        slot->drainer->counts->done[ACTION_DRAIN]++;
        announce_action(context, &slot->account);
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
                         const struct worker *worker, const struct ray_node *node, millis sent_at)
{
    millis now = loop_now(drainer->context->loop);
    struct drain_slot *slot = free_slot(drainer);
    if (!slot || (sent_at && now < sent_at + RESEND_TIME))
        return sent_at;

    account_clear(&slot->account);
    account_make(
        &slot->account,
        &(struct action){ACTION_DRAIN, action->group, {&worker, 1}, .cause = action->cause});
    if (!action->group) /* the spec no longer has it */
        text_add(&slot->account.group, worker->pod->group);
    slot->again = sent_at != 0;
    struct message request = encode_drain_request(&node->id, false, worker->until, action->cause);
    ray_send_drain(&drainer->context->ray, &slot->call, &request, RESEND_TIME);
    return now;
}

static void report_loss(void *owner, const char *pod, const char *message)
{
    announce_warning(owner, "WorkCutShort", pod, message);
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
        account_clear(&drainer->slots[i].account);
    }
    json_decref(drainer->sent);
    losses_clear(&drainer->losses);
}
