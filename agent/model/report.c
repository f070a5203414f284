#include "agent/model/report.h"

#include "agent/base/sorted.h"

#define REPORT_LIFETIME (10 * SECOND)

static enum room parse_room(const char *word)
{
    if (same(word, "free"))
        return ROOM_FREE;
    return same(word, "avoided") ? ROOM_ON_OLD_WORKER : *word ? ROOM_NONE : ROOM_UNKNOWN;
}

/* The last is for any other word. */
static const struct actor_kind {
    const char *word;
    enum move kind;
    enum way way;
    bool needs_room;
} kinds[] = {
    {"replica", MOVE_SERVE, WAY_SERVE, true},      {"proxy", MOVE_SERVE, WAY_SERVE},
    {"helper", MOVE_LIBRARIES, WAY_END},           {"idled", MOVE_LIBRARIES, WAY_RESTART},
    {"pooled", MOVE_LIBRARIES, WAY_RESTART, true}, {"actor", MOVE_ACTORS, WAY_RESTART, true},
};

static void parse_actor(struct actor *actor, const json_t *json, const json_t *restarting)
{
    const struct actor_kind *is = kinds;
    while (is < &kinds[LENGTH(kinds) - 1] && !same(is->word, json_text_at(json, "kind")))
        is++;
    *actor = (struct actor){
        .kind = is->kind,
        .way = is->way,
        .room = is->needs_room ? parse_room(json_text_at(json, "room")) : ROOM_FREE,
        .restartable = json_true_at(json, "restartable"),
        .named = json_true_at(json, "named"),
        .tied = !json_is_false(json_at(json, "tied")),
        .owner = !json_is_false(json_at(json, "owner")),
    };
    COPY_SANITIZED(actor->id, json_text_at(json, "id"));
    COPY_SANITIZED(actor->class_name, json_text_at(json, "class"));
    COPY_SANITIZED(actor->in_use, json_text_at(json, "in_use"));
    JSON_FOR_EACH (class_name, restarting)
        actor->must_wait |=
            is->kind == MOVE_ACTORS && json_equal(class_name, json_at(json, "class"));
}

static void parse_node(struct node_report *node, const json_t *json, const json_t *restarting)
{
    JSON_FOR_EACH (actor, json_at(json, "actors"))
        parse_actor(APPEND(node->actors), actor, restarting);
    node->serve_bundles = json_int_at(json, "serve_bundles", 0);
    node->serve_drivers = CLAMP(json_int_at(json, "serve_drivers", 0), 0, INT32_MAX / 2);
    node->unknown_drivers = CLAMP(json_int_at(json, "unknown_drivers", 0), 0, INT32_MAX / 2);
    node->objects_left = CLAMP(json_int_at(json, "objects.left", -1), -1, INT32_MAX / 2);
    node->objects_copied = CLAMP(json_int_at(json, "objects.copied", -1), -1, INT32_MAX / 2);
    node->quiet = json_true_at(json, "quiet");
    COPY_SANITIZED(node->serve_error, json_text_at(json, "serve_error"));
    COPY_SANITIZED(node->actors_error, json_text_at(json, "actors_error"));
    COPY_SANITIZED(node->objects_error, json_text_at(json, "objects.error"));
}

static int by_id(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct node_id));
}

void report_parse(struct report *report, const json_t *json)
{
    struct node_id id;
    *report = (struct report){json_integer_value(json_at(json, "serial")),
                              .restarting = json_array_size(json_at(json, "restarting"))};
    JSON_FOR_EACH (entry, json_at(json, "nodes")) {
        if (!parse_node_id(json_text_at(entry, "id"), &id))
            continue;
        struct node_report *node = APPEND(report->nodes);
        node->id = id;
        parse_node(node, entry, json_at(json, "restarting"));
    }
    SORT(report->nodes, by_id);
    JSON_FOR_EACH (entry, json_at(json, "moved")) {
        const char *word = json_text_at(entry, "kind");
        enum move kind = same(word, "helpers") ? MOVE_LIBRARIES : move_named(word);
        if (!kind || !parse_node_id(json_text_at(entry, "node"), &id))
            continue;
        struct finished_move *move = APPEND(report->finished);
        *move = (struct finished_move){json_integer_value(json_at(entry, "serial")),
                                       json_int_at(entry, "number", 0), id, kind,
                                       .count = MAX(0, json_int_at(entry, "count", 1))};
        COPY_SANITIZED(move->class_name, json_text_at(entry, "class"));
    }
}

void report_clear(struct report *report)
{
    FOR_EACH (node, report->nodes)
        free(node->actors.items);
    free(report->nodes.items);
    free(report->finished.items);
    *report = (struct report){0};
}

const struct node_report *report_of_node(const struct report *report, const struct node_id *id,
                                         millis uptime)
{
    return uptime <= report->serial + REPORT_LIFETIME ? FIND_SORTED(id, report->nodes, by_id)
                                                      : NULL;
}
