#include "agent/wire/messages.h"

#include "agent/wire/protobuf.h"

struct message encode_nodes_request(struct dialect dialect, const struct node_id *id,
                                    const char *address)
{
    wire_NodesRequest_Selector selector = {.has_id = id, .has_address = !id};
    if (id)
        memcpy(selector.id, id->bytes, sizeof selector.id);
    else
        FORMAT(selector.address, "%s", address);
    wire_NodesRequest request = {.has_by_address = dialect.filter == FILTER_BY_ADDRESS,
                                 .by_address = selector,
                                 .has_by_name = dialect.filter == FILTER_BY_NAME,
                                 .by_name = selector};
    return encode(wire_NodesRequest_fields, &request);
}

struct message encode_actors_request(enum actor_state state)
{
    return encode(wire_ActorsRequest_fields,
                  &(wire_ActorsRequest){{(wire_ActorsRequest_State)state}});
}

struct message encode_client_ping(void)
{
    return encode(wire_ClientRequest_fields, &(wire_ClientRequest){wire_ClientRequest_PING});
}

struct message encode_drain_request(const struct node_id *node, millis deadline, const char *cause)
{
    wire_DrainRequest request = {.reason = wire_DrainRequest_PREEMPT,
                                 .deadline = deadline > 0 ? deadline : DISTANT_DEADLINE};
    _Static_assert(sizeof request.node == sizeof node->bytes, "GCS crashes on any other length");
    _Static_assert(wire_DrainRequest_size <= sizeof((struct message *)0)->bytes, "it must fit");
    memcpy(request.node, node->bytes, sizeof request.node);
    FORMAT(request.message, "raywarden: %s", cause);
    return encode(wire_DrainRequest_fields, &request);
}

bool decode_deadline(millis *deadline, const struct node_id *node, const uint8_t *field,
                     size_t size)
{
    wire_DrainsReply reply = {0};
    if (!decode(wire_DrainsReply_fields, &reply, field, size) || reply.status.code)
        return false;
    if (names_node(reply.drain.node.bytes, reply.drain.node.size, node))
        *deadline = MAX(reply.drain.deadline, 0);
    return true;
}

struct message encode_jobs_request(void)
{
    return encode(wire_JobsRequest_fields, &(wire_JobsRequest){true, true});
}

static bool read_is_internal(pb_istream_t *stream, UNUSED const pb_field_t *field, void **argument)
{
    char namespace[32];
    bool decoded = read_start(stream, namespace, sizeof namespace);
    *(bool *)*argument = decoded && same(namespace, "_ray_internal_dashboard");
    return decoded;
}

bool decode_dashboard_job(int *count, const uint8_t *field, size_t size)
{
    bool internal = false;
    wire_JobsReply reply = {.job.config.ray_namespace = {{.decode = read_is_internal}, &internal}};
    bool decoded = decode(wire_JobsReply_fields, &reply, field, size) && !reply.status.code;
    *count += internal && !reply.job.dead && *count < INT32_MAX;
    return decoded;
}

struct message encode_note_key(const struct node_id *node, bool put)
{
    wire_KeyRequest request = {.has_value = put, .value = "true"};
    FORMAT(request.key, "raywarden/forced/%s", format_node_id(node).text);
    return encode(wire_KeyRequest_fields, &request);
}

static bool write_text(pb_ostream_t *stream, const pb_byte_t *bytes, size_t size)
{
    text_add_bytes(stream->state, bytes, size);
    return true;
}

static bool write_value(pb_ostream_t *stream, const pb_field_t *field, void *const *argument)
{
    return !*argument || (pb_encode_tag_for_field(stream, field) &&
                          pb_encode_string(stream, *argument, strlen(*argument)));
}

void text_add_key_request(struct text *text, const char *key, const char *value)
{
    wire_ValueRequest request = {.value = {{.encode = write_value}, (void *)value},
                                 .has_overwrite = value,
                                 .overwrite = true};
    FORMAT(request.key, "%s", key);
    pb_encode(&(pb_ostream_t){write_text, text, SIZE_MAX}, wire_ValueRequest_fields, &request);
}

static bool read_value(pb_istream_t *stream, UNUSED const pb_field_t *field, void **argument)
{
    pb_byte_t chunk[1024]; /* nanopb calls again while bytes are left */
    size_t size = MIN(stream->bytes_left, sizeof chunk);
    if (!pb_read(stream, chunk, size))
        return false;
    text_add_bytes(*argument, chunk, size);
    return true;
}

bool decode_value(struct text *value, const uint8_t *field, size_t size)
{
    text_truncate(value, 0);
    return decode(wire_ValueReply_fields, &(wire_ValueReply){{{.decode = read_value}, value}},
                  field, size);
}

void findings_clear(struct findings *findings)
{
    ray_nodes_clear(&findings->nodes);
    actor_list_clear(&findings->actors);
    *findings = (struct findings){0};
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

/* Ray gives a node's activity only as sentences. */
static bool read_activity(pb_istream_t *stream, UNUSED const pb_field_t *field, void **argument)
{
    struct activity *activity = *argument;
    char sentence[128];
    if (!read_start(stream, sentence, sizeof sentence))
        return false;
    if (strstr(sentence, "object_store_memory"))
        activity->objects = true;
    else if (strstr(sentence, " memory ") || strstr(sentence, " node:"))
        activity->reserved = true;
    else
        activity->busy = true;
    return true;
}

static bool read_resource_name(pb_istream_t *stream, UNUSED const pb_field_t *field,
                               void **argument)
{
    struct text *names = *argument;
    struct resource_amount resource;
    if (!read_resource(stream, &resource))
        return false;
    const char *name = resource.name;
    if (resource.amount > 0 && names->length < 1024 && !same(name, "memory") &&
        !same(name, "object_store_memory") && !after_prefix(name, "node:") &&
        !strpbrk(name, "\t\n"))
        text_printf(names, "%s\t%.10g\n", name, resource.amount);
    return true;
}

bool decode_node(struct findings *findings, const uint8_t *field, size_t size)
{
    struct ray_node node = {0};
    AUTO(text) resources = {0};
    wire_NodesReply reply = {
        .node.snapshot.activity = {{.decode = read_activity}, &node.activity},
        .node.resources = {{.decode = read_resource_name}, &resources},
    };
    const wire_Node *wire = &reply.node;
    if (!decode(wire_NodesReply_fields, &reply, field, size) || reply.status.code ||
        (reply.has_node && wire->id.size != sizeof node.id.bytes))
        return false;
    memcpy(node.id.bytes, wire->id.bytes, sizeof node.id.bytes);
    if (!reply.has_node || (findings->only && !same_node(findings->only, &node.id)))
        return true;

    ray_node_name(&node, *wire->instance_id ? wire->instance_id : wire->hostname, wire->ip,
                  text_string(&resources));
    node.started_at = (millis)MIN(wire->started_at, (uint64_t)INT64_MAX / 2);
    node.ended_at = (millis)MIN(wire->ended_at, (uint64_t)INT64_MAX / 2);
    node.drained =
        wire->death.reason == wire_Death_PREEMPTED || wire->death.reason == wire_Death_IDLE;
    node.alive = !wire->dead;
    node.head = wire->head;
    node.activity.draining = wire->snapshot.state == wire_Snapshot_DRAINING;
    if (wire->snapshot.state == wire_Snapshot_IDLE) /* GCS keeps what it did before */
        node.activity = (struct activity){.idle = true};
    node.raylet_port = wire->raylet_port;
    node.agent_port = wire->agent_port;
    node.metrics_port = wire->metrics_port;
    *APPEND(findings->nodes) = node;
    return true;
}

bool decode_actor(struct findings *findings, const uint8_t *field, size_t size)
{
    return actor_list_decode(&findings->actors, field, size);
}

bool decode_status(const uint8_t *field, size_t size)
{
    wire_StatusReply reply = {0};
    return decode(wire_StatusReply_fields, &reply, field, size) && !reply.status.code;
}

bool decode_accepted(bool *accepted, const uint8_t *field, size_t size)
{
    wire_AcceptedReply reply = {0};
    bool decoded = decode(wire_AcceptedReply_fields, &reply, field, size);
    *accepted |= reply.accepted;
    return decoded;
}

bool decode_deleted(bool *deleted, const uint8_t *field, size_t size)
{
    wire_KeysDeletedReply reply = {0};
    bool decoded = decode(wire_KeysDeletedReply_fields, &reply, field, size);
    *deleted |= reply.count > 0;
    return decoded && !reply.status.code;
}

bool decode_serving(bool *serving, const uint8_t *field, size_t size)
{
    wire_HealthReply reply = {0};
    bool decoded = decode(wire_HealthReply_fields, &reply, field, size);
    *serving |= reply.status == wire_HealthReply_SERVING;
    return decoded;
}
