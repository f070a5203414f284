/* From libyaml's events to nodes. */
#include "agent/inject/node.h"

/* Of MAX_NODES, so many may come through aliases. A file with more is refused. */
#define MAX_ALIASED_NODES 200000

struct reader {
    const char *text;
    struct node_counts *counts;
    json_t *anchors;
    struct error *error;
    int first_line;
    yaml_parser_t parser;
    yaml_event_t event;
    struct error repeated_key, lookalike; /* the first of each in this document */
};

static void reader_clear(struct reader *reader)
{
    yaml_event_delete(&reader->event);
    yaml_parser_delete(&reader->parser);
    json_decref(reader->anchors);
}

static int line_of(const struct reader *reader)
{
    return reader->first_line + (int)reader->event.start_mark.line;
}

static bool advance(struct reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event))
        return true;
    if (!parser->problem) /* it is out of memory */
        abort();

    int line = reader->first_line + (int)parser->problem_mark.line;
    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += reader->text[i] == '\n';
        return fail_at(reader->error, line, "%s; save the file as UTF-8 text", parser->problem);
    }
    if (parser->error == YAML_SCANNER_ERROR && *parser->buffer.pointer == '\t')
        return fail_at(reader->error, line, "found a tab; YAML is indented with spaces");
    if (!parser->context)
        return fail_at(reader->error, line, "%s", parser->problem);
    return fail_at(reader->error, line, "%s, %s from line %d", parser->problem, parser->context,
                   reader->first_line + (int)parser->context_mark.line);
}

static json_t *read_scalar(struct reader *reader)
{
    const yaml_event_t *event = &reader->event;
    const char *text = (const char *)event->data.scalar.value;
    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE && !event->data.scalar.tag) {
        const char *stray = stray_lookalike(text);
        /* Not fail_at(): the cause is known, so none is to be looked for up to this line. */
        if (stray && !failed(&reader->lookalike))
            fail(&reader->lookalike,
                 "%d: found %s, which YAML takes for a letter; type a plain space or nothing, or "
                 "quote the text",
                 line_of(reader), name_lookalike(stray).text);
        if (!*text || same(text, "~") || same(text, "Null") || same(text, "NULL"))
            return json_null();
        AUTO_JSON json_t *value = json_loads(text, JSON_DECODE_ANY, NULL);
        if (value && !json_is_real(value) && !same(text, "-0"))
            return json_incref(value);
    }
    return node_from_scalar((struct scalar){text, (const char *)event->data.scalar.tag,
                                            event->data.scalar.length, line_of(reader),
                                            event->data.scalar.style});
}

/* A few lines of aliases can stand for billions of nodes. */
static bool can_afford(struct reader *reader, json_t *node, int depth)
{
    reader->counts->aliased += 1 + json_string_length(node) / 256;
    bool can = reader->counts->aliased <= MAX_ALIASED_NODES && depth <= MAX_DEPTH;
    JSON_FOR_EACH_MEMBER (key, member, node) {
        reader->counts->aliased += strlen(key) / 256;
        can = can && can_afford(reader, member, depth + 1);
    }
    return can && !JSON_ANY(item, node, !can_afford(reader, item, depth + 1));
}

/* A copy, so that a change to the head's template leaves alone the workers' that shared it. */
static json_t *read_alias(struct reader *reader, int depth)
{
    const char *name = (const char *)reader->event.data.alias.anchor;
    json_t *node = json_object_get(reader->anchors, name);
    if (node && can_afford(reader, node, depth))
        return json_deep_copy(node);
    fail_at(reader->error, line_of(reader), "the alias *%s %s", name,
            node ? "expands to too much" : "has no anchor before it in this document");
    return NULL;
}

/* As kubectl does it, and not the specification: it overwrites the keys that came before it. */
static bool merge(json_t *mapping, json_t *source)
{
    for (size_t i = json_array_size(source); i--;)
        if (!merge(mapping, json_array_get(source, i)))
            return false;
    return json_is_array(source) || json_object_update(mapping, source) == 0;
}

static json_t *read_node(struct reader *reader, int depth);

/* `written` has the keys that the mapping spells out. */
static bool read_member(struct reader *reader, json_t *mapping, json_t *written, int depth)
{
    int line = line_of(reader);
    AUTO_JSON json_t *name = read_node(reader, depth);
    AUTO_JSON json_t *value = name && advance(reader) ? read_node(reader, depth) : NULL;
    if (!value)
        return false;
    struct scalar scalar = node_scalar(name);
    if (json_is_object(name) || json_is_array(name) || strlen(scalar.text) != scalar.length)
        return fail_at(reader->error, line,
                       "a key must be text; is this an unrendered {{ template }}?");

    bool bare = !json_is_string(name) || (scalar.style == YAML_PLAIN_SCALAR_STYLE && !scalar.tag);
    if (bare && same(scalar.text, "<<"))
        return merge(mapping, value) ||
               fail_at(reader->error, line, "<< takes a mapping or a list of mappings");

    AUTO(text)
    key = text_of("%s%s", bare && !is_surely_string(scalar.text) ? BARE_KEY : "", scalar.text);
    if (!json_is_string(name))
        text_add_json(&key, name);
    if (json_object_get(written, key.data) && !failed(&reader->repeated_key))
        fail_at(&reader->repeated_key, line, "the key \"%s\" is given twice",
                key.data + strspn(key.data, BARE_KEY));
    json_object_set_nocheck(written, key.data, json_true());
    json_object_set_nocheck(mapping, key.data, value);
    return true;
}

static json_t *read_collection(struct reader *reader, int depth)
{
    bool mapping = reader->event.type == YAML_MAPPING_START_EVENT;
    AUTO_JSON json_t *node = mapping ? json_object() : json_array();
    AUTO_JSON json_t *written = json_object();
    bool good = depth <= MAX_DEPTH || fail_at(reader->error, line_of(reader), TOO_DEEP);
    while (good && advance(reader)) {
        if (reader->event.type == (mapping ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT))
            return json_incref(node);
        if (++reader->counts->plain > MAX_NODES)
            good = fail_at(reader->error, line_of(reader), TOO_MANY);
        else
            good = mapping ? read_member(reader, node, written, depth)
                           : json_array_append_new(node, read_node(reader, depth)) == 0;
    }
    return NULL;
}

/* Begins at the node's first event, and ends at its last. */
static json_t *read_node(struct reader *reader, int depth)
{
    if (reader->event.type == YAML_ALIAS_EVENT)
        return read_alias(reader, depth);

    /* The anchor is the first field of every other kind of node's event. */
    const char *given = (const char *)reader->event.data.scalar.anchor;
    AUTO_FREE char *anchor = given ? duplicate(given) : NULL;
    json_t *node = reader->event.type == YAML_SCALAR_EVENT ? read_scalar(reader)
                                                           : read_collection(reader, depth + 1);
    if (node && anchor)
        json_object_set(reader->anchors, anchor, node);
    return node;
}

/* Also true of what is too damaged to tell. */
static bool may_be_changed(json_t *document)
{
    AUTO(text) yaml = {0};
    text_add_yaml(&yaml, document, true);
    return !json_at(document, "kind") || strstr(json_text_at(document, "apiVersion"), "ray.io/") ||
           strstr(yaml.data, "headGroupSpec");
}

static json_t *read_documents(struct reader *reader, size_t length, bool only_objects)
{
    if (!yaml_parser_initialize(&reader->parser))
        abort();
    yaml_parser_set_input_string(&reader->parser, (const unsigned char *)reader->text, length);
    AUTO_JSON json_t *documents = json_array();
    while (advance(reader)) {
        if (reader->event.type == YAML_STREAM_END_EVENT)
            return json_incref(documents);
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (!advance(reader))
            break;
        int line = line_of(reader);
        AUTO_JSON json_t *node = read_node(reader, 0);
        json_object_clear(reader->anchors);
        if (!node)
            break;
        if (failed(&reader->lookalike) && may_be_changed(node)) {
            *reader->error = reader->lookalike;
            break;
        }
        /* kubectl takes the last, but in a document that may be changed it is better corrected. */
        if (failed(&reader->repeated_key) &&
            (after_prefix(json_text_at(node, "apiVersion"), "ray.io/") || json_at(node, "items"))) {
            *reader->error = reader->repeated_key;
            break;
        }
        reader->repeated_key = reader->lookalike = (struct error){0};
        if (json_is_null(node))
            continue;
        if (only_objects && !json_is_object(node)) {
            fail_at(reader->error, line, "this document is %s, not a Kubernetes object",
                    json_is_array(node) ? "a list" : "just text");
            break;
        }
        json_array_append(documents, node);
    }
    return NULL;
}

json_t *node_read(const char *text, size_t length, int line, struct node_counts *counts,
                  struct error *error)
{
    AUTO(reader) reader = {text, counts, json_object(), error, line};
    return read_documents(&reader, length, true);
}

json_t *node_make(const char *template, json_t *values)
{
    AUTO(reader) reader = {template, &(struct node_counts){0}, values, &(struct error){""}};
    AUTO_JSON json_t *documents = read_documents(&reader, strlen(template), false);
    if (!documents)
        abort();
    return json_incref(json_array_get(documents, 0));
}
