/* Reading jansson values by path, such as "metadata.name". What is missing, or of another type,
 * reads as NULL, "", 0 or false, so that callers need no checks along the way. */
#pragma once

#include <jansson.h>

#include "agent/base/text.h"
#include "agent/base/time.h"

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator */
#define JSON_FOR_EACH(item, array) \
    for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0) \
        for (json_t *item = NULL; (item = json_array_get(array, item##_index)); item##_index++)
#define JSON_FOR_EACH_MEMBER(key, value, object) \
    for (const char *key = json_key_after(object, NULL); key; key = json_key_after(object, key)) \
        for (json_t *value = json_object_iter_value(json_object_key_to_iter(key)); value; \
             value = NULL)
#define JSON_ANY(item, array, test) \
    ({ \
        bool item##_passes = false; \
        JSON_FOR_EACH (item, array) \
            item##_passes = item##_passes || (test); \
        item##_passes; \
    })
/* NOLINTEND(bugprone-macro-parentheses) */

json_t *json_at(const json_t *json, const char *path);
const char *json_text(const json_t *json);
const char *json_text_at(const json_t *json, const char *path);
int json_int_at(const json_t *json, const char *path, int fallback);
bool json_true_at(const json_t *json, const char *path);
millis json_instant_at(const json_t *json, const char *path);

/* The text of a member whose key may have dots, as a label's does. */
const char *json_text_of(const json_t *object, const char *key);

/* Of a Kubernetes object. */
const char *json_name(const json_t *object);
const char *json_label(const json_t *object, const char *key);

/* With NULL, the first key. NULL after the last. */
const char *json_key_after(const json_t *object, const char *key);

/* The first object in `array` whose `key` is the string `value`. */
json_t *json_find(const json_t *array, const char *key, const char *value);

/* Adds to a JSON patch. It takes `value`, which is NULL for "remove". */
PRINTF(4, 5)
void json_add_operation(json_t *patch, const char *operation, json_t *value, const char *path, ...);

/* Applies a JSON merge patch, in which null removes a key. */
void json_merge_patch(json_t *target, const json_t *patch);

/* Adds `json` in its shortest form, with sorted keys. */
void text_add_json(struct text *text, const json_t *json);
