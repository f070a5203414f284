/* A file of manifests: YAML documents, or JSON values one after another. */
#pragma once

#include "agent/inject/node.h"

struct stream {
    json_t *documents; /* an array, for the caller to change; a document of comments is an object */
    json_t *sources;   /* by a YAML document's address: [it, a copy as read, its text, its gap] */
    struct node_counts counts;
    struct text opening;        /* the gap before the first document: "---" and blank lines */
    struct text gap;            /* the one after the last that has been read */
    bool has_mark, has_returns; /* a byte-order mark; lines that end in CR LF */
};

/* Takes UTF-8, or UTF-16 with a byte-order mark. An error begins with "LINE: ". */
bool stream_read(struct stream *stream, const struct text *input, struct error *error);

/* Writes YAML. A document of UTF-8 YAML keeps its comments and layout, or else gets a note. */
void text_add_stream(struct text *text, const struct stream *stream, struct text *notes);

void stream_clear(struct stream *stream);
