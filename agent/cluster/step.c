#include "agent/cluster/step.h"

#include "agent/cluster/planner.h"

void warden_init(struct warden *warden, struct world *world, bool dry_run, uint64_t random)
{
    *warden = (struct warden){
        world,
        .writes = {world, &warden->drains, &warden->journal, random},
        .drains = {&warden->journal, dry_run},
        .mover = {world, &warden->journal, dry_run},
    };
    world->lease_uid = warden->lease.uid;
}

void warden_clear(struct warden *warden)
{
    writes_clear(&warden->writes);
    drains_clear(&warden->drains);
    mover_clear(&warden->mover);
    journal_clear(&warden->journal);
    progress_clocks_clear(&warden->clocks);
    losses_clear(&warden->losses);
    guarding_clear(&warden->guarding);
    text_clear(&warden->dry_record);
}

static enum role find_role(const struct warden *warden)
{
    const struct world *world = warden->world;
    const struct pod *head = world_own_head(world);
    if (!warden->lease.name)
        return ROLE_ACTING;
    if (!lease_is_held(&warden->lease, world->uptime) || !world_cluster(world))
        return ROLE_WAITING;
    return head && head->launch->sidecar_port ? ROLE_YIELDING : ROLE_ACTING;
}

/* Returns whether an attached raywarden has a new one. */
static bool follow_role(struct warden *warden)
{
    struct world *world = warden->world;
    enum role before = warden->role;
    warden->role = find_role(warden);
    if (warden->role != ROLE_ACTING)
        drains_follow(&warden->drains, &(struct plan){0}, &world->ray, world->uptime);
    if (warden->role == before || !warden->lease.name)
        return false;
    warden->losses.caught_up = false;
    mover_clear(&warden->mover);
    /* The watch may not show yet what the last one to act has done. */
    world->pods.synced &= warden->role != ROLE_ACTING;
    return true;
}

/* Without a record no change of a template could be seen, so a dry run keeps one to itself. */
static void pretend_record(struct warden *warden, const struct plan *plan)
{
    const struct action *action = FIND(each, plan->actions, each->kind == ACTION_RECORD);
    if (action)
        text_set(&warden->dry_record, action->record);
}

struct step_report cluster_step(struct warden *warden, struct plan *plan, enum licence licence,
                                millis now)
{
    struct world *world = warden->world;
    struct step_report report = {.new_role = follow_role(warden)};
    if (!world_cluster(world))
        return report;
    if (warden->dry_record.data)
        cluster_set_record((struct cluster *)world_cluster(world), warden->dry_record.data);
    plan_make(plan, world, now);
    progress_clocks_follow(&warden->clocks, plan, world->uptime);
    report.acted = licence > LICENCE_PLAN && warden->role == ROLE_ACTING &&
                   world->clusters.synced && !world_is_bystander(world);
    if (!report.acted)
        return report;

    guarding_follow(&warden->guarding, plan);
    drains_follow(&warden->drains, plan, &world->ray, world->uptime);
    mover_follow(&warden->mover, plan);
    if (warden->drains.dry_run) {
        pretend_record(warden, plan);
        return report;
    }
    losses_follow(&warden->losses, plan, &warden->journal);
    world->loss_at = warden->losses.all_until;
    if (!writes_are_busy(&warden->writes) && licence == LICENCE_WRITE)
        report.action = writes_run(&warden->writes, plan);
    return report;
}

const char *warden_obstacle(const struct warden *warden)
{
    const struct setback *setback = writes_obstacle(&warden->writes, false);
    const struct error *error =
        setback ? &setback->error : drains_obstacle(&warden->drains, warden->world->uptime);
    return error ? error->message : "";
}
