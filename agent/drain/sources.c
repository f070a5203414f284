#include "agent/drain/sources.h"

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

    json_t *count = json_object_get(sources, node->resources);
    if (count)
        json_integer_set(count, json_integer_value(count) + times);
    else
        json_object_set_new_nocheck(sources, node->resources, json_integer(times));
}

static const char *next_line(const char *line)
{
    return strchr(line, '\n') + 1;
}

static double amount_in(const char *line)
{
    return strtod(strchr(line, '\t'), NULL);
}

/* The most that any one node offers of the resource in `line`. */
static double most_offered(const json_t *sources, const char *line)
{
    size_t length = strcspn(line, "\t") + 1;
    double most = 0;
    JSON_FOR_EACH_MEMBER (resources, count, sources)
        for (const char *other = resources; *other; other = next_line(other))
            if (json_integer_value(count) > 0 && strncmp(other, line, length) == 0)
                most = MAX(most, amount_in(other));
    return most;
}

const char *sources_lacking(const json_t *sources, const struct ray_node *node,
                            enum amounts amounts)
{
    const char *scarce = NULL;
    if (json_integer_value(json_object_get(sources, node->resources)) > 0)
        return NULL;

    for (const char *line = node->resources; *line; line = next_line(line)) {
        double most = most_offered(sources, line);
        if (most <= 0)
            return line;
        if (most < amount_in(line) &&
            amounts >= (after_prefix(line, "CPU\t") ? AMOUNTS_ALL : AMOUNTS_BUT_CPU))
            scarce = line;
    }
    return scarce;
}
