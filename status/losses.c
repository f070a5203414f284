#include "status/losses.h"

#include "agent/model/names.h"

static struct endangered *entry_for(struct losses *losses, const struct pod *pod,
                                    const struct node_id *node)
{
    FOR_EACH (entry, losses->endangered)
        if (same_node(&entry->node, node))
            return entry;
    struct endangered *entry = APPEND(losses->endangered);
    *entry = (struct endangered){.node = *node, .pod = duplicate(pod->object.name)};
    return entry;
}

static void endangered_clear(struct endangered *entry)
{
    free(entry->pod);
    text_clear(&entry->work);
}

static bool has_work(const struct ray_node *node)
{
    return !node->idle && (node->busy || node->objects);
}

static void note_removal(struct losses *losses, const struct worker *worker, const struct ray *ray)
{
    const struct pod *pod = worker->pod;
    bool forced = worker->listed && pod->drain_annotated_at;
    FOR_EACH (node, worker->nodes) {
        struct endangered *entry = entry_for(losses, pod, &node->id);
        entry->cause = pod->hook ? LOSS_GRACE : LOSS_NO_HOOK;
        entry->cause = forced ? LOSS_FORCED : entry->cause;
        entry->grace = pod->grace;
        /* Without the hook Ray is stopped at once, after the deadline that a forced drain set. */
        entry->deadline = forced && !pod->hook ? 0 : pod->deletion_timestamp;
        if (has_work(node)) {
            text_truncate(&entry->work, 0);
            text_add_work(&entry->work, node, &ray->tenancy);
        }
    }
}

static void describe(struct error *report, struct endangered *entry, const struct ray_node *node)
{
    char grace[128];
    FORMAT(grace,
           "a grace period longer than %s (terminationGracePeriodSeconds, and the hook's --grace)",
           format_duration(entry->grace).text);
    const char *const remedies[LOSS_CAUSES] = {
        [LOSS_NO_HOOK] = "the preStop hook `raywarden drain --self`",
        [LOSS_GRACE] = grace,
        [LOSS_FORCED] = "a longer " KEY_PREFIX "drain-timeout, or " KEY_PREFIX "on-timeout: wait,",
    };
    if (!entry->work.length)
        text_add_work(&entry->work, node, &(struct tenancy){0});
    fail(report, "%s was removed with %s; %s would have saved that", entry->pod, entry->work.data,
         remedies[entry->cause]);
}

static const struct ray_node *find_node(const struct endangered *entry, const struct ray *ray)
{
    struct ray_nodes nodes = ray_nodes_of_pod(&ray->nodes, entry->pod);
    FOR_EACH (node, nodes)
        if (same_node(&node->id, &entry->node))
            return node;
    return NULL;
}

void losses_follow(struct losses *losses, const struct world *world, struct workers roster,
                   void (*report)(void *owner, const char *pod, const char *message), void *owner)
{
    FOR_EACH (worker, roster)
        if (worker->pod->deletion_timestamp)
            note_removal(losses, worker, &world->ray);

    size_t kept = 0;
    FOR_EACH (entry, losses->endangered) {
        const struct ray_node *node = find_node(entry, &world->ray);
        if (node && node->alive) {
            losses->endangered.items[kept++] = *entry;
            continue;
        }
        /* GCS keeps what a dead node was last doing, which a kill at short notice leaves as the
         * only evidence. It also calls it a drain when a node is stopped after its deadline. */
        if (node && has_work(node) && !(node->drained && node->ended_at < entry->deadline)) {
            struct error message;
            describe(&message, entry, node);
            losses->counts[entry->cause]++;
            report(owner, entry->pod, message.message);
        }
        endangered_clear(entry);
    }
    losses->endangered.count = kept;
}

void losses_clear(struct losses *losses)
{
    FOR_EACH (entry, losses->endangered)
        endangered_clear(entry);
    free(losses->endangered.items);
}

const char *loss_cause_name(enum loss_cause cause)
{
    static const char *const names[LOSS_CAUSES] = {"no-hook", "grace-period", "forced"};
    return names[cause];
}
