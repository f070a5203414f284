#include "agent/model/table.h"

#include "agent/base/sorted.h"

/* Replacing the version, where a `test` would do, makes a stale patch fail as a conflict and not as
 * an invalid one. */
json_t *patch_if_unchanged(const struct object *object)
{
    json_t *patch = json_array();
    json_add_operation(patch, "replace", json_string(object->version), "/metadata/resourceVersion");
    return patch;
}

static void destroy(const struct table *table, struct object *object)
{
    if (table->kind->clear)
        table->kind->clear(object);
    free(object);
}

static int by_name(const void *slot, const void *name)
{
    return strcmp((*(struct object *const *)slot)->name, name);
}

void table_clear(struct table *table)
{
    FOR_EACH (slot, table->objects)
        destroy(table, *slot);
    free(table->objects.items);
    *table = (struct table){.kind = table->kind, .context = table->context};
}

const void *table_find(const struct table *table, const char *name)
{
    struct object **slot = FIND_SORTED(name, table->objects, by_name);
    return slot ? *slot : NULL;
}

/* The strings follow the struct, in its allocation. */
static struct object *make_object(size_t size, const json_t *json)
{
    const char *name = json_name(json);
    const char *uid = json_text_at(json, "metadata.uid");
    const char *version = json_text_at(json, "metadata.resourceVersion");
    struct object *object = allocate(size + strlen(name) + strlen(uid) + strlen(version) + 3);
    object->name = (char *)object + size;
    object->uid = stpcpy(object->name, name) + 1;
    object->version = stpcpy(object->uid, uid) + 1;
    stpcpy(object->version, version);
    return object;
}

bool table_put(struct table *table, const json_t *json, millis now)
{
    struct object *object = make_object(table->kind->size, json);
    if (table->kind->select && !table->kind->select(object, json, table->context)) {
        free(object);
        return table_remove(table, json_name(json), now);
    }

    struct object **slot = FIND_SORTED(object->name, table->objects, by_name);
    table->kind->parse(object, json, slot && same((*slot)->uid, object->uid) ? *slot : NULL, now);
    if (slot)
        destroy(table, *slot);
    else
        slot = INSERT_SORTED(object->name, table->objects, by_name);
    *slot = object;
    return true;
}

bool table_remove(struct table *table, const char *name, millis now)
{
    struct object **slot = FIND_SORTED(name, table->objects, by_name);
    if (!slot)
        return false;
    destroy(table, *slot);
    memmove(slot, slot + 1,
            (--table->objects.count - (size_t)(slot - table->objects.items)) * sizeof *slot);
    table->shrunk_at = now;
    return true;
}

void table_begin_list(struct table *table)
{
    table->synced = false;
    FOR_EACH (slot, table->objects)
        (*slot)->doubted = true;
}

void table_end_list(struct table *table, millis now)
{
    size_t kept = 0;
    FOR_EACH (slot, table->objects) {
        if ((*slot)->doubted)
            destroy(table, *slot);
        else
            table->objects.items[kept++] = *slot;
    }
    table->objects.count = kept;
    table->shrunk_at = now;
}
