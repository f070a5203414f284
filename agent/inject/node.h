/* YAML as jansson values, so that one set of functions reads manifests and live objects alike.
 *
 * null, true, false and decimal integers become what they are in JSON. Every other scalar becomes
 * a string that remembers, behind its NUL, where it stood and how it was spelled. So `0755`, `1e3`
 * and `"true"` are written as they were read, and nothing here decides what they mean. */
#pragma once

#include <yaml.h>

#include "agent/base/error.h"
#include "agent/base/json.h"

/* Begins a key that was not quoted and may be no string, such as `8080` or `on`. No UTF-8 has it.
 */
#define BARE_KEY "\xff"

struct scalar {
    const char *text, *tag;
    size_t length;
    int line;                  /* 0 if unknown */
    yaml_scalar_style_t style; /* YAML_ANY_SCALAR_STYLE: a string, in whatever style suits it */
};

json_t *node_from_scalar(struct scalar scalar);
struct scalar node_scalar(const json_t *string);

/* The line of the first scalar in `node` that knows its own, or 0. */
int node_line(const json_t *node);

/* Whether every YAML reader takes `text` for a string even without quotes. */
bool is_surely_string(const char *text);

/* Reads one document that begins at `line` of its file, with aliases and merge keys expanded. An
 * empty document is JSON's null. On failure returns NULL, and the error begins with "LINE: ".
 * `aliased_nodes` counts what aliases have stood for, against one limit for the whole file. */
json_t *node_read(const char *text, size_t length, int line, size_t *aliased_nodes,
                  struct error *error);

/* Reads a template, in which `*key` stands for that member of `values`. Takes over `values`. */
json_t *node_make(const char *template, json_t *values);

void text_add_yaml(struct text *text, json_t *node);
