#include "agent/base/json.h"

#include <limits.h>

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

const char *json_text_of(const json_t *object, const char *key)
{
    return json_text(json_object_get(object, key));
}

const char *json_name(const json_t *object)
{
    return json_text_at(object, "metadata.name");
}

const char *json_label(const json_t *object, const char *key)
{
    return json_text_of(json_at(object, "metadata.labels"), key);
}

const char *json_key_after(const json_t *object, const char *key)
{
    json_t *map = (json_t *)object;
    return json_object_iter_key(key ? json_object_iter_next(map, json_object_key_to_iter(key))
                                    : json_object_iter(map));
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
    return json_at(json, path) == json_true();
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

void json_merge_patch(json_t *target, const json_t *patch)
{
    JSON_FOR_EACH_MEMBER (key, value, patch) {
        if (json_is_object(value) && !json_is_object(json_object_get(target, key)))
            json_object_set_new(target, key, json_object());
        if (json_is_object(value))
            json_merge_patch(json_object_get(target, key), value);
        else if (json_is_null(value))
            json_object_del(target, key);
        else
            json_object_set_new(target, key, json_deep_copy(value));
    }
}

void json_add_operation(json_t *patch, const char *operation, json_t *value, const char *path, ...)
{
    va_list arguments;
    va_start(arguments, path);
    json_array_append_new(patch, json_pack("{ss so so*}", "op", operation, "path",
                                           json_vsprintf(path, arguments), "value", value));
    va_end(arguments);
}
