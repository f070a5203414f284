/* A file of manifests: YAML documents, or JSON values one after another. */
#pragma once

#include "agent/base/memory.h"
#include "agent/inject/node.h"

struct source {
    json_t *document, *as_read;
    struct text text;
};

struct stream {
    json_t *documents; /* an array, for the caller to change; a document of comments is an object */
    LIST(struct source) sources;
    size_t aliased_nodes;
};

/* Takes UTF-8, or UTF-16 with a byte-order mark. An error begins with "LINE: ". */
bool stream_read(struct stream *stream, const struct text *input, struct error *error);

/* Writes YAML. A YAML document that has not changed keeps its text, comments and all. */
void text_add_stream(struct text *text, const struct stream *stream);

void stream_clear(struct stream *stream);
