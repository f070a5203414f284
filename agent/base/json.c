#include "agent/base/json.h"

#include <limits.h>

#include "agent/base/memory.h"

json_t *json_at(const json_t *json, const char *path)
{
    size_t length = strcspn(path, ".");
    json_t *member = json_object_getn(json, path, length);
    return path[length] ? json_at(member, path + length + 1) : member;
}

const char *json_text(const json_t *json)
{
    return json_is_string(json) ? json_string_value(json) : "";
}

const char *json_text_at(const json_t *json, const char *path)
{
    return json_text(json_at(json, path));
}

int json_int_at(const json_t *json, const char *path, int fallback)
{
    const json_t *member = json_at(json, path);
    if (!json_is_integer(member))
        return fallback;
    return (int)CLAMP(json_integer_value(member), INT_MIN, INT_MAX);
}

bool json_true_at(const json_t *json, const char *path)
{
    const json_t *member = json_at(json, path);
    return json_is_true(member);
}

millis json_instant_at(const json_t *json, const char *path)
{
    millis instant = 0;
    return parse_instant(json_text_at(json, path), &instant) ? instant : 0;
}

json_t *json_find(const json_t *array, const char *key, const char *value)
{
    JSON_FOR_EACH (item, array)
        if (same(json_text_at(item, key), value))
            return item;
    return NULL;
}

static int add_piece(const char *piece, size_t size, void *text)
{
    text_add_bytes(text, piece, size);
    return 0;
}

void text_add_json(struct text *text, const json_t *json)
{
    json_dump_callback(json, add_piece, text, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
}
