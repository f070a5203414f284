#include "agent/inject/stream.h"

#include "agent/wire/parse.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANK " \t\n"

static int count_lines(const char *text, const char *end)
{
    int count = 0;
    while (text < end)
        count += *text++ == '\n';
    return count;
}

/* jansson keeps no lines, so errors will point at the first of the whole value. */
static void give_line(json_t *object, int line)
{
    struct scalar kind = node_scalar(json_at(object, "kind"));
    kind.line = line;
    if (kind.length)
        json_object_set_new(object, "kind", node_from_scalar(kind));
    JSON_FOR_EACH (item, json_at(object, "items"))
        give_line(item, line);
}

/* libyaml would read most JSON, but not its surrogate pairs, nor one value after another. */
static bool read_json(struct stream *stream, const char *text, int line, struct error *error)
{
    struct extent extent = measure_json(text, strlen(text));
    if (extent.depth > MAX_DEPTH)
        return fail_at(error, line, TOO_DEEP);
    if (stream->counts.plain + extent.values > MAX_NODES)
        return fail_at(error, line, TOO_MANY);

    AUTO_JSON json_t *values = json_array();
    while (text[strspn(text, BLANK)]) {
        json_error_t end;
        json_t *value = json_loads(text, JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &end);
        if (!value)
            return fail_at(error, line + end.line - 1, "%s", end.text);
        json_array_append_new(values, value);
        int first_line = line + count_lines(text, text + strspn(text, BLANK));
        if (!json_is_object(value))
            return fail_at(error, first_line, "this value is a list, not a Kubernetes object");
        give_line(value, first_line);
        line += count_lines(text, text + end.position);
        text += end.position;
    }
    stream->counts.plain += extent.values;
    json_array_extend(stream->documents, values);
    return true;
}

static bool is_marker(const char *line)
{
    return after_prefix(line, "---") && strchr(BLANK "\r", line[3]);
}

static bool is_directive(const char *line)
{
    return after_prefix(line, "%YAML") || after_prefix(line, "%TAG");
}

/* What such a character does to the syntax may show only some lines later. */
static bool point_at_lookalike(const char *text, int line, struct error *error)
{
    struct error plain = *error;
    for (; text && line <= plain.line; line++) {
        const char *at = first_lookalike(text);
        if (at)
            fail(error, "%s; line %d has %s", plain.message, line, name_lookalike(at).text);
        text = strchr(text, '\n') ? strchr(text, '\n') + 1 : NULL;
    }
    return false;
}

static bool read_piece(struct stream *stream, const struct text *piece, int line,
                       struct error *error)
{
    const char *text = text_string(piece);
    const char *start = text + strspn(text, BLANK);
    bool like_json = *start == '{' && start[1 + strspn(start + 1, BLANK)] == '"';
    if (!*start) {
        text_add(&stream->gap, text);
        return true;
    }
    AUTO(text) gap = stream->gap;
    stream->gap = (struct text){0};
    if (!json_array_size(stream->documents)) {
        text_add(&stream->opening, text_string(&gap));
        text_truncate(&gap, 0);
    }
    if (like_json && read_json(stream, text, line, error))
        return true;

    struct error yaml_error;
    AUTO_JSON json_t *documents =
        node_read(text, piece->length, line, &stream->counts, like_json ? &yaml_error : error);
    if (json_array_size(documents) > 1)
        return fail(error, "%d: --- must begin its line",
                    MAX(line, node_line(json_array_get(documents, 1))));
    if (!documents)
        return point_at_lookalike(text, line, error);
    if (!json_array_size(documents))
        json_array_append_new(documents, json_object());

    json_t *document = json_array_get(documents, 0);
    json_array_append(stream->documents, document);
    json_array_append_new(documents, json_deep_copy(document));
    json_array_append_new(documents, json_string_nocheck(text));
    json_array_append_new(documents, json_string_nocheck(text_string(&gap)));
    json_object_setn_nocheck(stream->sources, (const char *)&document, sizeof(void *), documents);
    return true;
}

/* Cuts at each "---", as kubectl does, or before the directives that lead up to it, such as
 * "%YAML 1.1". */
static bool read_pieces(struct stream *stream, const char *text, struct error *error)
{
    AUTO(text) piece = {0};
    int first_line = 1;
    bool after_directive = false;
    for (int line = 1; *text; line++) {
        while (after_prefix(text, BYTE_ORDER_MARK))
            text += strlen(BYTE_ORDER_MARK);
        const char *start = text;
        size_t length = strcspn(text, "\r\n");
        text += length + (after_prefix(text + length, "\r\n") ? 2 : text[length] != '\0');

        bool directive = is_directive(start);
        bool cut = (is_marker(start) || directive) && !after_directive;
        bool only_marker = cut && 3 + strspn(start + 3, " \t") == length;
        after_directive = directive;
        /* text_add_stream() writes this line again. */
        if (length == 3 && after_prefix(start, "...") && is_directive(text))
            continue;
        if (cut) {
            if (!read_piece(stream, &piece, first_line, error))
                return false;
            text_truncate(&piece, 0);
            first_line = line + only_marker;
        }
        struct text *into = only_marker ? &stream->gap : &piece;
        text_add_bytes(into, start, length);
        text_add(into, start[length] ? "\n" : "");
    }
    return read_piece(stream, &piece, first_line, error);
}

bool stream_read(struct stream *stream, const struct text *input, struct error *error)
{
    const char *text = text_string(input);
    /* Windows PowerShell's `>` writes UTF-16, which only libyaml can cut into documents. */
    if (after_prefix(text, "\xff\xfe") || after_prefix(text, "\xfe\xff")) {
        stream->documents = node_read(text, input->length, 1, &stream->counts, error);
        return stream->documents;
    }
    if (strlen(text) != input->length)
        return fail(error, "%d: found a NUL byte; save the file as UTF-8 text",
                    1 + count_lines(text, text + strlen(text)));
    stream->documents = json_array();
    stream->sources = json_object();
    stream->has_mark = after_prefix(text, BYTE_ORDER_MARK);
    stream->has_returns = after_prefix(text + strcspn(text, "\r\n"), "\r\n");
    return read_pieces(stream, text, error);
}

static void add_document(struct text *text, json_t *document, const json_t *source,
                         struct text *notes)
{
    const char *written = json_text(json_array_get(source, 2));
    json_t *as_read = json_array_get(source, 1);
    if (json_equal(document, as_read)) {
        text_add(text, written);
    } else if (!source || !text_add_spliced(text, written, as_read, document)) {
        text_add_yaml(text, document, false);
        if (strchr(written, '#'))
            text_printf(notes, "the document at line %d is written anew, without its comments\n",
                        node_line(as_read));
    }
}

static void add_documents(struct text *text, const struct stream *stream, struct text *notes)
{
    JSON_FOR_EACH (document, stream->documents) {
        AUTO(text) yaml = {0};
        const json_t *source =
            json_object_getn(stream->sources, (const char *)&document, sizeof(void *));
        const char *gap =
            document_index ? json_text(json_array_get(source, 3)) : text_string(&stream->opening);
        add_document(&yaml, document, source, notes);
        if (*yaml.data == '%')
            text_add(text, text->length ? "...\n" : "");
        else
            text_add(text, *gap || !document_index || is_marker(yaml.data) ? gap : "---\n");
        text_add(text, yaml.data);
    }
    text_add(text, text_string(&stream->gap));
}

void text_add_stream(struct text *text, const struct stream *stream, struct text *notes)
{
    AUTO(text) lines = {0};
    add_documents(&lines, stream, notes);
    text_add(text, stream->has_mark ? BYTE_ORDER_MARK : "");
    for (const char *at = lines.data; *at; at++) {
        if (*at == '\n' && stream->has_returns)
            text_add(text, "\r");
        text_add_bytes(text, at, 1);
    }
}

void stream_clear(struct stream *stream)
{
    json_decref(stream->sources);
    json_decref(stream->documents);
    text_clear(&stream->opening);
    text_clear(&stream->gap);
}
