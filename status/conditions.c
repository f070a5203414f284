#include "status/conditions.h"

#include "status/work.h"

/* How many pods a message names before it only counts the rest. */
#define MAX_NAMED 5

/* How long Ray takes to start in a running container, at most, on a healthy worker. */
#define USUAL_JOIN_TIME (30 * SECOND)

static void set(struct condition *condition, const char *status, const char *reason, bool alarming)
{
    condition->status = status;
    condition->reason = reason;
    condition->alarming = alarming;
}

static void add_causes(struct text *message, const struct health *health, bool blocking)
{
    for (enum check_id id = 0; id < CHECK_COUNT; id++) {
        const struct check *check = &health->checks[id];
        if (check_is_troubled(check) && check_blocks(check) == blocking)
            text_join(message, "; ", "%s%s: %s", check_kinds[id].name,
                      check->state == STATE_UNKNOWN ? " unknown" : "", check->cause.message);
    }
}

/* A notice is no fault of the head's, so its status stays. */
static void describe_notice(struct condition *condition, const struct plan *plan)
{
    const struct worker *head = &plan->head;
    const char *jobs = plan->world->ray.jobs;
    millis ends_at = notice_deadline(head->notice, plan->now);
    set(condition, "True", "NodeEnding", true);
    text_printf(&condition->message, "the head's node %s has the sign %s", head->pod->host,
                head->notice->sign->name);
    if (ends_at && ends_at != DISTANT_DEADLINE)
        text_printf(&condition->message, ", and ends by %s", format_instant(ends_at).text);
    if (*jobs || head->pod->guard)
        text_printf(&condition->message, "; at risk: %s", *jobs ? jobs : guard_words(GUARD_JOBS));
}

static void describe_head(struct condition *condition, const struct world *world,
                          const struct health *health, const struct plan *plan)
{
    if (!health_is_known(health))
        return;
    enum head_state state = health_state(health);
    set(condition, state == HEAD_READY || state == HEAD_DEGRADED ? "True" : "False",
        head_state_name(state), state == HEAD_DEGRADED || state == HEAD_UNHEALTHY);
    if (state == HEAD_STOPPING) {
        text_add(&condition->message, "the head or raywarden is stopping");
        return;
    }
    /* Its one Event is to name the jobs, which the next poll brings. */
    bool jobs_known = world->ray.has_actors || failed(&world->ray.last_error);
    if (plan->head.notice && jobs_known && (state == HEAD_READY || state == HEAD_DEGRADED))
        describe_notice(condition, plan);
    else if (state == HEAD_READY)
        text_add(&condition->message, "every check passes");
    const struct pod *head = world_own_head(world);
    if (state == HEAD_UNHEALTHY && head && head->launch->node_lost)
        text_printf(&condition->message, "the head's node %s is gone", head->host);
    const struct remark *down = FIND(each, plan->warnings, each->about == WARN_HEAD_DOWN);
    if (down && !condition->message.length)
        text_add_remark(&condition->message, down);
    add_causes(&condition->message, health, true);
    add_causes(&condition->message, health, false);
    if (world_service_count(world) > 1) {
        text_add(&condition->message, "; several Services are labelled as the head's:");
        FOR_EACH_OBJECT (struct service, service, &world->services)
            text_printf(&condition->message, " %s", service->object.name);
    }
}

/* Whether the workers' conditions can be told. If they cannot for a reason, they say it. */
static bool sees_workers(struct condition *condition, const struct world *world)
{
    const struct error *trouble =
        world->pods.synced ? &world->ray.last_error : &world->pods.last_error;
    if (world->pods.synced && world->ray.seen_at)
        return true;
    if (failed(trouble)) {
        set(condition, "Unknown",
            reason_name(world->pods.synced ? REASON_GCS_UNAVAILABLE : REASON_API_UNAVAILABLE),
            false);
        text_add(&condition->message, trouble->message);
    }
    return false;
}

/* Counts a pod, and returns whether it is one of those to name. */
static bool name_another(struct text *message, int *count, const char *separator)
{
    if (++*count > MAX_NAMED)
        return false;
    text_add(message, *count > 1 ? separator : "");
    return true;
}

static void add_rest(struct text *message, int count)
{
    if (count > MAX_NAMED)
        text_printf(message, " and %d more", count - MAX_NAMED);
}

/* Whether it has run for long enough that it should be a live Ray node, and is none. */
static bool worker_is_unjoined(const struct worker *worker, const struct world *world)
{
    const struct pod *pod = worker->pod;
    const struct ray *ray = &world->ray;
    bool scaled_down = world_cluster(world)->autoscaled && worker_was_drained(worker) &&
                       ray->seen_at < worker->unjoined_since + AUTOSCALERS_TURN;
    if (!pod->running_since || worker->nodes.count || worker_is_leaving(worker) || scaled_down)
        return false;
    return worker_has_lost_its_node(worker) || worker->cure == CURE_PUT_OFF ||
           ray->seen_at > pod->running_since + USUAL_JOIN_TIME ||
           (pod->ready_since && ray->seen_at > pod->ready_since + USUAL_JOIN_TIME / 3);
}

static void describe_joined(struct condition *condition, const struct world *world,
                            const struct plan *plan)
{
    if (!sees_workers(condition, world))
        return;
    int count = 0;
    text_add(&condition->message, "running, but not a live Ray node: ");
    FOR_EACH (worker, plan->workers)
        if (worker_is_unjoined(worker, world) && name_another(&condition->message, &count, ", "))
            text_add(&condition->message, worker->pod->object.name);
    add_rest(&condition->message, count);
    if (ANY(worker, plan->workers, worker->cure == CURE_PUT_OFF))
        text_add(&condition->message,
                 "; healing backs off, since its replacements do not join either");
    if (count) {
        set(condition, "False", "NotJoined", true);
        return;
    }

    int wanted = 0;
    int live = COUNT(worker, plan->workers, worker->nodes.count);
    bool others = ANY(worker, plan->workers, worker->pod->running_since && !worker->nodes.count);
    FOR_EACH (progress, plan->groups)
        wanted += progress->size;
    text_truncate(&condition->message, 0);
    if (wanted && !live) {
        set(condition, "False", "NoLiveWorkers", false);
        text_add(&condition->message, "no worker is a live Ray node");
    } else {
        set(condition, "True", "AllJoined", false);
        text_printf(&condition->message, "every running worker is a live Ray node%s",
                    others ? ", or is just starting or leaving" : "");
    }
}

static void text_add_drain_wait(struct text *message, const struct worker *worker,
                                const struct ray *ray)
{
    millis until = worker->replica->until;
    text_add_worker_work(message, worker);
    if (until)
        text_printf(message, until > ray->seen_at ? " until %s" : ", overdue since %s",
                    format_instant(until).text);
}

static void describe_draining(struct condition *condition, const struct world *world,
                              const struct plan *plan)
{
    if (!sees_workers(condition, world))
        return;
    int count = 0;
    FOR_EACH (worker, plan->workers)
        if (worker_is_draining(worker) && name_another(&condition->message, &count, "; ")) {
            text_printf(&condition->message, "%s waits for ", worker->pod->object.name);
            text_add_drain_wait(&condition->message, worker, &world->ray);
        }
    add_rest(&condition->message, count);
    text_add_home_of_settings(&condition->message, world_cluster(world));
    set(condition, count ? "True" : "False", count ? "Draining" : "NoDrains", false);
    if (!count)
        text_add(&condition->message, "no worker is draining");
}

static void add_progress(struct text *message, const struct progress *progress)
{
    AUTO(text) wait = {0};
    text_add_wait(&wait, progress);
    text_add(message, message->length ? "; " : "");
    text_add_standing(message, progress);
    if (wait.length)
        text_printf(message, ", %s", wait.data);
}

static void describe_rollouts(struct condition *condition, const struct world *world,
                              const struct plan *plan, const char *obstacle)
{
    if (!world->pods.synced) {
        sees_workers(condition, world);
        return;
    }
    bool done = !plan->upgrade.about && !ANY(progress, plan->groups, !progress->done);
    enum reason worst = plan->upgrade.about ? remark_reason(&plan->upgrade) : REASON_UP_TO_DATE;
    FOR_EACH (progress, plan->groups)
        worst = MAX(worst, progress_reason(progress));
    bool obstructed = *obstacle && !done;
    set(condition, done ? "True" : "False", obstructed ? "ActionFailed" : reason_name(worst),
        obstructed || (worst >= REASON_DRAIN_TIMED_OUT && worst != REASON_PAUSED));

    /* The most pressing come first, so that cutting the message loses the least. */
    text_add(&condition->message, obstructed ? obstacle : "");
    for (enum reason reason = worst; reason > REASON_UP_TO_DATE; reason--)
        FOR_EACH (progress, plan->groups)
            if (progress_reason(progress) == reason)
                add_progress(&condition->message, progress);
    text_add_home_of_settings(&condition->message, world_cluster(world));
    if (plan->upgrade.about && !ANY(each, plan->groups, each->wait.about == plan->upgrade.about)) {
        text_join(&condition->message, "; ", "%s", "");
        text_add_remark(&condition->message, &plan->upgrade);
    }
    if (!condition->message.length)
        text_add(&condition->message, "no worker is waiting to be replaced");
    if (done)
        text_add_outdated(&condition->message, plan);
}

json_t *waiting_workers(const struct plan *plan, const struct ray *ray)
{
    json_t *waiting = json_array();
    int draining = 0;
    int kept = 0;
    int unjoined = 0;
    FOR_EACH (worker, plan->workers) {
        AUTO(text) what = {0};
        if (worker_is_draining(worker) && draining++ < MAX_WAITING)
            text_add_drain_wait(&what, worker, ray);
        else if (worker->kept_by && kept++ < MAX_WAITING)
            text_add_worker_work(&what, worker);
        else if (worker_is_unjoined(worker, plan->world) && unjoined++ < MAX_WAITING)
            text_add(&what, "its Ray node to join");
        text_sanitize(&what, MESSAGE_LIMIT);
        if (what.length && ray->seen_at)
            json_array_append_new(waiting, json_pack("{ss ss}", "pod", worker->pod->object.name,
                                                     "waitsFor", what.data));
    }
    return waiting;
}

void conditions_make(struct conditions *conditions, const struct world *world,
                     const struct health *health, const struct plan *plan, const char *obstacle)
{
    *conditions = (struct conditions){{
        [CONDITION_HEAD].type = HEAD_CONDITION,
        [CONDITION_JOINED].type = JOINED_CONDITION,
        [CONDITION_UP_TO_DATE].type = ROLLOUT_CONDITION,
        [CONDITION_DRAINING].type = DRAINING_CONDITION,
    }};
    describe_head(&conditions->all[CONDITION_HEAD], world, health, plan);
    describe_joined(&conditions->all[CONDITION_JOINED], world, plan);
    describe_rollouts(&conditions->all[CONDITION_UP_TO_DATE], world, plan, obstacle);
    describe_draining(&conditions->all[CONDITION_DRAINING], world, plan);
    for (enum condition_id id = 0; id < CONDITION_COUNT; id++)
        text_sanitize(&conditions->all[id].message, MESSAGE_LIMIT);
}

void conditions_clear(struct conditions *conditions)
{
    EACH (condition, conditions->all)
        text_clear(&condition->message);
}
