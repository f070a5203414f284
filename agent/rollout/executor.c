#include "agent/rollout/executor.h"

/* How long a watch may take to show a write. By then Ray's own view shows any drain. */
#define WRITE_REFLECTION_TIME (10 * SECOND)

/* How long a listed name that proved to exist is left alone. */
#define STRANGER_TIME (5 * SECOND)

/* Adopting a large cluster must not flood the API server. */
#define REVISION_INTERVAL (SECOND / 100)

static const char *group_of(const struct action *action)
{
    return action->group ? action->group->name : "";
}

static const char *retried_pod_of(const struct action *action)
{
    return action->retried ? action->retried->object.name : "";
}

static struct setback *find_setback(const struct executor *executor, enum action_kind kind,
                                    const char *group, const char *pod)
{
    FOR_EACH (setback, executor->setbacks)
        if (setback->kind == kind && same(setback->group, group) && same(setback->pod, pod))
            return setback;
    return NULL;
}

static struct setback *setback_of(const struct executor *executor, const struct action *action)
{
    return find_setback(executor, action->kind, group_of(action), retried_pod_of(action));
}

static struct setback *ensure_setback(struct executor *executor, const char *pod)
{
    const struct description *action = &executor->action;
    struct setback *setback = find_setback(executor, action->kind, action->group.data, pod);
    if (!setback) {
        setback = APPEND(executor->setbacks);
        *setback = (struct setback){action->kind, duplicate(action->group.data), duplicate(pod)};
    }
    return setback;
}

static struct setback *end_action(struct executor *executor)
{
    executor->acting = false;
    executor->ended_at = executor->world->uptime;
    return ensure_setback(executor, executor->retried_pod);
}

static void succeed(struct executor *executor)
{
    enum action_kind kind = executor->action.kind;
    struct setback *setback = end_action(executor);
    *setback = (struct setback){kind, setback->group, setback->pod};
    json_object_del(executor->world->failed_writes, executor->retried_pod);
    if (kind == ACTION_ANNOTATE_REVISION)
        setback->backoff.until =
            executor->began_at + (millis)executor->steps.count * REVISION_INTERVAL;
    if (kind != ACTION_BEGIN_DRAIN) /* which the drainer tells of, once Ray has accepted it */
        journal_done(executor->journal, &executor->action);
}

/* The next plan settles it. */
static void lose_race(struct executor *executor)
{
    end_action(executor)->backoff.until = executor->world->uptime + SECOND / 20;
}

static void set_back(struct executor *executor, struct setback *setback,
                     const struct step_answer *answer)
{
    /* An action that hangs leaves the others three times as long as it took. */
    millis now = executor->world->uptime;
    millis least = MAX(answer->retry_after, 3 * (now - executor->began_at));
    executor->random = executor->random * 6364136223846793005U + 1442695040888963407U;
    backoff_lengthen(&setback->backoff, 8 * SECOND, executor->random >> 33, now);
    setback->backoff.until = MAX(setback->backoff.until, now + MIN(least, MINUTE));
    setback->error = answer->error;
    setback->denied = answer->denied;
}

/* From its first failure on, a pod gets actions of its own, which hold up no other pod's. */
static void give_up(struct executor *executor, const char *pod, const struct step_answer *answer)
{
    struct world *world = executor->world;
    struct setback *setback = end_action(executor);
    journal_failed(executor->journal, &executor->action, &answer->error,
                   same(answer->error.message, setback->error.message));
    set_back(executor, setback, answer);
    if (!pod)
        return;
    world->failed_writes = world->failed_writes ? world->failed_writes : json_object();
    json_object_set_new(world->failed_writes, pod, json_integer(world->uptime));
    if (!*executor->retried_pod)
        set_back(executor, ensure_setback(executor, pod), answer);
    else if (answer->retry_after) /* which is about the client, and not the pod */
        set_back(executor, ensure_setback(executor, ""), answer);
}

/* A listed pod exists after all: either the watch is about to bring it, or it is another's. */
static void meet_stranger(struct executor *executor, const char *name, const char *owner)
{
    const struct cluster *cluster = world_cluster(executor->world);
    if (!json_object_get(executor->strangers, name) && cluster &&
        !same(owner, cluster->object.name)) {
        struct error news;
        fail(&news,
             "group %s: workersToDelete names %s, which is not of this cluster; it is not drained",
             executor->action.group.data, name);
        journal_warn(executor->journal, "ForeignPodListed", "", news.message);
    }
    json_object_set_new(executor->strangers, name, json_integer(executor->world->uptime));
}

/* Hands over the drains that come next, and ends the action if nothing else does. */
static void advance(struct executor *executor)
{
    struct world *world = executor->world;
    millis expires_at = executor->began_at + DECISION_LIFETIME;
    bool began = false;
    for (; executor->next < executor->steps.count; executor->next++) {
        struct step *step = &executor->steps.items[executor->next];
        if (step->kind != STEP_DRAIN)
            break;
        if (world->uptime > expires_at) {
            struct step_answer slow = {0};
            fail(&slow.error, "the API server was too slow for a drain to be begun safely");
            give_up(executor, NULL, &slow);
            return;
        }
        step->drain.expires_at = expires_at;
        drainer_begin(executor->drainer, &world->ray, &step->drain, world->uptime);
        began = true;
    }
    /* The rest of a batch is left to the next plan before it gets too late for it. */
    if (executor->next == executor->steps.count ||
        (began && world->uptime > executor->began_at + DECISION_LIFETIME / 5))
        succeed(executor);
}

const struct kube_request *executor_request(struct executor *executor)
{
    if (!executor->acting || executor->sent)
        return NULL;
    executor->sent = true;
    return &executor->steps.items[executor->next].request;
}

void executor_conclude(struct executor *executor, const struct step_answer *answer)
{
    struct step *step = &executor->steps.items[executor->next++];
    const char *pod = step->kind != STEP_ABSENT && step->request.resource == &pods &&
                              executor->action.kind != ACTION_REQUEST_DELETION
                          ? step->name
                          : NULL;
    struct step_answer void_write = {0};
    executor->sent = false;
    switch (step_conclude(step, answer)) {
    case STEP_DONE:
        advance(executor);
        break;
    case STEP_RACED:
        if (step->kind == STEP_ABSENT)
            meet_stranger(executor, step->name, answer->cluster);
        lose_race(executor);
        break;
    case STEP_VOID:
        fail(&void_write.error,
             "patch %s %s: it was accepted, but changed nothing; an admission webhook or policy "
             "may be undoing it",
             step->request.resource->name, step->name);
        give_up(executor, pod, &void_write);
        break;
    case STEP_FAILED:
        give_up(executor, pod, answer);
        break;
    }
}

bool executor_is_busy(struct executor *executor)
{
    if (executor->acting || (executor->world->uptime < executor->ended_at + WRITE_REFLECTION_TIME &&
                             !steps_are_reflected(&executor->steps, executor->next)))
        return true;
    steps_clear(&executor->steps);
    executor->next = 0;
    return false;
}

static void setback_clear(struct setback *setback)
{
    free(setback->group);
    free(setback->pod);
}

static void forget_needless(struct executor *executor, const struct plan *plan)
{
    struct world *world = executor->world;
    size_t kept = 0;
    FOR_EACH (setback, executor->setbacks) {
        bool wanted = world->uptime < setback->backoff.until;
        FOR_EACH (action, plan->actions)
            wanted |= action->kind == setback->kind && same(group_of(action), setback->group) &&
                      same(retried_pod_of(action), setback->pod);
        if (wanted)
            executor->setbacks.items[kept++] = *setback;
        else
            setback_clear(setback);
    }
    executor->setbacks.count = kept;

    AUTO_JSON json_t *earlier = executor->strangers;
    executor->strangers = json_object();
    FOR_EACH (action, plan->actions)
        FOR_EACH (name, action->names)
            json_object_set(executor->strangers, *name, json_object_get(earlier, *name));

    const char *name = NULL;
    json_t *failed_at = NULL;
    void *rest = NULL;
    json_object_foreach_safe (world->failed_writes, rest, name, failed_at)
        if (!table_find(&world->pods, name))
            json_object_del(world->failed_writes, name);
}

/* Leaves out the names that were lately found to exist, so that they hold up no others. */
static bool begin(struct executor *executor, const struct action *planned)
{
    millis now = executor->world->uptime;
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

    description_clear(&executor->action);
    describe_action(&executor->action, &action);
    free(executor->retried_pod);
    executor->retried_pod = duplicate(retried_pod_of(&action));
    steps_make(&executor->steps, executor->world, &action);
    executor->acting = true;
    executor->began_at = now;
    return true;
}

const struct action *executor_run(struct executor *executor, const struct plan *plan)
{
    forget_needless(executor, plan);
    /* What failed last time goes after all else. */
    for (int failing = 0; failing <= 1; failing++) {
        FOR_EACH (action, plan->actions) {
            const struct setback *setback = setback_of(executor, action);
            bool waiting = setback && executor->world->uptime < setback->backoff.until;
            if (action->kind != ACTION_DRAIN && !waiting &&
                (setback && failed(&setback->error)) == failing && begin(executor, action))
                return action;
        }
    }
    return NULL;
}

const struct setback *executor_obstacle(const struct executor *executor)
{
    FOR_EACH (setback, executor->setbacks)
        if (failed(&setback->error))
            return setback;
    return NULL;
}

void executor_clear(struct executor *executor)
{
    steps_clear(&executor->steps);
    description_clear(&executor->action);
    FOR_EACH (setback, executor->setbacks)
        setback_clear(setback);
    free(executor->setbacks.items);
    free(executor->retried_pod);
    json_decref(executor->strangers);
}
