#include "agent/controller/watcher.h"

#define LOOKING_TIME (3 * SECOND)
#define RECOVERY_TIME (2 * SECOND)

static void watch_ray_service(uv_timer_t *timer)
{
    struct watcher *watcher = timer->data;
    const struct cluster *cluster = world_cluster(&watcher->context->world);
    AUTO(text) by_name = text_of("metadata.name=%s", cluster ? cluster->service : "");
    if (cluster)
        reflector_start(&watcher->reflectors[WATCH_RAY_SERVICE], "fieldSelector", by_name.data);
}

/* Only the RayService itself can say that it now asks for an upgrade in place. So raywarden keeps
 * trying to read it, though it needs that right only once it does. */
static void follow_ray_service(struct watcher *watcher)
{
    struct reflector *reflector = &watcher->reflectors[WATCH_RAY_SERVICE];
    const struct cluster *cluster = world_cluster(&watcher->context->world);
    if (!cluster || !*cluster->service)
        return;
    reflector->optional = cluster->left_to_service;
    if (!reflector->started) /* no request may begin inside libcurl's callback for another */
        uv_timer_start(&watcher->timer, watch_ray_service, 0, 0);
}

static void on_change(struct reflector *reflector)
{
    struct watcher *watcher = reflector->owner;
    struct context *context = watcher->context;
    const struct table *clusters = &context->world.clusters;
    if (watcher->was_failing && clusters->synced) {
        watcher->recovered_at = uptime(&context->client);
        for (size_t i = 0; i < WATCH_COUNT; i++)
            reflector_hurry(&watcher->reflectors[i]);
    }
    watcher->was_failing = failed(&clusters->last_error);
    follow_ray_service(watcher);
    context->wake(context);
}

static void watch_cluster(struct watcher *watcher, const char *name)
{
    struct reflector *reflectors = watcher->reflectors;
    watcher->cluster = duplicate(name);
    AUTO(text) by_name = text_of("metadata.name=%s", name);
    AUTO(text) by_label = text_of(LABEL_CLUSTER "=%s", name);

    /* A Role that names the cluster allows list and watch only with this selector. */
    reflector_start(&reflectors[WATCH_CLUSTER], "fieldSelector", by_name.data);
    reflector_start(&reflectors[WATCH_PODS], "labelSelector", by_label.data);
    text_add(&by_label, "," LABEL_NODE_TYPE "=head");
    reflector_start(&reflectors[WATCH_SERVICES], "labelSelector", by_label.data);
    reflector_start(&reflectors[WATCH_PDBS], NULL, NULL);
    if (watcher->context->options->node_notices)
        reflector_start(&reflectors[WATCH_NODES], NULL, NULL);
}

static void look_up_own_pod(uv_timer_t *timer)
{
    struct watcher *watcher = timer->data;
    kube_send(&watcher->context->kube, &watcher->lookup,
              &(struct kube_request){"get", &pods, watcher->context->options->pod, .brief = true});
}

static void on_own_pod(struct kube_call *call)
{
    struct watcher *watcher = call->owner;
    struct context *context = watcher->context;
    struct error *trouble = &context->world.clusters.last_error;
    const char *name = json_label(call->answer, LABEL_CLUSTER);
    if (!failed(&call->error) && !*name)
        kube_call_fail(call, "raywarden's pod has no label " LABEL_CLUSTER "; set --cluster");

    if (failed(&call->error)) {
        if (!same(trouble->message, call->error.message))
            LOG(&context->log, "warning", "cluster not found", "error", call->error.message);
        *trouble = context->world.services.last_error = call->error;
        millis delay = kube_back_off(call, &watcher->backoff, 8 * SECOND);
        uv_timer_start(&watcher->timer, look_up_own_pod, (uint64_t)delay, 0);
    } else {
        watch_cluster(watcher, name);
    }
    context->wake(context);
}

void watcher_start(struct watcher *watcher, struct context *context)
{
    struct world *world = &context->world;
    const struct resource *const resources[] = {&rayclusters, &pods,       &services,
                                                &pdbs,        &kube_nodes, &rayservices};
    struct table *const tables[] = {&world->clusters, &world->pods,    &world->services,
                                    &world->pdbs,     &world->notices, &world->ray_services};
    *watcher = (struct watcher){.context = context,
                                .started_at = uptime(&context->client),
                                .lookup = {.owner = watcher, .on_done = on_own_pod}};
    for (size_t i = 0; i < WATCH_COUNT; i++)
        watcher->reflectors[i] = (struct reflector){&context->kube, &context->log, resources[i],
                                                    tables[i],      watcher,       on_change};
    timer_init(&watcher->timer, &context->client, watcher);
    if (context->options->cluster)
        watch_cluster(watcher, context->options->cluster);
    else
        look_up_own_pod(&watcher->timer);
}

void watcher_stop(struct watcher *watcher)
{
    for (size_t i = 0; i < WATCH_COUNT; i++)
        reflector_stop(&watcher->reflectors[i]);
    http_call_clear(&watcher->lookup.http);
    uv_close((uv_handle_t *)&watcher->timer, NULL);
    free(watcher->cluster);
}

bool watcher_has_looked(const struct watcher *watcher)
{
    bool looked = true;
    EACH (reflector, watcher->reflectors)
        if (reflector->started || reflector == &watcher->reflectors[WATCH_CLUSTER])
            looked &= reflector->table->synced || failed(&reflector->table->last_error);
    return looked || uptime(&watcher->context->client) >= watcher->started_at + LOOKING_TIME;
}

bool watcher_is_recovering(const struct watcher *watcher)
{
    return watcher->recovered_at && !watcher_is_well(watcher, &(struct error){0}) &&
           uptime(&watcher->context->client) < watcher->recovered_at + RECOVERY_TIME;
}

bool watcher_is_well(const struct watcher *watcher, struct error *error)
{
    const struct world *world = &watcher->context->world;
    for (size_t i = 0; i < WATCH_COUNT; i++)
        if (failed(&watcher->reflectors[i].table->last_error) && !watcher->reflectors[i].optional)
            return fail(error, "%s", watcher->reflectors[i].table->last_error.message);
    if (world_cluster(world))
        return true;
    if (!world->clusters.synced)
        return fail(error, "the API server has not answered yet");
    return fail(error, "there is no RayCluster \"%s\" in \"%s\"", watcher->cluster,
                watcher->context->kube.namespace);
}

void watcher_add_metrics(const struct watcher *watcher, struct text *page)
{
    struct family family = begin_family(page, "watch_age_seconds",
                                        "Time since the API server last sent anything on a watch.");
    EACH (reflector, watcher->reflectors)
        if (reflector->started && (!reflector->optional || reflector->table->synced))
            SAMPLE(family,
                   (double)(uptime(&watcher->context->client) - reflector->heard_at) / SECOND,
                   "resource", reflector->resource->name);
}
