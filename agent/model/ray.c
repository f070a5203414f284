#include "agent/model/ray.h"

#include "agent/base/sorted.h"

/* GCS's list trails the raylets by up to this. */
#define SYNC_TIME SECOND

/* `ray start --node-ip-address` takes a host name too. Nothing else may reach a URL. */
void ray_node_name(struct ray_node *node, const char *pod, const char *host, const char *resources)
{
    bool ip = consists_of(host, strchr(host, ':') ? "0123456789abcdefABCDEF.:" : "0123456789.");
    bool name = consists_of(host, LOWER_CASE_AND_DIGITS ".-");
    const char *address = ip || name ? host : "";
    node->pod = allocate(strlen(pod) + strlen(address) + strlen(resources) + 3);
    char *second = stpcpy(node->pod, pod) + 1;
    node->resources = memcpy(stpcpy(second, address) + 1, resources, strlen(resources) + 1);
    node->address = second;
    node->ip = ip && strlen(address) < 46 ? second : "";
}

void ray_nodes_clear(struct ray_nodes *nodes)
{
    FOR_EACH (node, *nodes) {
        free(node->workloads ? node->workloads->error : NULL);
        free(node->workloads);
        free(node->actor);
        free(node->turnover);
        free(node->pod);
    }
    free(nodes->items);
    *nodes = (struct ray_nodes){0};
}

static int by_pod(const void *left, const void *right)
{
    const struct ray_node *a = left;
    const struct ray_node *b = right;
    return strcmp(a->pod, b->pod) ?: b->alive - a->alive;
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

struct ray_node *ray_nodes_find(const struct ray_nodes *nodes, const char *pod,
                                const struct node_id *id)
{
    struct ray_nodes of_pod = ray_nodes_of_pod(nodes, pod);
    return FIND(node, of_pod, same_node(&node->id, id));
}

static void follow_turnover(struct ray_node *node, struct ray_node *earlier, millis asked_at)
{
    struct turnover *now = node->turnover;
    const struct turnover *before = earlier->turnover;
    if (!now && node->actors) { /* all are still starting */
        node->turnover = earlier->turnover;
        earlier->turnover = NULL;
    } else if (now && before && now->oldest <= before->marked) {
        *now = (struct turnover){now->oldest,   now->newest,  before->marked,
                                 before->since, before->took, before->turns};
    } else if (now && before) {
        now->took = asked_at - before->since;
        now->turns = before->turns + 1;
    }
}

/* One turn may only be a job's preparation for the actors that it keeps. */
millis ray_node_turnover(const struct ray_node *node, millis uptime)
{
    const struct turnover *turnover = node->turnover;
    bool steady = turnover && turnover->turns >= 2 &&
                  uptime < turnover->since + 2 * turnover->took + 10 * SECOND;
    return steady && !node->endless && !node->keepers ? turnover->took : 0;
}

/* Keeps what the node's raylet has told, which may be later than the list. */
static void inherit(struct ray_node *node, struct ray_node *earlier, millis asked_at)
{
    follow_turnover(node, earlier, asked_at);
    node->workloads = earlier->workloads;
    earlier->workloads = NULL;
    node->swept = earlier->swept;
    if (!node->alive || !node->workloads)
        return;
    node->alive = earlier->alive;
    node->drained = earlier->drained;
    node->ended_at = earlier->ended_at;
    /* A drain cannot be undone, and a raylet may fall silent before it has told GCS of it. */
    bool draining = node->activity.draining || earlier->activity.draining;
    if (!node->workloads->error && node->workloads->seen_at + SYNC_TIME > asked_at)
        node->activity = earlier->activity;
    node->activity.draining = draining;
}

void ray_take_nodes(struct ray *ray, struct ray_nodes *nodes, millis now)
{
    ray_nodes_sort(nodes);
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i].turnover)
            nodes->items[i].turnover->since = ray->polled_at;
    FOR_EACH (earlier, ray->nodes) {
        struct ray_node *node = ray_nodes_find(nodes, earlier->pod, &earlier->id);
        if (node)
            inherit(node, earlier, ray->polled_at);
        else if (earlier->alive) /* a node that ends is listed as dead: this may well be at work */
            ray->forgot_at = now;
    }
    ray_nodes_clear(&ray->nodes);
    ray_nodes_sort(nodes);
    ray->nodes = *nodes;
    *nodes = (struct ray_nodes){0};
    ray->in_view_since = ray->seen_at ? ray->in_view_since : ray->polled_at + ray->poll_took;
    ray->seen_at = now;
}

millis ray_poll_period(const struct ray *ray)
{
    millis by_size = SECOND + ((millis)ray->nodes.count - 1000) * 5 / 4;
    return CLAMP(MAX(by_size, 4 * ray->poll_took), SECOND, 10 * SECOND);
}

bool ray_is_in_view(const struct ray *ray, millis uptime)
{
    return ray->seen_at &&
           uptime <= ray->polled_at + ray_poll_period(ray) + 2 * ray->poll_took + 2 * SECOND;
}

const char *move_name(enum move move)
{
    static const char *const names[] = {[MOVE_SERVE] = "serve",
                                        [MOVE_ACTORS] = "actors",
                                        [MOVE_OBJECTS] = "objects",
                                        [MOVE_TRAINING] = "training"};
    return move < LENGTH(names) ? names[move] : NULL;
}

enum move move_named(const char *name)
{
    for (enum move move = MOVE_SERVE; move < MOVE_IMPOSSIBLE; move *= 2)
        if (move_name(move) && same_in_any_case(name, move_name(move)))
            return move;
    return 0;
}

bool parse_node_id(const char *hex, struct node_id *result)
{
    if (strlen(hex) != 2 * sizeof result->bytes || !consists_of(hex, "0123456789abcdefABCDEF"))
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
