#include "agent/group/disruption.h"

#include "agent/base/sorted.h"
#include "agent/model/names.h"

/* How long a budget's status is given to notice that a pod has gone. */
#define STATUS_LAG (30 * SECOND)

static const struct pdb *pdb_at(const struct disruptions *disruptions, size_t index)
{
    return (const void *)disruptions->world->pdbs.objects.items[index];
}

static size_t pdb_count(const struct disruptions *disruptions)
{
    return disruptions->world->pdbs.objects.count;
}

static void add_key(struct disruptions *disruptions, const char *key)
{
    if (!ANY(known, disruptions->keys, same(*known, key)))
        *APPEND(disruptions->keys) = key;
}

static void find_keys(struct disruptions *disruptions, const struct pdb *pdb)
{
    JSON_FOR_EACH_MEMBER (key, value, json_at(pdb->selector, "matchLabels"))
        add_key(disruptions, key);
    JSON_FOR_EACH (expression, json_at(pdb->selector, "matchExpressions"))
        add_key(disruptions, json_text_at(expression, "key"));
}

static int by_labels(const void *class, const void *labels)
{
    return strcmp(((const struct pod_class *)class)->labels, labels);
}

static struct pod_class *class_of(struct disruptions *disruptions, const struct pod *pod)
{
    text_truncate(&disruptions->labels, 0);
    FOR_EACH (key, disruptions->keys) {
        const char *value = pod_label(pod, *key) ?: "(none)\n";
        text_add_bytes(&disruptions->labels, value, strcspn(value, "\n") + 1);
    }

    const char *labels = text_string(&disruptions->labels);
    struct pod_class *class = FIND_SORTED(labels, disruptions->classes, by_labels);
    if (!class) {
        class = INSERT_SORTED(labels, disruptions->classes, by_labels);
        *class = (struct pod_class){duplicate(labels), allocate(pdb_count(disruptions))};
        for (size_t i = 0; i < pdb_count(disruptions); i++)
            class->covered[i] = pdb_covers(pdb_at(disruptions, i), pod);
    }
    return class;
}

/* Healthy pods beyond ours are other clusters', unless they are ours that have just gone. */
static int healthy_elsewhere(const struct pdb *pdb, const struct world *world, int covered,
                             millis now)
{
    bool only_ours = json_object_get(json_at(pdb->selector, "matchLabels"), LABEL_CLUSTER);
    if (only_ours || now < world->pods.shrunk_at + STATUS_LAG)
        return 0;
    return MAX(0, pdb->healthy - covered);
}

/* A budget's status errs on the generous side in two ways: a draining pod is still Ready, and the
 * status trails the pods. So it is corrected, and checked against a count of our own. */
static int headroom_of(const struct disruptions *disruptions, size_t index, millis now)
{
    const struct pdb *pdb = pdb_at(disruptions, index);
    struct pod_class sum = {0};
    FOR_EACH (class, disruptions->classes) {
        sum.pods += class->covered[index] * class->pods;
        sum.ready += class->covered[index] * class->ready;
        sum.leaving += class->covered[index] * class->leaving;
    }
    int elsewhere = healthy_elsewhere(pdb, disruptions->world, sum.pods, now);
    int spare = MIN(pdb->healthy, elsewhere + sum.ready) - pdb->desired;
    return pdb->current ? MIN(pdb->allowed, spare) - sum.leaving : -1;
}

static bool is_healthy(const struct pod *pod)
{
    return pod->ready_since && !pod->deletion_timestamp;
}

void disruptions_count(struct disruptions *disruptions, const struct world *world,
                       struct workers roster, millis now)
{
    disruptions->world = world;
    if (!pdb_count(disruptions))
        return;
    FOR_EACH_OBJECT (struct pdb, pdb, &world->pdbs)
        find_keys(disruptions, pdb);
    FOR_EACH_OBJECT (struct pod, pod, &world->pods) {
        struct pod_class *class = class_of(disruptions, pod);
        class->pods++;
        class->ready += is_healthy(pod);
    }
    FOR_EACH (worker, roster)
        if (worker_is_leaving(worker) && is_healthy(worker->pod))
            class_of(disruptions, worker->pod)->leaving++;
    disruptions->headroom = allocate_array(pdb_count(disruptions), sizeof(int));
    for (size_t i = 0; i < pdb_count(disruptions); i++)
        disruptions->headroom[i] = headroom_of(disruptions, i, now);
}

const struct pdb *disruptions_forbid(struct disruptions *disruptions, struct workers replica)
{
    for (size_t i = 0; i < pdb_count(disruptions); i++) {
        int ready = 0;
        bool guarded = false;
        if (disruptions->headroom[i] >= (int)replica.count)
            continue;
        FOR_EACH (worker, replica) {
            if (class_of(disruptions, worker->pod)->covered[i]) {
                ready += worker->pod->ready_since != 0;
                guarded |= worker->pod->ready_since || !pdb_at(disruptions, i)->spares_unready;
            }
        }
        if (guarded && ready > disruptions->headroom[i])
            return pdb_at(disruptions, i);
    }
    return NULL;
}

void disruptions_add(struct disruptions *disruptions, struct workers replica, int times)
{
    for (size_t i = 0; i < pdb_count(disruptions); i++)
        FOR_EACH (worker, replica)
            if (worker->pod->ready_since && class_of(disruptions, worker->pod)->covered[i])
                disruptions->headroom[i] += times;
}

void disruptions_clear(struct disruptions *disruptions)
{
    FOR_EACH (class, disruptions->classes) {
        free(class->labels);
        free(class->covered);
    }
    free(disruptions->classes.items);
    free(disruptions->keys.items);
    free(disruptions->headroom);
    text_clear(&disruptions->labels);
}
