#include "agent/group/rollout.h"

#include "agent/model/image.h"
#include "agent/model/names.h"

/* A new revision is recorded only once the second of its boundary is over, so that every pod made
 * after the record is written counts as new. */
static void follow_revision(struct rollout *rollout)
{
    struct group_state *state = rollout->state;
    rollout->recorded = same(state->revision.hash, rollout->group->revision.hash);
    if (rollout->recorded) {
        /* After the clock has gone back past it, each replacement would be made before it. */
        rollout->since = state->since > rollout->now + CLOCK_JUMP ? 0 : state->since;
        return;
    }

    /* Where the operator or a RayService makes the pods anew, they are simply adopted. */
    bool adopt = rollout->cluster->recreates || rollout->cluster->left_to_service;
    rollout->since = adopt ? 0 : revision_boundary(rollout->world, rollout->group);
    if (rollout->now >= rollout->since + SECOND) {
        state->revision = rollout->group->revision;
        state->since = rollout->since;
        state->healing = (struct healing){0};
        state->surge_given_up = false;
        rollout->situation->record.changed = true;
    } else {
        rollout->plan->choosing = true;
    }
}

void rollout_begin(struct rollout *rollout)
{
    rollout->world = rollout->plan->world;
    rollout->cluster = world_cluster(rollout->world);
    rollout->settings = &rollout->progress->settings;
    rollout->now = rollout->plan->now;
    rollout->workers = workers_of(rollout->replicas);
    rollout->progress->group = rollout->group;
    settings_read(&rollout->progress->settings, rollout->cluster, rollout->group);
    if (rollout->group->repeated)
        return;
    follow_revision(rollout);
    heal_choose(rollout, rollout->recorded && !rollout->settings->paused);
    FOR_EACH (replica, rollout->replicas)
        find_causes(rollout, replica);
    proof_begin(rollout);
}

static void tidy_list(struct rollout *rollout)
{
    const struct group *group = rollout->group;
    JSON_FOR_EACH (entry, group->listed) {
        const char *name = json_text(entry);
        const struct pod *pod = table_find(&rollout->world->pods, name);
        if (pod && (pod->role != POD_WORKER || !same(pod->group, group->name))) {
            enum about about = pod->role == POD_HEAD ? WARN_HEAD_LISTED : WARN_STRANGER_LISTED;
            plan_warn(rollout->plan, (struct remark){about, name, .group = group});
        } else if (!pod) {
            struct action *action = plan_action(rollout->plan, ACTION_PRUNE_DELETIONS, group);
            if (action->names.count < BATCH)
                *APPEND(action->names) = name;
        }
    }
}

static void annotate_revisions(struct rollout *rollout)
{
    const struct group *group = rollout->group;
    bool full = false;
    FOR_EACH (worker, rollout->workers) {
        const struct pod *pod = worker->pod;
        enum age age = pod_age(pod, group, rollout->since);
        if (age == AGE_UNREADABLE)
            plan_warn(rollout->plan, (struct remark){WARN_UNREADABLE_STAMP, pod->object.name,
                                                     pod->revision_annotation});
        if (full || *pod->revision_annotation || worker_is_leaving(worker) ||
            (age == AGE_CURRENT && !rollout->recorded))
            continue;

        struct action *action =
            plan_pod_action(rollout->plan, ACTION_ANNOTATE_REVISION, (struct workers){worker, 1});
        action_annotate(action, (struct workers){worker, 1},
                        age == AGE_OLD ? REVISION_UNKNOWN : group->revision.hash);
        full = action->workers.count >= BATCH;
    }
}

/* A rollout lasts until its last new worker is available and the spec is the user's again. */
static void follow_rolling(struct rollout *rollout)
{
    struct group_state *state = rollout->state;
    bool work_left = rollout->progress->old > rollout->left_to_others || is_surging(state);
    bool settled = rollout->situation->ray_in_view && rollout->tally.available >= rollout->size &&
                   rollout->cluster->groups_claim < 0;
    bool rolling = work_left || (state->rolling && !settled);

    rollout->progress->done = !rolling && !state->rolling && !rollout->left_to_others;
    if (rolling != state->rolling) {
        state->rolling = rolling;
        state->surges_undone = 0;
        state->surge_given_up = false;
        rollout->situation->record.changed = true;
    }
}

/* Whether the pods of a multi-host group lack the label that tells which belong together. */
static bool has_unknown_replicas(const struct rollout *rollout)
{
    return !ANY(worker, rollout->workers, !same(worker->pod->replica, worker->pod->object.name)) &&
           rollout->group->hosts > 1 && rollout->workers.count;
}

/* Why a new worker could not join the head. */
static struct remark find_other_ray(const struct rollout *rollout)
{
    const struct worker *head = &rollout->plan->head;
    const char *running = rollout->world->ray.version;
    const char *heads_tag = head->pod->launch->ray_tag;
    bool outdated = rollout->situation->head_outdated;
    if (rollout->group->removed || !rollout->due ||
        (!outdated && !tags_forbid_joining(rollout->group->ray_tag, heads_tag, running)))
        return (struct remark){0};
    if (rollout->plan->old_head)
        return (struct remark){head->replica->intent.replaces ? WAIT_BEHIND_HEAD
                                                              : WAIT_HEAD_UNASKED,
                               .detail = running, head};
    return outdated ? (struct remark){WAIT_HEAD_OUTDATED, rollout->cluster->ray_version, running}
                    : (struct remark){WAIT_OTHER_RAY, rollout->group->ray_tag, heads_tag};
}

/* What forbids new drains in the group. Those already begun are still seen through. */
static struct remark find_ban(const struct rollout *rollout)
{
    const struct table *pdbs = &rollout->world->pdbs;
    const struct table *owners = &rollout->world->ray_services;
    bool service_unknown = cluster_follows_service(rollout->cluster) && !owners->synced;
    if (failed(&rollout->settings->invalid))
        return (struct remark){WAIT_INVALID_SETTING, .detail = rollout->settings->invalid.message};
    if (!pdbs->synced && failed(&pdbs->last_error))
        return (struct remark){WAIT_API, .detail = pdbs->last_error.message};
    if (service_unknown && failed(&owners->last_error))
        return (struct remark){WAIT_API, .detail = owners->last_error.message};
    struct remark other_ray = find_other_ray(rollout);
    if (other_ray.about)
        return other_ray;
    if (has_unknown_replicas(rollout))
        return (struct remark){WAIT_UNLABELLED_HOSTS};
    if (rollout->settings->paused && !rollout->trials)
        return (struct remark){WAIT_PAUSED};
    if (rollout->plan->upgrade.about == WAIT_UPGRADE || service_unknown)
        return (struct remark){WAIT_UPGRADE, rollout->cluster->service};
    if (!pdbs->synced || rollout->situation->head_first)
        return (struct remark){pdbs->synced ? WAIT_HEAD_FIRST : WAIT_PDBS};
    return rollout->group->removed ? find_awaited_heir(rollout) : (struct remark){0};
}

static bool has_work_left(const struct rollout *rollout)
{
    return rollout->due || is_surging(rollout->state);
}

static void roll(struct rollout *rollout)
{
    const struct error *gcs_error = &rollout->world->ray.last_error;
    surge_give_way(rollout);
    if (rollout->group->suspended) {
        progress_wait(rollout->progress, (struct remark){WAIT_GROUP_SUSPENDED});
        return;
    }
    if (!rollout->situation->ray_in_view) {
        progress_wait(rollout->progress, (struct remark){failed(gcs_error) ? WAIT_GCS : WAIT_NODES,
                                                         .detail = gcs_error->message});
        return;
    }

    bool allowed = has_work_left(rollout) && !rollout->progress->ban.about;
    progress_wait(rollout->progress, rollout->progress->ban);
    bool could_finish = remove_replicas(rollout, allowed);
    explain_unavailable(rollout);
    note_canary(rollout);
    if (!allowed)
        return;
    struct budget budget = surge_budget(rollout);
    surge_adjust(rollout, budget);
    rollout->plan->choosing = true;
    if (could_finish)
        admit_replicas(rollout, budget);
    surge_reconsider(rollout);
}

void rollout_advance(struct rollout *rollout)
{
    struct progress *progress = rollout->progress;
    const struct settings *settings = rollout->settings;
    const struct situation *situation = rollout->situation;
    if (rollout->group->repeated) {
        progress_wait(progress, (struct remark){WAIT_REPEATED_GROUP});
        return;
    }
    survey(rollout);
    heal_forget(rollout);
    withhold(rollout);
    follow_rolling(rollout);
    surge_survey(rollout);
    serving_follow(rollout);
    if (has_work_left(rollout) && rollout->plan->head.pod)
        progress->ban = find_ban(rollout);

    if (failed(&settings->invalid))
        progress_wait(progress,
                      (struct remark){WAIT_INVALID_SETTING, .detail = settings->invalid.message});
    if (rollout->left_to_others && !rollout->due)
        progress_wait(progress,
                      (struct remark){rollout->cluster->under_ray_service ? WAIT_RAY_SERVICE
                                                                          : WAIT_RECREATE});
    if (!progress->done)
        progress_wait(progress, situation->halt);

    /* Until an undone surge is recorded, a write of the spec would wipe out the trace of the user's
     * apply. */
    if (situation->halt.about || situation->surge_undone)
        return;
    if (removes_by_list(rollout) && settings->removal_known)
        tidy_list(rollout);
    if (!rollout->group->removed)
        annotate_revisions(rollout);
    /* A pod removed before the revision is recorded would get a replacement that counts as old. */
    if (!progress->done && rollout->recorded)
        roll(rollout);
}
