/* Everything that raywarden has observed: the snapshot from which it decides.
 * Its instants are by the API server's clock, unless a field says otherwise. */
#pragma once

#include "agent/model/cluster.h"
#include "agent/model/notice.h"
#include "agent/model/pdb.h"
#include "agent/model/rayservice.h"
#include "agent/model/report.h"
#include "agent/model/service.h"

/* A change of the API server's clock by more than this is a jump, and not a correction. */
#define CLOCK_JUMP (10 * SECOND)

struct world {
    const char *own_pod;   /* "" outside a pod, for whichever pod is the head */
    const char *lease;     /* that of an attached raywarden; else NULL */
    const char *lease_uid; /* once it has been read */
    bool lease_lapsed;     /* for a command: nobody renews the Lease that the record names */
    struct table clusters, pods, services, pdbs;
    struct table ray_services; /* the cluster's own, if raywarden may read it */
    struct table notices;      /* empty unless they are watched */
    struct ray ray;
    struct report report;
    millis clock_jumped_at; /* as the clock read after its last jump; 0 if none was seen */
    millis loss_at;        /* by Ray's clock, the last end of a node whose loss has been reported */
    millis uptime;         /* the present, by a clock that never jumps */
    json_t *failed_writes; /* by pod name, the uptime of a last write that failed; or NULL */
};

void world_init(struct world *world, const char *own_pod);
void world_clear(struct world *world);

/* Each of these is NULL where there is none. */
const struct cluster *world_cluster(const struct world *world);
const struct pod *world_own_head(const struct world *world);
const struct service *world_service(const struct world *world); /* also NULL among several */

/* Also NULL while it is not watched, and once it has a newer cluster. */
const struct ray_service *world_ray_service(const struct world *world);

const struct pdb *world_guard(const struct world *world); /* this cluster's */

/* The uid of what the guard's budget goes with: an attached raywarden's Lease, or the head. */
const char *world_guard_owner(const struct world *world);

/* How many Services could be the head's. */
int world_service_count(const struct world *world);

/* KubeRay builds its Redis cleanup pod from the head's template, sidecar and all. */
bool world_is_bystander(const struct world *world);

/* Whether raywarden's pod is gone, or another head pod has the better claim to the cluster. */
bool world_is_superseded(const struct world *world);
