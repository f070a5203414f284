#include "status/losses.h"

#include "agent/model/names.h"

static struct endangered *find(const struct losses *losses, const struct node_id *node)
{
    FOR_EACH (entry, losses->endangered)
        if (same_node(&entry->node, node))
            return entry;
    return NULL;
}

static void describe(struct endangered *entry, const struct worker *worker, const struct node *node,
                     const struct ray *ray)
{
    const struct pod *pod = worker->pod;
    bool forced = worker->listed && pod->marked_at;
    AUTO(text) report = {0};
    text_printf(&report, "%s was removed with ", pod->object.name);
    text_add_work(&report, node, &ray->tenancy);

    /* Without the hook, Ray is stopped at once, after the deadline that a forced drain told it. */
    entry->deadline = forced && !pod->hooked ? 0 : pod->deadline;
    if (forced) {
        entry->cause = LOSS_FORCED;
        text_add(&report,
                 "; a longer " KEY_PREFIX "drain-timeout, or " KEY_PREFIX "on-timeout: wait,");
    } else if (pod->hooked) {
        entry->cause = LOSS_GRACE;
        text_printf(&report,
                    "; a grace period longer than %s (terminationGracePeriodSeconds, and "
                    "the hook's --grace)",
                    format_duration(pod->grace).text);
    } else {
        entry->cause = LOSS_NO_HOOK;
        text_add(&report, "; the preStop hook `raywarden drain --self`");
    }
    fail(&entry->report, "%s would have saved that", report.data);
}

static void note_work(struct losses *losses, const struct worker *worker, const struct ray *ray)
{
    FOR_EACH (node, worker->nodes) {
        /* Ray kills the work just before the node ends, so an entry is never withdrawn here. */
        if (!node->busy && !node->objects)
            continue;
        struct endangered *entry = find(losses, &node->id);
        if (!entry) {
            entry = APPEND(losses->endangered);
            entry->node = node->id;
            entry->pod = duplicate(worker->pod->object.name);
        }
        describe(entry, worker, node, ray);
    }
}

enum fate { FATE_OPEN, FATE_FINISHED, FATE_CUT_SHORT };

static enum fate fate_of(const struct endangered *entry, const struct world *world)
{
    struct nodes nodes = nodes_of_pod(&world->ray.nodes, entry->pod);
    FOR_EACH (node, nodes) {
        if (!same_node(&node->id, &entry->node))
            continue;
        /* A node that was killed outright stays alive in GCS for a while, and one that ended well
         * may be seen to only after its pod has gone. Either way, GCS will tell. */
        if (node->alive)
            return FATE_OPEN;
        /* Ray also calls it a drain when it is stopped after the deadline that it was told. */
        return node->drained && node->ended_at < entry->deadline ? FATE_FINISHED : FATE_CUT_SHORT;
    }
    return FATE_FINISHED; /* another GCS: nothing can be told */
}

void losses_follow(struct losses *losses, const struct world *world, struct workers roster,
                   void (*report)(void *owner, const char *pod, const char *message), void *owner)
{
    FOR_EACH (worker, roster)
        if (worker->pod->deadline)
            note_work(losses, worker, &world->ray);

    size_t kept = 0;
    FOR_EACH (entry, losses->endangered) {
        enum fate fate = fate_of(entry, world);
        if (fate == FATE_OPEN) {
            losses->endangered.items[kept++] = *entry;
            continue;
        }
        if (fate == FATE_CUT_SHORT) {
            losses->counts[entry->cause]++;
            report(owner, entry->pod, entry->report.message);
        }
        free(entry->pod);
    }
    losses->endangered.count = kept;
}

void losses_clear(struct losses *losses)
{
    FOR_EACH (entry, losses->endangered)
        free(entry->pod);
    free(losses->endangered.items);
}

const char *loss_cause_name(enum loss_cause cause)
{
    static const char *const names[LOSS_CAUSES] = {"no-hook", "grace-period", "forced"};
    return names[cause];
}
