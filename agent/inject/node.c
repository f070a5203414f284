#include "agent/inject/node.h"

#include <ctype.h>
#include <strings.h>

#include "agent/base/memory.h"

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
    text_printf(&bytes, "%c%s%c", 0, scalar.tag ? scalar.tag : "", 0);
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
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach ((json_t *)node, key, member)
        line = line ? line : node_line(member);
    JSON_FOR_EACH (item, node)
        line = line ? line : node_line(item);
    return line;
}

bool is_surely_string(const char *text)
{
    static const char *const words[] = {"y",   "n",    "yes",   "no",  "on",
                                        "off", "true", "false", "null"};
    for (size_t i = 0; i < LENGTH(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return false;
    return isalpha((unsigned char)*text) || *text == '/' || after_prefix(text, "--");
}
