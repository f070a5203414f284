#include "agent/depart/plan.h"

#include "agent/model/names.h"

#define MAX_WARNINGS 32

void plan_clear(struct plan *plan)
{
    FOR_EACH (action, plan->actions) {
        free(action->workers.items);
        free(action->names.items);
        free(action->record);
        json_decref(action->patch);
    }
    FOR_EACH (move, plan->moves) {
        free(move->stops.items);
        free(move->restarts.items);
        free(move->runs.items);
    }
    free(plan->moves.items);
    free(plan->workers.items);
    free(plan->replicas.items);
    free(plan->removed.items);
    free(plan->actions.items);
    free(plan->groups.items);
    free(plan->warnings.items);
    json_decref(plan->sources);
    *plan = (struct plan){0};
}

static struct action *find_or_add(struct plan *plan, enum action_kind kind,
                                  const struct group *group, const struct pod *retried)
{
    struct action *found =
        FIND(each, plan->actions,
             each->kind == kind && each->group == group && each->retried == retried);
    if (found)
        return found;

    struct action *place = APPEND(plan->actions);
    for (; place != plan->actions.items && place[-1].kind > kind; place--)
        place[0] = place[-1];
    *place = (struct action){kind, group, retried, .cause = ""};
    return place;
}

struct action *plan_action(struct plan *plan, enum action_kind kind, const struct group *group)
{
    return find_or_add(plan, kind, group, NULL);
}

struct action *plan_pod_action(struct plan *plan, enum action_kind kind, struct workers workers)
{
    const struct worker *retried =
        FIND(each, workers, json_object_get(plan->world->failed_writes, each->pod->object.name));
    return find_or_add(plan, kind, workers.items->replica->group, retried ? retried->pod : NULL);
}

void action_add_workers(struct action *action, struct workers workers)
{
    FOR_EACH (worker, workers)
        *APPEND(action->workers) = worker;
}

void action_annotate(struct action *action, struct workers workers, const char *value)
{
    if (!action->workers.count)
        FORMAT(action->value, FORMAT_VERSION "%s", value);
    if (same(value, action->value + strlen(FORMAT_VERSION)) && action->workers.count < BATCH)
        action_add_workers(action, workers);
}

const struct settings *plan_settings_of(const struct plan *plan, const struct replica *replica)
{
    static const struct settings none;
    const struct progress *own = FIND(each, plan->groups, each->group == replica->group);
    return own && !own->group->repeated ? &own->settings : &none;
}

json_t *plan_sources(struct plan *plan)
{
    if (plan->sources)
        return plan->sources;
    /* A node counts only by its pod, which may be gone before GCS says so. */
    plan->sources = json_object();
    FOR_EACH (node, plan->world->ray.nodes)
        if (node->head)
            sources_add(plan->sources, node, 1);
    FOR_EACH (worker, plan->workers)
        if (!worker_is_leaving(worker))
            FOR_EACH (node, worker->nodes)
                sources_add(plan->sources, node, 1);
    return plan->sources;
}

void plan_add_sources(struct plan *plan, const struct replica *replica, int times)
{
    FOR_EACH (worker, replica->workers)
        FOR_EACH (node, worker->nodes)
            sources_add(plan_sources(plan), node, times);
}

const char *plan_last_source_of(struct plan *plan, const struct replica *replica,
                                enum amounts amounts)
{
    const char *lacking = NULL;
    plan_add_sources(plan, replica, -1);
    FOR_EACH (worker, replica->workers)
        FOR_EACH (node, worker->nodes)
            lacking = lacking ?: sources_lacking(plan->sources, node, amounts);
    plan_add_sources(plan, replica, 1);
    return lacking;
}

void plan_warn(struct plan *plan, struct remark warning)
{
    bool repeated = ANY(earlier, plan->warnings,
                        earlier->about == warning.about && earlier->group == warning.group &&
                            (!warning.name || same(earlier->name, warning.name)));
    if (!repeated && plan->warnings.count < MAX_WARNINGS)
        *APPEND(plan->warnings) = warning;
}

void progress_wait(struct progress *progress, struct remark wait)
{
    if (wait.about > progress->wait.about)
        progress->wait = wait;
}

millis plan_next_poll(const struct plan *plan, const struct ray *ray, bool watchful)
{
    watchful |= plan->choosing || plan->draining || ANY(progress, plan->groups, !progress->done);
    watchful |= ANY(worker, plan->workers,
                    worker->presence == PRESENCE_AWAITED && worker->pod->running_since);
    watchful |= plan->guarding && !ray->has_actors;
    if (!ray->seen_at)
        return ray->polled_at ? ray->polled_at + SECOND : 0;
    return ray->polled_at + MAX(ray_poll_period(ray), watchful ? 0 : 5 * SECOND);
}
