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
    {"replica", MOVE_SERVE, WAY_SERVE},        {"proxy", MOVE_SERVE, WAY_SERVE},
    {"helper", MOVE_LIBRARIES, WAY_END},       {"training", MOVE_TRAINING, WAY_RUN},
    {"idled", MOVE_LIBRARIES, WAY_RESTART},    {"pooled", MOVE_LIBRARIES, WAY_RESTART, true},
    {"actor", MOVE_ACTORS, WAY_RESTART, true},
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

static int parse_count(const json_t *json, const char *path, int fallback)
{
    return CLAMP(json_int_at(json, path, fallback), fallback, INT32_MAX / 2);
}

static void parse_start(struct start *start, const json_t *json)
{
    COPY_SANITIZED(start->deployment, json_text_at(json, "name"));
    COPY_SANITIZED(start->message, json_text_at(json, "message"));
    start->placed = parse_node_id(json_text_at(json, "node"), &start->node);
}

static void parse_deployment(struct deployment *deployment, const json_t *json,
                             const struct report *report)
{
    *deployment = (struct deployment){
        .here = parse_count(json, "here", 1),
        .homeless = parse_count(json, "homeless", 0),
        .room = parse_room(json_text_at(json, "room")),
        .migrating = json_true_at(json, "migrating"),
        .target = parse_count(json, "target", -1),
        .serving = parse_count(json, "serving", -1),
    };
    COPY_SANITIZED(deployment->name, json_text_at(json, "name"));
    COPY_SANITIZED(deployment->id, json_text_at(json, "id"));
    deployment->start =
        FIND(start, report->starts, start->placed && same(start->deployment, deployment->name));
}

static int by_id(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct node_id));
}

static void parse_run(struct run *run, const json_t *json)
{
    struct node_id id;
    *run = (struct run){
        .checkpoint_age = parse_count(json, "age", -1) * SECOND,
        .answered = json_is_string(json_at(json, "obstacle")),
        .hungry = json_true_at(json, "hungry"),
        .streams = json_true_at(json, "streams"),
    };
    COPY_SANITIZED(run->id, json_text_at(json, "id"));
    COPY_SANITIZED(run->name, json_text_at(json, "name"));
    COPY_SANITIZED(run->obstacle, json_text_at(json, "obstacle"));
    JSON_FOR_EACH (node, json_at(json, "nodes"))
        if (parse_node_id(json_text(node), &id))
            *APPEND(run->nodes) = id;
    SORT(run->nodes, by_id);
}

bool run_is_on(const struct run *run, const struct node_id *node)
{
    return FIND_SORTED(node, run->nodes, by_id);
}

static void parse_node(struct node_report *node, const json_t *json, const json_t *restarting,
                       const struct report *report)
{
    JSON_FOR_EACH (actor, json_at(json, "actors"))
        parse_actor(APPEND(node->actors), actor, restarting);
    JSON_FOR_EACH (deployment, json_at(json, "deployments"))
        parse_deployment(APPEND(node->deployments), deployment, report);
    JSON_FOR_EACH (run, json_at(json, "runs"))
        parse_run(APPEND(node->runs), run);
    node->bundles = json_int_at(json, "bundles", 0);
    node->serve_drivers = parse_count(json, "serve_drivers", 0);
    node->unknown_drivers = parse_count(json, "unknown_drivers", 0);
    node->objects_left = parse_count(json, "objects.left", -1);
    node->objects_copied = parse_count(json, "objects.copied", -1);
    node->quiet = json_true_at(json, "quiet");
    COPY_SANITIZED(node->serve_error, json_text_at(json, "serve_error"));
    COPY_SANITIZED(node->actors_error, json_text_at(json, "actors_error"));
    COPY_SANITIZED(node->objects_error, json_text_at(json, "objects.error"));
}

void report_parse(struct report *report, const json_t *json)
{
    struct node_id id;
    *report = (struct report){0};
    if (!json_is_array(json_at(json, "starting"))) /* it would pass for having no deployments */
        return;
    report->serial = json_integer_value(json_at(json, "serial"));
    report->restarting = json_array_size(json_at(json, "restarting"));
    report->resuming = json_object_size(json_at(json, "resuming"));
    report->head.seen = json_is_string(json_at(json, "head.work"));
    COPY_SANITIZED(report->head.work, json_text_at(json, "head.work"));
    report->head.closed = parse_node_id(json_text_at(json, "head.closed"), &report->head.node);
    report->knows_serve = json_true_at(json, "knows_serve");
    JSON_FOR_EACH (entry, json_at(json, "starting"))
        parse_start(APPEND(report->starts), entry);
    JSON_FOR_EACH (entry, json_at(json, "nodes")) {
        if (!parse_node_id(json_text_at(entry, "id"), &id))
            continue;
        struct node_report *node = APPEND(report->nodes);
        node->id = id;
        parse_node(node, entry, json_at(json, "restarting"), report);
    }
    SORT(report->nodes, by_id);
    JSON_FOR_EACH (entry, json_at(json, "moved")) {
        const char *word = json_text_at(entry, "kind");
        enum move kind = same(word, "helpers") ? MOVE_LIBRARIES : move_named(word);
        if (!kind || !parse_node_id(json_text_at(entry, "node"), &id))
            continue;
        struct finished_move *move = APPEND(report->finished);
        *move = (struct finished_move){json_integer_value(json_at(entry, "serial")),
                                       json_int_at(entry, "number", 0),
                                       id,
                                       kind,
                                       .count = MAX(0, json_int_at(entry, "count", 1)),
                                       .cost = parse_count(entry, "seconds", 0) * SECOND};
        COPY_SANITIZED(move->class_name, json_text_at(entry, "class"));
    }
}

void report_clear(struct report *report)
{
    FOR_EACH (node, report->nodes) {
        FOR_EACH (run, node->runs)
            free(run->nodes.items);
        free(node->runs.items);
        free(node->actors.items);
        free(node->deployments.items);
    }
    free(report->starts.items);
    free(report->nodes.items);
    free(report->finished.items);
    *report = (struct report){0};
}

bool report_is_fresh(const struct report *report, millis uptime)
{
    return uptime <= report->serial + REPORT_LIFETIME;
}

const struct node_report *report_of_node(const struct report *report, const struct node_id *id,
                                         millis uptime)
{
    return report_is_fresh(report, uptime) ? FIND_SORTED(id, report->nodes, by_id) : NULL;
}
