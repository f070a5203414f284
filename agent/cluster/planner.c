#include "agent/cluster/planner.h"

#include "agent/cluster/head.h"
#include "agent/cluster/upgrade.h"
#include "agent/group/peers.h"
#include "agent/group/rollout.h"

static struct remark find_halt(const struct world *world)
{
    const struct cluster *cluster = world_cluster(world);
    const struct pod *head = world_own_head(world);
    const struct table *unsynced = world->clusters.synced ? &world->pods : &world->clusters;
    if (!unsynced->synced)
        return (struct remark){WAIT_API, .detail = unsynced->last_error.message};
    if (cluster->deleting || cluster->suspended)
        return (struct remark){cluster->deleting ? WAIT_CLUSTER_DELETED : WAIT_CLUSTER_SUSPENDED};
    if (!head || head->deletion_timestamp || world_is_superseded(world))
        return (struct remark){WAIT_NOT_LIVE_HEAD};
    return (struct remark){0};
}

static void warn_of_end(struct plan *plan, const struct worker *worker)
{
    millis ends_at = worker->notice ? notice_deadline(worker->notice, plan->now) : 0;
    if (ends_at)
        plan_warn(plan, (struct remark){
                            ends_at == DISTANT_DEADLINE ? WARN_NODE_DELETED : WARN_NODE_ENDING,
                            worker->pod->host, worker->notice->sign->name, .time = ends_at});
}

static void depart(struct plan *plan, const struct situation *situation)
{
    bool halted = situation->halt.about || !plan->world->ray.seen_at;
    FOR_EACH (replica, plan->replicas)
        departure_assess(plan, replica, plan_settings_of(plan, replica), !halted);
    FOR_EACH (replica, plan->replicas)
        if (!halted)
            departure_advance(plan, replica, situation->ray_in_view && !situation->record.newer);
    FOR_EACH (worker, plan->workers) {
        if (!halted)
            warn_of_end(plan, worker);
        /* To release a hold takes nothing but Ray. */
        if (situation->halt.about == WAIT_API && worker->presence == PRESENCE_CLOSED)
            worker->inspection = INSPECTION_ROUTINE;
    }
}

static void begin_rollout(struct rollout *rollouts, struct plan *plan, struct situation *situation,
                          const struct group *group, struct group_state *state)
{
    size_t i = plan->groups.count++;
    rollouts[i] = (struct rollout){plan,
                                   situation,
                                   group,
                                   state,
                                   &plan->groups.items[i],
                                   replicas_of_group(plan->replicas, group)};
    rollout_begin(&rollouts[i]);
}

/* Of several groups with one name, the first stands for all. Nothing is recorded of one that was
 * removed, which is `unrecorded`. */
static struct rollout *begin_rollouts(struct plan *plan, struct situation *situation,
                                      struct group_state *unrecorded)
{
    const struct cluster *cluster = world_cluster(plan->world);
    size_t most = cluster->groups.count + plan->removed.count + 1; /* with the head */
    struct rollout *rollouts = allocate_array(most, sizeof *rollouts);
    plan->groups.items = allocate_array(most, sizeof *plan->groups.items);
    FOR_EACH (group, cluster->groups) {
        struct group_state *state = &situation->record.groups.items[group - cluster->groups.items];
        situation->surge_undone |= surge_notice_undoing(state, group);
        if (cluster_group(cluster, group->name) == group)
            begin_rollout(rollouts, plan, situation, group, state);
    }
    FOR_EACH (group, plan->removed)
        begin_rollout(rollouts, plan, situation, group, unrecorded);
    situation->record.changed |= situation->surge_undone;
    return rollouts;
}

void plan_make(struct plan *plan, const struct world *world, millis now)
{
    const struct cluster *cluster = world_cluster(world);
    struct situation situation = {.halt = find_halt(world),
                                  .ray_in_view = ray_is_in_view(&world->ray, world->uptime)};
    struct record *record = &situation.record;
    plan->world = world;
    plan->now = now;
    record_read(record, cluster);
    record->changed |= !same(record->lease, world->lease ?: "");
    FORMAT(record->lease, "%s", world->lease ?: "");
    record->changed |= world->loss_at > record->loss_at;
    record->loss_at = MAX(record->loss_at, world->loss_at);
    roster_build(&plan->workers, &plan->replicas, &plan->removed, world, now);
    roster_add_head(&plan->head, &plan->head_replica, world);
    JSON_FOR_EACH_MEMBER (key, value, cluster->annotations)
        if (!settings_know_key(cluster, key, &(struct error){0}) &&
            !ANY(group, plan->removed, name_for_group(key, group)))
            plan_warn(plan, (struct remark){WARN_UNKNOWN_KEY, key});
    head_begin(plan, &situation);

    struct group_state unrecorded = {.rolling = true};
    AUTO_FREE struct rollout *rollouts = begin_rollouts(plan, &situation, &unrecorded);
    depart(plan, &situation);
    if (record->newer) {
        plan_warn(plan, (struct remark){WARN_NEWER_RECORD});
        situation.halt.about = MAX(situation.halt.about, WAIT_NEWER_RECORD);
    }
    plan->halted = situation.halt.about;
    upgrade_follow(plan, record, !plan->halted && !situation.surge_undone);
    head_advance(plan, &situation);
    for (struct rollout *rollout = rollouts; rollout->plan; rollout++)
        rollout_advance(rollout);
    peers_await(plan);

    if (cluster->groups_claim >= 0 && world->clusters.synced && !world_is_superseded(world))
        plan_action(plan, ACTION_DISOWN, NULL);
    if (record->changed && !situation.halt.about)
        plan_action(plan, ACTION_RECORD, NULL)->record = record_format(record, cluster);
    disruptions_clear(&situation.disruptions);
    record_clear(record);
}
