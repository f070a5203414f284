#include "status/losses.h"

#include "agent/base/sorted.h"
#include "agent/model/names.h"
#include "status/work.h"

/* Ray may get its SIGTERM this long before the grace period ends. */
#define LAST_MOMENTS (5 * SECOND)

/* An older loss is no news. */
#define NEWS_TIME HOUR

static int by_node(const void *entry, const void *node)
{
    return memcmp(&((const struct endangered *)entry)->node, node, sizeof(struct node_id));
}

static void endangered_clear(struct endangered *entry)
{
    free(entry->pod);
    text_clear(&entry->what);
}

/* A raylet that is being stopped falls silent, so silence alone is no loss. */
static unsigned work_of(const struct ray_node *node)
{
    return work_on(node) & ~(unsigned)(WORK_OMENS | WORK_UNSEEN);
}

static struct endangered *entry_for(struct losses *losses, const struct ray_node *node)
{
    struct endangered *entry = FIND_SORTED(&node->id, losses->endangered, by_node);
    if (!entry) {
        entry = INSERT_SORTED(&node->id, losses->endangered, by_node);
        *entry = (struct endangered){node->id, duplicate(node->pod), LOSS_STOPPED};
    }
    return entry;
}

static void remember(struct endangered *entry, const struct ray_node *node)
{
    entry->work = work_of(node);
    text_truncate(&entry->what, 0);
    if (entry->work)
        text_add_work(&entry->what, node);
}

/* The copies outlive the mover's report of them, which ends when the raylet stops answering. */
static void note_work(struct endangered *entry, const struct world *world, struct ray_node node)
{
    const struct node_report *report = report_of_node(&world->report, &node.id, world->uptime);
    bool counted = report && report->objects_left >= 0;
    if (counted)
        entry->copied = !report->objects_left && (report->quiet || work_of(&node) != WORK_OBJECTS ||
                                                  (entry->stopping && entry->copied));
    else if (work_of(&node) & WORK_TASKS)
        entry->copied = false;
    node.activity.objects &= !entry->copied;
    entry->work &= ~(unsigned)(entry->copied ? WORK_OBJECTS : 0);
    /* While Ray is being stopped its processes end before its node does, so then work that vanishes
     * has not been finished. */
    if (!entry->stopping || work_of(&node) & ~entry->work)
        remember(entry, &node);
}

static void note_removal(struct losses *losses, const struct plan *plan,
                         const struct worker *worker)
{
    const struct pod *pod = worker->pod;
    bool dismissed = worker->replica->stage == STAGE_DELETING;
    FOR_EACH (node, worker->nodes) {
        struct endangered *entry = entry_for(losses, node);
        entry->leaving = true;
        entry->stopping |=
            pod->deletion_timestamp &&
            (dismissed || !pod->hooked || plan->now > pod->drain_ends_at - LAST_MOMENTS);
        note_work(entry, plan->world, *node);
        /* The kubelet ends every deletion with another, whose grace period is 0. */
        if (pod->grace || !entry->grace_ends_at) {
            entry->grace = pod->grace;
            entry->grace_ends_at = pod->drain_ends_at;
        }
        if (dismissed && worker->replica->intent.may_lose) {
            entry->cause = LOSS_FORCED;
            entry->forfeit = worker->replica->intent.forfeit;
        } else if (pod->deletion_timestamp && entry->cause != LOSS_FORCED) {
            entry->cause = pod->hooked ? LOSS_GRACE : LOSS_NO_HOOK;
        }
    }
}

/* Someone may have started a Ray node by hand. */
static bool is_workers(const struct world *world, const struct ray_node *node)
{
    return !node->head && after_prefix(node->pod, world_cluster(world)->object.name);
}

/* A pod that is deleted by force may never be seen Terminating. */
static void note_vanished(struct losses *losses, const struct world *world)
{
    FOR_EACH (node, world->ray.nodes) {
        if (!node->alive || !is_workers(world, node) || table_find(&world->pods, node->pod))
            continue;
        struct endangered *entry = entry_for(losses, node);
        entry->stopping = true;
        note_work(entry, world, *node);
    }
}

/* A drain that ends well leaves a node with nothing but its hold. Objects prove nothing, since
 * they may have had copies. */
static void catch_up(struct losses *losses, const struct plan *plan)
{
    const struct world *world = plan->world;
    millis reported_at = json_instant_at(world_cluster(world)->record, "lossAt");
    millis since = MAX(MAX(reported_at, losses->last_at), plan->now - NEWS_TIME);

    FOR_EACH (node, world->ray.nodes) {
        const struct pod *pod = table_find(&world->pods, node->pod);
        if (!node->alive && is_workers(world, node) && node->ended_at > since &&
            node->activity.busy && (!pod || pod->deletion_timestamp) &&
            !FIND_SORTED(&node->id, losses->endangered, by_node))
            entry_for(losses, node)->cause = LOSS_UNSEEN;
    }
}

static void add_remedy(struct text *text, const struct endangered *entry)
{
    bool lasting = entry->work & work_needing(CARE_LASTING);
    if (entry->cause == LOSS_NO_HOOK)
        text_add(text, "the preStop hook `raywarden drain --self` would have saved that");
    else if (entry->cause == LOSS_UNSEEN)
        text_add(text, "that is GCS's last word of it, since raywarden started only later");
    else if (entry->cause == LOSS_GRACE)
        text_printf(text,
                    "%sa grace period longer than %s (terminationGracePeriodSeconds, and the "
                    "hook's --grace) would have saved that%s",
                    lasting ? "`raywarden replace`, which waits, or " : "",
                    format_duration(entry->grace).text, lasting ? " if it ends in that time" : "");
    else if (entry->forfeit == FORFEIT_NOW)
        text_add(text, "`raywarden replace --now` gave that up");
    else if (entry->forfeit == FORFEIT_ENDLESS)
        text_add(text, "the pod was deleted, and that would neither end nor move; the guard "
                       "refuses an eviction, but not a deletion");
    else if (entry->cause == LOSS_FORCED && lasting)
        text_add(text, "such work does not end by itself, so only " KEY_PREFIX
                       "on-timeout: wait, or a stricter " KEY_PREFIX "when, would have saved it");
    else if (entry->cause == LOSS_FORCED)
        text_add(text, "a longer " KEY_PREFIX "drain-timeout, or " KEY_PREFIX
                       "on-timeout: wait, would have saved that");
    else if (entry->cause == LOSS_NO_HOLD)
        text_add(text, "its node had no hold, as when another tool drains it first");
    else
        text_add(text, "its Ray node was stopped before the drain was over, as by a crash, a lost "
                       "Kubernetes node or a deletion by force");
}

/* GCS also calls it a drain when a node is stopped after that drain's deadline. */
static bool was_cut_short(struct endangered *entry, const struct ray_node *node)
{
    const struct raylet_resources *told = &workloads_told(node)->resources;
    if (entry->cause == LOSS_UNSEEN) {
        text_set(&entry->what, "running tasks or actors");
        return true;
    }
    if (node->drained && (!told->deadline || node->ended_at < told->deadline) &&
        entry->cause != LOSS_FORCED) {
        entry->cause = LOSS_NO_HOLD;
        if (work_on(node) & WORK_UNAWAITED)
            remember(entry, node);
        return !told->held && entry->work & WORK_UNAWAITED;
    }
    if (entry->cause == LOSS_GRACE && !node->drained &&
        node->ended_at < entry->grace_ends_at - LAST_MOMENTS)
        entry->cause = LOSS_STOPPED;

    /* A kill at short notice leaves only its last inspection, and what GCS keeps of it. */
    unsigned last = work_of(node) & ~(unsigned)(entry->copied ? WORK_OBJECTS : 0);
    if (!entry->work && !node->drained && last)
        remember(entry, node);
    return entry->work;
}

/* The head goes with the workers, so GCS may never tell how they end. */
static void report_suspension(struct losses *losses, const struct plan *plan,
                              struct journal *journal)
{
    const struct worker *busy = FIND(each, plan->workers, worker_work(each) & WORK_TASKS);
    int count = COUNT(each, plan->workers, worker_work(each) & WORK_TASKS);
    losses->counts[LOSS_SUSPENDED] += (uint64_t)count;
    if (busy)
        journal_warn(
            journal, "WorkCutShort", busy->pod->object.name,
            text_of(
                "the cluster was suspended with tasks or actors on %d worker%s, such as %s; a "
                "suspension deletes the head too, which ends every job, so let them finish first",
                count, count == 1 ? "" : "s", busy->pod->object.name));
}

void losses_follow(struct losses *losses, const struct plan *plan, struct journal *journal)
{
    const struct world *world = plan->world;
    bool suspended = world_cluster(world)->suspended;
    if (suspended && !losses->suspended)
        report_suspension(losses, plan, journal);
    losses->suspended = suspended;
    FOR_EACH (worker, plan->workers)
        if (worker_is_leaving(worker))
            note_removal(losses, plan, worker);
    if (world->pods.synced && world->ray.seen_at) {
        if (!losses->caught_up || losses->pods_shrunk_at != world->pods.shrunk_at)
            note_vanished(losses, world);
        if (!losses->caught_up)
            catch_up(losses, plan);
        losses->caught_up = true;
        losses->pods_shrunk_at = world->pods.shrunk_at;
    }

    size_t kept = 0;
    FOR_EACH (entry, losses->endangered) {
        const struct ray_node *node = ray_nodes_find(&world->ray.nodes, entry->pod, &entry->node);
        bool reprieved = !entry->leaving && table_find(&world->pods, entry->pod);
        entry->leaving = false;
        if (node && node->alive && !reprieved) {
            losses->endangered.items[kept++] = *entry;
            continue;
        }
        if (node && !node->alive && was_cut_short(entry, node)) {
            struct text message = text_of("%s was removed with %s; ", entry->pod, entry->what.data);
            add_remedy(&message, entry);
            losses->counts[entry->cause] += !suspended; /* that has counted it */
            losses->last_at = MAX(losses->last_at, MIN(node->ended_at, plan->now + NEWS_TIME));
            losses->told_at = world->uptime;
            journal_warn(journal, "WorkCutShort", entry->pod, message);
        }
        endangered_clear(entry);
    }
    losses->endangered.count = kept;

    /* One node's end can be known before the list shows that another had ended earlier. */
    if (world->ray.seen_at && world->ray.polled_at >= losses->told_at)
        losses->all_until = losses->last_at;
}

void losses_clear(struct losses *losses)
{
    FOR_EACH (entry, losses->endangered)
        endangered_clear(entry);
    free(losses->endangered.items);
}

const char *loss_cause_name(enum loss_cause cause)
{
    static const char *const names[LOSS_CAUSES] = {"no-hook", "grace-period", "forced", "stopped",
                                                   "no-hold", "suspended",    "unseen"};
    return names[cause];
}
