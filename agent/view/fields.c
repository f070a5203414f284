#include "agent/view/fields.h"

#include "agent/model/revision.h"

/* A list of things with names, as an object; or NULL. */
static json_t *by_name(const json_t *list)
{
    AUTO_JSON json_t *items = json_object();
    JSON_FOR_EACH (item, list)
        if (*json_text_at(item, "name"))
            json_object_set(items, json_text_at(item, "name"), item);
    return json_is_array(list) && json_object_size(items) == json_array_size(list)
               ? json_incref(items)
               : NULL;
}

static void compare(json_t *fields, struct text *path, json_t *before, json_t *after)
{
    if (json_equal(before, after))
        return;
    AUTO_JSON json_t *old = json_is_object(before) ? json_incref(before) : by_name(before);
    AUTO_JSON json_t *new = json_is_object(after) ? json_incref(after) : by_name(after);
    if (!old || !new || json_equal(old, new)) { /* then only their order differs */
        json_array_append_new(fields, json_string(path->data));
        return;
    }

    AUTO_JSON json_t *all = json_copy(new);
    size_t length = path->length;
    json_object_update_missing(all, old);
    JSON_FOR_EACH_MEMBER (key, value, all) {
        if (json_is_array(after))
            text_printf(path, "[%s]", key);
        else
            text_join(path, ".", "%s", key);
        compare(fields, path, json_object_get(old, key), json_object_get(new, key));
        text_truncate(path, length);
    }
}

json_t *fields_that_differ(const json_t *before, const json_t *after)
{
    json_t *fields = json_array();
    AUTO(text) path = {0};
    AUTO_JSON json_t *old = revision_essence(before);
    AUTO_JSON json_t *new = revision_essence(after);
    if (before && after)
        compare(fields, &path, old, new);
    return fields;
}
