/* What people and bad luck do to a cluster. */
#include "agent/group/scaling.h"
#include "tests/sim/sim.h"

static struct group_spec *any_group(struct sim *sim)
{
    return &sim->spec.groups[pick(sim, sim->spec.group_count)];
}

/* A running worker, by preference one that raywarden is dealing with; or NULL. */
static struct fake_pod *any_worker(struct sim *sim)
{
    struct fake_pod *chosen = NULL;
    int weights = 0;
    FOR_EACH_POD (pod, sim) {
        int weight = pod->stored.drain_annotated_at ? 3 : 1;
        if (pod->exists && pod->group >= 0 && pod->stored.running_since &&
            pick(sim, weights += weight) < weight)
            chosen = pod;
    }
    return chosen;
}

static void set_template(struct sim *sim, struct group_spec *group, int template)
{
    group = spec_group(users_spec(sim), group->id);
    if (template == group->template)
        return;
    TRACE(sim, "user: gives %s template %d", group_names[group->id], template);
    group->template = template;
    FOR_EACH_POD (pod, sim)
        if (sim->recreates && pod->stored.role != POD_OTHER)
            pod_delete(sim, pod);
    (sim->in_place ? users_spec_changed : groups_changed_by_other)(sim);
}

static void take_model_back(struct sim *sim, int id)
{
    struct group_spec *group = spec_group(users_spec(sim), id);
    if (group && group->template == BAD_MODEL)
        set_template(sim, group, 0);
}

static void break_model(struct sim *sim, struct group_spec *group)
{
    set_template(sim, group, BAD_MODEL);
    if (!one_in(sim, 4))
        after(sim, span(sim, 30 * SECOND, 3 * MINUTE), take_model_back, group->id);
}

static void edit_template(struct sim *sim)
{
    struct group_spec *group = any_group(sim);
    int good = (group->template + 1 + pick(sim, GOOD_TEMPLATES - 1)) % GOOD_TEMPLATES;
    set_template(sim, group, one_in(sim, 6) ? BAD_IMAGE + pick(sim, 2) : good);
}

static void roll_back(struct sim *sim)
{
    set_template(sim, any_group(sim), 0);
}

static void restart(struct sim *sim)
{
    millis at = users_spec(sim)->restart_at = whole_seconds(sim->now + span(sim, 0, MINUTE));
    TRACE(sim, "user: sets restart-at to %s", format_instant(at).text);
    users_spec_changed(sim);
}

static void choose_setting(struct sim *sim)
{
    const struct choice *choice = pick_choice(sim);
    int scope = one_in(sim, 3) ? any_group(sim)->id : GROUPS;
    TRACE(sim, "user: sets %s to \"%s\" for %s", key_name(choice->key), choice->text,
          scope == GROUPS ? "all" : group_names[scope]);
    users_spec(sim)->settings[scope][choice->key] = choice;
}

static void edit_setting(struct sim *sim)
{
    choose_setting(sim);
    users_spec_changed(sim);
}

static void scale(struct sim *sim)
{
    struct group_spec *group = any_group(sim);
    int replicas = pick(sim, 5);
    if (sim->autoscaler) {
        autoscaler_rescale(sim);
    } else if (replicas != group->raised && replicas != group->replicas) {
        TRACE(sim, "user: scales %s to %d", group_names[group->id], replicas);
        group->wanted = group->replicas = replicas;
        groups_changed_by_other(sim);
    }
}

static void set_bounds(struct sim *sim)
{
    struct group_spec *group = any_group(sim);
    int min = pick(sim, 4);
    bool only_max = sim->autoscaler && (min == group->raised_min || one_in(sim, 2));
    if (!only_max)
        group->wanted_min = group->min = min;
    group->max = MAX(1, group->wanted_min) + pick(sim, 3);
    sim->reach->feats[FEAT_MINIMUM_PAST_MAXIMUM] += group->min > group->max;
    TRACE(sim, "user: bounds %s", group_names[group->id]);
    groups_changed_by_other(sim);
}

static void apply_manifest(struct sim *sim, bool resets_replicas)
{
    TRACE(sim, "user: applies the manifest%s", resets_replicas ? ", replicas too" : "");
    FOR_EACH_GROUP (group, &sim->spec) {
        sim->reach->feats[FEAT_SURGE_UNDONE] += resets_replicas && group->replicas != group->wanted;
        sim->reach->feats[FEAT_MINIMUM_RESET] += group->min != group->wanted_min;
        group->min = group->wanted_min;
        group->listed_count = 0;
        group->replicas = resets_replicas ? group->wanted : group->replicas;
    }
    groups_changed_by_other(sim);
}

static void apply(struct sim *sim)
{
    apply_manifest(sim, one_in(sim, 2));
}

/* The one change of `replicas` that leaves the spec as it is. */
static void apply_present_size(struct sim *sim)
{
    struct group_spec *group = any_group(sim);
    TRACE(sim, "user: applies the present replicas of %s", group_names[group->id]);
    sim->reach->feats[FEAT_SURGE_KEPT] += group->wanted != group->replicas;
    group->wanted = group->replicas;
    group->wanted_min = group->min = MIN(group->min, group->max);
    group->applied_at = group->min_applied_at = whole_seconds(sim->now);
    groups_changed_by_other(sim);
}

void users_heal_drift(struct sim *sim, int unused)
{
    (void)unused;
    FOR_EACH_GROUP (group, &sim->spec)
        if (is_surged(sim, group))
            apply_manifest(sim, !sim->autoscaler);
}

static void add_group(struct sim *sim, int id)
{
    int replicas = 1 + pick(sim, sim->hosts[id] > 1 || sim->spec.group_count ? 2 : 3);
    sim->spec.groups[sim->spec.group_count++] = (struct group_spec){
        .id = id,
        .replicas = replicas,
        .wanted = replicas,
        .raised = -1,
        .raised_min = -1,
        .max = one_in(sim, 4) ? replicas + pick(sim, 2) : 6,
    };
}

static void disturb_service(struct sim *sim)
{
    static const struct choice pause = {PAUSED, "true", true};
    int what = pick(sim, 3);
    if (what == 0) {
        service_overwrite_cluster(sim);
        apply_manifest(sim, true);
    } else if (what == 1) {
        TRACE(sim, "user: pauses the service");
        sim->service.settings[GROUPS][PAUSED] = &pause;
        users_spec_changed(sim);
    } else {
        TRACE(sim, "user: changes what cannot be changed in place, or takes that back");
        sim->service.options ^= 1;
        users_spec_changed(sim);
    }
}

static void rearrange_groups(struct sim *sim)
{
    if (sim->in_place) {
        disturb_service(sim);
        return;
    }
    struct spec *spec = &sim->spec;
    int id = pick(sim, GROUPS);
    struct group_spec *group = spec_group(spec, id);
    struct group_spec *last = &spec->groups[spec->group_count - 1];
    TRACE(sim, "user: %s group %s", group ? "moves or removes" : "adds", group_names[id]);
    if (group) {
        struct group_spec moved = *group;
        *group = *last;
        *last = moved;
        spec->group_count -= spec->group_count > 1 && one_in(sim, 2);
    } else if (spec_recorded_template(spec, id) < 0) {
        add_group(sim, id);
    }
    groups_changed_by_other(sim);
}

/* Any name at all: the head, another group's or cluster's pod, or one that is gone. */
static void list_by_hand(struct sim *sim)
{
    struct fake_pod *pod = one_in(sim, 2) ? any_worker(sim) : NULL;
    struct group_spec *group = pod ? spec_group(&sim->spec, pod->group) : NULL;
    pod = pod ? pod : &sim->pods[pick(sim, sim->pod_count)];
    group = group ? group : any_group(sim);
    TRACE(sim, "user: lists %s in %s", pod->name, group_names[group->id]);
    spec_add_listed(group, pod->id);
    groups_changed_by_other(sim);
}

static void lose_record(struct sim *sim)
{
    TRACE(sim, "user: deletes raywarden's record");
    *sim->spec.record = '\0';
    FOR_EACH_GROUP (group, &sim->spec) {
        group->wanted = group->replicas;
        group->wanted_min = group->min;
        group->max = MAX(group->min, group->max);
    }
    spec_changed(sim);
}

static void edit_head(struct sim *sim)
{
    static const struct choice when_idle = {HEAD, "when-idle", true};
    if (sim->in_place || sim->recreates)
        return;
    TRACE(sim, "user: changes the head's template");
    sim->spec.head_template = (sim->spec.head_template + 1) % GOOD_TEMPLATES;
    sim->pods[sim->head].outdated = true;
    if (one_in(sim, 2))
        sim->spec.settings[GROUPS][HEAD] = &when_idle;
    spec_changed(sim);
}

/* The command reads the cluster itself; here it borrows the sidecar's view, if that is current. */
static void scale_by_command(struct sim *sim)
{
    struct group_spec *group = any_group(sim);
    int replicas = pick(sim, 3);
    if (!sim->view.world.clusters.synced || sim->view.spec.version != sim->spec.version ||
        replicas >= spec_size(group, group->replicas) || sim->under_ray_service)
        return;
    const struct group *seen = cluster_group(&sim->view.cluster, group_names[group->id]);
    if (!seen)
        return;
    AUTO_JSON json_t *patch = scaling_patch(&sim->view.cluster, seen, replicas,
                                            whole_seconds(sim->now), &(struct error){0});
    if (!patch)
        return;
    TRACE(sim, "user: runs `scale %s --replicas %d`", group_names[group->id], replicas);
    sim->reach->feats[FEAT_SCALED_DOWN]++;
    FORMAT(sim->spec.record, "%s", json_text_at(json_array_get(patch, 1), "value"));
    group->wanted = replicas;
    group->raised = group->replicas;
    spec_changed(sim);
}

static void change_ray_version(struct sim *sim)
{
    if (one_in(sim, 2))
        edit_head(sim);
    sim->spec.ray_version ^= 1;
    TRACE(sim, "user: sets rayVersion to %s", ray_versions[sim->spec.ray_version]);
    edit_template(sim);
    spec_changed(sim);
}

static void resume(struct sim *sim, int unused)
{
    (void)unused;
    TRACE(sim, "user: resumes the cluster");
    sim->spec.suspended = false;
    if (one_in(sim, 2))
        edit_template(sim);
    spec_changed(sim);
}

static void suspend(struct sim *sim)
{
    bool whole = one_in(sim, 2);
    TRACE(sim, "user: suspends %s", whole ? "the cluster" : "a group, or resumes it");
    if (whole) {
        sim->spec.suspended = true;
        after(sim, span(sim, SECOND, 5 * MINUTE), resume, 0);
        spec_changed(sim);
    } else {
        any_group(sim)->suspended ^= true;
        groups_changed_by_other(sim);
    }
}

static void write_status(struct sim *sim)
{
    TRACE(sim, "operator: writes the status");
    spec_changed(sim);
}

static void set_pdb(struct sim *sim, int min_available)
{
    if (!sim->pdb.exists)
        return;
    TRACE(sim, "user: sets minAvailable to %d", min_available);
    sim->pdb.min_available = min_available;
    sim->pdb.stored.current = false;
    watch_others(sim);
    within(sim, span(sim, 5, 5 * SECOND), pdb_update_status);
}

static void edit_pdb(struct sim *sim)
{
    set_pdb(sim, MAX(0, pdb_count_healthy(sim) - pick(sim, 3)));
}

static void promote(struct sim *sim)
{
    const struct group_spec *group = any_group(sim);
    TRACE(sim, "user: promotes template %d of %s", group->template, group_names[group->id]);
    users_spec(sim)->promoted[group->id] = 1 + group->template;
    users_spec_changed(sim);
}

static void recover_readiness(struct sim *sim, int id)
{
    if (node_of(sim, &sim->pods[id]))
        pod_set_ready(sim, &sim->pods[id], true);
}

static void trouble_worker(struct sim *sim)
{
    struct fake_pod *pod = any_worker(sim);
    struct fake_node *node = pod ? node_of(sim, pod) : NULL;
    int trouble = pick(sim, 5);
    if (!node)
        return;
    if (trouble == 0) {
        bool refused = one_in(sim, 4) && guard_refuses(sim, pod);
        TRACE(sim, "user: %s %s", refused ? "is refused the eviction of" : "deletes or evicts",
              pod->name);
        sim->reach->feats[FEAT_GUARDED] += refused;
        if (!refused)
            pod_delete(sim, pod);
    } else if (trouble == 1) {
        TRACE(sim, "user: drains %s", pod->name);
        ray_drain_as_other(sim, node, false);
    } else if (trouble == 2) {
        pod_crash(sim, pod);
    } else if (trouble == 3) {
        pod_strand(sim, pod);
    } else {
        pod_set_ready(sim, pod, false);
        after(sim, span(sim, SECOND, 20 * MINUTE), recover_readiness, pod->id);
    }
}

static void ask_replacement(struct sim *sim)
{
    struct fake_pod *pod = one_in(sim, 8) ? &sim->pods[sim->head] : any_worker(sim);
    if (!pod || !pod->exists)
        return;
    TRACE(sim, "user: annotates %s to be replaced", pod->name);
    pod->stored.replace = true;
    pod->stored.despite_pause |= one_in(sim, 2);
    pod_changed(sim, pod);
    if (pod->group < 0 || !one_in(sim, 6))
        return;
    sim->reach->feats[FEAT_GIVEN_UP]++;
    FOR_EACH_POD (host, sim) {
        if (host->exists && host->replica == pod->replica) {
            TRACE(sim, "user: runs `replace --now` for %s", host->name);
            host->stored.replace = host->stored.replace_now = host->ever_doomed = true;
            pod_changed(sim, host);
        }
    }
}

static void guard_worker(struct sim *sim)
{
    struct fake_pod *pod = any_worker(sim);
    if (!pod)
        return;
    bool finalizer = one_in(sim, 2);
    TRACE(sim, "user: gives %s %s", pod->name, finalizer ? "a finalizer" : "an admission policy");
    *(finalizer ? &pod->finalizer : &pod->unwritable) = true;
    if (finalizer && one_in(sim, 2))
        pod_delete(sim, pod);
    while (!finalizer && !one_in(sim, 3))
        ask_replacement(sim);
}

static void submit_work(struct sim *sim)
{
    struct fake_pod *pod = any_worker(sim);
    struct fake_node *node = pod ? node_of(sim, pod) : NULL;
    if (node)
        ray_add_work(sim, node, ray_pick_load(sim));
}

static void crash_sidecar(struct sim *sim)
{
    sidecar_stop(sim);
    after(sim, span(sim, 50, one_in(sim, 4) ? 20 * MINUTE : 10 * SECOND), sidecar_start, 0);
}

static void stall_watch(struct sim *sim)
{
    bool of_pods = one_in(sim, 2);
    struct watch *watch = of_pods ? &sim->pod_watch : &sim->spec_watch;
    watch->stalled_until = sim->now + span(sim, SECOND, 5 * MINUTE);
    TRACE(sim, "fault: the watch of %s falls silent", of_pods ? "pods" : "the cluster");
}

static void stop_api(struct sim *sim)
{
    TRACE(sim, "fault: the API server is out of reach");
    sim->api_down_until = sim->now + span(sim, 0, 3 * MINUTE);
    lease_tempt_rival(sim);
    view_interrupt(sim);
}

static void stop_gcs(struct sim *sim)
{
    ray_set_gcs(sim, false);
    after(sim, span(sim, 100, MINUTE), ray_set_gcs, true);
}

static void stop_operator(struct sim *sim)
{
    TRACE(sim, "fault: the operator is down");
    sim->operator_down_until = sim->now + span(sim, SECOND, 5 * MINUTE);
}

static void toggle_quota(struct sim *sim)
{
    *(one_in(sim, 2) ? &sim->quota_full : &sim->hosts_full) ^= true;
    TRACE(sim, "fault: the quota is %s, and the hosts are %s", sim->quota_full ? "full" : "free",
          sim->hosts_full ? "full" : "free");
    pods_schedule(sim);
    operator_wake(sim);
}

static void delete_head(struct sim *sim)
{
    TRACE(sim, "user: deletes the head");
    pod_delete(sim, &sim->pods[sim->head]);
}

static void hinder_moves(struct sim *sim)
{
    int hindrance = sim->movable ? pick(sim, 6) : -1;
    if (hindrance == 0) {
        sim->no_jobs_api ^= true;
        TRACE(sim, "fault: the Jobs API is %s", sim->no_jobs_api ? "away" : "back");
    } else if (hindrance == 1) {
        sim->stores_full ^= true;
        TRACE(sim, "fault: the object stores are %s", sim->stores_full ? "full" : "free");
    } else {
        job_trouble(sim);
        return;
    }
    ray_changes(sim);
}

static const struct {
    void (*happen)(struct sim *sim);
    int weight;
} disturbances[] = {
    {edit_template, 6},    {roll_back, 4},       {restart, 1},          {ask_replacement, 3},
    {edit_setting, 8},     {scale, 6},           {set_bounds, 2},       {apply, 6},
    {rearrange_groups, 4}, {list_by_hand, 5},    {lose_record, 1},      {change_ray_version, 1},
    {suspend, 1},          {write_status, 3},    {edit_pdb, 2},         {hosts_announce, 5},
    {promote, 2},          {trouble_worker, 10}, {submit_work, 10},     {crash_sidecar, 10},
    {stall_watch, 6},      {stop_api, 2},        {stop_gcs, 2},         {stop_operator, 2},
    {toggle_quota, 1},     {delete_head, 1},     {guard_worker, 3},     {apply_present_size, 2},
    {hinder_moves, 12},    {edit_head, 3},       {scale_by_command, 3},
};

static void disturb(struct sim *sim)
{
    int total = 0;
    for (size_t i = 0; i < LENGTH(disturbances); i++)
        total += disturbances[i].weight;
    size_t chosen = 0;
    for (int rest = pick(sim, total); rest >= disturbances[chosen].weight; chosen++)
        rest -= disturbances[chosen].weight;
    sim->disturbances--;
    disturbances[chosen].happen(sim);
}

void users_interfere(struct sim *sim)
{
    if (sim->disturbances > 0 && sim->in_place && one_in(sim, 60))
        disturb_service(sim);
    if (sim->disturbances > 0 && one_in(sim, 10))
        disturb(sim);
}

static void carry_on(struct sim *sim, int unused)
{
    (void)unused;
    sim->calm = sim->disturbances <= 0;
    if (sim->calm) {
        TRACE(sim, "-- faults stop");
        sim->calm_since = sim->now;
        return;
    }
    disturb(sim);
    after(sim, span(sim, 0, one_in(sim, 8) ? 5 * MINUTE : 15 * SECOND), carry_on, 0);
}

static void begin_rollout(struct sim *sim, int unused)
{
    (void)unused;
    static void (*const triggers[])(struct sim *) = {
        edit_template, edit_template, edit_template, restart, ask_replacement, hosts_announce};
    bool serves = sim->movable && one_in(sim, 3); /* with no room to spare */
    bool trains = !serves && moves_allowed(&sim->spec, 0) & MOVE_TRAINING && !one_in(sim, 3);
    FOR_EACH_NODE (node, sim) {
        if (one_in(sim, 3))
            ray_add_work(sim, node, TASKS);
        if (trains && sim->pods[node->pod].group >= 0) {
            ray_add_work(sim, node, TRAINER);
            continue;
        }
        if (serves && sim->pods[node->pod].group >= 0)
            ray_add_work(sim, node, REPLICA);
        while (sim->movable && sim->pods[node->pod].group >= 0 && one_in(sim, 3) == serves)
            ray_add_work(sim, node, ray_pick_load(sim));
    }
    if (serves && one_in(sim, 3))
        break_model(sim, sim->spec.groups);
    else
        triggers[pick(sim, LENGTH(triggers))](sim);
    sim->disturbances = 1 + pick(sim, one_in(sim, 8) ? 20 : 8);
    sim->disturbances += sim->movable ? 3 : 0; /* a move takes longer */
    after(sim, span(sim, 0, 15 * SECOND), carry_on, 0);
}

static void create_pods(struct sim *sim)
{
    struct fake_pod *head = pod_add(sim, POD_HEAD, -1, -1);
    sim->head = head->id;
    pod_start_at_once(sim, head);
    pod_add(sim, POD_OTHER, -1, -1); /* another cluster's */
    FOR_EACH_GROUP (group, &sim->spec) {
        int hosts = sim->hosts[group->id];
        for (int i = 0; i < group->replicas * hosts; i++) {
            struct fake_pod *pod = pod_add(sim, POD_WORKER, group->id, sim->pod_count - i % hosts);
            TRACE(sim, "%s is in %s, on %s", pod->name, pod->stored.group, pod->stored.host);
            pod_start_at_once(sim, pod);
        }
    }
}

void users_begin(struct sim *sim)
{
    sim->autoscaler = one_in(sim, 4) ? 1 + pick(sim, 2) : 0;
    sim->recreates = one_in(sim, 40);
    sim->under_ray_service = !sim->recreates && one_in(sim, 30);
    sim->skewed = one_in(sim, 4);
    sim->hooked = one_in(sim, 2);
    sim->slow_gcs = one_in(sim, 10);
    sim->self_healing = one_in(sim, 10);
    sim->movable = one_in(sim, 3);
    sim->run.checkpoints = !one_in(sim, 6);
    sim->attached = one_in(sim, 6);
    sim->fault_tolerant = one_in(sim, 2);
    sim->hosts_full = one_in(sim, 10);
    sim->fault_odds = 8 << pick(sim, 5);
    for (int id = 0; id < GROUPS; id++)
        sim->hosts[id] = one_in(sim, 6) ? 2 : 1;
    TRACE(sim, "autoscaler %d%s%s%s%s%s%s%s%s", sim->autoscaler,
          sim->fault_tolerant ? ", Redis" : "", sim->hooked ? ", hooks" : "",
          sim->attached ? ", attached" : "", sim->slow_gcs ? ", slow GCS" : "",
          sim->recreates ? ", Recreate" : "", sim->under_ray_service ? ", RayService" : "",
          sim->skewed ? ", skewed clocks" : "", sim->self_healing ? ", self-healing GitOps" : "");

    add_group(sim, 0);
    if (one_in(sim, 4))
        add_group(sim, 1);
    for (int count = pick(sim, 6); count; count--)
        choose_setting(sim);
    while ((sim->autoscaler || sim->movable) && !setting(&sim->spec, 0, SURGE)->value &&
           !one_in(sim, 8))
        choose_setting(sim);
    while (sim->movable && !(moves_allowed(&sim->spec, 0) & MOVE_ACTORS) && !one_in(sim, 12))
        choose_setting(sim);
    groups_changed_by_other(sim);
    sim->in_place = !sim->recreates && !sim->under_ray_service && one_in(sim, 10);
    sim->service = sim->spec;
    TRACE(sim, "%s in place", sim->in_place ? "upgraded" : "not upgraded");
    create_pods(sim);
    sim->pdb = (struct fake_pdb){one_in(sim, 4), pick(sim, 2) - 1,
                                 .stored.spares_unready = one_in(sim, 3)};
    edit_pdb(sim);

    millis installed = span(sim, 2 * SECOND, 5 * MINUTE);
    after(sim, installed, sidecar_start, 0);
    after(sim, installed + span(sim, 0, 10 * SECOND), begin_rollout, 0);
}

void users_remove_obstacles(struct sim *sim)
{
    TRACE(sim, "-- the user removes every obstacle");
    struct spec *spec = users_spec(sim);
    for (int scope = GROUPS; scope >= 0; scope--) {
        for (enum key key = 0; key < KEYS; key++) {
            const struct choice *choice = setting(spec, scope, key);
            bool keeps_head = key == MOVE && scope == GROUPS && !moves_allowed(spec, scope) &&
                              (sim->sidecar.reasons[GROUPS] || setting(spec, scope, HEAD)->value);
            if (choice->invalid || key == PAUSED || key == CANARY || keeps_head ||
                (key == UNAVAILABLE && !choice->value))
                spec->settings[scope][key] = NULL;
        }
    }
    FOR_EACH_GROUP (group, &sim->spec) {
        group->suspended = false;
        if (spec_group(spec, group->id)->template >= GOOD_TEMPLATES)
            set_template(sim, group, 0);
    }
    sim->spec.ray_version = sim->pods[sim->head].ray_version;
    sim->service.options = sim->spec.options;
    users_spec_changed(sim);
    sim->waiting_replicas = sim->run.waiting = 0;
    sim->quota_full = sim->hosts_full = sim->no_jobs_api = sim->stores_full = false;
    if (sim->restart.homeless)
        sim->restart = (struct fake_restart){0};
    FOR_EACH_POD (pod, sim) {
        const struct group_spec *group = spec_group(&sim->spec, pod->group);
        if (pod->finalizer && pod->stored.deletion_timestamp)
            after(sim, 0, pod_stop, pod->id);
        pod->finalizer = pod->unwritable = false;
        bool left_to_user = sim->under_ray_service || sim->recreates;
        if (group && (pod->ray_version != sim->spec.ray_version || pod->adoptable ||
                      pod->stranded || (left_to_user && pod->template != group->template)))
            pod_delete(sim, pod);
    }
    FOR_EACH_NODE (node, sim) {
        node->replica = SERVING;
        for (enum load load = 0; load < LOADS; load++)
            ray_end_work(sim, node, load);
    }
    pods_schedule(sim);
    set_pdb(sim, 0);
    groups_changed_by_other(sim);
}
