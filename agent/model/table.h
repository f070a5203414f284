/* The objects of one Kubernetes kind, cut down to plain structs and sorted by name. */
#pragma once

#include "agent/base/error.h"
#include "agent/base/json.h"

/* The first member of every kind's struct. Strings in the model are never NULL. */
struct object {
    char *name, *uid, *version;
    bool doubted; /* a list is under way and has not named it yet */
};

/* A new JSON patch, which applies only to this version of the object. */
json_t *patch_if_unchanged(const struct object *object);

struct kind {
    size_t size;
    /* Fills a zeroed struct. `previous` is the same object's last version, or NULL. */
    void (*parse)(void *object, const json_t *json, const void *previous, millis now);
    void (*clear)(void *object);
    bool partial; /* an object that lacks its oversized fields is safer than no list */
    /* If set, it comes before `parse`, and says whether the table is to have the object. */
    bool (*select)(void *object, const json_t *json, const void *context);
};

struct table {
    const struct kind *kind;
    const void *context; /* for the kind's `select` */
    LIST(struct object *) objects;
    bool synced;             /* listed whole, and watched since */
    struct error last_error; /* why it is not fresh; empty during the first attempt and a relist */
    millis shrunk_at;        /* when an object last went, or a list ended */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `type` and `item` form a declaration */
#define FOR_EACH_OBJECT(type, item, table) \
    FOR_EACH (item##_slot, (table)->objects) \
        for (const type *item = (const void *)*item##_slot; item; item = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

void table_clear(struct table *table);
const void *table_find(const struct table *table, const char *name);

/* These two return whether the table has changed. */
bool table_put(struct table *table, const json_t *json, millis now);
bool table_remove(struct table *table, const char *name, millis now);

/* Between these two, put every object that exists; the others are then removed. That way a relist
 * never holds two copies of the table. */
void table_begin_list(struct table *table);
void table_end_list(struct table *table, millis now);
