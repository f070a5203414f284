/* How the truth reaches the sidecar's world: watches that each lag on their own, and the poll of
 * Ray. The world's structs are filled directly, as parsing would take most of a history's time. */
#include "agent/model/names.h"
#include "tests/sim/sim.h"

static millis watch_lag(struct sim *sim, const struct watch *watch)
{
    return MAX(span(sim, 0, fault(sim) ? 15 * SECOND : 10), watch->stalled_until - sim->now);
}

static void write_number(char text[12], int number)
{
    int length = 1;
    for (int rest = number; rest >= 10; rest /= 10)
        length++;
    for (text[length] = '\0'; length--; number /= 10)
        text[length] = (char)('0' + number % 10);
}

/* ---- The RayCluster ---- */

json_t *annotations_of(const struct sim *sim, const struct spec *spec)
{
    json_t *annotations = json_object();
    char name[48];
    for (int scope = 0; scope <= GROUPS; scope++) {
        for (enum key key = 0; key < KEYS; key++) {
            if (!spec->settings[scope][key])
                continue;
            FORMAT(name, "%s%s" KEY_PREFIX "%s", scope < GROUPS ? group_names[scope] : "",
                   scope < GROUPS ? "." : "", key_name(key));
            json_object_set_new(annotations, name, json_string(spec->settings[scope][key]->text));
        }
    }
    for (int id = 0; id < GROUPS; id++) {
        FORMAT(name, "%s." KEY_PREFIX "promoted", group_names[id]);
        if (spec->promoted[id])
            json_object_set_new(annotations, name,
                                json_string(template_revision(spec->promoted[id] - 1).hash));
    }
    if (sim->in_place)
        json_object_set_new(annotations, KEY_UPGRADE, json_string(IN_PLACE));
    if (spec->restart_at)
        json_object_set_new(annotations, KEY_PREFIX "restart-at",
                            json_string(format_instant(spec->restart_at).text));
    return annotations;
}

static void show_annotations(struct sim *sim, const struct spec *spec)
{
    struct view *view = &sim->view;
    struct cluster *cluster = &view->cluster;
    if (!cluster->annotations || spec->restart_at != view->spec.restart_at ||
        memcmp(spec->promoted, view->spec.promoted, sizeof spec->promoted) != 0 ||
        memcmp(spec->settings, view->spec.settings, sizeof spec->settings) != 0) {
        json_decref(cluster->annotations);
        cluster->annotations = annotations_of(sim, spec);
    } else if (same(spec->record, view->spec.record)) {
        return;
    }
    cluster_set_record(cluster, spec->record);
}

static struct group show_group(struct sim *sim, const struct group_spec *spec, int ray_version)
{
    const struct group *before = cluster_group(&sim->view.cluster, group_names[spec->id]);
    struct group group = {
        .name = (char *)group_names[spec->id],
        .replicas = spec->replicas,
        .min_replicas = spec->min,
        .max_replicas = spec->max,
        .hosts = sim->hosts[spec->id],
        .suspended = spec->suspended,
        .applied_at = spec->applied_at,
        .min_applied_at = spec->min_applied_at,
        .revision = template_revision(spec->template),
        .revision_seen_at = sidecar_clock(sim),
        .image = 1 + (uint32_t)ray_version,
        .listed = spec->listed_count ? json_array() : NULL,
        .misplaced_key = "",
    };
    if (before && same(before->revision.hash, group.revision.hash))
        group.revision_seen_at = before->revision_seen_at;
    for (int i = 0; i < spec->listed_count; i++)
        json_array_append_new(group.listed, json_string(sim->pods[spec->listed[i]].name));
    return group;
}

static void show_spec(struct sim *sim, const struct spec *spec)
{
    struct view *view = &sim->view;
    struct group groups[GROUPS] = {0};
    for (int i = 0; i < spec->group_count; i++)
        groups[i] = show_group(sim, &spec->groups[i], spec->ray_version);
    FOR_EACH (group, view->cluster.groups)
        json_decref(group->listed);
    memcpy(view->groups, groups, sizeof groups);
    show_annotations(sim, spec);
    json_decref(view->cluster.spec);
    write_number(view->version_text, spec->version);
    view->spec = *spec;
    FOR_EACH_POD (pod, sim)
        pod->forcible |= pod->group >= 0 && setting(spec, pod->group, FORCE)->value;
    view->cluster = (struct cluster){
        .object = {CLUSTER, "cluster", view->version_text},
        .suspended = spec->suspended,
        .autoscaled = sim->autoscaler,
        .recreates = sim->recreates,
        .fault_tolerant = sim->fault_tolerant,
        .under_ray_service = sim->under_ray_service || sim->in_place,
        .left_to_service = sim->under_ray_service,
        .service = SERVICE,
        .spec = sim->in_place ? spec_as_json(spec, true) : NULL,
        .ray_version = (char *)ray_versions[spec->ray_version],
        .head_revision = template_revision(spec->head_template),
        .annotations = view->cluster.annotations,
        .record = view->cluster.record,
        .groups = {view->groups, (size_t)spec->group_count},
        .groups_written_at = spec->written_at,
        .groups_applier = -1,
        .groups_claim = spec->claimed ? 1 : -1,
    };
    view->cluster_slot = &view->cluster.object;
    view->world.clusters.objects.items = &view->cluster_slot;
    view->world.clusters.objects.count = 1;
    TRACE(sim, "watch: cluster v%d", spec->version);
    sidecar_wake(sim);
}

static void deliver_spec(struct sim *sim, int unused)
{
    (void)unused;
    struct watch *watch = &sim->spec_watch;
    show_spec(sim, &sim->spec_news[watch->first++ % WATCH_LENGTH]);
    if (watch->first != watch->end)
        within(sim, watch_lag(sim, watch), deliver_spec);
}

void watch_spec(struct sim *sim)
{
    struct watch *watch = &sim->spec_watch;
    if (!sim->view.world.clusters.synced)
        return;
    if (watch->end - watch->first == WATCH_LENGTH)
        deliver_spec(sim, 0);
    if (watch->first == watch->end)
        within(sim, watch_lag(sim, watch), deliver_spec);
    sim->spec_news[watch->end++ % WATCH_LENGTH] = sim->spec;
}

void view_list_spec(struct sim *sim, int unused)
{
    (void)unused;
    show_spec(sim, &sim->spec);
    sim->view.world.clusters.synced = true;
    *sim->view.world.clusters.last_error.message = '\0';
}

/* ---- Pods ---- */

static struct pod_news news_of(const struct sim *sim, const struct fake_pod *pod)
{
    struct pod_news news = {sim->now, pod->id, pod->version, pod->exists, pod->stored};
    memcpy(news.stamp, pod->stamp, sizeof news.stamp);
    return news;
}

static void show_pod(struct sim *sim, const struct pod_news *news)
{
    struct table *table = &sim->view.world.pods;
    struct object **slots = table->objects.items = sim->view.pod_slots;
    struct pod_news *shown = &sim->view.pods[news->id];
    struct fake_pod *pod = &sim->pods[news->id];
    bool existed = shown->exists;
    pod->forcible |= pod->group >= 0 && setting(&sim->view.spec, pod->group, FORCE)->value;
    *shown = *news;
    shown->pod.revision_annotation = shown->stamp;
    shown->pod.object.version = shown->version_text;
    write_number(shown->version_text, news->version);
    sidecar_wake(sim);
    if (existed == news->exists)
        return;

    TRACE(sim, "watch: %s %s", news->pod.object.name, existed ? "is gone" : "exists");
    size_t at = 0;
    while (at < table->objects.count && strcmp(slots[at]->name, news->pod.object.name) < 0)
        at++;
    if (existed) {
        memmove(slots + at, slots + at + 1, (--table->objects.count - at) * sizeof *slots);
        table->shrunk_at = sidecar_clock(sim);
    } else {
        memmove(slots + at + 1, slots + at, (table->objects.count++ - at) * sizeof *slots);
        slots[at] = &shown->pod.object;
    }
}

static void deliver_pod(struct sim *sim, int unused)
{
    (void)unused;
    struct watch *watch = &sim->pod_watch;
    show_pod(sim, &sim->pod_news[watch->first++ % WATCH_LENGTH]);
    if (watch->first != watch->end)
        within(sim, watch_lag(sim, watch), deliver_pod);
}

void watch_pod(struct sim *sim, const struct fake_pod *pod)
{
    struct watch *watch = &sim->pod_watch;
    if (!sim->view.world.pods.synced)
        return;
    if (watch->end - watch->first == WATCH_LENGTH)
        deliver_pod(sim, 0);
    if (watch->first == watch->end)
        within(sim, watch_lag(sim, watch), deliver_pod);
    sim->pod_news[watch->end++ % WATCH_LENGTH] = news_of(sim, pod);
}

void view_list_pods(struct sim *sim, int unused)
{
    (void)unused;
    struct table *table = &sim->view.world.pods;
    FOR_EACH_POD (pod, sim) {
        struct pod_news news = news_of(sim, pod);
        if (pod->stored.role != POD_OTHER)
            show_pod(sim, &news);
    }
    table->synced = true;
    table->shrunk_at = sidecar_clock(sim);
    *table->last_error.message = '\0';
}

void view_relist_pods(struct sim *sim)
{
    cancel(sim, deliver_pod);
    sim->pod_watch = (struct watch){0};
    within(sim, span(sim, 1, 10), view_list_pods);
}

millis view_pods_at(const struct sim *sim)
{
    const struct watch *watch = &sim->pod_watch;
    return watch->first == watch->end ? sim->now : sim->pod_news[watch->first % WATCH_LENGTH].at;
}

/* ---- The PodDisruptionBudget and notices ---- */

void view_list_others(struct sim *sim, int unused)
{
    (void)unused;
    struct view *view = &sim->view;
    json_t *selector = view->pdb.selector;
    if (sim->pdb.exists && !selector)
        selector = sim->pdb.group < 0
                       ? json_pack("{s{ss}}", "matchLabels", LABEL_NODE_TYPE, "worker")
                       : json_pack("{s{ss ss}}", "matchLabels", LABEL_CLUSTER, CLUSTER,
                                   "ray.io/group", group_names[0]);
    view->pdb = sim->pdb.stored;
    view->pdb.object.name = "budget";
    view->pdb.selector = selector;
    view->guard = (struct pdb){{CLUSTER GUARD_SUFFIX, .version = view->guard_version},
                               .min_available = sim->guard.min_available};
    memcpy(view->guard.owner, sim->guard.owner, sizeof view->guard.owner);
    write_number(view->guard_version, sim->guard.version);
    view->pdb_slots[0] = &view->pdb.object;
    view->pdb_slots[sim->pdb.exists] = &view->guard.object;
    view->world.pdbs.objects.items = view->pdb_slots;
    view->world.pdbs.objects.count = (size_t)sim->pdb.exists + (*sim->guard.owner != 0);
    view->world.pdbs.synced = view->world.notices.synced = true;
    *view->world.pdbs.last_error.message = '\0';

    size_t count = 0;
    for (int host = 0; host < HOSTS; host++) {
        const struct fake_host *machine = &sim->machines[host];
        write_number(view->notice_versions[host], machine->version);
        view->notices[host] =
            (struct notice){{(char *)host_names[host], .version = view->notice_versions[host]},
                            machine->sign,
                            machine->since};
        if (machine->sign)
            view->notice_slots[count++] = &view->notices[host].object;
    }
    view->world.notices.objects.items = view->notice_slots;
    view->world.notices.objects.count = count;
    sidecar_wake(sim);
}

void watch_others(struct sim *sim)
{
    if (sim->view.world.pdbs.synced)
        within(sim, watch_lag(sim, &(struct watch){0}), view_list_others);
}

/* ---- All watches ---- */

static void drop_watches(struct sim *sim)
{
    handler *const handlers[] = {deliver_spec,   deliver_pod,      view_list_spec,
                                 view_list_pods, view_list_others, view_list_service};
    for (size_t i = 0; i < LENGTH(handlers); i++)
        cancel(sim, handlers[i]);
    sim->spec_watch = sim->pod_watch = (struct watch){0};
}

void view_interrupt(struct sim *sim)
{
    struct world *world = &sim->view.world;
    struct table *tables[] = {&world->clusters, &world->pods, &world->pdbs, &world->ray_services};
    handler *const lists[] = {view_list_spec, view_list_pods, view_list_others, view_list_service};
    millis outage = MAX(0, sim->api_down_until - sim->now);
    drop_watches(sim);
    world->notices.synced = false;
    for (size_t i = 0; sim->sidecar.running && i < LENGTH(tables) - !sim->in_place; i++) {
        tables[i]->synced = false;
        if (outage)
            fail(&tables[i]->last_error, "the API server does not answer");
        after(sim, outage + span(sim, 1, outage || fault(sim) ? 10 * SECOND : 10), lists[i], 0);
    }
}

static handler deliver_poll;

void view_clear(struct sim *sim)
{
    struct view *view = &sim->view;
    drop_watches(sim);
    FOR_EACH (group, view->cluster.groups)
        json_decref(group->listed);
    json_decref(view->cluster.annotations);
    json_decref(view->cluster.record);
    json_decref(view->cluster.spec);
    ray_service_kind.clear(&view->service);
    view->service = (struct ray_service){0};
    json_decref(view->pdb.selector);
    cancel(sim, deliver_poll);
    ray_nodes_clear(&view->polled);
    ray_nodes_clear(&view->world.ray.nodes);
    report_clear(&view->world.report);
    json_decref(view->world.failed_writes);
    view->polling = false;
    view->world = (struct world){0};
    view->cluster = (struct cluster){0};
    view->pdb = (struct pdb){0};
    view->nodes_at = view->asked_at = 0;
    for (int id = 0; id < sim->pod_count; id++)
        view->pods[id].exists = false;
}

/* ---- Ray ---- */

static void deliver_poll(struct sim *sim, int unused)
{
    (void)unused;
    struct view *view = &sim->view;
    struct ray *ray = &view->world.ray;
    view->polling = false;
    ray->polled_at = view->asked_at;
    ray->poll_took = sim->now - view->asked_at;
    ray->has_actors = view->polled_actors;
    sim->sidecar.next_poll = sim->now + SECOND; /* until a plan says otherwise */
    if (ray->poll_took)
        within(sim, 0, sidecar_reconcile);
    if (!view->polled.count) {
        ray->seen_at = 0;
        fail(&ray->last_error, "GCS does not answer");
        return;
    }
    FORMAT(ray->version, "%s", ray_versions[sim->pods[sim->head].ray_version]);
    *ray->last_error.message = '\0';
    view->nodes_at = view->asked_at;
    ray_take_nodes(ray, &view->polled, view->asked_at - sim->sidecar.lag);
}

bool view_ask_ray(struct sim *sim)
{
    struct view *view = &sim->view;
    view->asked_at = sim->now;
    view->polling = true;
    view->polled_actors = sim->gcs_up && sim->sidecar.wants_actors;
    sim->sidecar.ray_changed = false;
    if (sim->gcs_up)
        gcs_list(sim, &view->polled, NULL, view->polled_actors);
    if (sim->slow_gcs)
        after(sim, 4 * SECOND, deliver_poll, 0);
    else
        deliver_poll(sim, 0);
    return !sim->slow_gcs;
}
