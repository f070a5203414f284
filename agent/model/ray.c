#include "agent/model/ray.h"

#include "agent/base/sorted.h"

void ray_nodes_clear(struct ray_nodes *nodes)
{
    FOR_EACH (node, *nodes)
        free(node->pod);
    free(nodes->items);
    *nodes = (struct ray_nodes){0};
}

static int by_pod(const void *left, const void *right)
{
    const struct ray_node *a = left;
    const struct ray_node *b = right;
    int order = strcmp(a->pod, b->pod);
    return order ? order : b->alive - a->alive;
}

void ray_nodes_sort(struct ray_nodes *nodes)
{
    SORT(*nodes, by_pod);
}

static int by_pod_name(const void *node, const void *pod)
{
    return strcmp(((const struct ray_node *)node)->pod, pod);
}

struct ray_nodes ray_nodes_take_pod(struct ray_nodes *rest, const char *pod)
{
    struct ray_nodes taken = {0};
    for (int order = 0; rest->count && (order = by_pod_name(rest->items, pod)) <= 0;
         rest->items++, rest->count--)
        if (order == 0 && !taken.count++)
            taken.items = rest->items;
    return taken;
}

struct ray_nodes ray_nodes_of_pod(const struct ray_nodes *nodes, const char *pod)
{
    size_t first = PLACE_OF(pod, *nodes, by_pod_name);
    struct ray_nodes rest = {first ? nodes->items + first : nodes->items, nodes->count - first};
    return ray_nodes_take_pod(&rest, pod);
}

const struct ray_node *ray_nodes_head(const struct ray_nodes *nodes)
{
    const struct ray_node *head = NULL;
    FOR_EACH (node, *nodes)
        if (node->head && node->alive && (!head || node->started_at > head->started_at))
            head = node;
    return head;
}

bool ray_node_is_newborn(const struct ray_node *node, millis now)
{
    /* Bounded on both sides, so that a skewed clock cannot put a drain off for long. */
    return llabs(now - node->started_at) < 5 * SECOND / 2;
}

void tenancy_clear(struct tenancy *tenancy)
{
    free(tenancy->items);
    *tenancy = (struct tenancy){0};
}

static int by_node(const void *tenants, const void *node)
{
    return memcmp(&((const struct tenants *)tenants)->node, node, sizeof(struct node_id));
}

/* Finds where `node` is, or belongs. */
static bool locate(const struct tenancy *tenancy, const struct node_id *node, size_t *index)
{
    *index = PLACE_OF(node, *tenancy, by_node);
    return *index < tenancy->count && same_node(&tenancy->items[*index].node, node);
}

struct tenants *tenancy_add(struct tenancy *tenancy, const struct node_id *node)
{
    size_t index = 0;
    if (!locate(tenancy, node, &index)) {
        struct tenants *last = APPEND(*tenancy);
        struct tenants *place = &tenancy->items[index];
        memmove(place + 1, place, (size_t)(last - place) * sizeof *place);
        *place = (struct tenants){.node = *node};
    }
    return &tenancy->items[index];
}

const struct tenants *tenancy_find(const struct tenancy *tenancy, const struct node_id *node)
{
    size_t index = 0;
    return locate(tenancy, node, &index) ? &tenancy->items[index] : NULL;
}

static void add_count(struct text *work, int count, const char *noun)
{
    if (count) {
        text_separate(work, " and ");
        text_printf(work, "%d %s%s", count, noun, count == 1 ? "" : "s");
    }
}

void text_add_work(struct text *text, const struct ray_node *node, const struct tenancy *tenancy)
{
    AUTO(text) work = {0};
    const struct tenants *tenants = tenancy_find(tenancy, &node->id);
    if (tenants) {
        add_count(&work, tenants->actors, "actor");
        if (*tenants->actor_class)
            text_printf(&work, " (%s%s)", tenants->actor_class, tenants->actors > 1 ? ", ..." : "");
        add_count(&work, tenants->bundles, "placement group bundle");
        add_count(&work, tenants->drivers, "job driver");
    }
    /* Ray reports an actor or a bundle as activity too, so only without them does it mean tasks. */
    if (node->busy && !(tenants && tenants->actors + tenants->bundles)) {
        text_separate(&work, " and ");
        text_add(&work, "running tasks");
    }
    if (node->objects) {
        text_separate(&work, " and ");
        text_add(&work, "objects in its store");
    }
    text_add(text, work.length ? work.data : "nothing that Ray names");
}

bool parse_node_id(const char *hex, struct node_id *result)
{
    const size_t digits = 2 * sizeof result->bytes;
    if (strlen(hex) != digits || strspn(hex, "0123456789abcdefABCDEF") != digits)
        return false;
    for (size_t i = 0; i < sizeof result->bytes; i++)
        result->bytes[i] = (uint8_t)strtoul((char[]){hex[2 * i], hex[2 * i + 1], '\0'}, NULL, 16);
    return true;
}

struct node_id_text format_node_id(const struct node_id *id)
{
    struct node_id_text result;
    for (size_t i = 0; i < sizeof id->bytes; i++)
        format_into(&result.text[2 * i], 3, "%02x", id->bytes[i]);
    return result;
}
