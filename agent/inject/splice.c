/* Changes a YAML document in its own text, so that its comments and layout stay.
 *
 * libyaml keeps no comments, but it does say where each node begins and ends. The result is read
 * again and compared with what is wanted, so a layout that defeats this can do no harm. */
#include "agent/inject/node.h"

#define MAX_PASSES 4

struct splicer {
    yaml_parser_t parser;
    yaml_event_t event;
    yaml_mark_t end; /* of the last node that was passed */
    const struct text *source;
    LIST(size_t) lines; /* where each begins, and then where the last ends */
    struct text *result;
    size_t copied; /* the source up to here has been dealt with */
    bool expand;   /* aliases and merged keys are written out where they differ */
};

/* A mapping or a sequence, and the entry of it that is being read. */
struct collection {
    bool flow, first; /* in flow, an entry is the first also if all before it were dropped */
    size_t indent;
    yaml_mark_t start, previous_end;
};

static void splicer_clear(struct splicer *splicer)
{
    yaml_event_delete(&splicer->event);
    yaml_parser_delete(&splicer->parser);
    free(splicer->lines.items);
}

static bool at_end(const struct splicer *splicer)
{
    return splicer->event.type == YAML_MAPPING_END_EVENT ||
           splicer->event.type == YAML_SEQUENCE_END_EVENT;
}

/* ---- The text ---- */

static size_t line_start(const struct splicer *splicer, size_t line)
{
    return splicer->lines.items[MIN(line, splicer->lines.count - 1)];
}

/* A mark's column counts characters, and not bytes. */
static size_t offset_of(const struct splicer *splicer, yaml_mark_t mark)
{
    const char *text = splicer->source->data;
    size_t at = line_start(splicer, mark.line);
    for (size_t column = 0; column < mark.column && text[at]; column++)
        while ((text[++at] & 0xc0) == 0x80)
            continue;
    return at;
}

/* A block scalar ends where the next line begins. */
static size_t after_last_line(const struct splicer *splicer)
{
    return line_start(splicer, splicer->end.line + (splicer->end.column > 0));
}

static void replace(struct splicer *splicer, size_t from, size_t to, const char *with)
{
    if (from > splicer->copied)
        text_add_bytes(splicer->result, splicer->source->data + splicer->copied,
                       from - splicer->copied);
    text_add(splicer->result, with);
    splicer->copied = MAX(splicer->copied, to);
}

/* Adds the entries of a mapping or a sequence, as the collection lays out its own. */
static void add_entries(struct text *text, const struct collection *collection, json_t *entries)
{
    AUTO(text) yaml = {0};
    text_add_yaml(&yaml, entries, collection->flow);
    if (collection->flow) {
        text_add_bytes(text, yaml.data + 1, yaml.length - strlen("{}\n"));
        return;
    }
    for (const char *line = yaml.data; *line; line = strchr(line, '\n') + 1)
        text_printf(text, "%*s%.*s\n", *line == '\n' ? 0 : (int)collection->indent, "",
                    (int)strcspn(line, "\n"), line);
}

/* ---- Edits. Each returns false if the layout does not allow it. ---- */

/* Before the entry that is being read, or at the end of the collection. */
static bool insert(struct splicer *splicer, const struct collection *collection, json_t *entries)
{
    if (!json_object_size(entries) && !json_array_size(entries))
        return true;
    if (collection->flow && collection->first && at_end(splicer))
        return false;
    size_t at = after_last_line(splicer);
    if (collection->flow)
        at = offset_of(splicer, collection->first ? collection->start : splicer->end);
    else if (collection->first)
        at = line_start(splicer, collection->start.line);
    AUTO(text) text = text_of("%s", collection->flow && !collection->first ? ", " : "");
    add_entries(&text, collection, entries);
    text_add(&text, collection->flow && collection->first ? ", " : "");
    replace(splicer, at, at, text.data);
    return true;
}

/* These two are for the entry that has just been passed. */

static bool drop(struct splicer *splicer, const struct collection *collection)
{
    size_t line = line_start(splicer, collection->start.line);
    if (collection->flow ? collection->first && at_end(splicer)
                         : strspn(splicer->source->data + line, " ") != collection->indent)
        return false;
    if (collection->flow && collection->first)
        replace(splicer, offset_of(splicer, collection->start),
                offset_of(splicer, splicer->event.start_mark), "");
    else if (collection->flow)
        replace(splicer, offset_of(splicer, collection->previous_end),
                offset_of(splicer, splicer->end), "");
    else
        replace(splicer, line, after_last_line(splicer), "");
    return true;
}

static void rewrite(struct splicer *splicer, const struct collection *collection, json_t *entry)
{
    AUTO(text) text = {0};
    size_t indent = collection->flow ? 0 : collection->indent;
    size_t from = collection->flow ? offset_of(splicer, collection->start)
                                   : line_start(splicer, collection->start.line) + indent;
    add_entries(&text, collection, entry);
    if (!collection->flow && splicer->end.column) /* the rest of the line stays */
        text_truncate(&text, text.length - 1);
    replace(splicer, from, offset_of(splicer, splicer->end), text.data + indent);
    json_decref(entry);
}

/* The scalar that is being read gets another value, in the same place and the same quotes. */
static bool respell(struct splicer *splicer, json_t *new)
{
    const yaml_event_t *event = &splicer->event;
    struct scalar scalar = node_scalar(new);
    if (event->type != YAML_SCALAR_EVENT || event->data.scalar.anchor || event->data.scalar.tag ||
        !event->data.scalar.length || event->start_mark.line != event->end_mark.line ||
        !(json_is_integer(new) || is_word(scalar.text)))
        return false;
    if (!scalar.style && event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        scalar.style = event->data.scalar.style;
    else if (json_is_string(new) && strpbrk(scalar.text, ":,?[]{}")) /* flow would quote it */
        return false;
    AUTO(text) text = {0};
    AUTO_JSON json_t *list =
        json_pack("[o]", json_is_string(new) ? node_from_scalar(scalar) : json_incref(new));
    add_entries(&text, &(struct collection){.flow = true}, list);
    replace(splicer, offset_of(splicer, event->start_mark), offset_of(splicer, event->end_mark),
            text.data);
    return true;
}

/* ---- The walk. A function on a node begins at its first event, and ends after its last. ---- */

static void advance(struct splicer *splicer)
{
    const yaml_event_t *event = &splicer->event;
    /* The end of a block has no text of its own, and lies beyond any comments. */
    if (event->type == YAML_SCALAR_EVENT || event->end_mark.index > event->start_mark.index)
        splicer->end = event->end_mark;
    yaml_event_delete(&splicer->event);
    if (!yaml_parser_parse(&splicer->parser, &splicer->event))
        abort(); /* it has been read before */
}

static void skip_node(struct splicer *splicer)
{
    yaml_event_type_t type = splicer->event.type;
    if (type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT)
        for (advance(splicer); !at_end(splicer);)
            skip_node(splicer);
    advance(splicer);
}

static void begin_entry(const struct splicer *splicer, struct collection *collection)
{
    collection->start = splicer->event.start_mark;
    collection->previous_end = splicer->end;
}

static bool is_flow_mapping(const struct splicer *splicer)
{
    return splicer->event.type == YAML_MAPPING_START_EVENT &&
           splicer->event.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
}

static bool splice_node(struct splicer *splicer, json_t *old, json_t *new);

static bool splice_mapping(struct splicer *splicer, json_t *old, json_t *new)
{
    struct collection mapping = {is_flow_mapping(splicer), .first = true};
    AUTO_JSON json_t *missing = json_object();
    JSON_FOR_EACH_MEMBER (name, member, new)
        if (splicer->expand ? !node_equal(member, json_object_get(old, name))
                            : !json_object_get(old, name))
            json_object_set_nocheck(missing, name, member);

    bool good = true;
    for (advance(splicer); !at_end(splicer);) {
        bool plain = splicer->event.type == YAML_SCALAR_EVENT;
        const char *text = plain ? (const char *)splicer->event.data.scalar.value : "";
        AUTO(text) key = text_of("%s%s", json_object_get(old, text) ? "" : BARE_KEY, text);
        begin_entry(splicer, &mapping);
        mapping.indent = mapping.start.column;
        skip_node(splicer);

        json_t *before = json_object_get(old, key.data); /* NULL for a merge key */
        json_t *after = json_object_get(new, key.data);
        json_object_del(missing, key.data);
        bool dropped = before && !after;
        if (dropped && json_object_size(old) == 1 && json_object_size(new) == 1 &&
            is_flow_mapping(splicer)) {
            /* A handler takes another's place and style, so that the way back is the same. */
            skip_node(splicer);
            rewrite(splicer, &(struct collection){true, .start = mapping.start}, json_incref(new));
            json_object_clear(missing);
        } else if (!before || !after) {
            skip_node(splicer);
            good &= !before || drop(splicer, &mapping);
        } else if (!splice_node(splicer, before, after)) {
            json_t *entry = json_object();
            json_object_set_nocheck(entry, key.data, after);
            rewrite(splicer, &mapping, entry);
        }
        mapping.first &= mapping.flow && dropped;
    }
    return insert(splicer, &mapping, missing) && good;
}

/* Whether one item of a list is a later form of the other. */
static bool is_same_item(json_t *a, json_t *b)
{
    static const char *const keys[] = {"name", "kind", "metadata.name", "mountPath"};
    if (ANY(key, ALL(keys), !same(json_text_at(a, *key), json_text_at(b, *key))))
        return false;
    return ANY(key, ALL(keys), json_at(a, *key)) || node_equal(a, b);
}

/* Whether a list of words ends in another, as a hook's command does in the user's. An earlier word
 * may be the same as one of those, such as "--". */
static bool ends_in(json_t *list, json_t *end)
{
    size_t skipped = json_array_size(list) - json_array_size(end);
    return json_array_size(list) > json_array_size(end) &&
           !JSON_ANY(word, end,
                     json_is_object(word) ||
                         !node_equal(word, json_array_get(list, skipped + word_index)));
}

static bool splice_sequence(struct splicer *splicer, json_t *old, json_t *new)
{
    const char *first_line =
        splicer->source->data + line_start(splicer, splicer->event.end_mark.line);
    struct collection sequence = {splicer->event.data.sequence_start.style ==
                                      YAML_FLOW_SEQUENCE_STYLE,
                                  .first = true, .indent = strspn(first_line, " ")};
    AUTO_JSON json_t *added = json_array();
    long surplus = (long)json_array_size(new) - (long)json_array_size(old);
    bool at_front = ends_in(new, old) || ends_in(old, new);
    size_t next = 0;
    bool good = true;
    advance(splicer);
    JSON_FOR_EACH (before, old) {
        begin_entry(splicer, &sequence);
        for (; surplus > 0 && (at_front || !is_same_item(before, json_array_get(new, next)));
             surplus--)
            json_array_append(added, json_array_get(new, next++));
        good &= insert(splicer, &sequence, added);
        json_array_clear(added);

        json_t *after = json_array_get(new, next);
        bool dropped = surplus < 0 && (at_front || !is_same_item(before, after));
        if (dropped) {
            skip_node(splicer);
            good &= drop(splicer, &sequence);
            surplus++;
        } else {
            if (!splice_node(splicer, before, after))
                rewrite(splicer, &sequence, json_pack("[O]", after));
            next++;
        }
        sequence.first &= sequence.flow && dropped;
    }
    while (next < json_array_size(new))
        json_array_append(added, json_array_get(new, next++));
    return insert(splicer, &sequence, added) && good;
}

/* Returns false if the caller must write the node anew. */
static bool splice_node(struct splicer *splicer, json_t *old, json_t *new)
{
    yaml_event_type_t type = splicer->event.type;
    bool equal = node_equal(old, new);
    bool mapping =
        type == YAML_MAPPING_START_EVENT && json_object_size(old) && json_object_size(new);
    bool sequence =
        type == YAML_SEQUENCE_START_EVENT && json_array_size(old) && json_array_size(new);
    if (equal || !(mapping || sequence)) {
        bool done = equal || respell(splicer, new);
        skip_node(splicer);
        return done || (type == YAML_ALIAS_EVENT && !splicer->expand);
    }
    size_t length = splicer->result->length;
    size_t copied = splicer->copied;
    bool good = mapping ? splice_mapping(splicer, old, new) : splice_sequence(splicer, old, new);
    while (!at_end(splicer)) /* of a key that is given twice, `old` has only the last */
        skip_node(splicer);
    advance(splicer);
    if (!good) {
        text_truncate(splicer->result, length);
        splicer->copied = copied;
    }
    return good;
}

static void splice_document(struct text *result, const struct text *source, json_t *old,
                            json_t *new, bool expand)
{
    AUTO(splicer) splicer = {.source = source, .result = result, .expand = expand};
    *APPEND(splicer.lines) = 0;
    for (size_t at = 0; at < source->length; at++)
        if (source->data[at] == '\n')
            *APPEND(splicer.lines) = at + 1;
    if (!yaml_parser_initialize(&splicer.parser))
        abort();
    yaml_parser_set_input_string(&splicer.parser, (const unsigned char *)source->data,
                                 source->length);
    while (splicer.event.type != YAML_MAPPING_START_EVENT)
        advance(&splicer);
    splice_node(&splicer, old, new);
    replace(&splicer, source->length, source->length, "");
}

static json_t *read_again(const char *text, size_t length)
{
    return node_read(text, length, 1, &(struct node_counts){0}, &(struct error){0});
}

static bool is_only(const json_t *documents, const json_t *document)
{
    return json_array_size(documents) == 1 && node_equal(json_array_get(documents, 0), document);
}

/* An alias may need no change once its anchor has had one, so the first pass leaves them alone. */
bool text_add_spliced(struct text *text, const char *source, json_t *old, json_t *new)
{
    AUTO_JSON json_t *read = json_pack("[O]", old);
    bool ended = source[strlen(source) - 1] == '\n';
    AUTO(text) present = text_of("%s%s", source, ended ? "" : "\n");
    for (int pass = 0; pass < MAX_PASSES && json_array_size(read) == 1; pass++) {
        AUTO(text) earlier = present;
        present = (struct text){0};
        splice_document(&present, &earlier, json_array_get(read, 0), new, pass > 0);
        json_decref(read);
        read = read_again(present.data, present.length);
        AUTO_JSON json_t *unended = ended ? NULL : read_again(present.data, present.length - 1);
        if (is_only(unended, new) || is_only(read, new)) {
            text_add_bytes(text, present.data, present.length - is_only(unended, new));
            return true;
        }
    }
    return false;
}
