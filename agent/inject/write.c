/* From nodes to libyaml's events. */
#include "agent/inject/node.h"

/* What was read is valid, so only memory can run out. */
static void emit(yaml_emitter_t *emitter, yaml_event_t *event, int made)
{
    if (!made || !yaml_emitter_emit(emitter, event))
        abort();
}
#define EMIT(emitter, kind, ...) \
    do { \
        yaml_event_t event; \
        emit(emitter, &event, yaml_##kind##_event_initialize(&event, ##__VA_ARGS__)); \
    } while (0)

/* libyaml adds quotes where the syntax needs them, but not where the type does. */
static void write_scalar(yaml_emitter_t *emitter, struct scalar scalar)
{
    yaml_scalar_style_t style = scalar.style;
    if (style == YAML_ANY_SCALAR_STYLE &&
        (!is_surely_string(scalar.text) || stray_lookalike(scalar.text)))
        style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
    if (style == YAML_FOLDED_SCALAR_STYLE || (!scalar.style && strchr(scalar.text, '\n')))
        style = YAML_LITERAL_SCALAR_STYLE;
    EMIT(emitter, scalar, NULL, (const yaml_char_t *)scalar.tag, (const yaml_char_t *)scalar.text,
         (int)scalar.length, !scalar.tag, !scalar.tag, style);
}

static void write_text(yaml_emitter_t *emitter, const char *text, yaml_scalar_style_t style)
{
    write_scalar(emitter, (struct scalar){.text = text, .length = strlen(text), .style = style});
}

/* libyaml reads these bare, but writes them in single quotes, which a second run would change. */
static bool needs_quotes(const char *key)
{
    return !*key || key[strlen(key) - 1] == ':' || same(key, "-") || same(key, "?") ||
           after_prefix(key, "...") || strchr(key, '\n');
}

static void write_key(yaml_emitter_t *emitter, const char *key)
{
    const char *bare = after_prefix(key, BARE_KEY);
    write_text(emitter, bare ?: key,
               bare && !needs_quotes(bare) ? YAML_PLAIN_SCALAR_STYLE : YAML_ANY_SCALAR_STYLE);
}

static void write_node(yaml_emitter_t *emitter, json_t *node, bool flow)
{
    if (json_is_object(node)) {
        EMIT(emitter, mapping_start, NULL, NULL, true,
             flow ? YAML_FLOW_MAPPING_STYLE : YAML_BLOCK_MAPPING_STYLE);
        JSON_FOR_EACH_MEMBER (key, member, node) {
            write_key(emitter, key);
            write_node(emitter, member, flow);
        }
        EMIT(emitter, mapping_end);
    } else if (json_is_array(node)) {
        EMIT(emitter, sequence_start, NULL, NULL, true,
             flow ? YAML_FLOW_SEQUENCE_STYLE : YAML_BLOCK_SEQUENCE_STYLE);
        JSON_FOR_EACH (item, node)
            write_node(emitter, item, flow);
        EMIT(emitter, sequence_end);
    } else if (json_is_string(node)) {
        write_scalar(emitter, node_scalar(node));
    } else {
        AUTO(text) json = {0};
        text_add_json(&json, node);
        write_text(emitter, json.data, YAML_PLAIN_SCALAR_STYLE);
    }
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is libyaml's */
static int add_piece(void *text, unsigned char *piece, size_t size)
{
    text_add_bytes(text, piece, size);
    return true;
}

void text_add_yaml(struct text *text, json_t *node, bool flow)
{
    yaml_emitter_t emitter;
    if (!yaml_emitter_initialize(&emitter))
        abort();
    yaml_emitter_set_output(&emitter, add_piece, text);
    yaml_emitter_set_unicode(&emitter, true);
    yaml_emitter_set_width(&emitter, -1);
    EMIT(&emitter, stream_start, YAML_UTF8_ENCODING);
    EMIT(&emitter, document_start, NULL, NULL, NULL, true);
    write_node(&emitter, node, flow);
    EMIT(&emitter, document_end, true);
    yaml_emitter_delete(&emitter);
}
