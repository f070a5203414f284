/* Which of a group's replicas may begin to leave. A drain cannot be undone, so all that could
 * forbid it is checked here. */
#include "agent/group/rollout.h"

/* So many are inspected ahead, that the next batch is ready when the last has been annotated. */
#define MAX_PICKED (3 * BATCH)

/* The most workers that the mover looks at before their drain, since each costs it some calls. */
#define MAX_CANDIDATES 128

/* Broken first, then idle, and last those to whose pods a write has failed. A new canary takes the
 * place of the last, so that after a rollback none is left. */
enum { RANK_BUSY = 1, RANK_UP = 2, RANK_NO_CANARY = 4, RANKS = 9 };

/* What the replicas that have been picked so far leave for the others. */
struct choice {
    struct rollout *rollout;
    struct budget budget;
    struct tally tally;
    int due;
    struct disruptions *disruptions;
    const struct replica *picked[MAX_PICKED];
    int picked_count;

    /* Why a replica was passed over, which matters only if none can go: */
    struct remark kept;
    const struct pdb *pdb;
    bool notice_unknown;
};

/* So that work moves once, it waits for a new worker that is on its way. A Serve replica is stopped
 * only for lack of a surge, or if a whole one has left it without room. */
static struct prospect find_prospect(const struct choice *choice)
{
    const struct rollout *rollout = choice->rollout;
    bool starting = choice->tally.unavailable_new ||
                    (int)rollout->replicas.count <
                        rollout->size + MAX(rollout->extra, MIN(choice->budget.surge, 1));
    bool coming = choice->tally.leaving || (starting && !rollout->surge_overdue);
    return (struct prospect){coming ? ROOM_FREE : ROOM_ON_OLD_WORKER,
                             .may_stop = !coming || !choice->budget.surge};
}

/* Returns the kinds of work for which it stays open. The mover is asked only where it could take
 * all of that. */
static unsigned judge_candidate(struct choice *choice, struct worker *worker, unsigned kinds,
                                bool last_source)
{
    struct rollout *rollout = choice->rollout;
    struct judgement *judgement = &worker->judgement;
    worker->order.veto.kinds = kinds;
    struct site site = worker_judge(rollout->plan, worker, rollout->settings, find_prospect(choice),
                                    &worker->order.veto);
    unsigned lasting = judgement_seen(judgement);
    if (judgement->kinds[VERDICT_WAIT])
        judgement->why = WHY_NONE;
    if (!lasting || judgement->kinds[VERDICT_WAIT] || judgement->needs & ~site.allowed ||
        worker->nodes.count != 1 || rollout->situation->candidates++ >= MAX_CANDIDATES)
        return lasting;
    work_evacuate(&rollout->plan->moves, judgement, &site);
    LAST(rollout->plan->moves)->yields =
        last_source || json_object_get(rollout->world->failed_writes, worker->pod->object.name);
    return judgement->kinds[VERDICT_BLOCKED];
}

static enum about why_kept(const struct rollout *rollout, const struct worker *worker,
                           unsigned kinds)
{
    if (worker->nodes.items->keepers)
        return WAIT_KEEPER;
    if (worker->judgement.why)
        return WAIT_KEPT_UNMOVED;
    if (!kinds)
        return WAIT_KEPT_AS_SOURCE;
    if (kinds & work_needing(CARE_PRECIOUS))
        return kinds & WORK_UNHOLDABLE ? WAIT_KEPT_UNHOLDABLE : WAIT_KEPT_BY_PRECIOUS;
    bool asked = rollout->settings->move & MOVE_ACTORS;
    return asked && worker->nodes.items->needs & MOVE_IMPOSSIBLE ? WAIT_KEPT_BY_ACTOR
                                                                 : WAIT_KEPT_BY_WHEN;
}

/* Amounts matter to tasks, since the mover looks for an actor's room. Once a new worker of the
 * group has joined, a shortage is what the user has asked for. */
static const char *last_source_of(const struct rollout *rollout, const struct replica *replica)
{
    bool has_tasks = ANY(worker, replica->workers,
                         ANY(node, worker->nodes, workloads_told(node)->tasks_seen_at));
    bool amounts_count = has_tasks && !rollout->has_heir;
    return plan_last_source_of(rollout->plan, replica, amounts_count ? AMOUNTS_ALL : AMOUNTS_NONE);
}

static bool work_allows(struct choice *choice, const struct replica *replica)
{
    unsigned kinds = work_that_keeps_open(choice->rollout->settings);
    const char *lacking = kinds ? last_source_of(choice->rollout, replica) : NULL;
    bool allows = true;
    FOR_EACH (worker, replica->workers) {
        unsigned lasting = judge_candidate(choice, worker, kinds, lacking);
        worker->order.veto.kinds |= lacking ? WORK_ACTIVITY : 0;
        worker->kept_by = lasting | (lacking ? worker_work(worker) & WORK_ACTIVITY : 0);
        if (!worker->kept_by)
            continue;
        allows = false;
        worker->inspection = INSPECTION_ROUTINE;
        if (!choice->kept.about)
            choice->kept = (struct remark){why_kept(choice->rollout, worker, lasting),
                                           .detail = lacking, .worker = worker};
    }
    return allows;
}

/* A surge comes first, so without an heir a replica goes only if it is idle. It needs one of its
 * own, or if max-unavailable is given too, the group's first. */
static bool lacks_heir(const struct choice *choice, const struct replica *replica)
{
    const struct rollout *rollout = choice->rollout;
    if (!choice->budget.surge || !rollout->size || !replica->up || replica->stage != STAGE_DUE)
        return false;
    return choice->tally.available + choice->tally.unavailable_old <= rollout->size &&
           !(rollout->settings->max_unavailable.given && rollout->has_heir);
}

/* The drains under way wait for a Serve replica that does not come up on this one, whose template
 * has since been taken back. They cannot end before it goes, so it goes on their budget. */
static bool is_failed_heir(const struct choice *choice, const struct replica *replica)
{
    const struct rollout *rollout = choice->rollout;
    const char *revision = replica->workers.items->pod->revision_annotation;
    return choice->tally.leaving && start_on(rollout, replica) &&
           choice->tally.leaving ==
               COUNT(other, rollout->replicas,
                     replica_is_leaving(other) &&
                         ANY(worker, other->workers,
                             worker->judgement.why == WHY_STARTING &&
                                 !same(worker->pod->revision_annotation, revision)));
}

static bool budget_admits(const struct choice *choice, const struct replica *replica)
{
    const struct rollout *rollout = choice->rollout;
    int max_leaving = choice->budget.unavailable + rollout->extra;
    if (replica->stage == STAGE_DUE)
        return (budget_allows(choice->tally, rollout->size - choice->budget.unavailable,
                              max_leaving, replica->available) &&
                (!lacks_heir(choice, replica) || replica_is_idle(replica))) ||
               is_failed_heir(choice, replica);
    /* What is left of a surge goes without a replacement, so it must cost no availability. */
    return !surge_ends_by_autoscaler(rollout) && rollout->extra > choice->due &&
           rollout->staying >= rollout->size + rollout->extra &&
           choice->tally.leaving < max_leaving &&
           (!replica->available || choice->tally.available > rollout->size);
}

static bool may_pick(struct choice *choice, const struct replica *replica)
{
    const struct rollout *rollout = choice->rollout;
    unsigned heeds = replica->intent.heeds;
    if (is_withheld(rollout, replica) || (heeds & BRAKE_FAILURES && rollout->failing) ||
        !budget_admits(choice, replica))
        return false;
    if (heeds & BRAKE_FAILURES && rollout->unproven && rollout->situation->proving) {
        progress_wait(rollout->progress, (struct remark){WAIT_PROOF});
        return false;
    }
    if (heeds & BRAKE_NOTICE && !rollout->world->notices.synced) {
        choice->notice_unknown = true;
        return false;
    }
    const struct pdb *pdb = disruptions_forbid(choice->disruptions, replica->workers);
    choice->pdb = pdb ?: choice->pdb;
    return !pdb && work_allows(choice, replica);
}

/* Asks for the answers that the replica's drain still waits for. Returns whether there are none. */
static bool is_ready(struct rollout *rollout, const struct replica *replica)
{
    bool ready = rollout->world->ray.has_actors;
    FOR_EACH (worker, replica->workers) {
        unsigned unknown = worker->judgement.kinds[VERDICT_UNKNOWN];
        if (unknown & WORK_UNSEEN)
            worker->inspection = INSPECTION_URGENT;
        if (unknown & ~(unsigned)WORK_UNSEEN)
            progress_wait(rollout->progress, (struct remark){WAIT_MOVER, replica_name(replica)});
        ready &= !unknown && !worker_is_newborn(worker, rollout->now);
    }
    return ready;
}

/* It takes its share of every budget, even if it must wait a moment. */
static void pick(struct choice *choice, struct replica *replica)
{
    struct rollout *rollout = choice->rollout;
    if (lacks_heir(choice, replica) && !is_failed_heir(choice, replica))
        FOR_EACH (worker, replica->workers)
            worker->order.veto.kinds |= WORK_ACTIVITY;
    choice->picked[choice->picked_count++] = replica;
    choice->tally.available -= replica->available;
    choice->tally.unavailable_old -= !replica->available && replica->stage == STAGE_DUE;
    choice->tally.leaving++;
    rollout->situation->proving |= rollout->unproven;
    choice->due += replica->stage != STAGE_DUE;
    rollout->template_quota -= (replica->intent.heeds & BRAKE_CANARY) != 0;
    plan_add_sources(rollout->plan, replica, -1);
    disruptions_add(choice->disruptions, replica->workers, -1);

    progress_wait(rollout->progress, (struct remark){WAIT_ADMISSION, replica_name(replica)});
    if (is_ready(rollout, replica))
        departure_admit(rollout->plan, replica, rollout->settings, !removes_by_list(rollout));
}

static millis failed_at(const struct world *world, const struct replica *replica)
{
    millis last = 0;
    FOR_EACH (worker, replica->workers)
        last = MAX(last, json_integer_value(
                             json_object_get(world->failed_writes, worker->pod->object.name)));
    return last;
}

static int rank_of(const struct rollout *rollout, const struct replica *replica)
{
    const char *revision = replica->workers.items->pod->revision_annotation;
    if (replica_is_leaving(replica) || replica_has(replica, PRESENCE_AWAITED) ||
        !replica_has(replica, TAKES_WORK))
        return RANKS;
    if (rollout->world->failed_writes && failed_at(rollout->world, replica))
        return RANKS - 1;
    return RANK_NO_CANARY * (rollout->last_canary && !same(revision, rollout->last_canary)) +
           RANK_UP * replica->up + RANK_BUSY * !replica_is_idle(replica);
}

/* Of those that have failed only one is tried at a time, and they take turns. */
static void pick_by_rank(struct choice *choice)
{
    const struct world *world = choice->rollout->world;
    struct replica *retry = NULL;
    for (int rank = 0; rank < RANKS; rank++) {
        FOR_EACH (replica, choice->rollout->replicas) {
            if (choice->picked_count == MAX_PICKED)
                return;
            if (rank_of(choice->rollout, replica) != rank || !may_pick(choice, replica))
                continue;
            if (rank < RANKS - 1)
                pick(choice, replica);
            else if (!retry || failed_at(world, replica) < failed_at(world, retry))
                retry = replica;
        }
    }
    if (retry && !is_withheld(choice->rollout, retry))
        pick(choice, retry);
}

static void explain(const struct choice *choice)
{
    const struct rollout *rollout = choice->rollout;
    const struct error *watch_error = &rollout->world->notices.last_error;
    /* While others are on their way, the rollout is not standing still. */
    bool moving = rollout->tally.leaving || rollout->tally.unavailable_new;
    if (choice->notice_unknown && failed(watch_error))
        progress_wait(rollout->progress, (struct remark){WAIT_API, .detail = watch_error->message});
    if (choice->pdb && !moving)
        progress_wait(rollout->progress,
                      (struct remark){choice->pdb->min_available < 0 ? WAIT_UNUSABLE_PDB : WAIT_PDB,
                                      choice->pdb->object.name});
    if (!choice->kept.about)
        return;
    /* Work that lacks only room waits for a missing pod, and that is what the status must name. */
    const struct judgement *judgement = &choice->kept.worker->judgement;
    bool awaits_pod = judgement->needs && !judgement->kinds[VERDICT_WAIT] &&
                      judgement->why != WHY_NOT_ASKED && judgement->why <= WHY_NO_ROOM &&
                      (int)rollout->replicas.count < rollout->size + rollout->extra;
    /* Only GCS's list of actors shows whether they can be moved. */
    bool awaits_actors = rollout->settings->move && !rollout->world->ray.has_actors;
    if (choice->kept.about != WAIT_KEEPER && (moving || awaits_pod || awaits_actors))
        return;
    progress_wait(rollout->progress, choice->kept);
    rollout->progress->endless =
        rollout->progress->wait.worker == choice->kept.worker &&
        ANY(node, choice->kept.worker->nodes, node->actor && node->actor->detached);
}

void admit_replicas(struct rollout *rollout, struct budget budget)
{
    const struct world *world = rollout->world;
    struct disruptions *disruptions = &rollout->situation->disruptions;
    if (!world->ray.has_actors && failed(&world->ray.last_error)) {
        progress_wait(rollout->progress,
                      (struct remark){WAIT_GCS, .detail = world->ray.last_error.message});
        return;
    }
    if (!disruptions->world)
        disruptions_count(disruptions, world, rollout->plan->workers, rollout->now);
    struct choice choice = {rollout, budget, rollout->tally, rollout->due, disruptions};
    pick_by_rank(&choice);
    if (!choice.picked_count)
        explain(&choice);

    /* Each group's action stands alone, so one that keeps failing must take nothing from others. */
    for (int i = 0; i < choice.picked_count; i++) {
        plan_add_sources(rollout->plan, choice.picked[i], 1);
        disruptions_add(choice.disruptions, choice.picked[i]->workers, 1);
    }
}
