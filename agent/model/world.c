#include "agent/model/world.h"

#include "agent/model/names.h"

void world_init(struct world *world, const char *own_pod)
{
    *world = (struct world){
        .own_pod = own_pod,
        .clusters.kind = &cluster_kind,
        .pods.kind = &pod_kind,
        .services.kind = &service_kind,
        .pdbs.kind = &pdb_kind,
        .ray_services.kind = &ray_service_kind,
        .notices.kind = &notice_kind,
    };
}

void world_clear(struct world *world)
{
    table_clear(&world->clusters);
    table_clear(&world->pods);
    table_clear(&world->services);
    table_clear(&world->pdbs);
    table_clear(&world->ray_services);
    table_clear(&world->notices);
    ray_nodes_clear(&world->ray.nodes);
    report_clear(&world->report);
    json_decref(world->failed_writes);
}

const struct cluster *world_cluster(const struct world *world)
{
    return world->clusters.objects.count ? (const void *)world->clusters.objects.items[0] : NULL;
}

/* Of overlapping heads, one that is not Terminating leads, and of those the youngest. */
static const struct pod *leading_head(const struct world *world)
{
    const struct pod *head = NULL;
    FOR_EACH_OBJECT (struct pod, pod, &world->pods) {
        if (pod->role != POD_HEAD)
            continue;
        if (!head || (head->deletion_timestamp && !pod->deletion_timestamp) ||
            (!head->deletion_timestamp == !pod->deletion_timestamp &&
             pod->created_at > head->created_at))
            head = pod;
    }
    return head;
}

const struct pod *world_own_head(const struct world *world)
{
    if (!*world->own_pod)
        return leading_head(world);
    const struct pod *pod = table_find(&world->pods, world->own_pod);
    return pod && pod->role == POD_HEAD ? pod : NULL;
}

bool world_is_bystander(const struct world *world)
{
    const struct pod *pod = table_find(&world->pods, world->own_pod);
    return pod && pod->role != POD_HEAD;
}

bool world_is_superseded(const struct world *world)
{
    const struct pod *head = leading_head(world);
    return head ? head != world_own_head(world) : *world->own_pod && world->pods.synced;
}

/* Services with the operator's own label outrank those that only look like the head's. */
static int find_services(const struct world *world, const struct service **last)
{
    int count = 0;
    *last = NULL;
    FOR_EACH_OBJECT (struct service, service, &world->services) {
        if (*last && (*last)->identified && !service->identified)
            continue;
        count = *last && (*last)->identified == service->identified ? count + 1 : 1;
        *last = service;
    }
    return count;
}

const struct service *world_service(const struct world *world)
{
    const struct service *service = NULL;
    return find_services(world, &service) == 1 ? service : NULL;
}

const struct ray_service *world_ray_service(const struct world *world)
{
    const struct cluster *cluster = world_cluster(world);
    const struct ray_service *service =
        world->ray_services.synced ? table_find(&world->ray_services, cluster->service) : NULL;
    return service && same(service->cluster, cluster->object.name) ? service : NULL;
}

const struct pdb *world_guard(const struct world *world)
{
    AUTO(text) name = text_of("%s" GUARD_SUFFIX, world_cluster(world)->object.name);
    return table_find(&world->pdbs, name.data);
}

const char *world_guard_owner(const struct world *world)
{
    return world->lease ? world->lease_uid : world_own_head(world)->object.uid;
}

int world_service_count(const struct world *world)
{
    const struct service *service = NULL;
    return find_services(world, &service);
}
