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
/* NOLINTEND(bugprone-macro-parentheses) */

json_t *json_at(const json_t *json, const char *path);
const char *json_text(const json_t *json);
const char *json_text_at(const json_t *json, const char *path);
int json_int_at(const json_t *json, const char *path, int fallback);
bool json_true_at(const json_t *json, const char *path);
millis json_instant_at(const json_t *json, const char *path);

/* The first object in `array` whose `key` is the string `value`. */
json_t *json_find(const json_t *array, const char *key, const char *value);

/* Adds `json` in its shortest form, with sorted keys. */
void text_add_json(struct text *text, const json_t *json);
