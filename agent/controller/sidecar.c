#include "agent/controller/sidecar.h"

#include "agent/controller/announcer.h"
#include "agent/controller/reporter.h"
#include "agent/controller/routes.h"
#include "agent/controller/sender.h"
#include "agent/controller/watcher.h"
#include "agent/io/system.h"
#include "agent/ray/poller.h"
#include "agent/ray/prober.h"
#include "status/outlook.h"
#include "version.h"

/* How often it reconciles at the least. */
#define RESYNC_PERIOD (5 * SECOND)

/* How long it may take, after SIGTERM, to say so in the status. */
#define FAREWELL_TIME (3 * SECOND)

/* How long it keeps the outlook up to date after a request for /work. */
#define OUTLOOK_TIME (2 * SECOND)

/* Enough for both loops, each watch and check, and the kubelet. With very few, libuv aborts. */
#define FEWEST_DESCRIPTORS 48

struct sidecar {
    struct context context; /* first, so that wake() can find the rest */
    struct routes routes;
    struct watcher watcher;
    struct prober prober;
    struct gcs_poller poller;
    struct sender sender;
    struct reporter reporter;
    struct announcer announcer;

    uv_timer_t timer;
    uv_signal_t signals[2];
    uv_async_t bell;
    millis calm_until; /* no reconcile before this; these three are by the loop's clock */
    millis outlook_until;
    millis exit_at;
    bool status_waits;              /* for an action to end */
    char head_ip[INET6_ADDRSTRLEN]; /* which an attached raywarden follows */
};

static void reconcile(uv_timer_t *timer);

static void schedule(struct sidecar *sidecar, millis delay)
{
    delay = MAX(0, MAX(delay, sidecar->calm_until - uptime(&sidecar->context.client)));
    if (!uv_is_active((uv_handle_t *)&sidecar->timer) ||
        (millis)uv_timer_get_due_in(&sidecar->timer) > delay)
        uv_timer_start(&sidecar->timer, reconcile, (uint64_t)delay, 0);
}

static void wake(struct context *context)
{
    schedule((struct sidecar *)context, 0);
}

/* ---- Observe ---- */

static void on_check_change(void *owner, enum check_id id)
{
    struct context *context = owner;
    const struct check *check = &context->health.checks[id];
    bool bad = check_is_troubled(check);
    if (id != CHECK_KUBE_API) /* its causes are logged where they arise */
        LOG(&context->log, bad && context->health.started ? "warning" : "info", "check", "name",
            check_kinds[id].name, "state", check_state_name(check->state), "cause",
            check->cause.message);
    wake(context);
}

static void on_poll(void *context)
{
    wake(context);
}

static bool is_outlook_wanted(const struct sidecar *sidecar)
{
    return uptime(&sidecar->context.client) < sidecar->outlook_until;
}

static void on_bell(uv_async_t *bell)
{
    struct sidecar *sidecar = bell->data;
    if (!is_outlook_wanted(sidecar))
        wake(&sidecar->context);
    sidecar->outlook_until = uptime(&sidecar->context.client) + OUTLOOK_TIME;
}

static void aim_checks(struct sidecar *sidecar)
{
    struct context *context = &sidecar->context;
    const struct world *world = &context->world;
    struct head_facts facts = head_facts_of(world);
    struct target targets[CHECK_COUNT];
    facts.tls |= context->ray.tls;
    facts.attached = context->options->lease;
    if (facts.attached && facts.pod_ip && !same(facts.pod_ip, sidecar->head_ip)) {
        FORMAT(sidecar->head_ip, "%s", facts.pod_ip);
        context->ray.host = sidecar->head_ip;
        context->health.started = false;
    }
    for (enum check_id id = 0; id < CHECK_KUBE_API; id++)
        targets[id] = world_is_bystander(world)
                          ? (struct target){.off = "this pod is not a Ray head"}
                          : target_of(id, &facts);
    context->ray.gcs_port = targets[CHECK_GCS].port;
    prober_aim(&sidecar->prober, targets);
}

static void check_kube_api(struct sidecar *sidecar)
{
    const struct writes *writes = &sidecar->context.warden.writes;
    const struct setback *obstacle =
        writes_obstacle(writes, false) ?: writes_obstacle(writes, true);
    struct error trouble = sidecar->context.events.denial;
    if (obstacle && obstacle->denied)
        trouble = obstacle->error;
    if (sidecar->reporter.denied)
        trouble = sidecar->reporter.error;
    if (failed(&sidecar->sender.lease_error))
        trouble = sidecar->sender.lease_error;
    watcher_is_well(&sidecar->watcher, &trouble);
    sidecar->context.health.checks[CHECK_KUBE_API].has_passed = false; /* it has no probation */
    prober_record(&sidecar->prober, CHECK_KUBE_API, failed(&trouble) ? FINDING_BAD : FINDING_GOOD,
                  trouble.message);
}

static void ask_ray(struct sidecar *sidecar, const struct plan *plan, millis now)
{
    const struct world *world = &sidecar->context.world;
    bool head_well = sidecar->context.health.checks[CHECK_RAYLET].state == STATE_PASSING;
    bool asked = is_outlook_wanted(sidecar);
    millis due_in = plan_next_poll(plan, &world->ray, asked || !head_well) - world->uptime;
    if (gcs_poller_is_busy(&sidecar->poller) || !sidecar->context.ray.gcs_port)
        return;
    if (due_in > 0)
        schedule(sidecar, due_in);
    else
        gcs_poll(&sidecar->poller, asked || plan_needs_actors(plan), now);
}

/* ---- Act and tell ---- */

static enum licence find_licence(const struct sidecar *sidecar)
{
    if (!sidecar->prober.aimed || watcher_is_recovering(&sidecar->watcher))
        return LICENCE_PLAN;
    bool status_first = sidecar->status_waits || reporter_is_busy(&sidecar->reporter);
    return status_first || sidecar->exit_at ? LICENCE_RAY : LICENCE_WRITE;
}

/* The status and the actions both write the cluster on the condition that it has not changed, so
 * they take turns. The status does not wait for an action that hangs. */
static void write_status(struct sidecar *sidecar, const struct conditions *conditions)
{
    struct writes *writes = &sidecar->context.warden.writes;
    sidecar->status_waits =
        writes_are_busy(writes) && sidecar->context.world.uptime <= writes->began_at + SECOND / 2;
    if (!sidecar->status_waits && !reporter_is_busy(&sidecar->reporter))
        reporter_run(&sidecar->reporter, conditions);
}

static void follow_plan(struct sidecar *sidecar, const struct plan *plan, enum licence licence)
{
    struct context *context = &sidecar->context;
    AUTO(conditions) conditions = {0};
    conditions_make(&conditions, &context->world, &context->health, plan,
                    warden_obstacle(&context->warden));
    announce_journal(context);
    announcer_run(&sidecar->announcer, plan, &conditions, sidecar->reporter.lacks);
    if (!context->options->dry_run) {
        write_status(sidecar, &conditions);
        if (plan->actions.count && licence < LICENCE_WRITE &&
            find_licence(sidecar) == LICENCE_WRITE)
            wake(context);
        if (plan->actions.count || sidecar->reporter.behind || sidecar->status_waits)
            schedule(sidecar, SECOND / 4);
    }
}

static void follow_role(struct sidecar *sidecar)
{
    announce_role(&sidecar->context);
    sidecar->reporter.behind = false;
    if (sidecar->context.warden.role == ROLE_ACTING)
        reflector_relist(&sidecar->watcher.reflectors[WATCH_PODS]);
}

static void post_bulletin(struct sidecar *sidecar, const struct plan *plan)
{
    const struct context *context = &sidecar->context;
    const struct ray *ray = &context->world.ray;
    struct bulletin bulletin = {context->health, .waiting = waiting_workers(plan, ray),
                                .seen_at = ray->polled_at};
    if (is_outlook_wanted(sidecar) && (ray->has_actors || failed(&ray->last_error)))
        bulletin.outlook = outlook_make(plan);
    metrics_add_counts(&bulletin.metrics, &context->kube.counts, &context->warden.journal,
                       &context->warden.losses);
    watcher_add_metrics(&sidecar->watcher, &bulletin.metrics);
    metrics_add_plan(&bulletin.metrics, plan);
    routes_post(&sidecar->routes, &bulletin);
}

static bool may_exit(struct sidecar *sidecar)
{
    bool said_all = !sidecar->reporter.behind && !sidecar->context.events.sending &&
                    !writes_are_busy(&sidecar->context.warden.writes);
    return (said_all && lease_resign(&sidecar->context.warden.lease)) ||
           !sidecar->context.world.clusters.synced ||
           uptime(&sidecar->context.client) >= sidecar->exit_at;
}

static void reconcile(uv_timer_t *timer)
{
    struct sidecar *sidecar = timer->data;
    struct context *context = &sidecar->context;
    struct world *world = &context->world;
    millis began = thread_cpu_time();
    millis now = kube_now(&context->kube);
    world->uptime = uptime(&context->client);
    world->clock_jumped_at = context->kube.clock_jumped_at;

    health_follow_world(&context->health, world, now);
    /* An attached raywarden has no idea where the head is until it has listed the pods. */
    if (sidecar->prober.aimed ||
        (context->options->lease ? world->pods.synced : watcher_has_looked(&sidecar->watcher))) {
        aim_checks(sidecar);
        check_kube_api(sidecar);
    }
    AUTO(plan) plan = {0};
    enum licence licence = find_licence(sidecar);
    struct step_report step = cluster_step(&context->warden, &plan, licence, now);
    if (step.new_role)
        follow_role(sidecar);
    if (step.acted)
        follow_plan(sidecar, &plan, licence);
    if (sidecar->prober.aimed)
        ask_ray(sidecar, &plan, now);
    announce_journal(context);
    events_flush(&context->events);
    post_bulletin(sidecar, &plan);
    if (sidecar->exit_at && may_exit(sidecar))
        uv_stop(timer->loop);
    sender_send(&sidecar->sender);

    /* However many pods there are and however fast they change, reconciling takes a tenth of a
     * core. The time that passed would also count a wait for that core, which can be seconds. */
    sidecar->calm_until = uptime(&context->client) + 10 * (thread_cpu_time() - began);
    bool waiting =
        !sidecar->prober.aimed || sidecar->exit_at || watcher_is_recovering(&sidecar->watcher);
    schedule(sidecar, waiting ? SECOND / 10 : RESYNC_PERIOD);
}

/* ---- Start and stop ---- */

static void on_signal(uv_signal_t *signal, UNUSED int number)
{
    struct sidecar *sidecar = signal->data;
    LOG(&sidecar->context.log, "info", "stopping");
    sidecar->context.health.stopping = true;
    sidecar->reporter.behind = sidecar->context.warden.role == ROLE_ACTING &&
                               !sidecar->context.options->dry_run &&
                               !world_is_bystander(&sidecar->context.world);
    sidecar->exit_at = uptime(&sidecar->context.client) + (sidecar->exit_at ? 0 : FAREWELL_TIME);
    wake(&sidecar->context);
}

static void start(struct sidecar *sidecar, const struct sidecar_options *options)
{
    struct context *context = &sidecar->context;
    context->options = options;
    context->log.json = same(options->log_format, "json");
    context->kube = (struct kube){&context->client, options->kube_url, options->kube_token_file,
                                  options->kube_ca_file, .namespace = options->namespace};
    context->events =
        (struct events){&context->kube, &context->log, &context->world, .muted = options->dry_run};
    context->wake = wake;
    world_init(&context->world, options->pod && !options->lease ? options->pod : "");
    context->world.lease = options->lease;
    context->world.notices.context = options->signs;
    warden_init(&context->warden, &context->world, options->dry_run, random_number());
    context->warden.lease = (struct lease){options->lease, options->pod};
    health_follow_world(&context->health, &context->world, 0);
    ray_access_init(&context->ray, &context->client, options->ray_host);

    timer_init(&sidecar->timer, &context->client, sidecar);
    uv_async_init(&context->client.loop, &sidecar->bell, on_bell);
    sidecar->bell.data = sidecar;
    EACH (signal, sidecar->signals) {
        uv_signal_init(&context->client.loop, signal);
        signal->data = sidecar;
        uv_signal_start(signal, on_signal, signal == sidecar->signals ? SIGTERM : SIGINT);
    }

    sidecar->prober = (struct prober){&context->ray, &context->world.ray, &context->health,
                                      .owner = context, .on_change = on_check_change};
    sidecar->poller = (struct gcs_poller){&context->ray, &context->world.ray, CHECK_PATIENCE,
                                          sidecar, .on_done = on_poll};
    sidecar->announcer.context = context;
    prober_start(&sidecar->prober);
    sender_start(&sidecar->sender, context);
    reporter_start(&sidecar->reporter, context);
    watcher_start(&sidecar->watcher, context);
    wake(context);
}

static void stop(struct sidecar *sidecar)
{
    watcher_stop(&sidecar->watcher);
    reporter_stop(&sidecar->reporter);
    sender_stop(&sidecar->sender);
    warden_clear(&sidecar->context.warden);
    prober_stop(&sidecar->prober);
    gcs_poller_clear(&sidecar->poller);
    announcer_clear(&sidecar->announcer);
    events_clear(&sidecar->context.events);
    world_clear(&sidecar->context.world);
    uv_close((uv_handle_t *)&sidecar->timer, NULL);
    uv_close((uv_handle_t *)&sidecar->bell, NULL);
    EACH (signal, sidecar->signals)
        uv_close((uv_handle_t *)signal, NULL);
    http_client_stop(&sidecar->context.client);
}

bool sidecar_run(const struct sidecar_options *options, struct error *error)
{
    AUTO_FREE struct sidecar *sidecar = allocate(sizeof *sidecar);
    if (descriptor_limit() < FEWEST_DESCRIPTORS)
        return fail(error, "the limit on open files must be at least %d", FEWEST_DESCRIPTORS);
    if (!http_client_start(&sidecar->context.client, error))
        return false;
    start(sidecar, options);

    bool listening = routes_start(&sidecar->routes, options->listen, &sidecar->context.health,
                                  &sidecar->bell, error);
    if (listening) {
        LOG(&sidecar->context.log, "info", "started", "version", RAYWARDEN_VERSION, "namespace",
            options->namespace, "listen", options->listen, "dry-run",
            options->dry_run ? "true" : "");
        uv_run(&sidecar->context.client.loop, UV_RUN_DEFAULT);
        routes_stop(&sidecar->routes);
    }
    stop(sidecar);
    return listening;
}
