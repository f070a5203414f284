#include "agent/wire/messages.h"

#include <pb_decode.h>
#include <pb_encode.h>

#include "ray.pb.h"

static struct message encode(const pb_msgdesc_t *fields, const void *request)
{
    struct message message;
    pb_ostream_t stream = pb_ostream_from_buffer(message.bytes, sizeof message.bytes);
    if (!pb_encode(&stream, fields, request))
        abort();
    message.size = stream.bytes_written;
    return message;
}

struct message encode_living_actors_request(void)
{
    return encode(wire_ActorsRequest_fields, &(wire_ActorsRequest){{wire_ActorsRequest_ALIVE}});
}

struct message encode_nascent_actors_request(void)
{
    return encode(wire_ActorsRequest_fields,
                  &(wire_ActorsRequest){{wire_ActorsRequest_BEING_CREATED}});
}

struct message encode_restarting_actors_request(void)
{
    return encode(wire_ActorsRequest_fields,
                  &(wire_ActorsRequest){{wire_ActorsRequest_RESTARTING}});
}

struct message encode_jobs_request(void)
{
    return encode(wire_JobsRequest_fields, &(wire_JobsRequest){true, true});
}

struct message encode_client_ping(void)
{
    return encode(wire_ClientRequest_fields, &(wire_ClientRequest){wire_ClientRequest_PING});
}

struct message encode_drain_request(const struct node_id *node, bool only_if_idle, millis deadline,
                                    const char *cause)
{
    wire_DrainRequest request = {.reason = only_if_idle ? wire_DrainRequest_IF_IDLE
                                                        : wire_DrainRequest_PREEMPT,
                                 .deadline = MAX(deadline, 0)};
    _Static_assert(sizeof request.node == sizeof node->bytes, "GCS crashes on any other length");
    _Static_assert(wire_DrainRequest_size <= sizeof((struct message *)0)->bytes, "it must fit");
    memcpy(request.node, node->bytes, sizeof request.node);
    FORMAT(request.message, "raywarden: %s", cause);
    return encode(wire_DrainRequest_fields, &request);
}

static bool decode(const pb_msgdesc_t *fields, void *reply, const uint8_t *field, size_t size)
{
    pb_istream_t stream = pb_istream_from_buffer(field, size);
    return pb_decode(&stream, fields, reply);
}

/* Reads the start of a string of any length. */
static bool read_start(pb_istream_t *stream, char *buffer, size_t size)
{
    size_t length = MIN(stream->bytes_left, size - 1);
    buffer[length] = '\0';
    return pb_read(stream, (pb_byte_t *)buffer, length) &&
           pb_read(stream, NULL, stream->bytes_left);
}

/* The tenants of a node, or NULL for work that has no node yet. */
static struct tenants *tenants_at(struct findings *findings, const uint8_t *id, size_t size)
{
    struct node_id node;
    if (size != sizeof node.bytes)
        return NULL;
    memcpy(node.bytes, id, size);
    return tenancy_add(&findings->tenancy, &node);
}

bool decode_version(struct findings *findings, const uint8_t *field, size_t size)
{
    wire_AliveReply reply = {0};
    if (!decode(wire_AliveReply_fields, &reply, field, size) || reply.status.code)
        return false;
    if (reply.has_version)
        COPY_SANITIZED(findings->version, reply.version);
    return true;
}

static bool read_activity(pb_istream_t *stream, const pb_field_t *field, void **argument)
{
    (void)field;
    struct ray_node *node = *argument;
    char activity[128];
    if (!read_start(stream, activity, sizeof activity))
        return false;
    bool objects = strstr(activity, "object_store_memory");
    node->objects |= objects;
    node->busy |= !objects;
    return true;
}

/* `ray start --node-ip-address` takes a host name too. */
static bool is_address(const char *string)
{
    return !string[strspn(string,
                          strchr(string, ':') ? "0123456789abcdefABCDEF.:" : "0123456789.")];
}

bool decode_node(struct findings *findings, const uint8_t *field, size_t size)
{
    struct ray_node node = {0};
    wire_NodesReply reply = {.node.snapshot.activity = {{.decode = read_activity}, &node}};
    const wire_Node *wire = &reply.node;
    if (!decode(wire_NodesReply_fields, &reply, field, size) || reply.status.code ||
        (reply.has_node && wire->id.size != sizeof node.id.bytes))
        return false;
    if (!reply.has_node)
        return true;

    memcpy(node.id.bytes, wire->id.bytes, sizeof node.id.bytes);
    node.pod = duplicate(*wire->instance_id ? wire->instance_id : wire->hostname);
    FORMAT(node.ip, "%s", is_address(wire->ip) ? wire->ip : "");
    node.started_at = (millis)MIN(wire->started_at, (uint64_t)INT64_MAX / 2);
    node.ended_at = (millis)MIN(wire->ended_at, (uint64_t)INT64_MAX / 2);
    node.drained =
        wire->death.reason == wire_Death_PREEMPTED || wire->death.reason == wire_Death_IDLE;
    node.alive = !wire->dead;
    node.head = wire->head;
    node.draining = wire->snapshot.state == wire_Snapshot_DRAINING;
    node.idle = wire->snapshot.state == wire_Snapshot_IDLE;
    node.raylet_port = wire->raylet_port;
    node.agent_port = wire->agent_port;
    node.metrics_port = wire->metrics_port;
    *APPEND(findings->nodes) = node;
    return true;
}

static bool read_class(pb_istream_t *stream, const pb_field_t *field, void **argument)
{
    (void)field;
    struct tenants *tenants = *argument;
    return read_start(stream, tenants->actor_class, sizeof tenants->actor_class);
}

bool decode_actor(struct findings *findings, const uint8_t *field, size_t size)
{
    struct tenants actor = {0};
    wire_ActorsReply reply = {.actor.class_name = {{.decode = read_class}, &actor}};
    if (!decode(wire_ActorsReply_fields, &reply, field, size) || reply.status.code)
        return false;
    const wire_Address *address = &reply.actor.address;
    struct tenants *tenants = tenants_at(findings, address->node.bytes, address->node.size);
    /* The first class by name, so that the order of GCS's reply changes no message. */
    if (tenants && (!tenants->actors++ || strcmp(actor.actor_class, tenants->actor_class) < 0))
        FORMAT(tenants->actor_class, "%s", actor.actor_class);
    return true;
}

static bool read_bundle(pb_istream_t *stream, const pb_field_t *field, void **argument)
{
    (void)field;
    wire_Bundle bundle = {0};
    if (!pb_decode(stream, wire_Bundle_fields, &bundle))
        return false;
    struct tenants *tenants = tenants_at(*argument, bundle.node.bytes, bundle.node.size);
    if (tenants)
        tenants->bundles++;
    return true;
}

bool decode_placement_group(struct findings *findings, const uint8_t *field, size_t size)
{
    /* The state comes after the bundles, and a removed group's still name their nodes. */
    wire_PlacementGroupsReply reply = {0};
    if (!decode(wire_PlacementGroupsReply_fields, &reply, field, size) || reply.status.code)
        return false;
    reply.group.bundles = (pb_callback_t){{.decode = read_bundle}, findings};
    return reply.group.state == wire_PlacementGroup_REMOVED ||
           decode(wire_PlacementGroupsReply_fields, &reply, field, size);
}

bool decode_job(struct findings *findings, const uint8_t *field, size_t size)
{
    wire_JobsReply reply = {0};
    if (!decode(wire_JobsReply_fields, &reply, field, size) || reply.status.code)
        return false;
    const wire_Address *driver = &reply.job.driver;
    struct tenants *tenants =
        reply.job.dead ? NULL : tenants_at(findings, driver->node.bytes, driver->node.size);
    if (tenants)
        tenants->drivers++;
    return true;
}

bool decode_drain_accepted(bool *accepted, const uint8_t *field, size_t size)
{
    wire_DrainReply reply = {0};
    bool decoded = decode(wire_DrainReply_fields, &reply, field, size);
    *accepted |= reply.accepted;
    return decoded;
}

bool decode_serving(bool *serving, const uint8_t *field, size_t size)
{
    wire_HealthReply reply = {0};
    bool decoded = decode(wire_HealthReply_fields, &reply, field, size);
    *serving |= reply.status == wire_HealthReply_SERVING;
    return decoded;
}
