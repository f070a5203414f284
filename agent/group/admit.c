/* Which of a group's replicas may begin to leave. A drain cannot be undone, so all that could
 * forbid it is checked here. */
#include "agent/group/peers.h"
#include "agent/group/rollout.h"

/* So many are inspected ahead, that the next batch is ready when the last has been annotated. */
#define MAX_PICKED ((size_t)3 * BATCH)

/* The most workers that the mover looks at before their drain, since each costs it some calls. */
#define MAX_CANDIDATES 128

/* Broken first, then idle, and last those to whose pods a write has failed. A new canary takes the
 * place of the last, so that after a rollback none is left. */
enum { RANK_BUSY = 1, RANK_ACTORS = 1, RANK_UP = 3, RANK_NO_CANARY = 6, RANK_FAILED = 12, RANKS };

/* What the replicas that have been picked so far leave for the others. */
struct choice {
    struct rollout *rollout;
    struct budget budget;
    struct tally tally;
    int due;
    struct disruptions *disruptions;
    LIST(struct replica *) picked;

    /* Why a replica was passed over, which matters only if none can go: */
    struct remark kept;
    const struct pdb *pdb;
    int together; /* as which it was asked, if those share a run */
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
 * all of that, or could name a training run. */
static unsigned ask_mover(struct rollout *rollout, struct worker *worker, const struct site *site)
{
    struct judgement *judgement = &worker->judgement;
    unsigned lasting = judgement_seen(judgement);
    bool trains = judgement->needs & site->allowed & MOVE_TRAINING;
    bool stays = judgement->kinds[VERDICT_WAIT] || judgement->needs & ~site->allowed;
    if (judgement->kinds[VERDICT_WAIT] && judgement->why != WHY_RUN)
        judgement->why = WHY_NONE;
    if (!lasting || worker->nodes.count != 1 ||
        (!trains && !worker->asked &&
         (stays || rollout->situation->candidates++ >= MAX_CANDIDATES)))
        return lasting;
    if (!worker->asked) {
        work_evacuate(&rollout->plan->moves, judgement, site);
        LAST(rollout->plan->moves)->yields =
            stays || site->last_source ||
            json_object_get(rollout->world->failed_writes, worker->pod->object.name);
    }
    worker->asked = true;
    return stays ? lasting : judgement->kinds[VERDICT_BLOCKED];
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
    struct prospect prospect = find_prospect(choice);
    bool allows = true;
    /* Neither a Serve replica nor a run may wait for a replacement that is not to come. */
    bool replaced = replica->intent.replaces && !replica_is_of_removed_group(replica);
    prospect.may_stop &= replaced;
    prospect.last_source = lacking;
    FOR_EACH (worker, replica->workers) {
        struct veto *veto = &worker->order.veto;
        veto->kinds = kinds;
        struct site site =
            worker_judge(choice->rollout->plan, worker, choice->rollout->settings, prospect, veto);
        unsigned lasting = ask_mover(choice->rollout, worker, &site);
        unsigned sourceless =
            replaced ? work_that_needs_a_source(&site, &worker->judgement) : WORK_ACTIVITY;
        sourceless = lacking ? sourceless : 0;
        veto->kinds |= sourceless;
        worker->kept_by = lasting | (worker_work(worker) & sourceless);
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
    /* What is left of a surge goes without a replacement, so it must cost no availability. One
     * that is up may well be at work before it counts as available. */
    return !surge_ends_by_autoscaler(rollout) && rollout->extra > choice->due &&
           rollout->staying >= rollout->size + rollout->extra &&
           choice->tally.leaving < max_leaving &&
           (!replica->up || choice->tally.available - replica->available >= rollout->size);
}

/* Each replica is considered once, so that none is picked twice. */
static bool may_pick(struct choice *choice, struct replica *replica)
{
    const struct rollout *rollout = choice->rollout;
    unsigned heeds = replica->intent.heeds;
    bool again = replica->considered;
    replica->considered = true;
    if (again || is_withheld(rollout, replica) || (heeds & BRAKE_FAILURES && rollout->failing) ||
        !budget_admits(choice, replica))
        return false;
    if (heeds & BRAKE_FAILURES && rollout->unproven && rollout->situation->proving &&
        !is_awaited_by_run(rollout->plan, replica)) {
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
    *APPEND(choice->picked) = replica;
    choice->tally.available -= replica->available;
    choice->tally.unavailable_old -= !replica->available && replica->stage == STAGE_DUE;
    choice->tally.leaving++;
    choice->due += replica->stage != STAGE_DUE;
    rollout->template_quota -= (replica->intent.heeds & BRAKE_CANARY) != 0;
    plan_add_sources(rollout->plan, replica, -1);
    disruptions_add(choice->disruptions, replica->workers, -1);
}

/* Gives back what all but the first `kept` took of the sources and the PodDisruptionBudgets. */
static void give_back(struct choice *choice, size_t kept)
{
    for (; choice->picked.count > kept; choice->picked.count--) {
        plan_add_sources(choice->rollout->plan, *LAST(choice->picked), 1);
        disruptions_add(choice->disruptions, (*LAST(choice->picked))->workers, 1);
    }
}

/* Picks all that a canary or a pause does not withhold, or none. They wait for the group's other
 * departures and new workers, since those make the room that their run is to have. */
static bool pick_peers(struct choice *choice, const struct peers *peers)
{
    struct rollout *rollout = choice->rollout;
    const struct choice before = *choice;
    int quota = rollout->template_quota;
    bool early = peers->count > 1 && !peers->begun && find_prospect(choice).room == ROOM_FREE;
    bool whole = !early;
    pick(choice, peers->items[0]);
    for (size_t i = 1; i < peers->count; i++) {
        struct replica *peer = peers->items[i];
        if (is_withheld(rollout, peer))
            continue;
        if (!early && !budget_admits(choice, peer))
            choice->kept =
                (struct remark){WAIT_KEPT_WITH_PEERS, peers->run->name,
                                .worker = peer->workers.items, .count = (int)peers->count};
        if (may_pick(choice, peer))
            pick(choice, peer);
        else
            whole = false;
        choice->together = choice->pdb == before.pdb ? before.together : (int)peers->count;
    }
    if (whole)
        return true;
    give_back(choice, before.picked.count);
    choice->tally = before.tally;
    choice->due = before.due;
    rollout->template_quota = quota;
    return false;
}

/* For a replica that may be picked. */
static void admit(struct choice *choice, struct replica *replica)
{
    struct rollout *rollout = choice->rollout;
    AUTO(peers) peers = peers_of(rollout->plan, replica);
    size_t first = choice->picked.count;
    bool ready = true;
    if (!pick_peers(choice, &peers))
        return;
    rollout->situation->proving |= rollout->unproven;
    progress_wait(rollout->progress, (struct remark){WAIT_ADMISSION, replica_name(replica)});
    for (size_t i = first; i < choice->picked.count; i++)
        ready &= is_ready(rollout, choice->picked.items[i]);
    for (size_t i = first; ready && i < choice->picked.count; i++)
        departure_admit(rollout->plan, choice->picked.items[i], rollout->settings,
                        !removes_by_list(rollout));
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
        return RANK_FAILED;
    /* Where only some are to go, tasks cost less than actors. */
    bool spared = !replica->intent.replaces && !replica_is_idle(replica) &&
                  ANY(worker, replica->workers, ANY(node, worker->nodes, node->actors));
    return RANK_NO_CANARY * (rollout->last_canary && !same(revision, rollout->last_canary)) +
           RANK_UP * replica->up + RANK_BUSY * !replica_is_idle(replica) + RANK_ACTORS * spared;
}

struct retry {
    struct replica *replica;
    millis failed_at;
};

static int by_turn(const void *left, const void *right)
{
    const struct retry *a = left;
    const struct retry *b = right;
    return a->failed_at != b->failed_at ? (a->failed_at < b->failed_at ? -1 : 1)
                                        : (int)(a->replica - b->replica);
}

/* Of those that have failed only one is tried at a time, with its peers, and they take turns. All
 * are looked at first, so that none has to wait for the mover when its turn comes. */
static void pick_retry(struct choice *choice)
{
    const struct rollout *rollout = choice->rollout;
    LIST(struct retry) retries = {0};
    FOR_EACH (replica, rollout->replicas) {
        if (rank_of(rollout, replica) != RANK_FAILED || !may_pick(choice, replica))
            continue;
        *APPEND(retries) = (struct retry){replica, failed_at(rollout->world, replica)};
        replica->considered = false;
    }
    SORT(retries, by_turn);
    size_t others = choice->picked.count;
    FOR_EACH (retry, retries)
        if (choice->picked.count == others && may_pick(choice, retry->replica))
            admit(choice, retry->replica);
    free(retries.items);
}

static void pick_by_rank(struct choice *choice)
{
    for (int rank = 0; rank < RANK_FAILED; rank++) {
        FOR_EACH (replica, choice->rollout->replicas) {
            if (choice->picked.count >= MAX_PICKED)
                return;
            if (rank_of(choice->rollout, replica) == rank && may_pick(choice, replica))
                admit(choice, replica);
        }
    }
    pick_retry(choice);
}

static void explain(const struct choice *choice)
{
    const struct rollout *rollout = choice->rollout;
    const struct error *watch_error = &rollout->world->notices.last_error;
    /* While others are on their way, the rollout is not standing still. */
    bool moving = rollout->tally.leaving || rollout->tally.unavailable_new;
    if (choice->notice_unknown && failed(watch_error))
        progress_wait(rollout->progress, (struct remark){WAIT_API, .detail = watch_error->message});
    if (choice->pdb && !moving) {
        enum about about = choice->together ? WAIT_PDB_OF_PEERS : WAIT_PDB;
        progress_wait(rollout->progress,
                      (struct remark){choice->pdb->min_available < 0 ? WAIT_UNUSABLE_PDB : about,
                                      choice->pdb->object.name, .count = choice->together});
    }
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
    if (!choice.picked.count)
        explain(&choice);

    /* Each group's action stands alone, so one that keeps failing must take nothing from others. */
    give_back(&choice, 0);
    free(choice.picked.items);
}
