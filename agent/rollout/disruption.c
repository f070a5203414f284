#include "agent/rollout/disruption.h"

#include "agent/model/names.h"

/* How long a budget's status is given to notice that a pod has gone. */
#define STATUS_LAG (30 * SECOND)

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
static int headroom_of(const struct pdb *pdb, const struct world *world, struct workers roster,
                       millis now)
{
    int covered = 0;
    int ready = 0;
    int leaving = 0;
    FOR_EACH_OBJECT (struct pod, pod, &world->pods) {
        if (pdb_covers(pdb, pod)) {
            covered++;
            ready += pod->ready_since && !pod->deletion_timestamp;
        }
    }
    FOR_EACH (worker, roster)
        leaving += worker_is_leaving(worker) && worker->pod->ready_since &&
                   !worker->pod->deletion_timestamp && pdb_covers(pdb, worker->pod);

    int elsewhere = healthy_elsewhere(pdb, world, covered, now);
    int spare = MIN(pdb->healthy, elsewhere + ready) - pdb->desired;
    return pdb->current ? MIN(pdb->allowed, spare) - leaving : -1;
}

int *disruption_headroom(const struct world *world, struct workers roster, millis now)
{
    int *headroom = allocate(world->pdbs.objects.count * sizeof *headroom);
    int *next = headroom;
    FOR_EACH_OBJECT (struct pdb, pdb, &world->pdbs)
        *next++ = headroom_of(pdb, world, roster, now);
    return headroom;
}

const struct pdb *disruption_forbidden_by(const struct world *world, const int *headroom,
                                          struct workers replica)
{
    FOR_EACH_OBJECT (struct pdb, pdb, &world->pdbs) {
        int ready = 0;
        bool guarded = false;
        FOR_EACH (worker, replica) {
            if (pdb_covers(pdb, worker->pod)) {
                ready += worker->pod->ready_since != 0;
                guarded |= worker->pod->ready_since || !pdb->spares_unready;
            }
        }
        if (guarded && ready > *headroom)
            return pdb;
        headroom++;
    }
    return NULL;
}
