#include "status/addresses.h"

#include "probes/targets.h"

struct field {
    const json_t *stored, *owned;
    json_t *patch;
};

static struct field field_of(const struct world *world, const char *name, const char *owned_name)
{
    const struct cluster *cluster = world_cluster(world);
    return (struct field){json_at(cluster->status, name), json_at(cluster->own_status, owned_name),
                          json_object()};
}

/* Sets an entry that is empty or raywarden's own. An empty `value` removes it. */
static void fill(const struct field *field, const char *key, const char *value)
{
    char owned_key[64];
    FORMAT(owned_key, "f:%s", key);
    const char *stored = json_text_of(field->stored, key);
    if (!same(stored, value) && (!*stored || json_object_get(field->owned, owned_key)))
        json_object_set_new(field->patch, key, *value ? json_string(value) : json_null());
}

/* The port to publish for a part that answers on `port`, or 0 if the operator publishes it. */
static int port_to_publish(int port, const struct head_facts *facts)
{
    int published = port;
    JSON_FOR_EACH (service_port, facts->service_ports) {
        if (service_port_target(service_port, facts->pod_ports) != port)
            continue;
        if (*json_text_at(service_port, "name"))
            return 0;
        published = json_int_at(service_port, "nodePort", port);
    }
    return published;
}

static bool is_operators_key(const struct world *world, const char *key)
{
    return ANY(slot, world->services.objects,
               json_find(((struct service *)*slot)->ports, "name", key));
}

json_t *endpoints_patch(const struct world *world, const struct health *health)
{
    struct field field = field_of(world, "endpoints", "f:endpoints");
    struct head_facts facts = head_facts_of(world);
    if (!world->services.synced && !failed(&world->services.last_error))
        return field.patch;

    /* Without the one Service it is not known what the operator publishes, so nothing is added. */
    bool may_add = world->services.synced && world_service_count(world) <= 1;
    for (enum check_id id = 0; id < CHECK_COUNT; id++) {
        const struct check *check = &health->checks[id];
        const char *key = check_kinds[id].endpoint;
        bool passing = check->state == STATE_PASSING;
        if (!key || check->state == STATE_PENDING || is_operators_key(world, key) ||
            (passing && !may_add))
            continue;
        char value[16] = "";
        int port = passing ? port_to_publish(check->target.port, &facts) : 0;
        if (port)
            FORMAT(value, "%d", port);
        fill(&field, key, value);
    }
    return field.patch;
}

json_t *head_patch(const struct world *world)
{
    struct field field = field_of(world, "head", "f:head");
    const struct pod *head = world_own_head(world);
    const struct service *service = world_service(world);
    if (!head || head->deletion_timestamp || !world->pods.synced)
        return field.patch;

    fill(&field, "podName", head->object.name);
    fill(&field, "podIP", head->ip);
    if (world->services.synced) {
        /* A headless Service's name resolves to the pod, and the operator reports it so too. */
        const char *ip = service && service->headless ? head->ip : "";
        fill(&field, "serviceName", service ? service->object.name : "");
        fill(&field, "serviceIP", service && !service->headless ? service->ip : ip);
    }
    return field.patch;
}
