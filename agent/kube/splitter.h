/* Cuts a stream of JSON into objects as the bytes arrive, so that a list of 5,000 pods is never
 * held, let alone parsed, whole. It only matches brackets; jansson checks the rest. */
#pragma once

#include "agent/base/text.h"

/* More than etcd stores for one object. */
enum { SPLITTER_ITEM_LIMIT = 4 << 20 };

/* `json` is NULL for an object past the limit. To end the stream, returns why. */
typedef const char *item_handler(void *owner, const char *json, size_t size);

/* Zeroed, it splits a watch: a series of objects. */
struct splitter {
    bool list;            /* instead, split the objects of the arrays in one outer object ... */
    struct text envelope; /* ... and keep that object here, with those arrays emptied */
    struct text item;
    size_t depth;
    bool in_item, in_array, in_string, escaped, oversized;
};

/* Returns what is wrong with the stream, or NULL. */
const char *splitter_feed(struct splitter *splitter, const char *data, size_t size,
                          item_handler *handler, void *owner);

void splitter_clear(struct splitter *splitter);
