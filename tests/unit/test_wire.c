#include "agent/wire/frame.h"
#include "agent/wire/messages.h"
#include "agent/wire/parse.h"
#include "agent/wire/raylet.h"
#include "agent/wire/splitter.h"
#include "status/work.h"
#include "tests/unit/support.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define FIELD(literal) (const uint8_t *)(literal), sizeof(literal) - 1
#define ID "nnnnnnnnnnnnnnnnnnnnnnnnnnnn"

static const size_t strides[] = {1, 3, 1 << 16};

static const char *note_item(void *seen, const char *json, size_t size)
{
    text_printf(seen, "<%.*s>", (int)size, json);
    return NULL;
}

/* Adds each item, then the envelope or the objection. */
static void split(struct text *seen, bool list, const char *stream, size_t stride)
{
    AUTO(splitter) splitter = {.list = list};
    const char *objection = NULL;
    for (size_t at = 0, size = strlen(stream); at < size && !objection; at += stride)
        objection = splitter_feed(&splitter, stream + at, MIN(stride, size - at), note_item, seen);
    text_add(seen, objection ? objection : text_string(&splitter.envelope));
}

TEST(json_splits_alike_however_its_bytes_arrive)
{
    static const struct {
        bool list;
        const char *stream, *seen;
    } rows[] = {{false, "{\"a\":[{}]}\r\n{}{\"cut", "<{\"a\":[{}]}><{}>"},
                {false, "{\"}\\\"\\\\\":1}{}", "<{\"}\\\"\\\\\":1}><{}>"},
                {false, "{}oops", "<{}>the stream is not a series of JSON objects"},
                {true, "{\"m\":{\"c\":\"[{\"},\"items\":[{\"a\":[1,2]},{}],\"z\":1}",
                 "<{\"a\":[1,2]}><{}>{\"m\":{\"c\":\"[{\"},\"items\":[],\"z\":1}"},
                {true, "{\"items\":[{},{\"cut", "<{}>{\"items\":["},
                {true, "{}}", "the list is not JSON"}};
    EACH (row, rows) {
        EACH (stride, strides) {
            AUTO(text) seen = {0};
            split(&seen, row->list, row->stream, *stride);
            assert_string_equal(seen.data, row->seen);
        }
    }
}

TEST(an_oversized_object_or_envelope_is_refused)
{
    AUTO(text) stream = {0};
    AUTO(text) seen = {0};
    text_printf(&stream, "{%*s}{}", SPLITTER_ITEM_LIMIT, "");
    split(&seen, false, stream.data, 1 << 16);
    split(&seen, true, stream.data, 1 << 16);
    assert_string_equal(seen.data, "an object is larger than 16 MiB"
                                   "the answer is not a list");
}

TEST(a_field_past_the_limits_fails_the_whole_or_is_left_out)
{
    static const struct {
        const char *before, *each, *after;
        int times;
    } rows[] = {{"\"", "xxxxxxxx", "\"", 1 << 19},
                {"[", "{},", "0]", 50000},
                {"{", "\"\":0,", "\"\":0}", 100000},
                {"", "", "1e999", 0}};
    EACH (row, rows) {
        AUTO(text) text = {0};
        text_printf(&text, "{\"a\":[1,{\"b:\":\",\",\"\\u0000\":0,\"junk\":%s", row->before);
        for (int i = 0; i < row->times; i++)
            text_add(&text, row->each);
        text_printf(&text, "%s},2],\"c\":{}}", row->after);
        AUTO_JSON json_t *rest = parse_what_fits(text.data, text.length);
        assert_int_equal(json_object_deln(json_array_get(json_at(rest, "a"), 1), "", 1), 0);
        assert_json(rest, "{'a':[1,{'b:':','},2],'c':{}}");

        *strchr(text.data, '\\') = 'x'; /* so that only the junk is wrong */
        assert_null(parse_whole(text.data, text.length));
    }
}

static bool note_field(void *seen, const uint8_t *field, size_t size)
{
    text_printf(seen, "%d:%zu ", *field >> 3, size);
    return true;
}

TEST(a_grpc_reply_splits_alike_however_its_bytes_arrive)
{
    static const struct {
        const char *bytes;
        size_t size;
        const char *seen;
    } rows[] = {
        {BYTES("\0\0\0\0\0"), "whole"},
        {BYTES("\0\0\0\0\016\010\226\001\022\002hi\035wxyz\042\0"), "1:3 2:4 3:5 4:2 whole"},
        {BYTES("\0\0\0"), "cut short"},
        {BYTES("\0\0\0\0\004\022\002h"), "cut short"},
        {BYTES("\001\0\0\0\0"), "compressed"},
        {BYTES("\0\0\0\0\0x"), "longer than it says"},
        {BYTES("\0\0\0\0\003\022\011h"), "not protobuf"},
        {BYTES("\0\0\0\0\034" ID), "not protobuf"},
        {BYTES("\0\177\0\0\0\022\200\200\200\004"), "larger than 4 MiB"}};
    EACH (row, rows) {
        EACH (stride, strides) {
            AUTO(frame) frame = {0};
            AUTO(text) seen = {0};
            const char *objection = NULL;
            for (size_t at = 0; at < row->size && !objection; at += *stride)
                objection = frame_feed(&frame, row->bytes + at, MIN(*stride, row->size - at),
                                       note_field, &seen);
            const char *end = frame_is_whole(&frame) ? "whole" : "cut short";
            text_add(&seen, objection ? objection : end);
            assert_contains(seen.data, row->seen);
        }
    }
}

TEST(a_grpc_request_begins_with_its_length)
{
    AUTO(text) text = {0};
    text_add_frame(&text, (char[258]){0}, 258);
    assert_memory_equal(text.data, "\0\0\0\001\002", FRAME_HEADER_SIZE);
    assert_int_equal(text.length, 263);
}

TEST(a_drain_request_has_the_bytes_that_gcs_expects)
{
    const char expected[] = "\012\034" ID "\020\002\032\014raywarden: x\040\254\002";
    struct node_id id;
    memset(&id, 'n', sizeof id);
    struct message request = encode_drain_request(&id, 300, "x");
    assert_int_equal(request.size, sizeof expected - 1);
    assert_memory_equal(request.bytes, expected, sizeof expected - 1);
    assert_int_equal(encode_drain_request(&id, INT64_MAX, ID ID ID ID ID ID).bytes[31], 2);
}

TEST(nodes_are_decoded_and_malformed_ones_refused)
{
    struct findings found = {0};
    assert_true(decode_node(
        &found,
        FIELD("\022\057\012\034" ID "\050\011\102\001h\152\002w0\342\001\005\010\003\032\001t")));
    assert_false(decode_node(&found, FIELD("\022\003\012\001n")));
    assert_false(decode_node(&found, FIELD("\022\057\012")));
    assert_false(decode_node(&found, FIELD("\012\002\010\005")));
    CHECK(found.nodes.count == 1, "%zu nodes", found.nodes.count);
    const struct ray_node *node = found.nodes.items;
    assert_string_equal(node->pod, "w0");
    assert_int_equal(node->raylet_port, 9);
    assert_true(node->alive && node->activity.draining && node->activity.busy &&
                !node->activity.idle && !node->head);
    ray_nodes_clear(&found.nodes);
}

/* The hook takes a refusal at this address for the node's end, so it must not be a wrong one. */
TEST(a_node_that_goes_by_a_name_has_no_address)
{
    static const char *const rows[][2] = {{"10.0.0.7", "10.0.0.7"},
                                          {"fd00::a7", "fd00::a7"},
                                          {"10-0-0-7.workers.ml.svc", ""},
                                          {"db1", ""}};
    EACH (row, rows) {
        struct findings found = {0};
        AUTO(text) field = {0};
        int length = (int)strlen((*row)[0]);
        text_printf(&field, "\022%c\012\034" ID "\022%c%s", 32 + length, length, (*row)[0]);
        assert_true(decode_node(&found, (const uint8_t *)field.data, field.length));
        assert_string_equal(found.nodes.items->ip, (*row)[1]);
        ray_nodes_clear(&found.nodes);
    }
}

TEST(actors_are_counted_by_their_node)
{
    AUTO(findings) found = {0};
    assert_true(decode_node(&found, FIELD("\022\036\012\034" ID)));
    assert_true(decode_actor(&found, FIELD("\022\044\112\036\012\034" ID "\272\001\001T")));
    assert_true(decode_actor(&found, FIELD("\022\044\112\036\012\034" ID "\272\001\001S")));
    assert_true(decode_actor(&found, FIELD("\022\0")));
    actor_list_place(&found.actors, found.nodes);
    assert_int_equal(found.nodes.items->actors, 2);
    assert_string_equal(found.nodes.items->actor->class_name, "S");
}

TEST(of_actors_that_are_alike_a_detached_one_is_named_with_its_job_and_start)
{
    AUTO(findings) found = {0};
    *APPEND(found.nodes) = (struct ray_node){.id = {ID}};
    assert_true(decode_actor(&found, FIELD("\022\044\112\036\012\034" ID "\272\001\001A")));
    assert_true(decode_actor(&found, FIELD("\022\062\042\004\002\0\0\0\112\036\012\034" ID
                                           "\130\001\142\001n\240\001\007\272\001\001B")));
    actor_list_place(&found.actors, found.nodes);
    AUTO(text) words = {0};
    text_add_work(&words, found.nodes.items);
    assert_string_equal(
        words.data,
        "2 actors (B, named n, detached, of job 02000000, since 1970-01-01T00:00:00Z; ...)");
}

TEST(a_stores_figures_are_told_once_no_task_changes_them)
{
    struct workloads told = {0};
    struct ray_node node = {.workloads = &told, .activity.objects = true};
    AUTO(text) words = {0};
    assert_true(decode_process(&told.processes, dialect_of("2.61.0"),
                               FIELD("\062\007\070\200\200\300\001\130\014")));
    text_add_work(&words, &node);
    told.processes.tasks = 1;
    text_add(&words, "; ");
    text_add_work(&words, &node);
    assert_string_equal(words.data,
                        "objects in its store (12, 3 MiB in all); objects in its store");
}

TEST(the_actor_that_is_hardest_to_move_is_named)
{
    AUTO(findings) found = {0};
    assert_true(decode_node(&found, FIELD("\022\036\012\034" ID)));
    assert_true(
        decode_actor(&found, FIELD("\022\061\112\036\012\034" ID "\272\001\016ServeReplica:a")));
    assert_true(decode_actor(&found, FIELD("\022\046\070\001\112\036\012\034" ID "\272\001\001T")));
    actor_list_place(&found.actors, found.nodes);
    assert_int_equal(found.nodes.items->needs, MOVE_SERVE | MOVE_ACTORS);
    assert_string_equal(found.nodes.items->actor->class_name, "T");
}

/* Adds a length-delimited field of protobuf. */
static void add_field(struct text *message, unsigned number, const struct text *value)
{
    for (size_t i = 0, varints[] = {number << 3 | 2, value->length}; i < LENGTH(varints); i++) {
        if (varints[i] > 127)
            text_add_bytes(message, &(uint8_t){(uint8_t)(varints[i] | 128)}, 1);
        text_add_bytes(message, &(uint8_t){(uint8_t)(varints[i] >> (varints[i] > 127 ? 7 : 0))}, 1);
    }
    text_add_bytes(message, text_string(value), value->length);
}

#define TEXT(string) (&(struct text){(char *)(string), (string) ? strlen(string) : 0})

struct actor_row {
    const char *class_name, *module, *space, *group;
    const char *node, *process, *owners_node, *owner;
    bool detached, restartable;
};

static void add_address(struct text *actor, unsigned number, const char *node, const char *process)
{
    AUTO(text) address = {0};
    add_field(&address, 1, TEXT(node));
    add_field(&address, 4, TEXT(process));
    add_field(actor, number, &address);
}

static void find_actor(struct findings *found, struct actor_row row)
{
    AUTO(text) python = {0};
    AUTO(text) function = {0};
    AUTO(text) actor = {0};
    AUTO(text) reply = {0};
    add_field(&python, 1, TEXT(row.module));
    add_field(&function, 2, &python);
    add_address(&actor, 9, row.node ? row.node : ID, row.process);
    add_address(&actor, 10, row.owners_node, row.owner);
    text_add(&actor, row.detached ? "\130\001" : "");
    text_add(&actor, row.restartable ? "\070\001" : "");
    add_field(&actor, 17, &function);
    add_field(&actor, 19, TEXT(row.space));
    add_field(&actor, 23, TEXT(row.class_name));
    add_field(&actor, 30, TEXT(row.group));
    add_field(&reply, 2, &actor);
    assert_true(decode_actor(found, (const uint8_t *)reply.data, reply.length));
}

TEST(what_would_move_an_actor_follows_from_its_class_and_its_ties)
{
    static const char elsewhere[] = "eeeeeeeeeeeeeeeeeeeeeeeeeeee";
    static const struct {
        enum move needs;
        struct actor_row actor;
    } rows[] = {
        {MOVE_SERVE, {"Child", .owner = "replica"}},
        {MOVE_SERVE, {"Child", .group = "group"}},
        {MOVE_SERVE, {"Child", .owners_node = elsewhere, .owner = "subprocess"}},
        {MOVE_IMPOSSIBLE, {"Child", .owner = "replica", .detached = true}},
        {MOVE_IMPOSSIBLE, {"Stranger", .owners_node = ID, .owner = "driver", .group = "other"}},
        {MOVE_SERVE, {"HAProxyManager", "ray.serve._private.haproxy", .detached = true}},
        {MOVE_IMPOSSIBLE, {"ProxyActor", "mine"}},
        {MOVE_LIBRARIES, {"_StatsActor", "ray.data._internal.stats", .detached = true}},
        {MOVE_LIBRARIES, {"MapWorker(Map(f))", "ray.data._internal", .restartable = true}},
        {MOVE_TRAINING, {"RayTrainWorker", "ray.train.v2._internal"}},
        {MOVE_ACTORS, {"Pool", .owners_node = elsewhere, .owner = "driver", .restartable = true}},
        {MOVE_IMPOSSIBLE, {"SplitCoordinator", "ray.data._internal.iterator"}},
        {MOVE_IMPOSSIBLE, {"_StatsActor", "mine", .detached = true}},
        {0, {"RaywardenObjectKeeper", .space = "raywarden", .detached = true}},
    };
    EACH (row, rows) {
        AUTO(findings) found = {0};
        assert_true(decode_node(&found, FIELD("\022\036\012\034" ID)));
        find_actor(&found, row->actor);
        find_actor(&found, (struct actor_row){"ServeReplica:a", .group = "group", .node = elsewhere,
                                              .process = "replica", .detached = true});
        actor_list_place(&found.actors, found.nodes);
        assert_int_equal(found.nodes.items->needs, row->needs);
        assert_int_equal(found.nodes.items->keepers, !row->needs);
        assert_int_equal(found.nodes.items->endless,
                         row->needs && (row->actor.detached ||
                                        (row->needs == MOVE_SERVE && !row->actor.owners_node)));
        assert_true(found.nodes.items->may_have_serve_bundles);
    }
}

TEST(a_value_of_any_length_goes_to_the_store_and_back)
{
    AUTO(text) value = {0};
    AUTO(text) request = {0};
    AUTO(text) read = {0};
    text_printf(&value, "%3000s", "end");
    text_add_key_request(&request, "k", NULL);
    assert_string_equal(request.data, "\012\001k");
    text_truncate(&request, 0);
    text_add_key_request(&request, "k", value.data);
    assert_string_equal(request.data + request.length - 5, "end\030\001");
    assert_true(decode_value(&read, (const uint8_t *)request.data, request.length));
    assert_string_equal(read.data, value.data);
}

TEST(what_a_process_owns_is_read_in_the_numbering_of_its_version_and_in_no_other)
{
    const char new_reply[] = "\012\046\010\003\172\034" ID "\240\001\001\250\001\002";
    const char old_reply[] = "\012\047\020\003\242\001\034" ID "\310\001\001\320\001\002";
    struct raylet_processes newer = {0};
    struct raylet_processes older = {0};
    assert_true(decode_process(&newer, dialect_of("2.50.0"), FIELD(new_reply)));
    assert_true(decode_process(&older, dialect_of("2.49.2"), FIELD(old_reply)));
    assert_memory_equal(&newer, &older, sizeof newer);
    assert_true(newer.owned_objects == 1 && newer.owned_actors == 2 && newer.owned_tasks == 3);
    assert_true(newer.outlive_task && newer.awaited);
    assert_false(decode_process(&newer, dialect_of("2.50.0"), FIELD("\012\036\102\034" ID)));
    assert_false(decode_process(&newer, dialect_of("2.50.0"), FIELD(old_reply)));
    assert_false(decode_process(&older, dialect_of("2.49.2"), FIELD(new_reply)));
}

TEST(each_version_gets_its_own_filter_and_release)
{
    static const struct {
        const char *version, *filter;
        bool removes;
    } rows[] = {
        {"2.9.3", "\042\003\032\001a"},
        {"2.48.0", "\042\003\032\001a"},
        {"2.49.0", "\022\003\032\001a"},
        {"2.55.1", "\022\003\032\001a"},
        {"2.56.0", "\022\003\032\001a", true},
        {"2.100.0", "\022\003\032\001a", true},
        {"3.0.0.dev0", "\022\003\032\001a", true},
        {"unknown", "", true},
        {"", "", true},
    };
    EACH (row, rows) {
        struct dialect dialect = dialect_of(row->version);
        struct message nodes = encode_nodes_request(dialect, NULL, "a");
        struct message release = encode_release(dialect, &(struct ray_node){0}, HOLD_MEMORY);
        CHECK(nodes.size == strlen(row->filter) &&
                  memcmp(nodes.bytes, row->filter, nodes.size) == 0,
              "%s", row->version);
        CHECK((release.bytes[1] == 18) == row->removes, "%s", row->version);
    }
}

#define ONE "\021\0\0\0\0\0\0\360\077"
#define TWO "\021\0\0\0\0\0\0\0\100"

TEST(a_hold_that_was_never_committed_is_found_and_another_raylet_is_refused)
{
    struct ray_node node = {.ip = ""};
    struct raylet_resources resources = {0};
    const char reply[] =
        "\012\104\012\034" ID "\022\021\012\006memory" ONE "\042\021\012\006memory" TWO;
    assert_false(decode_resources(&resources, &node, FIELD(reply)));
    memset(&node.id, 'n', sizeof node.id);
    assert_true(decode_resources(&resources, &node, FIELD(reply)));
    assert_true(resources.holds == HOLD_MEMORY && !resources.held && !resources.in_use);
}

#define LEAST "\021\055\103\034\353\342\066\032\077" /* 0.0001 */
#define GROUP "nnnnnnnnnnnnnnnnna"

TEST(the_group_of_a_hold_is_detached_names_no_node_and_is_no_work_once_placed)
{
    struct ray_node node = {.ip = "1"};
    memset(&node.id, 'n', sizeof node.id);
    const char request[] = "\012\163\012\022" GROUP "\022\037raywarden-hold-6e6e6e6e6e6e6e6e"
                           "\032\053\012\026\012\022" GROUP "\020\0\022\021\012\006node:1" LEAST
                           "\052\004\007\0\0\0\110\001\121\0\0\0\0\0\0\360\077";
    struct message encoded = encode_group(&node, (struct job_id){{7}});
    assert_int_equal(encoded.size, sizeof request - 1);
    assert_memory_equal(encoded.bytes, request, encoded.size);

    struct raylet_resources resources = {0};
#define PLACED "\076\012\063bundle_group_0_6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e6e61" ONE
    const char reply[] =
        "\012\261\001\012\034" ID "\042\021\012\006node:1" LEAST "\022" PLACED "\042" PLACED;
    assert_true(decode_resources(&resources, &node, FIELD(reply)));
    assert_int_equal(resources.holds, HOLD_GROUP);
    assert_true(resources.held && !resources.in_use && !resources.bundles);
}

TEST(only_a_job_that_gcs_must_know_is_taken_from_a_process)
{
#define PROCESS(size, job, rest) "\012" size "\162\004" job "\172\034" ID rest
    static const struct {
        const char *reply;
        bool taken;
    } rows[] = {
        {PROCESS("\047", "1234", "\260\001\001"), true},             /* it runs a task */
        {PROCESS("\052", "1234", "\220\001\001\240\001\001"), true}, /* a driver with an object */
        {PROCESS("\047", "1234", "\220\001\001")},                   /* one that is starting */
        {PROCESS("\044", "1234", "")},                               /* it is idle */
        {PROCESS("\047", "\377\377\377\377", "\260\001\001")},
    };
    EACH (row, rows) {
        struct raylet_processes processes = {0};
        assert_true(decode_process(&processes, dialect_of("2.61.0"), (const uint8_t *)row->reply,
                                   strlen(row->reply)));
        assert_memory_equal(processes.job.bytes, row->taken ? "1234" : "\0\0\0", 4);
    }
}

TEST(a_bundle_is_occupied_once_any_of_it_is_taken)
{
    struct ray_node node = {.ip = ""};
    struct raylet_resources resources = {0};
    memset(&node.id, 'n', sizeof node.id);
#define BUNDLE(available) \
    "\012\130\012\034" ID "\022\033\012\020bundle_group_0_a" available \
    "\042\033\012\020bundle_group_0_a" TWO
    const char empty[] = BUNDLE(TWO);
    const char taken[] = BUNDLE(ONE);
    assert_true(decode_resources(&resources, &node, FIELD(empty)));
    assert_true(resources.bundles == 1 && !resources.occupied);
    assert_true(decode_resources(&resources, &node, FIELD(taken)));
    assert_true(resources.occupied);
}

TEST(a_deadline_of_0_cannot_be_encoded)
{
    const struct node_id id = {0};
    struct message distant = encode_drain_request(&id, DISTANT_DEADLINE, "");
    for (millis deadline = -1; deadline <= 0; deadline++) {
        struct message request = encode_drain_request(&id, deadline, "");
        assert_int_equal(request.size, distant.size);
        assert_memory_equal(request.bytes, distant.bytes, distant.size);
    }
}

int test_wire(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_splits_alike_however_its_bytes_arrive),
        cmocka_unit_test(an_oversized_object_or_envelope_is_refused),
        cmocka_unit_test(a_field_past_the_limits_fails_the_whole_or_is_left_out),
        cmocka_unit_test(a_grpc_reply_splits_alike_however_its_bytes_arrive),
        cmocka_unit_test(a_grpc_request_begins_with_its_length),
        cmocka_unit_test(a_drain_request_has_the_bytes_that_gcs_expects),
        cmocka_unit_test(nodes_are_decoded_and_malformed_ones_refused),
        cmocka_unit_test(a_node_that_goes_by_a_name_has_no_address),
        cmocka_unit_test(actors_are_counted_by_their_node),
        cmocka_unit_test(of_actors_that_are_alike_a_detached_one_is_named_with_its_job_and_start),
        cmocka_unit_test(a_stores_figures_are_told_once_no_task_changes_them),
        cmocka_unit_test(the_actor_that_is_hardest_to_move_is_named),
        cmocka_unit_test(what_would_move_an_actor_follows_from_its_class_and_its_ties),
        cmocka_unit_test(a_value_of_any_length_goes_to_the_store_and_back),
        cmocka_unit_test(
            what_a_process_owns_is_read_in_the_numbering_of_its_version_and_in_no_other),
        cmocka_unit_test(each_version_gets_its_own_filter_and_release),
        cmocka_unit_test(a_hold_that_was_never_committed_is_found_and_another_raylet_is_refused),
        cmocka_unit_test(the_group_of_a_hold_is_detached_names_no_node_and_is_no_work_once_placed),
        cmocka_unit_test(only_a_job_that_gcs_must_know_is_taken_from_a_process),
        cmocka_unit_test(a_bundle_is_occupied_once_any_of_it_is_taken),
        cmocka_unit_test(a_deadline_of_0_cannot_be_encoded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
