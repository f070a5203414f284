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
    if (!world->clusters.synced || !world->pods.synced)
        progress_note(halt, REASON_API_UNAVAILABLE, "%s%s", world->clusters.last_error.message,
                      world->pods.last_error.message);
    else if (cluster->deleting || cluster->suspended)
        progress_note(halt, REASON_SUSPENDED, "the cluster is %s",
                      cluster->deleting ? "being deleted" : "suspended");
    else if (!head || head->deletion_timestamp || world_is_superseded(world))
        progress_note(halt, REASON_NOT_LIVE_HEAD, "raywarden's pod is not the live head");
}

static void drain_pending_deletions(struct plan *plan, millis now)
{
    FOR_EACH (worker, plan->roster) {
        plan->draining |= worker_is_leaving(worker) && worker->nodes.count;
        if (!worker->pending_deletion || worker->phase != PHASE_SCHEDULABLE ||
            worker_is_newborn(worker, now))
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
            struct action *action = plan_action(plan, ACTION_PRUNE_DELETIONS, group);
            if (action->names.count < BATCH)
                *APPEND(action->names) = name;
        }
    }
}

static void annotate_revisions(struct rollout *rollout, millis since, bool recorded)
{
    const struct group *group = rollout->group;
    const char *batch = NULL;
    FOR_EACH (worker, rollout->workers) {
        enum age age = pod_age(worker->pod, group, since);
        if (age == AGE_UNREADABLE)
            plan_warn(rollout->plan, "UnreadableStamp",
                      "pod %s: this raywarden cannot read " KEY_REVISION
                      " \"%.40s\", and takes the pod as "
                      "current; annotate it " KEY_REPLACE " to replace it",
                      worker->pod->object.name, worker->pod->revision_annotation);
        if (*worker->pod->revision_annotation || worker_is_leaving(worker) ||
            (age == AGE_CURRENT && !recorded))
            continue;

        const char *hash = age == AGE_OLD ? REVISION_UNKNOWN : group->revision.hash;
        struct action *action = plan_action(rollout->plan, ACTION_ANNOTATE_REVISION, group);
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
    struct group_state *state = rollout->state;
    *recorded = same(state->revision.hash, rollout->group->revision.hash);
    /* After the clock has gone back past it, each replacement would be made before the boundary. */
    if (*recorded)
        return state->since > rollout->now + CLOCK_JUMP ? 0 : state->since;

    /* Where the operator or a RayService makes the pods anew, they are simply adopted. */
    bool adopt = rollout->cluster->recreates || rollout->cluster->under_ray_service;
    millis since = adopt ? 0 : revision_boundary(rollout->world, rollout->group);
    if (rollout->now >= since + SECOND) {
        state->revision = rollout->group->revision;
        state->since = since;
        rollout->record->changed = true;
    } else {
        rollout->plan->choosing = true;
    }
    return since;
}

/* A rollout lasts until its last new worker is available and the spec is the user's again. */
static void follow_rolling(struct rollout *rollout, bool ray_in_view)
{
    struct group_state *state = rollout->state;
    bool work_left = rollout->progress->old > rollout->withheld || state->surge.raised;
    bool settled = ray_in_view && rollout->tally.available >= rollout->size &&
                   rollout->cluster->groups_claim < 0;
    bool rolling = work_left || (state->rolling && !settled);

    rollout->progress->done = !rolling && !state->rolling && !rollout->withheld;
    if (rolling != state->rolling) {
        state->rolling = rolling;
        state->surges_undone = 0;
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
    if (!world->pdbs.synced && failed(&world->pdbs.last_error))
        progress_note(progress, REASON_API_UNAVAILABLE, "%s", world->pdbs.last_error.message);
    if (situation->head_outdated)
        progress_note(progress, REASON_HEAD_OUTDATED,
                      "rayVersion is %s but the head runs %s, so new workers could not join; "
                      "restart the head",
                      rollout->cluster->ray_version, world->ray.version);
    if (has_unknown_replicas(rollout))
        progress_note(progress, REASON_UNSUPPORTED,
                      "the operator does not label multi-host replicas; turn on its "
                      "RayMultiHostIndexing");
    if (rollout->settings.paused)
        progress_note(progress, REASON_PAUSED, KEY_PREFIX "paused is true");
    return progress->reason < REASON_PAUSED && world->pdbs.synced && *world->ray.version;
}

static void advance(struct rollout *rollout, const struct situation *situation)
{
    if (rollout->group->suspended) {
        progress_note(rollout->progress, REASON_SUSPENDED, "the group is suspended");
        return;
    }
    if (!situation->ray_in_view) {
        if (failed(&rollout->world->ray.last_error))
            progress_note(rollout->progress, REASON_GCS_UNAVAILABLE, "%s",
                          rollout->world->ray.last_error.message);
        return;
    }

    bool work_left = rollout->due || rollout->state->surge.raised;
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
        progress_note(rollout->progress, REASON_RAY_SERVICE,
                      "template changes are left to the RayService");
    else
        progress_note(rollout->progress, REASON_RECREATE,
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
        progress_note(progress, REASON_INVALID_SETTING, "%s", rollout->settings.invalid.message);
    if (!progress->done) {
        progress->reason = MAX(progress->reason, REASON_ROLLING_OUT);
        note_withheld(rollout);
    }
    if (situation->halt.reason) {
        if (!progress->done)
            progress_note(progress, situation->halt.reason, "%s",
                          text_string(&situation->halt.detail));
        return;
    }

    if (!rollout->settings.evict && rollout->settings.removal_known)
        tidy_list(rollout->plan, rollout->world, rollout->group);
    annotate_revisions(rollout, since, recorded);
    /* A pod removed before the revision is recorded would get a replacement that counts as old. */
    if (!progress->done && recorded)
        advance(rollout, situation);
}

/* A listing costs four writes of the spec, however many it names. So while drains can still begin,
 * released workers wait until they make a batch. */
static void put_off_short_listings(struct plan *plan)
{
    FOR_EACH (begin, plan->actions) {
        if (begin->kind != ACTION_BEGIN_DRAIN)
            continue;
        for (struct action *list = plan->actions.items; list < begin; list++) {
            if (list->kind != ACTION_REQUEST_DELETION || list->group != begin->group ||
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
    if (!situation.halt.reason && world->ray.seen_at)
        drain_pending_deletions(plan, now);
    if (record.newer) {
        const char *why = KEY_RECORD " was written by a later raywarden; upgrade this one";
        plan_warn(plan, "UnreadableRecord", "%s", why);
        progress_note(&situation.halt, REASON_UNSUPPORTED, "%s", why);
    }

    if (!situation.halt.reason && situation.ray_in_view)
        cancel_orphans_drains(plan, &world->ray);

    for (size_t i = 0; i < cluster->groups.count; i++) {
        const struct group *group = &cluster->groups.items[i];
        struct rollout rollout = {
            .plan = plan,
            .world = world,
            .cluster = cluster,
            .group = group,
            .now = now,
            .record = &record,
            .state = &record.groups.items[i],
            .progress = APPEND(plan->groups),
            .workers = workers_of_group(plan->roster, group),
        };
        rollout.progress->group = group;
        plan_group(&rollout, &situation);
        free(rollout.replicas.items);
    }

    if (cluster->groups_claim >= 0 && world->clusters.synced && !world_is_superseded(world))
        plan_action(plan, ACTION_DISOWN, NULL);
    if (record.changed && !situation.halt.reason)
        plan_action(plan, ACTION_RECORD, NULL)->record = record_format(&record, cluster);
    put_off_short_listings(plan);
    text_clear(&situation.halt.detail);
}
