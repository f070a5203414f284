#include "agent/depart/departure.h"

#include "agent/work/kinds.h"

/* Time for the mover to start, and for an actor to come to the end of a call. */
#define LAST_CALL MINUTE
/* How long a deleted pod waits for work that will not end by itself, before its last call. */
#define ENDLESS_TIME (2 * MINUTE)
/* How long the autoscaler takes to ask for a worker, once a replica waits for one. */
#define SCALING_TIME (20 * SECOND)

unsigned work_that_force_spares(const struct settings *settings)
{
    return settings->when == WHEN_ALWAYS ? 0 : work_needing(CARE_PRECIOUS);
}

unsigned work_that_keeps_open(const struct settings *settings)
{
    if (settings->when == WHEN_ALWAYS)
        return settings->force ? 0 : work_needing(CARE_PRECIOUS);
    return work_needing(settings->when == WHEN_IDLE ? CARE_PASSING : CARE_LASTING);
}

/* ---- Assessing ---- */

/* For a moment after its container restarts a pod has two nodes, and nothing is moved. */
struct site worker_judge(const struct plan *plan, struct worker *worker,
                         const struct settings *settings, struct prospect prospect,
                         struct veto *veto)
{
    static const struct report silence;
    const struct world *world = plan->world;
    millis deadline = worker->replica->intent.deadline;
    bool last_call = settings->move && deadline && plan->now >= deadline - LAST_CALL;
    struct site site = {&world->ray,
                        .mover = worker->nodes.count == 1 ? &world->report : &silence,
                        .uptime = world->uptime,
                        .asked = settings->move,
                        .allowed = settings->move |
                                   (settings->move && deadline ? MOVE_TRAINING : 0) |
                                   (last_call ? MOVE_ACTORS : 0),
                        .deadline = deadline,
                        .room = prospect.room,
                        .max_unavailable = settings->max_unavailable,
                        .may_stop = prospect.may_stop,
                        .last_source = prospect.last_source,
                        .last_call = last_call,
                        .patient = !settings->force && !worker_is_leaving(worker)};
    worker->judgement = (struct judgement){0};
    FOR_EACH (node, worker->nodes) {
        site.node = node;
        work_judge(&worker->judgement, veto, &site);
    }
    if (worker->presence == PRESENCE_AWAITED)
        worker->judgement.kinds[VERDICT_UNKNOWN] |= WORK_UNSEEN;
    return site;
}

/* Time that the clock skipped was not given to the work: after a jump the wait begins anew. */
millis departure_timeout(const struct plan *plan, const struct replica *replica,
                         const struct settings *settings)
{
    return MAX(replica->admitted_at, plan->world->clock_jumped_at) + settings->drain_timeout;
}

static void apply_timeout(const struct plan *plan, struct replica *replica,
                          const struct settings *settings)
{
    struct intent *intent = &replica->intent;
    millis timeout = departure_timeout(plan, replica, settings);
    if (!intent->deletes)
        replica->until = earlier_deadline(replica->until, timeout);
    if (!settings->force || failed(&settings->invalid))
        return;
    intent->deadline = earlier_deadline(intent->deadline, timeout);
    if (plan->now >= timeout)
        intent_forfeit(intent, ~work_that_force_spares(settings), FORFEIT_TIMEOUT);
}

/* Whether all that keeps it is detached actors that nobody calls, or Serve's with nowhere to go. */
static bool has_only_endless_work(const struct worker *worker, const struct site *site)
{
    const struct ray_node *node = site->node;
    const struct workloads *told = workloads_told(node);
    bool serves = node->needs == MOVE_SERVE;
    bool called = told->calls_seen_at && site->uptime < told->calls_seen_at + ENDLESS_TIME;
    unsigned others = WORK_UNSEEN | WORK_OWNED | (serves ? 0 : WORK_DRIVERS | WORK_BUNDLES);
    if (!node->endless || node->endless < count_actors(node) || told->processes.tasks ||
        (called && !serves) || judgement_left(&worker->judgement) & others ||
        worker->judgement.kinds[VERDICT_UNKNOWN])
        return false;
    const struct node_report *report = site->report;
    return !report ||
           (!ANY(actor, report->actors,
                 *actor->in_use || (judge_actor(site, actor).verdict == VERDICT_MOVE &&
                                    !(actor->kind == MOVE_SERVE && report->deployments.count))) &&
            !ANY(each, report->deployments, judge_deployment(site, each).verdict == VERDICT_MOVE));
}

/* It may be waiting for a Kubernetes node, or for its image. */
static bool worker_is_on_its_way(const struct plan *plan, const struct settings *settings)
{
    return ANY(each, plan->workers,
               !each->nodes.count && !each->ended && !each->pod->deletion_timestamp &&
                   plan->now < each->pod->created_at + (*each->pod->host
                                                            ? settings->progress_deadline
                                                            : patience_for_room(settings)));
}

/* Stopping a replica gains nothing unless that lets its worker go. */
static struct site judge_leaving(const struct plan *plan, struct worker *worker,
                                 const struct settings *settings)
{
    const struct pod *pod = worker->pod;
    millis since = worker->replica->admitted_at ?: pod->drain_ends_at - pod->wait;
    bool may_stop =
        ((worker->replica->admitted_at && !replica_is_of_removed_group(worker->replica)) ||
         pod->deletion_timestamp) &&
        ANY(node, worker->nodes, node->needs || node->may_have_serve_bundles) &&
        (!world_cluster(plan->world)->autoscaled || plan->now >= since + SCALING_TIME) &&
        !worker_is_on_its_way(plan, settings);
    return worker_judge(plan, worker, settings, (struct prospect){ROOM_ON_OLD_WORKER, may_stop},
                        &(struct veto){~0U});
}

/* A Terminating pod keeps its replacement from being made, and such work would be there still when
 * its grace period ends. So its deadline is brought forward. Ray keeps that for the next plan. */
static void shorten_grace(const struct plan *plan, struct worker *worker,
                          const struct settings *settings)
{
    const struct pod *pod = worker->pod;
    struct replica *replica = worker->replica;
    if (!pod->deletion_timestamp || plan->now < pod->drain_ends_at - pod->wait + ENDLESS_TIME ||
        worker->nodes.count != 1 || worker->presence != PRESENCE_CLOSED)
        return;
    millis told = workloads_told(worker->nodes.items)->resources.deadline;
    replica->intent.deadline = earlier_deadline(replica->intent.deadline, told);
    struct site site = judge_leaving(plan, worker, settings);
    bool endless =
        site.node && has_only_endless_work(worker, &site) && !worker_is_on_its_way(plan, settings);
    if (endless)
        replica->intent.deadline =
            MIN(replica->intent.deadline, whole_seconds(plan->now + LAST_CALL));
    replica->until = earlier_deadline(replica->until, replica->intent.deadline);

    const struct node_report *copies = worker->judgement.copies;
    unsigned spared =
        work_needing(CARE_PRECIOUS) | (copies && !copies->objects_left ? 0 : WORK_OBJECTS);
    if (endless && plan->now >= replica->intent.deadline)
        intent_forfeit(&replica->intent, ~spared, FORFEIT_ENDLESS);
}

/* A result shows only a moment after its task has ended, so a node that looks empty proves nothing
 * until Ray has ended it. But Ray never ends one that has objects, even if they all have copies. */
static bool is_empty(const struct worker *worker, unsigned left)
{
    unsigned may_lose = worker->replica->intent.may_lose;
    if (worker->presence == PRESENCE_ENDED || may_lose)
        return !(left & ~may_lose);
    return !left && worker->judgement.copies;
}

bool worker_is_empty(const struct worker *worker)
{
    return is_empty(worker, judgement_left(&worker->judgement));
}

/* A drain cannot be undone, so once one host of a replica has been drained, the others follow. */
static bool is_past_return(const struct replica *replica)
{
    return ANY(worker, replica->workers,
               worker->presence == PRESENCE_CLOSED ||
                   (worker->pod->drain_annotated_at && worker_has_lost_its_node(worker))) ||
           !intent_is_revocable(&replica->intent);
}

static enum stage stage_of(const struct replica *replica)
{
    if (!ANY(worker, replica->workers, worker_is_leaving(worker)))
        return replica->intent.replaces ? STAGE_DUE : STAGE_STAYING;
    if (replica_has(replica, TAKES_WORK))
        return is_past_return(replica) ? STAGE_CLOSING : STAGE_ADMITTED;
    if (ANY(worker, replica->workers, !worker_is_empty(worker)))
        return STAGE_EMPTYING;
    return replica->intent.deletes ? STAGE_DELETING : STAGE_EMPTY;
}

void departure_assess(struct plan *plan, struct replica *replica, const struct settings *settings,
                      bool may_move)
{
    if (replica->admitted_at && replica->group && !replica->group->repeated)
        apply_timeout(plan, replica, settings);
    if (replica->workers.count == 1 && may_move)
        shorten_grace(plan, replica->workers.items, settings);
    FOR_EACH (worker, replica->workers) {
        if (!worker_is_leaving(worker) && worker->presence != PRESENCE_AWAITED)
            continue;
        struct site site = judge_leaving(plan, worker, settings);
        if (may_move && worker->nodes.count == 1 && worker->judgement.needs & site.allowed)
            work_evacuate(&plan->moves, &worker->judgement, &site);
    }
    replica->stage = stage_of(replica);
}

/* ---- Advancing ---- */

/* A hold that was forgotten on a busy node does no harm until that has nothing else. */
static bool may_have_hold(const struct worker *worker)
{
    return ANY(node, worker->nodes,
               (node->activity.reserved && !(work_on(node) & WORK_ACTIVITY)) ||
                   workloads_told(node)->resources.holds);
}

static void watch(struct plan *plan, struct worker *worker)
{
    bool leaving = worker->nodes.count && replica_is_leaving(worker->replica);
    plan->draining |= leaving;
    if (leaving || may_have_hold(worker))
        worker->inspection = INSPECTION_ROUTINE;
    if (leaving && worker->judgement.kinds[VERDICT_UNKNOWN] & WORK_UNSEEN &&
        is_empty(worker, judgement_seen(&worker->judgement)))
        worker->inspection = INSPECTION_URGENT;
}

static void close_worker(struct plan *plan, struct worker *worker)
{
    const struct intent *intent = &worker->replica->intent;
    worker->order =
        (struct drain_order){GOAL_ANYWAY, .deadline = intent->deadline, .cause = intent->words};
    /* Serve moves a replica's bundles itself, and needs the room that they would take. */
    worker->order.frees_bundles =
        plan->world->ray.has_actors && !worker->nodes.items->may_have_serve_bundles;
    if (!(worker->presence & TAKES_WORK))
        return;
    struct action *action = plan_action(plan, ACTION_DRAIN, worker->replica->group);
    *APPEND(action->workers) = worker;
    action->cause = intent->words;
    /* An admitted replica was no last source, or was idle. */
    if (!intent_is_revocable(intent) &&
        ANY(node, worker->nodes, sources_lacking(plan_sources(plan), node, AMOUNTS_BUT_CPU)))
        worker->order.veto.kinds = LAST_SOURCES_WORK & ~intent->may_lose;
}

/* The note is there only while it is true, and only once there is a hook to take it. */
static void tell_hook(struct worker *worker)
{
    const struct replica *replica = worker->replica;
    bool dismissed = replica->stage == STAGE_DELETING && worker->pod->deletion_timestamp;
    if (worker->pod->hooked && worker->presence == PRESENCE_CLOSED)
        worker->order.note = dismissed ? NOTE_DISMISS : NOTE_WITHDRAW;
    if (replica->stage == STAGE_DELETING || replica->intent.forfeit == FORFEIT_NOW)
        worker->order.may_lose = replica->intent.may_lose & work_needing(CARE_PRECIOUS);
}

/* GCS learns of a drain from the raylet, so it cannot show that of one which is silent. */
static bool drain_would_show(const struct world *world, const struct replica *replica)
{
    const struct ray *ray = &world->ray;
    bool clock_went_back = replica->admitted_at > ray->seen_at + CLOCK_JUMP;
    bool silent = ANY(worker, replica->workers,
                      ANY(node, worker->nodes, !node->workloads || node->workloads->error));
    return !silent && !replica_has(replica, PRESENCE_CLOSING) &&
           (clock_went_back || ray->seen_at >= replica->admitted_at + SETTLING_TIME) &&
           ray->polled_at >= ray->in_view_since + SETTLING_TIME;
}

/* Its drain was declined, raywarden crashed before it, or the container has restarted since. */
static void take_back(struct plan *plan, struct replica *replica)
{
    FOR_EACH (worker, replica->workers) {
        struct workers one = {worker, 1};
        if (worker->pod->drain_annotated_at && !worker_is_newborn(worker, plan->now))
            action_add_workers(plan_pod_action(plan, ACTION_CANCEL_DRAIN, one), one);
    }
}

/* Rounded up past any lag in our reading of the clock, so that no timeout comes early. */
static millis admission_time(millis now)
{
    return whole_seconds(now + 2 * SECOND - 1);
}

static struct action *annotate(struct plan *plan, enum action_kind kind, struct workers workers,
                               millis admitted_at)
{
    struct action *action = plan_pod_action(plan, kind, workers);
    action_annotate(action, workers, format_instant(admitted_at).text);
    return action;
}

/* An irrevocable drain waits for no write, but once annotated it is seen through even if its cause
 * goes. A further host needs the annotation too, since the others may be deleted first. */
static void annotate_late(struct plan *plan, struct replica *replica)
{
    bool begun = replica_has(replica, PRESENCE_CLOSED | PRESENCE_ENDED);
    if (!replica->admitted_at && begun)
        annotate(plan, ACTION_ANNOTATE_DRAIN, replica->workers, admission_time(plan->now));
    FOR_EACH (worker, replica->workers)
        if (replica->admitted_at && !worker->pod->drain_annotated_at &&
            worker->presence == PRESENCE_CLOSED)
            annotate(plan, ACTION_ANNOTATE_DRAIN, (struct workers){worker, 1},
                     replica->admitted_at);
}

void departure_advance(struct plan *plan, struct replica *replica, bool may_write)
{
    bool ours = replica_is_committed(replica);
    FOR_EACH (worker, replica->workers) {
        watch(plan, worker);
        if (ours && replica->stage >= STAGE_CLOSING && worker->nodes.count &&
            !worker_is_newborn(worker, plan->now)) {
            close_worker(plan, worker);
            tell_hook(worker);
        }
    }
    if (!may_write || !ours || replica->intent.deletes)
        return;
    if (replica->stage == STAGE_ADMITTED && drain_would_show(plan->world, replica))
        take_back(plan, replica);
    else if (replica->stage >= STAGE_CLOSING && replica->group)
        annotate_late(plan, replica);
}

void departure_admit(struct plan *plan, struct replica *replica, const struct settings *settings,
                     bool evict)
{
    millis admitted_at = admission_time(plan->now);
    struct action *action = annotate(plan, ACTION_BEGIN_DRAIN, replica->workers, admitted_at);
    action->cause = replica->intent.words;
    action->evict = evict;
    FOR_EACH (worker, replica->workers) {
        worker->order.cause = replica->intent.words;
        worker->order.deadline = settings->force ? admitted_at + settings->drain_timeout : 0;
    }
}
