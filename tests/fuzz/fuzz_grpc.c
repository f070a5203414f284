/* The input is a protobuf message. It is read as each of Ray's replies, with a gRPC header before
 * it, and also as it is, for a header of its own. */
#include "agent/wire/frame.h"
#include "agent/wire/raylet.h"
#include "tests/fuzz/fuzz.h"

struct reading {
    struct frame frame;
    struct text fields;
    size_t count;
    struct findings *findings; /* NULL if the fields are not to be decoded */
};

static void reading_clear(struct reading *reading)
{
    frame_clear(&reading->frame);
    text_clear(&reading->fields);
}

static void decode_as_each(struct findings *findings, const uint8_t *field, size_t size)
{
    size_t nodes = findings->nodes.count;
    bool decoded = decode_node(findings, field, size);
    HOLDS(findings->nodes.count <= nodes + decoded);
    decode_version(findings, field, size);
    decode_actor(findings, field, size);

    struct raylet_resources resources = {0};
    struct raylet_processes processes = {0};
    decode_resources(&resources, &(struct ray_node){.ip = "10.0.0.1"}, field, size);
    decode_process(&processes, dialect_of("2.39.0"), field, size);
    decode_process(&processes, dialect_of("2.61.0"), field, size);
    HOLDS(!resources.held || resources.holds);
    HOLDS(processes.tasks >= 0 && processes.owned_objects >= 0);

    millis deadline = 0;
    decode_deadline(&deadline, &(struct node_id){0}, field, size);
    decode_dashboard_job(&(int){0}, field, size);
    decode_starting_actor(&(int){0}, &(struct node_id){0}, field, size);
    decode_status(field, size);
    HOLDS(deadline >= 0);

    AUTO(text) value = {0};
    decode_value(&value, field, size);
    HOLDS(value.length <= size);

    bool flag = true;
    decode_accepted(&flag, field, size);
    decode_serving(&flag, field, size);
    HOLDS(flag);
}

static bool on_field(void *owner, const uint8_t *field, size_t size)
{
    struct reading *reading = owner;
    text_add_bytes(&reading->fields, field, size);
    reading->count++;
    if (reading->findings) {
        AUTO_FREE uint8_t *alone = memcpy(allocate(size), field, size);
        decode_as_each(reading->findings, alone, size);
    }
    return true;
}

static const char *feed(void *owner, const char *data, size_t size)
{
    struct reading *reading = owner;
    return frame_feed(&reading->frame, data, size, on_field, reading);
}

static bool reads_whole(struct reading *reading, const struct text *reply, enum pace pace)
{
    return !*deliver(reply, pace, feed, reading) && frame_is_whole(&reading->frame);
}

static void check_reply(const struct text *reply, struct findings *findings)
{
    AUTO(reading) at_once = {.findings = findings};
    bool whole = reads_whole(&at_once, reply, PACE_AT_ONCE);
    for (enum pace pace = PACE_BYTEWISE; pace < PACES; pace++) {
        AUTO(reading) cut = {0};
        HOLDS(reads_whole(&cut, reply, pace) == whole);
        HOLDS(!whole || (cut.count == at_once.count && same_bytes(&cut.fields, &at_once.fields)));
    }
    if (!whole)
        return;

    /* Nothing was skipped, and a reply that is cut short or runs on never passes for whole. */
    AUTO(text) other = {0};
    AUTO(reading) shorter = {0};
    AUTO(reading) longer = {0};
    text_add_frame(&other, at_once.fields.data, at_once.fields.length);
    HOLDS(same_bytes(&other, reply));
    text_add(&other, "\x08\x01");
    HOLDS(!reads_whole(&longer, &other, PACE_UNEVEN));
    text_truncate(&other, reply->length - 1);
    HOLDS(!reads_whole(&shorter, &other, PACE_UNEVEN));
}

static void check_node(const struct ray_node *node, const struct ray *ray)
{
    struct node_id id;
    HOLDS(parse_node_id(format_node_id(&node->id).text, &id) && same_node(&id, &node->id));
    HOLDS(strspn(node->ip, "0123456789abcdefABCDEF.:") == strlen(node->ip)); /* they go in URLs */
    HOLDS(!strpbrk(node->address, "/@?#\\ "));
    HOLDS(node->started_at >= 0 && node->ended_at >= 0);
    struct ray_nodes namesakes = ray_nodes_of_pod(&ray->nodes, node->pod);
    HOLDS(node >= namesakes.items && node < namesakes.items + namesakes.count);
}

/* With the worker "w" marked as draining, so that Ray's words reach the conditions. */
static void check_findings(struct findings *findings)
{
    AUTO(world) world;
    AUTO_JSON json_t *mark = json_pack("{ss}", "raywarden/drain", "v1:2030-01-01T11:59:00Z");
    AUTO_JSON json_t *cluster =
        json_pack("{s{s[{ss si}]}}", "spec", "workerGroupSpecs", "groupName", "g", "replicas", 1);
    world_start(&world);
    table_put(&world.clusters, cluster, NOON - HOUR);
    world_add_pod(&world, "head", "", NULL);
    world_add_pod(&world, "w", "g", mark);
    ray_nodes_clear(&world.ray.nodes);
    actor_list_place(&findings->actors, findings->nodes);
    ray_take_nodes(&world.ray, &findings->nodes, NOON);
    FORMAT(world.ray.version, "%s", findings->version);

    HOLDS(is_sanitized(findings->version, ""));
    FOR_EACH (node, world.ray.nodes)
        check_node(node, &world.ray);
    if (world.ray.nodes.count || *world.ray.version)
        check_decisions(&world);
}

void fuzz(const struct text *input)
{
    AUTO(findings) findings = {0};
    AUTO(text) reply = {0};
    text_add_frame(&reply, input->data, input->length);
    check_reply(&reply, &findings);
    check_reply(input, NULL);
    check_findings(&findings);
}
