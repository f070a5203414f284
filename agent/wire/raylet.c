#include "agent/wire/raylet.h"

#include "agent/base/json.h"
#include "agent/wire/protobuf.h"

/* A raylet reads its store's use every 100 ms, so for that long after a task it is idle in spite of
 * the task's result, and would let a drain lose it. */
#define TRULY_IDLE_TIME 200

#define MAX_RESOURCES 20000 /* past it, the call fails */
#define GROUP_ID_SIZE sizeof((wire_BundleRequest_Id *)0)->group

enum { PROCESS_WORKER, PROCESS_DRIVER };

/* Ray counts resources in steps of this. */
#define LEAST_AMOUNT 0.0001

static wire_BundleRequest_Amount reservation_of(const struct ray_node *node, enum hold hold)
{
    wire_BundleRequest_Amount reservation = {"memory", 1};
    if (hold != HOLD_MEMORY) {
        FORMAT(reservation.name, "node:%s", node->ip);
        reservation.amount = LEAST_AMOUNT;
    }
    return reservation;
}

/* Each kind has a group id of its own, since cancelling one bundle of a group would leave the
 * group's other bundle looking in use. */
static struct node_id group_of(const struct ray_node *node, enum hold hold)
{
    static const uint8_t inverted[] = {[HOLD_NODE] = 0xff, [HOLD_GROUP] = 0x0f};
    struct node_id group = node->id;
    group.bytes[GROUP_ID_SIZE - 1] ^= inverted[hold];
    return group;
}

static wire_BundleRequest_Bundle bundle_of(const struct ray_node *node, enum hold hold)
{
    wire_BundleRequest_Bundle bundle = {
        .id.index = hold == HOLD_NODE, .resource = reservation_of(node, hold), .has_node = true};
    struct node_id group = group_of(node, hold);
    memcpy(bundle.id.group, group.bytes, sizeof bundle.id.group);
    memcpy(bundle.node, node->id.bytes, sizeof bundle.node);
    return bundle;
}

struct message encode_hold(const struct ray_node *node, enum hold hold)
{
    return encode(wire_BundleRequest_fields, &(wire_BundleRequest){bundle_of(node, hold)});
}

struct message encode_release(struct dialect dialect, const struct ray_node *node, enum hold hold)
{
    if (!dialect.removes_bundles)
        return encode_hold(node, hold);
    wire_RemoveBundleRequest request = {.bundle = bundle_of(node, hold)};
    memcpy(request.group, request.bundle.id.group, sizeof request.group);
    return encode(wire_RemoveBundleRequest_fields, &request);
}

/* It is detached, since the node may have the work of other jobs too. */
struct message encode_group(const struct ray_node *node, struct job_id job)
{
    wire_CreateGroupRequest request = {
        {.bundle = bundle_of(node, HOLD_GROUP), .detached = true, .max_cpu_fraction = 1}};
    _Static_assert(wire_CreateGroupRequest_size <= sizeof((struct message *)0)->bytes, "must fit");
    request.group.bundle.has_node = false; /* GCS finds that by the resource */
    memcpy(request.group.id, request.group.bundle.id.group, sizeof request.group.id);
    memcpy(request.group.job, job.bytes, sizeof request.group.job);
    FORMAT(request.group.name, "raywarden-hold-%.16s", format_node_id(&node->id).text);
    return encode(wire_CreateGroupRequest_fields, &request);
}

struct message encode_group_removal(const struct ray_node *node)
{
    wire_RemoveGroupRequest request;
    struct node_id group = group_of(node, HOLD_GROUP);
    memcpy(request.group, group.bytes, sizeof request.group);
    return encode(wire_RemoveGroupRequest_fields, &request);
}

static bool read_into_map(pb_istream_t *stream, UNUSED const pb_field_t *field, void **argument)
{
    struct resource_amount resource;
    if (!read_resource(stream, &resource))
        return false;
    json_object_set_new_nocheck(*argument, resource.name, json_real(resource.amount));
    return json_object_size(*argument) <= MAX_RESOURCES;
}

/* A committed bundle shows as the resource "bundle_group_INDEX_GROUP", among others. */
static void count_bundle(struct raylet_resources *resources, const struct ray_node *node,
                         const char *name)
{
    const char *index = after_prefix(name, "bundle_group_");
    const char *group = index ? strchr(index, '_') : NULL;
    if (!group)
        return;
    /* The holds' ids differ from the node's in the last byte alone. */
    bool own = strncmp(group + 1, format_node_id(&node->id).text, 2 * (GROUP_ID_SIZE - 1)) == 0;
    for (enum hold hold = HOLD_MEMORY; own && hold <= HOLD_GROUP; hold *= 2) {
        struct node_id id = group_of(node, hold);
        if (strncmp(group + 1, format_node_id(&id).text, 2 * GROUP_ID_SIZE) == 0) {
            resources->held = true;
            resources->holds |= (uint8_t)hold;
            return;
        }
    }
    resources->bundles++;
    resources->shared |= *index != '0';
}

static void count_use(struct raylet_resources *resources, const struct ray_node *node,
                      const char *name, double used, double available)
{
    const double error = LEAST_AMOUNT / 2;
    for (enum hold hold = HOLD_MEMORY; hold <= HOLD_NODE; hold++) {
        wire_BundleRequest_Amount reservation = reservation_of(node, hold);
        if (!same(name, reservation.name))
            continue;
        if (hold == HOLD_NODE && resources->holds & HOLD_GROUP)
            used -= reservation.amount;
        if (available > reservation.amount - error)
            resources->room |= (uint8_t)hold;
        if (used > reservation.amount / 2 && used < reservation.amount * 3 / 2) {
            resources->holds |= (uint8_t)hold;
            return;
        }
    }
    resources->occupied |= used > error && strstr(name, "_group_");
    if (same(name, "object_store_memory"))
        resources->objects = used > error;
    else
        resources->in_use |= used > error;
}

bool decode_resources(struct raylet_resources *resources, const struct ray_node *node,
                      const uint8_t *field, size_t size)
{
    AUTO_JSON json_t *available = json_object();
    AUTO_JSON json_t *total = json_object();
    wire_ResourcesReply reply = {.resources.available = {{.decode = read_into_map}, available},
                                 .resources.total = {{.decode = read_into_map}, total}};
    const wire_RayletResources *wire = &reply.resources;
    if (!decode(wire_ResourcesReply_fields, &reply, field, size))
        return false;
    if (!reply.has_resources)
        return true;

    *resources = (struct raylet_resources){.draining = wire->draining,
                                           .idle = wire->idle_for >= TRULY_IDLE_TIME};
    JSON_FOR_EACH_MEMBER (name, amount, total)
        count_bundle(resources, node, name);
    JSON_FOR_EACH_MEMBER (name, amount, total) {
        double left = json_number_value(json_object_get(available, name));
        count_use(resources, node, name, json_number_value(amount) - left, left);
    }
    return names_node(wire->node.bytes, wire->node.size, &node->id);
}

static bool is_id(const pb_byte_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != 0xff) /* Ray's id for nothing */
            return true;
    return false;
}

static void add_up(int *sum, int64_t count)
{
    *sum = (int)MIN(*sum + CLAMP(count, 0, INT32_MAX), INT32_MAX);
}

/* What an actor or a driver owns is left out, since those keep the node anyway. */
static void count_process(struct raylet_processes *processes, const wire_Process *process)
{
    bool actor = is_id(process->actor.bytes, process->actor.size);
    bool owns = process->owned_objects > 0 || process->owned_actors > 0 || process->owned_tasks > 0;
    /* GCS may not have heard yet of a driver that owns nothing. */
    bool at_work = owns || actor || (process->type == PROCESS_WORKER && process->tasks > 0);
    if (at_work && process->job.size == sizeof processes->job &&
        is_id(process->job.bytes, process->job.size))
        memcpy(&processes->job, process->job.bytes, sizeof processes->job);

    if (process->type == PROCESS_DRIVER) {
        add_up(&processes->drivers, 1);
        processes->driver_marks += process->id[0] + 256U * process->id[1]; /* its job */
    } else if (actor) {
        add_up(&processes->actors, 1);
        processes->called |= process->tasks > 0;
        processes->calls += (unsigned)process->tasks_begun;
    } else if (process->type == PROCESS_WORKER) {
        add_up(&processes->tasks, process->tasks);
        if (process->tasks > 0)
            processes->task_marks |= (uint64_t)1
                                     << (process->id[0] + (unsigned)process->tasks_begun) % 64;
        add_up(&processes->owned_objects, process->owned_objects);
        add_up(&processes->owned_actors, process->owned_actors);
        add_up(&processes->owned_tasks, process->owned_tasks);
        processes->outlive_task |= process->tasks > 0 ? process->owned_actors > 0 : owns;
        processes->awaited |= process->tasks > 0 ? owns : process->owned_tasks > 0;
    }
}

static bool read_process(pb_istream_t *stream, UNUSED const pb_field_t *field, void **argument)
{
    wire_Process process = {0};
    bool ended = !stream->bytes_left; /* as the raylet asked it */
    bool decoded = ended || pb_decode(stream, wire_Process_fields, &process);
    count_process(*argument, &process);
    return decoded;
}

static bool read_older_process(pb_istream_t *stream, UNUSED const pb_field_t *field,
                               void **argument)
{
    wire_OlderProcess older = {0};
    bool ended = !stream->bytes_left;
    bool decoded = ended || pb_decode(stream, wire_OlderProcess_fields, &older);
    wire_Process process = {.type = older.type,
                            .owned_tasks = older.owned_tasks,
                            .owned_objects = older.owned_objects,
                            .owned_actors = older.owned_actors,
                            .tasks_begun = older.tasks_begun,
                            .tasks = older.tasks};
    memcpy(process.id, older.id, sizeof process.id);
    memcpy(&process.actor, &older.actor, sizeof process.actor);
    memcpy(&process.job, &older.job, sizeof process.job);
    count_process(*argument, &process);
    return decoded;
}

bool decode_process(struct raylet_processes *processes, struct dialect dialect,
                    const uint8_t *field, size_t size)
{
    wire_ProcessesReply reply = {
        .process = {{.decode = dialect.older_processes ? read_older_process : read_process},
                    processes}};
    bool decoded = decode(wire_ProcessesReply_fields, &reply, field, size);
    add_up(&processes->stored_objects, reply.store.objects);
    add_up(&processes->stored_mebibytes, reply.store.bytes / (1 << 20));
    return decoded;
}
