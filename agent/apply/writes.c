#include "agent/apply/writes.h"

/* How long a watch may take to show a write. By then Ray's own view shows any drain. */
#define WRITE_REFLECTION_TIME (10 * SECOND)

/* How long a listed name that proved to exist is left alone. */
#define STRANGER_TIME (5 * SECOND)

/* Adopting or guarding a large cluster must not flood the API server. */
#define POD_INTERVAL (SECOND / 100)

static const char *group_of(const struct action *action)
{
    return action->group ? action->group->name : "";
}

static const char *retried_pod_of(const struct action *action)
{
    return action->retried ? action->retried->object.name : "";
}

static struct setback *find_setback(const struct writes *writes, enum action_kind kind,
                                    const char *group, const char *pod)
{
    return FIND(setback, writes->setbacks,
                setback->kind == kind && same(setback->group, group) && same(setback->pod, pod));
}

static struct setback *ensure_setback(struct writes *writes, const char *pod)
{
    const struct entry *action = &writes->action;
    struct setback *setback = find_setback(writes, action->action, action->group.data, pod);
    if (!setback) {
        setback = APPEND(writes->setbacks);
        *setback = (struct setback){action->action, duplicate(action->group.data), duplicate(pod)};
    }
    return setback;
}

static struct setback *end_action(struct writes *writes)
{
    writes->acting = false;
    writes->ended_at = writes->world->uptime;
    return ensure_setback(writes, writes->retried_pod);
}

static void succeed(struct writes *writes)
{
    enum action_kind kind = writes->action.action;
    struct setback *setback = end_action(writes);
    *setback = (struct setback){kind, setback->group, setback->pod};
    json_object_del(writes->world->failed_writes, writes->retried_pod);
    if (kind == ACTION_ANNOTATE_REVISION || kind == ACTION_LABEL_GUARD)
        setback->backoff.until = writes->began_at + (millis)writes->steps.count * POD_INTERVAL;
    if (kind != ACTION_BEGIN_DRAIN) /* which is told of once Ray has accepted it */
        journal_add(writes->journal, ENTRY_DONE, &writes->action, NULL);
}

static void set_back(struct writes *writes, struct setback *setback,
                     const struct step_answer *answer)
{
    /* An action that hangs leaves the others three times as long as it took. */
    millis now = writes->world->uptime;
    millis least = MAX(answer->retry_after, 3 * (now - writes->began_at));
    writes->random = writes->random * 6364136223846793005U + 1442695040888963407U;
    backoff_lengthen(&setback->backoff, 8 * SECOND, writes->random >> 33, now);
    setback->backoff.until = MAX(setback->backoff.until, now + MIN(least, MINUTE));
    setback->error = answer->error;
    setback->denied = answer->denied;
}

/* From its first failure on, a pod gets actions of its own, which hold up no other pod's. */
static void give_up(struct writes *writes, const char *pod, const struct step_answer *answer)
{
    struct world *world = writes->world;
    struct setback *setback = end_action(writes);
    journal_add(writes->journal, ENTRY_FAILED, &writes->action,
                error_news(&answer->error, &setback->error));
    set_back(writes, setback, answer);
    writes->throttled_until = world->uptime + MIN(answer->retry_after, MINUTE);
    if (!pod)
        return;
    world->failed_writes = world->failed_writes ?: json_object();
    json_object_set_new(world->failed_writes, pod, json_integer(world->uptime));
    if (!*writes->retried_pod)
        set_back(writes, ensure_setback(writes, pod), answer);
}

/* A listed pod exists after all: either the watch is about to bring it, or it is another's. */
static void meet_stranger(struct writes *writes, const char *name, const char *owner)
{
    const struct cluster *cluster = world_cluster(writes->world);
    if (!json_object_get(writes->strangers, name) && cluster && !same(owner, cluster->object.name))
        journal_warn(writes->journal, "ForeignPodListed", "",
                     text_of("group %s: workersToDelete names %s, which is not of this cluster; it "
                             "is not drained",
                             writes->action.group.data, name));
    json_object_set_new(writes->strangers, name, json_integer(writes->world->uptime));
}

/* Hands over the drains that come next, and ends the action if nothing else does. */
static void advance(struct writes *writes)
{
    struct world *world = writes->world;
    millis expires_at = writes->began_at + DECISION_LIFETIME;
    bool began = false;
    for (; writes->next < writes->steps.count; writes->next++) {
        struct step *step = &writes->steps.items[writes->next];
        if (step->kind != STEP_DRAIN)
            break;
        if (world->uptime > expires_at) {
            give_up(writes, NULL,
                    &(struct step_answer){
                        .error = {"the API server was too slow for a drain to be begun safely"}});
            return;
        }
        step->drain.expires_at = expires_at;
        drains_begin(writes->drains, &world->ray, &step->drain, world->uptime);
        began = true;
    }
    /* The rest of a batch is left to the next plan before it gets too late for it. */
    if (writes->next == writes->steps.count ||
        (began && world->uptime > writes->began_at + DECISION_LIFETIME / 5))
        succeed(writes);
}

const struct kube_request *writes_request(struct writes *writes)
{
    if (!writes->acting || writes->sent)
        return NULL;
    writes->sent = true;
    return &writes->steps.items[writes->next].request;
}

void writes_conclude(struct writes *writes, const struct step_answer *answer)
{
    struct step *step = &writes->steps.items[writes->next++];
    const char *pod = step->kind != STEP_ABSENT && step->request.resource == &pods &&
                              writes->action.action != ACTION_REQUEST_DELETION
                          ? step->name
                          : NULL;
    struct step_answer void_write = {0};
    writes->sent = false;
    switch (step_conclude(step, answer)) {
    case STEP_DONE:
        advance(writes);
        break;
    case STEP_RACED:
        if (step->kind == STEP_ABSENT)
            meet_stranger(writes, step->name, answer->cluster);
        end_action(writes)->backoff.until = writes->world->uptime + SECOND / 20; /* replan */
        break;
    case STEP_VOID:
        fail(&void_write.error,
             "patch %s %s: it was accepted, but changed nothing; an admission webhook or policy "
             "may be undoing it",
             step->request.resource->name, step->name);
        give_up(writes, pod, &void_write);
        break;
    case STEP_FAILED:
        give_up(writes, pod, answer);
        break;
    }
}

bool writes_are_busy(struct writes *writes)
{
    if (writes->acting || (writes->world->uptime < writes->ended_at + WRITE_REFLECTION_TIME &&
                           !steps_are_reflected(&writes->steps, writes->next)))
        return true;
    steps_clear(&writes->steps);
    writes->next = 0;
    return false;
}

static void setback_clear(struct setback *setback)
{
    free(setback->group);
    free(setback->pod);
}

static void forget_needless(struct writes *writes, const struct plan *plan)
{
    struct world *world = writes->world;
    size_t kept = 0;
    FOR_EACH (setback, writes->setbacks) {
        bool wanted = world->uptime < setback->backoff.until ||
                      ANY(action, plan->actions,
                          action->kind == setback->kind && same(group_of(action), setback->group) &&
                              same(retried_pod_of(action), setback->pod));
        if (wanted)
            writes->setbacks.items[kept++] = *setback;
        else
            setback_clear(setback);
    }
    writes->setbacks.count = kept;

    AUTO_JSON json_t *earlier = writes->strangers;
    writes->strangers = json_object();
    FOR_EACH (action, plan->actions)
        FOR_EACH (name, action->names)
            json_object_set(writes->strangers, *name, json_object_get(earlier, *name));

    const char *name = NULL;
    json_t *failed_at = NULL;
    void *rest = NULL;
    json_object_foreach_safe (world->failed_writes, rest, name, failed_at)
        if (!table_find(&world->pods, name))
            json_object_del(world->failed_writes, name);
}

/* Leaves out the names that were lately found to exist, so that they hold up no others. */
static bool begin(struct writes *writes, const struct action *planned)
{
    millis now = writes->world->uptime;
    struct action action = *planned;
    AUTO_FREE const char **names = allocate(planned->names.count * sizeof *names);
    action.names.items = names;
    action.names.count = 0;
    FOR_EACH (name, planned->names) {
        const json_t *met_at = json_object_get(writes->strangers, *name);
        if (!met_at || now > json_integer_value(met_at) + STRANGER_TIME)
            names[action.names.count++] = *name;
    }
    if (planned->names.count && !action.names.count)
        return false;

    entry_clear(&writes->action);
    writes->action = describe_action(&action);
    free(writes->retried_pod);
    writes->retried_pod = duplicate(retried_pod_of(&action));
    steps_make(&writes->steps, writes->world, &action);
    writes->acting = true;
    writes->began_at = now;
    return true;
}

const struct action *writes_run(struct writes *writes, const struct plan *plan)
{
    forget_needless(writes, plan);
    if (writes->world->uptime < writes->throttled_until)
        return NULL;
    /* What failed last time goes after all else. */
    for (int failing = 0; failing <= 1; failing++) {
        FOR_EACH (action, plan->actions) {
            const struct setback *setback =
                find_setback(writes, action->kind, group_of(action), retried_pod_of(action));
            bool waiting = setback && writes->world->uptime < setback->backoff.until;
            if (action->kind != ACTION_DRAIN && !waiting &&
                (setback && failed(&setback->error)) == failing && begin(writes, action))
                return action;
        }
    }
    return NULL;
}

const struct setback *writes_obstacle(const struct writes *writes, bool of_guard)
{
    return FIND(setback, writes->setbacks,
                failed(&setback->error) && (setback->kind == ACTION_SIZE_GUARD ||
                                            setback->kind == ACTION_LABEL_GUARD) == of_guard);
}

void writes_clear(struct writes *writes)
{
    steps_clear(&writes->steps);
    entry_clear(&writes->action);
    FOR_EACH (setback, writes->setbacks)
        setback_clear(setback);
    free(writes->setbacks.items);
    free(writes->retried_pod);
    json_decref(writes->strangers);
}
