#include "agent/cluster/guard.h"

#include "agent/cluster/stakes.h"
#include "agent/model/names.h"

/* A label goes only this long after the work, so that it does not flap between two jobs. */
#define CALM_TIME (20 * SECOND)
/* GCS shows neither drivers, owners nor bundles, so each raylet is asked at every poll. With many,
 * that slows to four busy ones and an idle one a second. */
#define GLANCE_PERIOD (4 * SECOND)
#define GLANCE_INTERVAL (SECOND / 5)
#define GLANCE_BURST 25

/* One pass over the pods. */
struct round {
    struct guarding *guarding;
    struct plan *plan;
    json_t *was_calm;
    bool guards_head; /* for which every node counts */
    bool may_add;     /* a label, since the budget is there */
    int healthy;      /* pods that the budget must keep */
    bool needed;
};

/* Two budgets on one pod would refuse every eviction. */
static bool is_under_users_budget(const struct world *world, const struct pod *pod)
{
    return ANY(slot, world->pdbs.objects, pdb_covers((const void *)*slot, pod));
}

/* A pod that is going anyway, or is empty, has nothing left to save. */
static bool is_exempt(const struct worker *worker, const struct settings *settings)
{
    const struct replica *replica = worker->replica;
    return !settings->guard || !intent_is_revocable(&replica->intent) ||
           replica->stage >= STAGE_EMPTY;
}

static void glance_at(struct round *round, struct worker *worker)
{
    const struct plan *plan = round->plan;
    millis uptime = plan->world->uptime;
    FOR_EACH (node, worker->nodes) {
        bool idle = node->activity.idle && !worker->pod->guard;
        millis turn = (node->head ? 0 : (millis)plan->workers.count) * (idle ? SECOND : SECOND / 4);
        millis seen_at = workloads_told(node)->seen_at;
        millis age = seen_at ? uptime - seen_at : llabs(plan->now - node->started_at);
        round->plan->guarding |= !node->activity.idle;
        if (!worker->inspection && age >= MAX(GLANCE_PERIOD, turn) &&
            rate_allows(&round->guarding->glances, GLANCE_BURST, GLANCE_INTERVAL, uptime))
            worker->inspection = INSPECTION_ROUTINE;
    }
}

/* Not knowing is no permission: its raylet must have been asked since it became calm. */
static bool has_stayed_calm(struct round *round, const struct worker *worker)
{
    const struct world *world = round->plan->world;
    const char *name = worker->pod->object.name;
    millis since = json_integer_value(json_object_get(round->was_calm, name)) ?: world->uptime;
    json_object_set_new(round->guarding->calm, name, json_integer(since));
    return world->uptime >= since + CALM_TIME && ray_is_in_view(&world->ray, world->uptime) &&
           (world->ray.has_actors || !round->plan->guarding) &&
           !ANY(node, worker->nodes,
                workloads_told(node)->seen_at < since || workloads_told(node)->error);
}

/* If it was empty a moment ago, what is known of it may only have grown old. */
static bool may_be_empty(const struct replica *replica)
{
    return replica->stage == STAGE_EMPTYING &&
           !ANY(host, replica->workers,
                judgement_left(&host->judgement) &
                    ~(host->judgement.kinds[VERDICT_UNKNOWN] | replica->intent.may_lose));
}

/* A label keeps its first value for as long as it is needed, so that work which changes causes no
 * writes. */
static enum guard choose_label(struct round *round, struct worker *worker,
                               const struct settings *settings)
{
    enum guard present = worker->pod->guard;
    if (is_exempt(worker, settings))
        return GUARD_NONE;
    unsigned stakes = stakes_of(round->plan, worker, settings);
    if ((stakes || present) && is_under_users_budget(round->plan->world, worker->pod))
        return GUARD_NONE;
    if (!present && may_be_empty(worker->replica))
        return GUARD_NONE;
    if (stakes)
        return stakes >> present & 1 ? present : (enum guard)__builtin_ctz(stakes);
    return present && !has_stayed_calm(round, worker) ? present : GUARD_NONE;
}

static void follow_pod(struct round *round, struct worker *worker, const struct settings *settings)
{
    const struct pod *pod = worker->pod;
    if (pod->deletion_timestamp)
        return;
    if (settings->guard || round->guards_head)
        glance_at(round, worker);
    worker->guard = choose_label(round, worker, settings);
    bool writable = !json_object_get(round->plan->world->failed_writes, pod->object.name);
    round->healthy += pod->ready_since && (pod->guard || (worker->guard && writable));
    round->needed |= worker->guard;
    if (worker->guard == pod->guard || (worker->guard && !round->may_add))
        return;
    struct workers one = {worker, 1};
    struct action *action = plan_pod_action(round->plan, ACTION_LABEL_GUARD, one);
    if (action->workers.count < BATCH)
        action_add_workers(action, one);
}

void guarding_follow(struct guarding *guarding, struct plan *plan)
{
    const struct world *world = plan->world;
    if (plan->halted || !world->pdbs.synced)
        return;
    const struct pdb *pdb = world_guard(world);
    const char *owner = world_guard_owner(world);
    AUTO_JSON json_t *was_calm = guarding->calm;
    struct round round = {guarding, plan, was_calm, .may_add = pdb};
    struct settings heads_settings;

    guarding->calm = json_object();
    settings_read(&heads_settings, world_cluster(world), &heads_group);
    round.guards_head = heads_settings.guard;
    plan->guarding =
        round.guards_head && ANY(node, world->ray.nodes, node->alive && !node->activity.idle);
    follow_pod(&round, &plan->head, &heads_settings);
    FOR_EACH (worker, plan->workers)
        follow_pod(&round, worker, plan_settings_of(plan, worker->replica));
    if (pdb ? pdb->min_available != round.healthy || !same(pdb->owner, owner) : round.needed)
        plan_action(plan, ACTION_SIZE_GUARD, NULL)->replicas = round.healthy;
}

void guarding_clear(struct guarding *guarding)
{
    json_decref(guarding->calm);
}
