/* A container's variables, and the $(NAME) by which one stands in another. */
#include "agent/inject/target.h"

#define MAX_VALUE 4096 /* no path is longer, and each reference could double the length */

/* Adds `text` with its references replaced from `values`, and gives `names` a key for each. */
static void expand(struct text *result, const char *text, const json_t *values, json_t *names)
{
    while (*text && result->length < MAX_VALUE) {
        size_t length = after_prefix(text, "$(") ? strcspn(text, ")") : 0;
        if (!length || !text[length]) {
            text_add_bytes(result, text, 1);
            text += after_prefix(text, "$$") ? 2 : 1;
            continue;
        }
        const json_t *value = json_object_getn(values, text + 2, length - 2);
        json_object_setn_new_nocheck(names, text + 2, length - 2, json_true());
        if (value)
            text_add(result, json_text(value));
        else
            text_add_bytes(result, text, length + 1);
        text += length + 1;
    }
}

json_t *environment_of(const json_t *container)
{
    json_t *values = json_object();
    JSON_FOR_EACH (variable, json_at(container, "env")) {
        AUTO(text) value = {0};
        const json_t *given = json_at(variable, "value");
        const char *name = json_text_at(variable, "name");
        if (json_is_string(given))
            expand(&value, json_text(given), values, NULL);
        else if (is_given(given))
            text_add_json(&value, given);
        text_truncate(&value, whole_length(text_string(&value), MIN(value.length, MAX_VALUE)));
        if (is_given(json_at(variable, "valueFrom")))
            json_object_del(values, name);
        else
            json_object_set_new_nocheck(values, name, json_string_nocheck(text_string(&value)));
    }
    return values;
}

static void find_references(const char *text, json_t *names)
{
    AUTO(text) unused = {0};
    expand(&unused, text, NULL, names);
}

static size_t position_of(const json_t *container, const char *name)
{
    JSON_FOR_EACH (variable, json_at(container, "env"))
        if (same(json_text_at(variable, "name"), name))
            return variable_index;
    return json_array_size(json_at(container, "env"));
}

void carry_secret_key(const json_t *ray, const char *name, json_t *sidecar, size_t place)
{
    const json_t *sources = json_at(ray, "envFrom");
    int count = 0;
    for (size_t i = json_array_size(sources); i--;) {
        const json_t *source = json_array_get(sources, i);
        const char *secret = json_text_at(source, "secretRef.name");
        const char *key = after_prefix(name, json_text_at(source, "prefix"));
        if (!*secret || !key || !is_word(key))
            continue;

        AUTO(text) own = count++ ? text_of("%s_%d", name, count) : text_of("%s", name);
        json_t *present = item_named(sidecar, "env", own.data);
        AUTO_JSON json_t *variable =
            json_pack("{ss s{s{ss ss sb}}}", "name", own.data, "valueFrom", "secretKeyRef", "name",
                      secret, "key", key, "optional", true);
        if (!present)
            json_array_insert(json_at(sidecar, "env"), place, variable);
        else if (is_on(json_at(present, "valueFrom.secretKeyRef.optional")))
            json_object_update(present, variable);
        else
            return;
    }
}

/* Kubernetes replaces only what is defined earlier. So this goes backwards, and puts a new variable
 * before all that it has copied. */
void carry_references(const json_t *ray, const char *text, json_t *sidecar, const char *user)
{
    size_t place = position_of(sidecar, user);
    AUTO_JSON json_t *names = json_object();
    find_references(text, names);
    for (size_t i = json_array_size(json_at(ray, "env")); i--;) {
        json_t *variable = json_array_get(json_at(ray, "env"), i);
        const char *name = json_text_at(variable, "name");
        if (after_prefix(name, "RAYWARDEN_") || json_object_del(names, name) != 0)
            continue;
        find_references(json_text_at(variable, "value"), names);
        json_t *copy = json_deep_copy(variable);
        if (json_object_del(names, name) == 0) { /* it builds on an earlier value of its own */
            AUTO_JSON json_t *values = environment_of(ray);
            json_object_set(copy, "value", json_object_get(values, name));
        }
        if (item_named(sidecar, "env", name))
            item_replace(sidecar, "env", copy);
        else
            json_array_insert_new(json_at(sidecar, "env"), place, copy);
        place = MIN(place, position_of(sidecar, name));
    }
    JSON_FOR_EACH_MEMBER (name, wanted, names)
        if (!after_prefix(name, "RAYWARDEN_"))
            carry_secret_key(ray, name, sidecar, place);
}
