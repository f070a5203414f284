#include "agent/drain/sources.h"

static size_t length_of(const char *name)
{
    return strcspn(name, "\n");
}

json_t *sources_count(const struct ray_nodes *nodes)
{
    json_t *sources = json_object();
    FOR_EACH (node, *nodes)
        sources_add(sources, node, 1);
    return sources;
}

void sources_add(json_t *sources, const struct ray_node *node, int times)
{
    if (!node->alive || node->activity.draining)
        return;
    for (const char *name = node->resources; *name; name += length_of(name) + 1) {
        json_t *count = json_object_getn(sources, name, length_of(name));
        if (count)
            json_integer_set(count, json_integer_value(count) + times);
        else
            json_object_setn_new_nocheck(sources, name, length_of(name), json_integer(times));
    }
}

const char *sources_lacking(const json_t *sources, const struct ray_node *node)
{
    for (const char *name = node->resources; *name; name += length_of(name) + 1)
        if (json_integer_value(json_object_getn(sources, name, length_of(name))) <= 0)
            return name;
    return NULL;
}
