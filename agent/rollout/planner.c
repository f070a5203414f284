#include "agent/rollout/planner.h"

#include "agent/model/names.h"
#include "agent/rollout/rollout.h"

/* The most pods or names in one action, so that a more urgent one never waits long. */
#define BATCH 32

/* What holds for every group. */
struct situation {
    struct progress halt; /* why nothing at all is done, if so */
    bool ray_in_view;
    bool head_outdated;
};

static void find_halt(struct progress *halt, const struct world *world)
{
    const struct cluster *cluster = world_cluster(world);
    const struct pod *head = world_own_head(world);
    if (!world->clusters.fresh || !world->pods.fresh)
        progress_note(halt, STANDING_API_UNAVAILABLE, "%s%s", world->clusters.trouble.message,
                      world->pods.trouble.message);
    else if (cluster->deleting || cluster->suspended)
        progress_note(halt, STANDING_SUSPENDED, "the cluster is %s",
                      cluster->deleting ? "being deleted" : "suspended");
    else if (!head || head->deadline || world_is_superseded(world))
        progress_note(halt, STANDING_NOT_LIVE_HEAD, "raywarden's pod is not the live head");
}

static void drain_doomed(struct plan *plan, millis now)
{
    FOR_EACH (worker, plan->roster) {
        plan->draining |= worker_is_leaving(worker) && worker->nodes.count;
        if (!worker->doomed || worker->phase != PHASE_OPEN || worker_is_newborn(worker, now))
            continue;
        struct action *action = plan_action(plan, ACTION_DRAIN, worker->group);
        *APPEND(action->workers) = worker;
        action->cause = "it is being removed";
        worker->until = worker->until ? worker->until : now + worker->pod->grace;
    }
}

static void tidy_list(struct plan *plan, const struct world *world, const struct group *group)
{
    JSON_FOR_EACH (entry, group->listed) {
        const char *name = json_text(entry);
        const struct pod *pod = table_find(&world->pods, name);
        if (pod && (pod->role != POD_WORKER || !same(pod->group, group->name))) {
            plan_warn(plan, "ForeignPodListed",
                      "group %s: workersToDelete names %s, which is %s; it is not drained for that",
                      group->name, name, pod->role == POD_HEAD ? "the head" : "not of this group");
        } else if (!pod) {
            struct action *action = plan_action(plan, ACTION_UNLIST, group);
            if (action->names.count < BATCH)
                *APPEND(action->names) = name;
        }
    }
}

static void stamp_pods(struct rollout *rollout, millis since, bool recorded)
{
    const struct group *group = rollout->group;
    const char *batch = NULL;
    FOR_EACH (worker, rollout->workers) {
        enum age age = pod_age(worker->pod, group, since);
        if (age == AGE_UNREADABLE)
            plan_warn(rollout->plan, "UnreadableStamp",
                      "pod %s: this raywarden cannot read " KEY_STAMP
                      " \"%.40s\", and takes the pod as "
                      "current; annotate it " KEY_REPLACE " to replace it",
                      worker->pod->object.name, worker->pod->stamp);
        if (*worker->pod->stamp || worker_is_leaving(worker) || (age == AGE_CURRENT && !recorded))
            continue;

        const char *hash = age == AGE_OLD ? REVISION_UNKNOWN : group->revision.hash;
        struct action *action = plan_action(rollout->plan, ACTION_STAMP, group);
        batch = batch ? batch : hash;
        if (same(hash, batch) && action->workers.count < BATCH) {
            FORMAT(action->value, FORMAT_VERSION "%s", hash);
            *APPEND(action->workers) = worker;
        }
    }
}

/* Returns the boundary of the group's revision. A new one is recorded only once that second is
 * over, so that every pod made after the record is written counts as new. */
static millis follow_revision(struct rollout *rollout, bool *recorded)
{
    struct memory *memory = rollout->memory;
    *recorded = same(memory->revision.hash, rollout->group->revision.hash);
    /* After the clock has gone back past it, each replacement would be made before the boundary. */
    if (*recorded)
        return memory->since > rollout->now + CLOCK_JUMP ? 0 : memory->since;

    /* Where the operator or a RayService makes the pods anew, they are simply adopted. */
    bool adopt = rollout->cluster->recreates || rollout->cluster->under_ray_service;
    millis since = adopt ? 0 : revision_boundary(rollout->world, rollout->group);
    if (rollout->now >= since + SECOND) {
        memory->revision = rollout->group->revision;
        memory->since = since;
        rollout->record->changed = true;
    } else {
        rollout->plan->choosing = true;
    }
    return since;
}

/* A rollout lasts until its last new worker is available and the spec is the user's again. */
static void follow_rolling(struct rollout *rollout, bool ray_in_view)
{
    struct memory *memory = rollout->memory;
    bool work_left = rollout->progress->old > rollout->withheld || memory->surge.raised;
    bool settled = ray_in_view && rollout->tally.available >= rollout->size &&
                   rollout->cluster->groups_claim < 0;
    bool rolling = work_left || (memory->rolling && !settled);

    rollout->progress->done = !rolling && !memory->rolling && !rollout->withheld;
    if (rolling != memory->rolling) {
        memory->rolling = rolling;
        memory->surges_undone = 0;
        rollout->record->changed = true;
    }
}

/* Whether the pods of a multi-host group lack the label that tells which belong together. */
static bool has_unknown_replicas(const struct rollout *rollout)
{
    FOR_EACH (worker, rollout->workers)
        if (!same(worker->pod->replica, worker->pod->object.name))
            return false;
    return rollout->group->hosts > 1 && rollout->workers.count;
}

/* Notes what forbids new drains in the group. Those already begun are still seen through. */
static bool may_begin(struct rollout *rollout, const struct situation *situation)
{
    struct progress *progress = rollout->progress;
    const struct world *world = rollout->world;
    if (!world->pdbs.fresh && failed(&world->pdbs.trouble))
        progress_note(progress, STANDING_API_UNAVAILABLE, "%s", world->pdbs.trouble.message);
    if (situation->head_outdated)
        progress_note(progress, STANDING_HEAD_OUTDATED,
                      "rayVersion is %s but the head runs %s, so new workers could not join; "
                      "restart the head",
                      rollout->cluster->ray_version, world->ray.version);
    if (has_unknown_replicas(rollout))
        progress_note(progress, STANDING_UNSUPPORTED,
                      "the operator does not label multi-host replicas; turn on its "
                      "RayMultiHostIndexing");
    if (rollout->settings.paused)
        progress_note(progress, STANDING_PAUSED, KEY_PREFIX "paused is true");
    return progress->standing < STANDING_PAUSED && world->pdbs.fresh && *world->ray.version;
}

static void advance(struct rollout *rollout, const struct situation *situation)
{
    if (rollout->group->suspended) {
        progress_note(rollout->progress, STANDING_SUSPENDED, "the group is suspended");
        return;
    }
    if (!situation->ray_in_view) {
        if (failed(&rollout->world->ray.trouble))
            progress_note(rollout->progress, STANDING_GCS_UNAVAILABLE, "%s",
                          rollout->world->ray.trouble.message);
        return;
    }

    bool work_left = rollout->due || rollout->memory->surge.raised;
    bool open = work_left && may_begin(rollout, situation);
    finish_drains(rollout, open);
    explain_unavailable(rollout);
    if (open) {
        struct budget budget = surge_budget(rollout);
        surge_adjust(rollout, budget);
        choose_replica(rollout, budget);
    }
}

static void note_withheld(struct rollout *rollout)
{
    if (!rollout->withheld || rollout->due)
        return;
    if (rollout->cluster->under_ray_service)
        progress_note(rollout->progress, STANDING_RAY_SERVICE,
                      "template changes are left to the RayService");
    else
        progress_note(rollout->progress, STANDING_RECREATE,
                      "template changes are left to upgradeStrategy Recreate");
}

static void plan_group(struct rollout *rollout, const struct situation *situation)
{
    struct progress *progress = rollout->progress;
    bool recorded = false;
    settings_read(&rollout->settings, rollout->cluster, rollout->group);
    surge_notice_undoing(rollout);
    millis since = follow_revision(rollout, &recorded);
    survey(rollout, since);
    follow_rolling(rollout, situation->ray_in_view);

    if (failed(&rollout->settings.invalid))
        progress_note(progress, STANDING_INVALID_SETTING, "%s", rollout->settings.invalid.message);
    if (!progress->done) {
        progress->standing = MAX(progress->standing, STANDING_ROLLING_OUT);
        note_withheld(rollout);
    }
    if (situation->halt.standing) {
        if (!progress->done)
            progress_note(progress, situation->halt.standing, "%s",
                          text_string(&situation->halt.detail));
        return;
    }

    if (!rollout->settings.evict && rollout->settings.removal_known)
        tidy_list(rollout->plan, rollout->world, rollout->group);
    stamp_pods(rollout, since, recorded);
    /* A pod removed before the revision is recorded would get a replacement that counts as old. */
    if (!progress->done && recorded)
        advance(rollout, situation);
}

/* A listing costs four writes of the spec, however many it names. So while drains can still begin,
 * released workers wait until they make a batch. */
static void put_off_short_listings(struct plan *plan)
{
    FOR_EACH (begin, plan->actions) {
        if (begin->kind != ACTION_BEGIN)
            continue;
        for (struct action *list = plan->actions.items; list < begin; list++) {
            if (list->kind != ACTION_LIST || list->group != begin->group ||
                list->workers.count >= BATCH)
                continue;
            const struct action put_off = *list;
            memmove(list, list + 1, (size_t)(begin - list) * sizeof *list);
            *begin = put_off;
            break;
        }
    }
}

static void warn_of_unknown_keys(struct plan *plan, const struct cluster *cluster)
{
    const char *key = NULL;
    json_t *value = NULL;
    struct error error;
    json_object_foreach (cluster->annotations, key, value)
        if (!settings_know_key(cluster, key, &error))
            plan_warn(plan, "UnknownAnnotation", "%s", error.message);
}

void plan_make(struct plan *plan, const struct world *world, millis now)
{
    const struct cluster *cluster = world_cluster(world);
    AUTO(record) record = {0};
    record_read(&record, cluster);
    roster_build(&plan->roster, world);
    warn_of_unknown_keys(plan, cluster);

    struct situation situation = {
        .ray_in_view = world->ray.seen_at && now <= world->ray.seen_at + RAY_VIEW_LIFETIME,
        .head_outdated = record_head_outdated(&record, cluster, world->ray.version),
    };
    find_halt(&situation.halt, world);
    if (!situation.halt.standing && world->ray.seen_at)
        drain_doomed(plan, now);
    if (record.newer) {
        const char *why = KEY_RECORD " was written by a later raywarden; upgrade this one";
        plan_warn(plan, "UnreadableRecord", "%s", why);
        progress_note(&situation.halt, STANDING_UNSUPPORTED, "%s", why);
    }

    if (!situation.halt.standing && situation.ray_in_view)
        unmark_orphans(plan, &world->ray);

    for (size_t i = 0; i < cluster->groups.count; i++) {
        const struct group *group = &cluster->groups.items[i];
        struct rollout rollout = {
            .plan = plan,
            .world = world,
            .cluster = cluster,
            .group = group,
            .now = now,
            .record = &record,
            .memory = &record.groups.items[i],
            .progress = APPEND(plan->groups),
            .workers = workers_of_group(plan->roster, group),
        };
        rollout.progress->group = group;
        plan_group(&rollout, &situation);
        free(rollout.replicas.items);
    }

    if (cluster->groups_claim >= 0 && world->clusters.fresh && !world_is_superseded(world))
        plan_action(plan, ACTION_DISOWN, NULL);
    if (record.changed && !situation.halt.standing)
        plan_action(plan, ACTION_RECORD, NULL)->record = record_format(&record, cluster);
    put_off_short_listings(plan);
    text_clear(&situation.halt.detail);
}
