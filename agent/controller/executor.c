#include "agent/controller/executor.h"

#include "agent/controller/announcer.h"
#include "agent/io/system.h"
#include "agent/model/names.h"

#define STAMP_INTERVAL (SECOND / 20)

static void take_step(struct executor *executor);

static struct setback *find_setback(const struct executor *executor, enum action_kind kind,
                                    const char *group)
{
    FOR_EACH (setback, executor->setbacks)
        if (setback->kind == kind && same(setback->group, group))
            return setback;
    return NULL;
}

static struct setback *end_action(struct executor *executor)
{
    const struct account *account = &executor->account;
    struct setback *setback = find_setback(executor, account->kind, account->group.data);
    if (!setback) {
        setback = APPEND(executor->setbacks);
        *setback = (struct setback){account->kind, .group = duplicate(account->group.data)};
    }
    executor->ended = true;
    executor->ended_at = loop_now(executor->context->loop);
    executor->context->wake(executor->context);
    return setback;
}

static void succeed(struct executor *executor)
{
    const struct account *account = &executor->account;
    struct setback *setback = end_action(executor);
    *setback = (struct setback){setback->kind, .group = setback->group};
    if (account->kind == ACTION_ANNOTATE_REVISION)
        setback->backoff.until =
            executor->began_at + (millis)executor->steps.count * STAMP_INTERVAL;

    executor->counts->done[account->kind]++;
    announce_action(executor->context, account);
}

/* An empty `error` is a lost race, which the next plan settles. */
static void give_up(struct executor *executor, const struct error *error, bool denied)
{
    struct context *context = executor->context;
    const struct account *account = &executor->account;
    struct setback *setback = end_action(executor);
    if (!failed(error)) {
        setback->backoff.until = executor->ended_at + SECOND / 20;
        return;
    }

    if (!same(error->message, setback->error.message)) {
        announce_failure(context, account, error);
        events_add(&context->events, TOPIC_WARNINGS, true, "ActionFailed", error->message);
    }
    executor->counts->failed[account->kind]++;
    setback->error = *error;
    setback->denied = denied;
    backoff_lengthen(&setback->backoff, 8 * SECOND, random_number(), executor->ended_at);
    setback->backoff.until =
        MAX(setback->backoff.until, executor->ended_at + executor->call.http.retry_after);
}

/* A listed pod exists after all: either the watch is about to bring it, or it is another's. */
static void meet_stranger(struct executor *executor, const char *name, const json_t *pod)
{
    struct context *context = executor->context;
    const struct cluster *cluster = world_cluster(&context->world);
    const char *owner = json_text(json_object_get(json_at(pod, "metadata.labels"), LABEL_CLUSTER));
    if (!json_object_get(executor->strangers, name) && cluster &&
        !same(owner, cluster->object.name)) {
        struct error news;
        fail(&news,
             "group %s: workersToDelete names %s, which is not of this cluster; it is not drained",
             executor->account.group.data, name);
        announce_warning(context, "ForeignPodListed", "", news.message);
    }
    json_object_set_new(executor->strangers, name, json_integer(loop_now(context->loop)));
}

static void on_kube_done(struct kube_call *call)
{
    struct executor *executor = call->owner;
    struct step *step = &executor->steps.items[executor->next++];
    enum step_result result = step_conclude(
        step,
        (struct step_answer){call->status, json_text_at(call->answer, "metadata.resourceVersion"),
                             json_text_at(call->answer, "details.name")});
    if (result == STEP_RACED && step->kind == STEP_ABSENT)
        meet_stranger(executor, step->name, call->answer);

    if (result == STEP_RACED)
        give_up(executor, &(struct error){0}, false);
    else if (result == STEP_DONE)
        take_step(executor);
    else
        give_up(executor, &call->error, call->denied);
}

static bool on_drain_field(void *owner, const uint8_t *field, size_t size)
{
    struct executor *executor = owner;
    return decode_drain_accepted(&executor->accepted, field, size);
}

static void on_drain_done(struct grpc_call *call)
{
    struct executor *executor = call->owner;
    struct context *context = executor->context;
    const struct step *step = &executor->steps.items[executor->next++];
    struct error error = {0};
    context->world.ray.stirred_at = kube_now(&context->kube);

    if (!gcs_succeeded(call, &error)) {
        fail_within(&error, "ask GCS to drain %s", step->name);
        give_up(executor, &error, false);
    } else if (!executor->accepted) {
        LOG(&context->log, "info", "drain refused", "group", executor->account.group.data, "pods",
            step->name, "message", "work arrived on the idle worker");
        give_up(executor, &error, false);
    } else {
        take_step(executor);
    }
}

static void take_step(struct executor *executor)
{
    struct context *context = executor->context;
    if (executor->next == executor->steps.count) {
        succeed(executor);
        return;
    }
    const struct step *step = &executor->steps.items[executor->next];
    if (step->kind != STEP_DRAIN) {
        kube_send(&context->kube, &executor->call, &step->request);
    } else if (step[-1].kind != STEP_DRAIN &&
               loop_now(context->loop) > executor->began_at + DECISION_LIFETIME) {
        struct error error;
        fail(&error, "the API server was too slow for a drain to be begun safely");
        give_up(executor, &error, false);
    } else {
        executor->accepted = false;
        ray_send_drain(&context->ray, &executor->drain, &step->drain, DECISION_LIFETIME);
    }
}

void executor_start(struct executor *executor, struct context *context,
                    struct action_counts *counts)
{
    *executor = (struct executor){
        .context = context,
        .counts = counts,
        .call = {executor, .on_done = on_kube_done},
        .drain = {executor, on_drain_done, .on_field = on_drain_field},
    };
}

void executor_stop(struct executor *executor)
{
    http_call_clear(&executor->call.http);
    grpc_call_clear(&executor->drain);
    steps_clear(&executor->steps);
    account_clear(&executor->account);
    FOR_EACH (setback, executor->setbacks)
        free(setback->group);
    free(executor->setbacks.items);
    json_decref(executor->strangers);
}

bool executor_is_busy(struct executor *executor)
{
    if (executor->steps.count && !executor->ended)
        return true;
    if (loop_now(executor->context->loop) < executor->ended_at + WRITE_REFLECTION_TIME &&
        !steps_are_reflected(&executor->steps, executor->next))
        return true;
    steps_clear(&executor->steps);
    executor->next = 0;
    return false;
}

static const char *group_name(const struct action *action)
{
    return action->group ? action->group->name : "";
}

static void forget_needless_setbacks(struct executor *executor, const struct plan *plan)
{
    size_t kept = 0;
    FOR_EACH (setback, executor->setbacks) {
        bool wanted = loop_now(executor->context->loop) < setback->backoff.until;
        FOR_EACH (action, plan->actions)
            wanted |= action->kind == setback->kind && same(group_name(action), setback->group);
        if (wanted)
            executor->setbacks.items[kept++] = *setback;
        else
            free(setback->group);
    }
    executor->setbacks.count = kept;
}

static void forget_unlisted_strangers(struct executor *executor, const struct plan *plan)
{
    AUTO_JSON json_t *earlier = executor->strangers;
    executor->strangers = json_object();
    FOR_EACH (action, plan->actions)
        FOR_EACH (name, action->names)
            json_object_set(executor->strangers, *name, json_object_get(earlier, *name));
}

/* Leaves out the names that were lately found to exist, so that they hold up no others. */
static bool begin(struct executor *executor, const struct action *planned, millis now)
{
    struct action action = *planned;
    AUTO_FREE const char **names = allocate(planned->names.count * sizeof *names);
    action.names.items = names;
    action.names.count = 0;
    FOR_EACH (name, planned->names) {
        const json_t *met_at = json_object_get(executor->strangers, *name);
        if (!met_at || now > json_integer_value(met_at) + STRANGER_TIME)
            names[action.names.count++] = *name;
    }
    if (planned->names.count && !action.names.count)
        return false;

    account_clear(&executor->account);
    account_make(&executor->account, &action);
    steps_make(&executor->steps, &executor->context->world, &action);
    executor->ended = false;
    executor->began_at = now;
    take_step(executor);
    return true;
}

void executor_run(struct executor *executor, const struct plan *plan)
{
    millis now = loop_now(executor->context->loop);
    forget_needless_setbacks(executor, plan);
    forget_unlisted_strangers(executor, plan);
    FOR_EACH (action, plan->actions) {
        const struct setback *setback = find_setback(executor, action->kind, group_name(action));
        bool waiting = setback && now < setback->backoff.until;
        if (action->kind != ACTION_DRAIN && !waiting && begin(executor, action, now))
            return;
    }
}

const struct setback *executor_obstacle(const struct executor *executor)
{
    FOR_EACH (setback, executor->setbacks)
        if (failed(&setback->error))
            return setback;
    return NULL;
}
