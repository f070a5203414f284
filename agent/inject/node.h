/* YAML as jansson values, so that one set of functions reads manifests and live objects alike.
 *
 * null, true, false and decimal integers become what they are in JSON. Every other scalar becomes
 * a string that remembers, behind its NUL, where it stood and how it was spelled. So `0755`, `1e3`
 * and `"true"` are written as they were read, and nothing here decides what they mean. */
#pragma once

#include <yaml.h>

#include "agent/base/error.h"
#include "agent/base/json.h"

/* Begins an unquoted key that may be no string, such as `8080` or `on`. No UTF-8 has it. */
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

/* These find a character that looks like a space or like nothing, or give NULL. The first takes an
 * unquoted scalar, and passes over those that a language needs. The second takes a line of a file,
 * and passes over its comment. */
const char *stray_lookalike(const char *text);
const char *first_lookalike(const char *line);

/* As in "a no-break space (U+00A0)". */
struct lookalike_name {
    char text[40];
};
struct lookalike_name name_lookalike(const char *at);

#define MAX_DEPTH 200
#define MAX_NODES 1000000
#define TOO_DEEP "this is nested too deeply; the limit is 200 levels"
#define TOO_MANY "the file has more than 1000000 values; inject it in parts"

/* What one file has used of its limits. */
struct node_counts {
    size_t plain, aliased;
};

/* Reads YAML that begins at `line` of its file, with aliases and merge keys expanded. Returns an
 * array of the documents that are not empty, or NULL and an error that begins with "LINE: ". */
json_t *node_read(const char *text, size_t length, int line, struct node_counts *counts,
                  struct error *error);

/* Reads a template, in which `*key` stands for that member of `values`. Takes over `values`. */
json_t *node_make(const char *template, json_t *values);

/* Whether two nodes mean the same, wherever they stood and however they were quoted. */
bool node_equal(const json_t *a, const json_t *b);

/* With `flow` it is one line, as in {a: [b]}. */
void text_add_yaml(struct text *text, json_t *node, bool flow);

/* Adds `source`, the text of the document `old`, changed just enough to be `new`. Returns false,
 * and adds nothing, if that cannot be done. */
bool text_add_spliced(struct text *text, const char *source, json_t *old, json_t *new);
