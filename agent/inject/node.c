#include "agent/inject/node.h"

#include <ctype.h>

/* The string's bytes are: text, NUL, tag, NUL, trailer. */
struct trailer {
    size_t length;
    int line;
    yaml_scalar_style_t style;
};

json_t *node_from_scalar(struct scalar scalar)
{
    struct trailer trailer = {scalar.length, scalar.line, scalar.style};
    AUTO(text) bytes = {0};
    text_add_bytes(&bytes, scalar.text, scalar.length);
    text_printf(&bytes, "%c%s%c", 0, scalar.tag ?: "", 0);
    text_add_bytes(&bytes, &trailer, sizeof trailer);
    return json_stringn_nocheck(bytes.data, bytes.length);
}

struct scalar node_scalar(const json_t *string)
{
    const char *text = json_text(string);
    size_t size = json_string_length(string);
    if (strlen(text) == size)
        return (struct scalar){.text = text, .length = size};
    struct trailer trailer;
    memcpy(&trailer, text + size - sizeof trailer, sizeof trailer);
    const char *tag = text + trailer.length + 1;
    return (struct scalar){text, *tag ? tag : NULL, trailer.length, trailer.line, trailer.style};
}

int node_line(const json_t *node)
{
    int line = node_scalar(node).line;
    JSON_FOR_EACH_MEMBER (key, member, node)
        line = line ?: node_line(member);
    JSON_FOR_EACH (item, node)
        line = line ?: node_line(item);
    return line;
}

bool is_surely_string(const char *text)
{
    return !ANY_WORD(same_in_any_case, text, "y", "n", "yes", "no", "on", "off", "true", "false",
                     "null") &&
           (isalpha((unsigned char)*text) || *text == '/' || after_prefix(text, "--"));
}

static bool is_string(struct scalar scalar)
{
    return scalar.style != YAML_PLAIN_SCALAR_STYLE || is_surely_string(scalar.text);
}

bool node_equal(const json_t *a, const json_t *b)
{
    if (json_is_string(a) && json_is_string(b)) {
        struct scalar x = node_scalar(a);
        struct scalar y = node_scalar(b);
        return x.length == y.length && memcmp(x.text, y.text, x.length) == 0 &&
               same(x.tag ? x.tag : "", y.tag ?: "") && (x.tag || is_string(x) == is_string(y));
    }
    if (!json_object_size(a) && !json_array_size(a))
        return json_equal(a, b);

    bool equal =
        json_object_size(a) == json_object_size(b) && json_array_size(a) == json_array_size(b);
    JSON_FOR_EACH_MEMBER (key, member, a)
        equal = equal && node_equal(member, json_object_get(b, key));
    return equal && !JSON_ANY(item, a, !node_equal(item, json_array_get(b, item_index)));
}
