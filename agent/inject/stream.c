#include "agent/inject/stream.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANK " \t\n"

static void add_utf8(struct text *text, unsigned code)
{
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text_printf(text, "%c", (more ? 0xff80U >> more & 0xff : 0) | code >> 6 * more);
    while (more--)
        text_printf(text, "%c", 0x80 | (code >> 6 * more & 0x3f));
}

/* Windows PowerShell's `>` writes UTF-16. */
static void add_as_utf8(struct text *text, const struct text *input)
{
    const unsigned char *bytes = (const unsigned char *)text_string(input);
    bool big_endian = after_prefix(text_string(input), "\xfe\xff");
    if (!big_endian && !after_prefix(text_string(input), "\xff\xfe")) {
        text_add_bytes(text, bytes, input->length);
        return;
    }
    unsigned high = 0;
    for (size_t i = 0; i + 1 < input->length; i += 2) {
        unsigned unit = (unsigned)bytes[i + !big_endian] << 8 | bytes[i + big_endian];
        bool begins_pair = unit >> 10 == 0xd800 >> 10;
        if (!begins_pair)
            add_utf8(text, high ? 0x10000 + ((high & 0x3ff) << 10 | (unit & 0x3ff)) : unit);
        high = begins_pair ? unit : 0;
    }
}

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
static bool read_json(json_t *documents, const char *text, int line, struct error *error)
{
    AUTO_JSON json_t *values = json_array();
    while (text[strspn(text, BLANK)]) {
        json_error_t end;
        json_t *value = json_loads(text, JSON_DISABLE_EOF_CHECK | JSON_REJECT_DUPLICATES, &end);
        if (!value)
            return fail(error, "%d: %s", line + end.line - 1, end.text);
        json_array_append_new(values, value);
        int first_line = line + count_lines(text, text + strspn(text, BLANK));
        if (!json_is_object(value))
            return fail(error, "%d: this value is a list, not a Kubernetes object", first_line);
        give_line(value, first_line);
        line += count_lines(text, text + end.position);
        text += end.position;
    }
    json_array_extend(documents, values);
    return true;
}

static bool is_marker(const char *line)
{
    return after_prefix(line, "---") && strchr(BLANK, line[3]);
}

static bool is_directive(const char *line)
{
    return after_prefix(line, "%YAML") || after_prefix(line, "%TAG");
}

static bool read_piece(struct stream *stream, const struct text *piece, int line,
                       struct error *error)
{
    const char *text = text_string(piece);
    const char *start = text + strspn(text, BLANK);
    bool like_json = *start == '{' && start[1 + strspn(start + 1, BLANK)] == '"';
    if (!*start || (like_json && read_json(stream->documents, text, line, error)))
        return true;

    struct error yaml_error;
    json_t *document = node_read(text, piece->length, line, &stream->aliased_nodes,
                                 like_json ? &yaml_error : error);
    if (!document)
        return false;
    document = json_is_null(document) ? json_object() : document;
    json_array_append(stream->documents, document);
    struct source *source = APPEND(stream->sources);
    *source = (struct source){document, json_deep_copy(document)};
    text_add(&source->text, text);
    return json_is_object(document) ||
           fail(error, "%d: this document is %s, not a Kubernetes object",
                line + count_lines(text, start), json_is_array(document) ? "a list" : "just text");
}

/* Cuts at each "---", as kubectl does, or before the directives that lead up to it, such as
 * "%YAML 1.1". */
bool stream_read(struct stream *stream, const struct text *input, struct error *error)
{
    AUTO(text) whole = {0};
    AUTO(text) piece = {0};
    add_as_utf8(&whole, input);
    const char *text = text_string(&whole);
    if (strlen(text) != whole.length)
        return fail(error, "%d: found a NUL byte; save the file as UTF-8 text",
                    1 + count_lines(text, text + strlen(text)));

    stream->documents = json_array();
    int first_line = 1;
    bool after_directive = false;
    for (int line = 1; *text; line++) {
        while (after_prefix(text, BYTE_ORDER_MARK))
            text += strlen(BYTE_ORDER_MARK);
        size_t length = strcspn(text, "\r\n");
        AUTO(text) content = {0};
        text_printf(&content, "%.*s%s", (int)length, text, text[length] ? "\n" : "");
        text += length + (after_prefix(text + length, "\r\n") ? 2 : text[length] != '\0');

        bool directive = is_directive(content.data);
        bool cut = (is_marker(content.data) || directive) && !after_directive;
        bool only_marker = cut && !content.data[3 + strspn(content.data + 3, BLANK)];
        bool ends_for_directive = same(content.data, "...\n") && is_directive(text);
        after_directive = directive;
        if (ends_for_directive) /* text_add_stream() writes it again */
            continue;
        if (cut) {
            if (!read_piece(stream, &piece, first_line, error))
                return false;
            text_truncate(&piece, 0);
            first_line = line + only_marker;
        }
        text_add(&piece, only_marker ? "" : content.data);
    }
    return read_piece(stream, &piece, first_line, error);
}

void text_add_stream(struct text *text, const struct stream *stream)
{
    JSON_FOR_EACH (document, stream->documents) {
        const char *kept = NULL;
        FOR_EACH (source, stream->sources)
            if (source->document == document && json_equal(document, source->as_read))
                kept = source->text.data;
        if (kept && *kept == '%')
            text_separate(text, "...\n");
        else if (!kept || !is_marker(kept))
            text_separate(text, "---\n");
        if (kept)
            text_add(text, kept);
        else
            text_add_yaml(text, document);
    }
}

void stream_clear(struct stream *stream)
{
    FOR_EACH (source, stream->sources) {
        json_decref(source->document);
        json_decref(source->as_read);
        text_clear(&source->text);
    }
    free(stream->sources.items);
    json_decref(stream->documents);
}
