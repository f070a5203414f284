#include "agent/drain/drain.h"

#include "agent/base/pace.h"

#define SOON (SECOND / 8)

/* How long a draining node must have had nothing but its hold. In that time the raylet notices the
 * result of its last task. Only GCS tells of a task whose process is still starting, so without it
 * that is given time to start. */
#define QUIET_TIME (SECOND / 4)
#define QUIET_TIME_WITHOUT_GCS (10 * SECOND)

/* A hold on a node that nobody drains may be another raywarden's, which is about to. */
#define FORGOTTEN_TIME (10 * SECOND)

/* A drain that no hold precedes forbids one. So even under a deadline a silent raylet is given this
 * long to come round, and the hook, which may reach it better, to place its own. */
#define HOLDS_TURN (15 * SECOND)

/* GCS is given this long to place the hold's placement group. With more, a slow one could outlast
 * the decision to drain, each time anew. */
#define GROUPS_TURN (3 * SECOND / 2)

/* Most placement groups are removed a moment after their last actor has ended. */
#define STRANDED_TIME (2 * SECOND)

/* The hook takes its note, and may fail to read what it took. */
#define REMINDER_TIME (10 * SECOND)

static struct workloads *workloads_of(struct ray_node *node)
{
    if (!node->workloads)
        node->workloads = allocate(sizeof *node->workloads);
    return node->workloads;
}

void drain_stir(struct ray_node *node, millis now)
{
    workloads_of(node)->stirred_at = now;
}

const char *drain_call_purpose(enum ray_call call)
{
    if (call == CALL_GET_ACTORS)
        return "ask GCS for the actors on";
    if (is_call_of_gcs(call))
        return call == CALL_REMOVE_GROUP ? "ask GCS to release" : "ask GCS to drain";
    return call >= CALL_RELEASE_HOLD ? "ask the raylet to release" : "ask the raylet to hold";
}

static enum hold first_hold(unsigned holds)
{
    if (holds & HOLD_GROUP)
        return HOLD_GROUP;
    return holds & HOLD_MEMORY ? HOLD_MEMORY : HOLD_NODE;
}

/* GCS keeps the last deadline that it was told, though a raylet may keep the first. So one is only
 * ever brought forward, and two who drain one node agree. */
static bool needs_deadline(const struct drain *drain)
{
    millis present = drain->resources.deadline;
    return drain->order.goal == GOAL_ANYWAY && drain->order.deadline && drain->knows_deadline &&
           (!present || drain->order.deadline < present - SECOND);
}

/* Whether the node is to be drained sooner or later, whatever is found on it. */
static bool is_certain(const struct drain_order *order)
{
    return order->goal == GOAL_ANYWAY || (order->goal == GOAL_CHOSEN && !order->veto.kinds);
}

millis drain_due_at(const struct drain *drain, const struct ray_node *node, millis period)
{
    if (!drain->ended_at)
        return 0;
    bool wanted = drain->order.goal != GOAL_INSPECT && !node->activity.draining;
    return drain->ended_at + (drain->hurried ? SOON : MIN(period, wanted ? 2 * SOON : period));
}

enum ray_call drain_next(struct drain *drain, const struct ray_node *node, millis now)
{
    drain->began_at = now;
    drain->starting_actors = 0;
    drain->was_open = !node->activity.draining;
    drain->hurried = drain->gcs_agrees = drain->gcs_silent = false;
    if (drain->order.note == NOTE_WITHDRAW && drain->noted != NOTE_WITHDRAW)
        return drain->call = CALL_TAKE_NOTE;
    if (drain->order.note == NOTE_DISMISS &&
        (drain->noted != NOTE_DISMISS || now >= drain->noted_at + REMINDER_TIME))
        return drain->call = CALL_PUT_NOTE;
    /* GCS comes first: if it knows of no work, what the processes own next is final. */
    bool ask_gcs = node->activity.draining || drain->failing_since;
    return drain->call = ask_gcs ? CALL_GET_NODE : CALL_GET_RESOURCES;
}

static enum ray_call after_node(struct drain *drain, struct ray_node *node,
                                const struct ray_answer *answer)
{
    const struct ray_node *listed = answer->error ? NULL : answer->node;
    drain->gcs_silent = answer->error;
    if (listed && !listed->alive) {
        node->alive = false;
        node->drained = listed->drained;
        node->ended_at = listed->ended_at;
        node->activity = listed->activity;
        return CALL_NONE;
    }
    if (listed) {
        const struct activity *is = &listed->activity;
        drain->gcs_agrees = is->draining && !is->busy && !is->objects;
        node->activity.draining |= is->draining;
        if (is->draining || drain->failing_since)
            node->activity.busy = is->busy;
        if (is->draining && !drain->knows_deadline)
            return CALL_GET_DEADLINE;
    }
    return CALL_GET_RESOURCES;
}

/* Once a job has been submitted, the dashboard stays connected as a driver. */
static void after_jobs(struct workloads *workloads, const struct ray_answer *answer)
{
    if (answer->error)
        return;
    workloads->dashboard_drivers = answer->dashboard_drivers;
    workloads->driver_marks = workloads->processes.driver_marks;
}

static enum ray_call after_silent_raylet(struct drain *drain, struct ray_node *node,
                                         const char *error, millis now)
{
    /* A drained raylet ends a moment before GCS says so. */
    drain->failing_since = drain->failing_since ?: drain->began_at;
    millis failing = now - drain->failing_since;
    drain->quiet_since = 0;
    if (node->activity.draining && failing < SECOND) {
        drain->hurried = true;
        return CALL_NONE;
    }
    struct workloads *workloads = workloads_of(node);
    free(workloads->error);
    workloads->error = text_of("its raylet: %s", error).data;
    workloads->seen_at = drain->began_at;

    const struct drain_order *order = &drain->order;
    if (node->activity.draining || order->goal == GOAL_INSPECT || order->veto.kinds)
        return CALL_NONE;
    /* Only with force is a worker chosen whatever runs on it. */
    bool forced = order->goal == GOAL_CHOSEN || order->may_lose;
    bool overdue = order->deadline && failing >= HOLDS_TURN;
    return drain->resources.held || forced || overdue ? CALL_DRAIN : CALL_NONE;
}

static enum ray_call place_hold(struct drain *drain)
{
    drain->hold = first_hold(drain->resources.room);
    return CALL_PREPARE_HOLD;
}

/* GCS would go on counting on a placement group that only the raylet has released. Without GCS a
 * draining node is let go all the same, and the sidecar removes the group afterwards. */
static enum ray_call release_hold(struct drain *drain)
{
    drain->hold = first_hold(drain->resources.holds);
    if (drain->order.dry_run)
        return CALL_NONE;
    bool without_gcs = drain->gcs_silent && drain->resources.draining;
    return drain->hold == HOLD_GROUP && !without_gcs ? CALL_REMOVE_GROUP : CALL_RELEASE_HOLD;
}

/* Whether the node has work that would outlive a restart of GCS, and a hold that would not. */
static bool lacks_group(const struct drain *drain, const struct ray_node *node)
{
    const struct raylet_resources *resources = &drain->resources;
    return drain->fault_tolerant && is_job(node->workloads->processes.job) &&
           resources->room & HOLD_NODE && !(resources->holds & HOLD_GROUP);
}

static bool is_groups_turn(const struct drain *drain, millis now)
{
    return drain->ungrouped_since && now < drain->ungrouped_since + GROUPS_TURN;
}

static enum ray_call after_confirmation(struct drain *drain, const struct ray_answer *answer,
                                        millis now)
{
    bool listed = !answer->error && answer->node && answer->node->alive;
    if (!listed || (drain->order.goal != GOAL_ANYWAY && !is_groups_turn(drain, now)))
        return CALL_NONE;
    drain->grouped = true;
    return CALL_CREATE_GROUP;
}

/* The hold races with whoever else drains the node, so it does not wait for the processes. An actor
 * whose process is starting would pin the drained node, and is too new for GCS's last list. */
static enum ray_call after_resources(struct drain *drain, const struct raylet_resources *resources)
{
    millis deadline = drain->resources.deadline;
    drain->resources = *resources;
    drain->resources.deadline = deadline;
    drain->grouped |= (resources->holds & HOLD_GROUP) != 0;
    bool wanted = is_certain(&drain->order) && !resources->draining && !resources->held;
    if (wanted && resources->room)
        return place_hold(drain);
    bool minds_actors = drain->order.goal == GOAL_CHOSEN && drain->order.veto.kinds & WORK_ACTORS;
    bool last_look = !resources->draining && (resources->held || !resources->room);
    return minds_actors && last_look ? CALL_GET_ACTORS : CALL_GET_PROCESSES;
}

/* Ray does not tell a task's age. */
static void follow_tasks(struct workloads *workloads)
{
    uint64_t marks = workloads->processes.task_marks;
    workloads->lasting_marks &= marks;
    if (!workloads->lasting_marks) {
        workloads->lasting_marks = marks;
        workloads->lasting_since = workloads->seen_at;
        workloads->lasting_looks = 0;
    }
    workloads->lasting_looks++;
    if (workloads->processes.tasks)
        workloads->tasks_seen_at = workloads->seen_at;
}

static void publish(const struct drain *drain, struct ray_node *node,
                    const struct raylet_processes *processes)
{
    const struct raylet_resources *resources = &drain->resources;
    struct workloads *workloads = workloads_of(node);
    free(workloads->error);
    workloads->error = NULL;
    if (processes->called || processes->calls != workloads->processes.calls)
        workloads->calls_seen_at = drain->began_at;
    workloads->resources = *resources;
    workloads->processes = *processes;
    workloads->seen_at = drain->began_at;
    follow_tasks(workloads);

    /* Only GCS tells of a process that takes no resource and has not begun to run. */
    bool gcs_says_busy = resources->draining && !drain->gcs_silent && node->activity.busy;
    /* GCS's list may have told of a drain since the raylet answered. */
    node->activity = (struct activity){
        .draining = resources->draining || (drain->was_open && node->activity.draining),
        .idle = resources->idle && !processes->tasks && !processes->actors,
        .busy = resources->in_use || processes->tasks || processes->actors || gcs_says_busy,
        .objects = resources->objects,
        .reserved = resources->holds,
    };
    int actors = MIN(processes->actors, INT32_MAX - INT16_MAX) + drain->starting_actors;
    node->actors = MAX(resources->draining ? 0 : node->actors, actors);
}

/* Nothing can start on a draining node, yet Ray waits for its empty bundles, and whoever is to run
 * in one waits too. Once they are freed the node can end, and Ray then places them elsewhere. */
static bool has_stranded_bundles(const struct drain *drain, const struct ray_node *node)
{
    const struct raylet_resources *resources = &drain->resources;
    const struct raylet_processes *processes = &node->workloads->processes;
    bool safe = resources->held || (!processes->drivers && !processes->outlive_task);
    return drain->order.frees_bundles && safe && resources->draining && resources->bundles &&
           !resources->occupied && !processes->tasks && !processes->actors;
}

static enum ray_call follow_draining(struct drain *drain, const struct ray_node *node, millis now)
{
    bool quiet =
        (drain->gcs_agrees || drain->gcs_silent) && !(work_on(node) & ~drain->order.may_lose);
    millis was_quiet_for = drain->quiet_since ? drain->began_at - drain->quiet_since : -1;
    lasted(&drain->quiet_since, quiet, now);

    if (drain->order.goal == GOAL_CHOSEN)
        drain->order.goal = GOAL_INSPECT;
    if (needs_deadline(drain) && !drain->gcs_silent)
        return CALL_DRAIN;
    if (lasted(&drain->stranded_since, has_stranded_bundles(drain, node), now) >= STRANDED_TIME) {
        drain->hold = first_hold(drain->resources.holds);
        return CALL_FREE_BUNDLES;
    }
    if (!quiet || !drain->resources.holds)
        return CALL_NONE;
    drain->hurried = drain->gcs_agrees;
    millis needed = drain->gcs_agrees ? QUIET_TIME : QUIET_TIME_WITHOUT_GCS;
    return was_quiet_for >= needed ? release_hold(drain) : CALL_NONE;
}

static enum ray_call follow_schedulable(struct drain *drain, const struct ray_node *node,
                                        enum drain_news *news, millis now)
{
    const struct raylet_resources *resources = &drain->resources;
    bool forbidden = work_vetoes(&drain->order.veto, node);
    bool unwanted = drain->order.goal == GOAL_INSPECT && resources->holds;
    drain->quiet_since = 0;
    lasted(&drain->ungrouped_since, drain->order.goal != GOAL_INSPECT && lacks_group(drain, node),
           drain->order.goal == GOAL_CHOSEN ? drain->began_at : now);
    if (lasted(&drain->held_since, unwanted, now) >= FORGOTTEN_TIME)
        return release_hold(drain);
    if (drain->order.goal == GOAL_INSPECT)
        return CALL_NONE;
    if (forbidden && drain->order.goal == GOAL_CHOSEN) {
        drain->order.goal = GOAL_INSPECT;
        *news = DRAIN_DECLINED;
        return CALL_NONE;
    }
    if (!resources->held && resources->room)
        return place_hold(drain);
    drain->hurried = is_groups_turn(drain, now);
    if (drain->hurried || (forbidden && drain->ungrouped_since))
        return CALL_CONFIRM_NODE;
    return forbidden ? CALL_NONE : CALL_DRAIN;
}

static enum drain_news after_drain(struct drain *drain, struct ray_node *node, millis now)
{
    bool begun = !node->activity.draining;
    struct workloads *workloads = workloads_of(node);
    node->activity.draining = true;
    workloads->seen_at = MAX(workloads->seen_at, now);
    drain->resources.deadline = drain->order.deadline;
    workloads->resources = drain->resources;
    if (drain->order.goal == GOAL_CHOSEN)
        drain->order.goal = GOAL_INSPECT;
    return begun ? DRAIN_BEGUN : DRAIN_NO_NEWS;
}

static enum ray_call after_success(struct drain *drain, struct ray_node *node,
                                   const struct ray_answer *answer, enum drain_news *news,
                                   millis now)
{
    switch (drain->call) {
    case CALL_GET_RESOURCES:
        return after_resources(drain, &answer->resources);
    case CALL_GET_ACTORS:
        drain->starting_actors = answer->starting_actors;
        return CALL_GET_PROCESSES;
    case CALL_GET_PROCESSES:
        drain->failing_since = 0;
        publish(drain, node, &answer->processes);
        if (node->head && answer->processes.driver_marks != node->workloads->driver_marks)
            return CALL_GET_JOBS;
        return node->activity.draining ? follow_draining(drain, node, now)
                                       : follow_schedulable(drain, node, news, now);
    case CALL_PREPARE_HOLD: /* refused if the room has gone, or a drain has come */
        drain->hurried = !answer->accepted;
        return answer->accepted ? CALL_COMMIT_HOLD : CALL_NONE;
    case CALL_COMMIT_HOLD:
        drain->resources.held = true;
        drain->resources.holds |= (uint8_t)drain->hold;
        return is_certain(&drain->order) && !drain->order.veto.kinds && !drain->fault_tolerant
                   ? CALL_DRAIN
                   : CALL_GET_RESOURCES;
    case CALL_REMOVE_GROUP: /* GCS tells the raylet, but does not wait for it */
        drain->grouped = false;
        return CALL_RELEASE_HOLD;
    default:
        if (drain->call == CALL_DRAIN && answer->accepted)
            *news = after_drain(drain, node, now);
        drain->hurried = true;
        return CALL_NONE;
    }
}

enum drain_news drain_conclude(struct drain *drain, struct ray_node *node,
                               const struct ray_answer *answer, millis now)
{
    enum drain_news news = DRAIN_NO_NEWS;
    enum ray_call call = drain->call;
    if (call == CALL_DRAIN) {
        drain_stir(node, now);
        drain->held_since = drain->ungrouped_since = 0;
    }

    if (call == CALL_GET_NODE) {
        drain->call = after_node(drain, node, answer);
    } else if (call == CALL_GET_DEADLINE) {
        drain->knows_deadline = !answer->error;
        drain->resources.deadline = answer->error ? drain->resources.deadline : answer->deadline;
        drain->call = CALL_GET_RESOURCES;
    } else if (call == CALL_GET_JOBS) {
        after_jobs(workloads_of(node), answer);
        drain->call = CALL_NONE;
    } else if (call == CALL_PUT_NOTE || call == CALL_TAKE_NOTE) {
        drain->noted = call == CALL_PUT_NOTE ? NOTE_DISMISS : NOTE_WITHDRAW;
        drain->noted = answer->error ? NOTE_AS_IT_IS : drain->noted;
        drain->noted_at = now;
        drain->call = CALL_GET_NODE;
    } else if (call == CALL_CONFIRM_NODE) {
        drain->call = after_confirmation(drain, answer, now);
    } else if (call == CALL_CREATE_GROUP) { /* the raylet will show what has come of it */
        drain->call = CALL_NONE;
    } else if (!answer->error) {
        drain->call = after_success(drain, node, answer, &news, now);
    } else if (call == CALL_GET_RESOURCES || call == CALL_GET_PROCESSES) {
        drain->call = after_silent_raylet(drain, node, answer->error, now);
    } else {
        /* A release that succeeds can end the raylet before it answers. */
        bool expected = call == CALL_RELEASE_HOLD && node->activity.draining && !drain->failed;
        news = expected ? DRAIN_NO_NEWS : DRAIN_FAILED;
        drain->hurried = expected;
        drain->failed = true;
        bool unheld = !is_call_of_gcs(call) && call < CALL_RELEASE_HOLD;
        drain->call = unheld ? after_silent_raylet(drain, node, answer->error, now) : CALL_NONE;
    }
    if (drain->call == CALL_DRAIN)
        drain_stir(node, now);
    if (!drain->call)
        drain->ended_at = now;
    return news;
}
