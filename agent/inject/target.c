#include "agent/inject/target.h"

#include <ctype.h>

#include "agent/model/hook.h"

bool refuse(const struct target *target, const json_t *where, const char *format, ...)
{
    AUTO(text) cause = {0};
    TEXT_ADD_ARGUMENTS(&cause, format);
    return fail(target->error, "%d: %s%s%s: %s",
                node_line(node_line(where) ? where : json_at(target->object, "kind")), target->kind,
                *target->name ? " " : "", target->name, cause.data);
}

void note(const struct target *target, const char *format, ...)
{
    AUTO(text) line = text_of("%s %s: ", target->kind, target->name);
    TEXT_ADD_ARGUMENTS(&line, format);
    text_sanitize(&line, 600);
    text_printf(target->notes, "%s\n", line.data);
}

static bool has_list(const struct target *target, const json_t *parent, const char *key)
{
    const json_t *list = json_at(parent, key);
    bool good =
        !is_given(list) || (json_is_array(list) && !JSON_ANY(item, list, !json_is_object(item)));
    return good || refuse(target, list, "%s must be a list of mappings", key);
}

json_t *pod_of(const struct target *target, const json_t *group, const char *label)
{
    json_t *pod = json_at(group, "template.spec");
    const json_t *ray = ray_container(pod);
    const json_t *lifecycle = json_at(ray, "lifecycle");
    bool good =
        has_list(target, pod, "containers") &&
        (ray || refuse(target, group, "%s has no container in template.spec.containers", label)) &&
        has_list(target, pod, "initContainers") && has_list(target, pod, "volumes") &&
        has_list(target, ray, "env") && has_list(target, ray, "volumeMounts") &&
        (!is_given(lifecycle) || json_is_object(lifecycle) ||
         refuse(target, lifecycle, "lifecycle must be a mapping"));
    return good ? pod : NULL;
}

json_t *ray_container(const json_t *pod)
{
    return json_array_get(json_at(pod, "containers"), 0);
}

const char *namespace_of(const struct target *target)
{
    const char *own = json_text_at(target->object, "metadata.namespace");
    return *own ? own : json_text_at(target->outer, "metadata.namespace");
}

json_t *item_named(const json_t *parent, const char *key, const char *name)
{
    return json_find(json_at(parent, key), "name", name);
}

bool name_is_free(const struct target *target, const json_t *parent, const char *key,
                  const char *name)
{
    const json_t *item = item_named(parent, key, name);
    return !item || refuse(target, json_at(item, "name"),
                           "raywarden needs the name \"%s\", which one of the %s has; rename that",
                           name, key);
}

json_t *mapping_ensure(json_t *parent, const char *key)
{
    if (!json_is_object(json_at(parent, key)))
        json_object_set_new(parent, key, json_object());
    return json_at(parent, key);
}

json_t *item_ensure(json_t *parent, const char *key, json_t *item)
{
    json_t *present = item_named(parent, key, json_text_at(item, "name"));
    if (present) {
        json_decref(item);
        return present;
    }
    if (!json_is_array(json_at(parent, key)))
        json_object_set_new(parent, key, json_array());
    json_array_append_new(json_at(parent, key), item);
    return item;
}

void item_replace(json_t *parent, const char *key, json_t *item)
{
    json_t *present = item_ensure(parent, key, json_incref(item));
    if (present != item) {
        json_object_clear(present);
        json_object_update(present, item);
    }
    json_decref(item);
}

void item_remove(json_t *parent, const char *key, const char *name)
{
    json_t *list = json_at(parent, key);
    JSON_FOR_EACH (item, list)
        if (same(json_text_at(item, "name"), name)) {
            json_array_remove(list, item_index);
            if (!json_array_size(list))
                json_object_del(parent, key);
            return;
        }
}

void originals_store(json_t *container, const json_t *originals)
{
    AUTO(text) json = {0};
    text_add_json(&json, originals);
    json_t *value = node_from_scalar((struct scalar){
        .text = json.data, .length = json.length, .style = YAML_SINGLE_QUOTED_SCALAR_STYLE});
    AUTO_JSON json_t *variable = json_pack("{ss so}", "name", ORIGINALS_VARIABLE, "value", value);
    if (json_object_size(originals))
        item_replace(container, "env", json_incref(variable));
    else
        item_remove(container, "env", ORIGINALS_VARIABLE);
}

static bool is_blank(const json_t *value)
{
    return json_is_null(value) || (json_is_array(value) && !json_array_size(value)) ||
           (json_is_object(value) && !json_object_size(value)) ||
           (json_is_string(value) && !*json_text(value));
}

void blank_keep(json_t *originals, json_t *parent, const char *key)
{
    json_t *value = json_at(parent, key);
    if (is_blank(value))
        json_object_set_new(mapping_ensure(originals, BLANKS), key,
                            json_is_string(value) ? json_string("") : json_deep_copy(value));
}

void blank_restore(json_t *originals, json_t *parent, const char *key)
{
    json_t *value = json_at(json_at(originals, BLANKS), key);
    if (is_blank(value) && !json_at(parent, key))
        json_object_set(parent, key, value);
}

bool is_on(const json_t *value)
{
    bool on = json_is_true(value);
    parse_boolean(json_text(value), &on);
    return on || same_in_any_case(json_text(value), "y");
}

bool is_switch(const json_t *value)
{
    return !is_given(value) || json_is_boolean(value) || is_on(value) ||
           parse_boolean(json_text(value), &(bool){false}) ||
           same_in_any_case(json_text(value), "n");
}

struct short_name shorten_name(const char *name)
{
    struct short_name kept;
    size_t limit = sizeof kept.text - 1;
    FORMAT(kept.text, "%s", name + MAX(strlen(name), limit) - limit);
    if (*kept.text && strchr("0123456789-.", *kept.text))
        *kept.text = 'r';
    return kept;
}

bool is_given(const json_t *value)
{
    return value && !json_is_null(value);
}

bool has_word(const char *text, const char *word)
{
    for (const char *at = text; (at = strcasestr(at, word)); at++) {
        bool begins = at == text || !isalpha((unsigned char)at[-1]) ||
                      (isupper((unsigned char)*at) && islower((unsigned char)at[-1]));
        if (begins && !islower((unsigned char)at[strlen(word)]))
            return true;
    }
    return false;
}

bool mentions(const json_t *node, const char *word)
{
    AUTO(text) yaml = {0};
    if (node)
        text_add_yaml(&yaml, (json_t *)node, true);
    return strstr(text_string(&yaml), word);
}
