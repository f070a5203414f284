#include "probes/health.h"

#define RETRY_DELAY (SECOND / 5)

/* A part that fails this soon after it recovered is flapping. Its probation then doubles, which
 * bounds how often it can change the head's state. */
#define FLAP_WINDOW MINUTE
#define FIRST_PROBATION (2 * SECOND)
#define LONGEST_PROBATION (30 * SECOND)

/* A Ray that has run this long without being ready is no longer starting. */
#define STARTUP_TIME (2 * MINUTE)

/* How long after the raylet its agent may begin to listen. */
#define AGENT_START_TIME (30 * SECOND)

bool check_is_troubled(const struct check *check)
{
    return check->state == STATE_FAILING || check->state == STATE_UNKNOWN;
}

static void set_probation(struct check *check, millis now)
{
    bool flapping = check->recovered_at && now < check->recovered_at + FLAP_WINDOW;
    check->probation =
        flapping ? CLAMP(2 * check->probation, FIRST_PROBATION, LONGEST_PROBATION) : 0;
}

static void record_good(struct check *check, millis now)
{
    check->doubted_since = 0;
    check->good_since = check->good_since ?: now;
    if (check_is_troubled(check) && check->has_passed) {
        if (now < check->good_since + check->probation)
            return;
        check->recovered_at = now;
    }
    check->state = STATE_PASSING;
    check->cause = (struct error){0};
    check->has_passed = true;
}

static void record_bad(struct check *check, enum finding finding, const char *cause, millis now)
{
    check->good_since = 0;
    if (check->state == STATE_PASSING) {
        bool first = !check->doubted_since;
        check->doubted_since = first ? now : check->doubted_since;
        if ((finding == FINDING_REFUSED && first) ||
            (finding == FINDING_WRONG && now < check->doubted_since + CHECK_PATIENCE))
            return;
        set_probation(check, now);
    } else if (check->state == STATE_FAILING && check->probation == LONGEST_PROBATION) {
        return; /* a cause that keeps changing would be a write each time */
    }
    check->state = STATE_FAILING;
    check->doubted_since = 0;
    fail(&check->cause, "%s%s", cause, check->probation ? " (flapping)" : "");
}

millis health_record(struct health *health, enum check_id id, enum finding finding,
                     const char *cause, millis now)
{
    struct check *check = &health->checks[id];
    if (finding == FINDING_GOOD) {
        record_good(check, now);
    } else if (finding == FINDING_UNSURE || finding == FINDING_ABSENT) {
        if (finding == FINDING_UNSURE && check->state == STATE_PASSING)
            set_probation(check, now);
        check->state = finding == FINDING_UNSURE ? STATE_UNKNOWN : STATE_ABSENT;
        check->doubted_since = check->good_since = 0;
        fail(&check->cause, "%s", cause);
    } else {
        record_bad(check, finding, cause, now);
    }
    health->started |= health->checks[CHECK_GCS].state == STATE_PASSING &&
                       !ANY(each, ALL(health->checks), check_blocks(each));

    if (finding == FINDING_REFUSED && check->doubted_since)
        return RETRY_DELAY;
    /* While Ray starts or recovers, the parts that are asked seldom come up too. */
    bool calm = health->started && check->state != STATE_FAILING;
    return calm ? check_kinds[id].period : MIN(check_kinds[id].period, SECOND);
}

bool health_aim(struct health *health, enum check_id id, struct target target)
{
    struct check *check = &health->checks[id];
    bool moved = target.port != check->target.port || target.guessed != check->target.guessed ||
                 target.off != check->target.off || target.missing != check->target.missing ||
                 !same(target.ip, check->target.ip);
    /* A part that was there should stay, except Serve's, which comes and goes with applications. */
    target.expected |= check->has_passed && id != CHECK_SERVE;
    /* TLS may be set in Ray's image, where no pod shows it. */
    target.tls |= !check->has_passed;
    check->target = target;
    return moved;
}

/* GCS is well, and has had its time to list the nodes. */
static bool lacks_nodes(const struct health *health, const struct ray *ray, millis now)
{
    millis since = health->checks[CHECK_GCS].good_since;
    return !ray->seen_at && since && now >= since + CHECK_PATIENCE;
}

/* Without ray[default], Ray has neither a dashboard nor an agent that listens. Where it has them,
 * they end with the head's container, so one that has died is not taken for this. */
static bool is_minimal(const struct health *health, millis now)
{
    millis since = health->checks[CHECK_RAYLET].good_since;
    return since && now >= since + AGENT_START_TIME &&
           !health->checks[CHECK_DASHBOARD].has_passed && !health->checks[CHECK_AGENT].has_passed;
}

enum finding health_judge(const struct health *health, const struct ray *ray, enum check_id id,
                          const struct reply *reply, millis now, struct error *cause)
{
    struct target target = health->checks[id].target;
    if (check_kinds[id].gating == GATES_IF_HARMLESS && reply->outcome == OUTCOME_REFUSED &&
        is_minimal(health, now)) {
        fail(cause, "nothing listens on port %d, as in a Ray without ray[default]", target.port);
        return FINDING_ABSENT;
    }

    /* Each start of Ray gives the raylet another port. */
    target.guessed |=
        id == CHECK_RAYLET && reply->outcome == OUTCOME_REFUSED && lacks_nodes(health, ray, now);
    return check_judge(id, &target, reply, cause);
}

bool health_judge_portless_raylet(const struct health *health, const struct ray *ray, millis now,
                                  enum finding *finding, struct error *cause)
{
    if (ray->seen_at) {
        const struct ray_node *head = ray_nodes_head(&ray->nodes);
        *finding = FINDING_BAD;
        fail(cause, "GCS knows no living head node");
        return !head || !head->raylet_port; /* else the check is about to be aimed at it */
    }
    *finding = FINDING_UNSURE;
    fail(cause, "only GCS can tell its port");
    return health->checks[CHECK_GCS].state == STATE_UNKNOWN || lacks_nodes(health, ray, now) ||
           (failed(&ray->last_error) && !ray->unreachable);
}

void health_follow_world(struct health *health, const struct world *world, millis now)
{
    bool harmless = world->services.synced || world->services.objects.count;
    FOR_EACH_OBJECT (struct service, service, &world->services)
        harmless &= service->keeps_unready;
    /* Until the Services are listed, only a failure to list them makes it cautious. */
    harmless |= !world->services.objects.count && !failed(&world->services.last_error);
    /* The operator's Serve Service has only ready pods. */
    harmless &= !world_cluster(world) || !world_cluster(world)->has_serve_service;

    for (enum check_id id = 0; id < CHECK_COUNT; id++)
        health->checks[id].gates = check_kinds[id].gating == GATES_ALWAYS ||
                                   (check_kinds[id].gating == GATES_IF_HARMLESS && harmless);

    const struct pod *head = world_own_head(world);
    health->started |= head && head->running_since && now > head->running_since + STARTUP_TIME;
    health->stopping |= head && head->deletion_timestamp && *world->own_pod;
}

bool check_blocks(const struct check *check)
{
    return check->gates && (check->state == STATE_PENDING || check->state == STATE_FAILING);
}

bool health_is_known(const struct health *health)
{
    return health->stopping ||
           ANY(check, ALL(health->checks), check->gates && check->state == STATE_FAILING) ||
           !ANY(check, ALL(health->checks), check->gates && check->state == STATE_PENDING);
}

enum head_state health_state(const struct health *health)
{
    if (health->stopping)
        return HEAD_STOPPING;
    if (ANY(check, ALL(health->checks), check_blocks(check)))
        return health->started && health_is_known(health) ? HEAD_UNHEALTHY : HEAD_STARTING;
    return ANY(check, ALL(health->checks), check_is_troubled(check)) ? HEAD_DEGRADED : HEAD_READY;
}

const char *check_state_name(enum check_state state)
{
    static const char *const names[STATE_COUNT] = {"pending", "ok", "failed", "unknown", "absent"};
    return names[state];
}

const char *head_state_name(enum head_state state)
{
    static const char *const names[HEAD_STATES] = {"Starting", "Ready", "Degraded", "Unhealthy",
                                                   "Stopping"};
    return names[state];
}
