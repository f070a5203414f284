/* What GCS says about the cluster's nodes and the work on them. */
#pragma once

#include "agent/base/error.h"
#include "agent/base/memory.h"
#include "agent/base/time.h"

/* An id of any other length crashes GCS, so no other length has a type. */
struct node_id {
    uint8_t bytes[28];
};

struct node_id_text {
    char text[2 * sizeof(struct node_id) + 1];
};

struct ray_node {
    struct node_id id;
    char *pod;   /* the instance id, which KubeRay sets to the pod's name; else the host name */
    char ip[46]; /* "" if it goes by a host name */
    millis started_at, ended_at; /* by Ray's clocks */
    bool alive, head, draining, idle;
    bool drained; /* it ended by a drain */
    bool busy;    /* with tasks or actors */
    bool objects; /* it holds the primary copy of some */
    int raylet_port, agent_port, metrics_port;
};

/* The work on one node that never leaves by itself. */
struct tenants {
    struct node_id node;
    int actors, bundles, drivers;
    char actor_class[48]; /* of one of the actors */
};

struct ray_nodes {
    struct ray_node *items; /* sorted by pod, and within a pod the living first */
    size_t count;
};

struct tenancy {
    struct tenants *items; /* sorted by node */
    size_t count;
};

struct ray {
    struct ray_nodes nodes;
    millis seen_at; /* when the nodes were asked for; 0 if the last attempt failed */
    struct tenancy tenancy;
    millis tenancy_seen_at;
    /* A drain shows in GCS only a moment after it is accepted. This is the last time at which one
     * may have been: when one was sent, or when GCS came back into view. */
    millis stirred_at;
    millis forgot_at; /* when GCS last left out a node that it had listed as alive */
    char version[32];
    struct error last_error; /* of the last attempt, at the nodes or the tenants */
    bool unreachable;        /* that trouble was a refusal or silence, not a bad answer */
};

void ray_nodes_clear(struct ray_nodes *nodes);
void ray_nodes_sort(struct ray_nodes *nodes);

/* The nodes that `pod` has had, as a slice of `nodes`. For a while after its container restarts,
 * two of them can be alive. */
struct ray_nodes ray_nodes_of_pod(const struct ray_nodes *nodes, const char *pod);

/* The same, for pods asked for in order: it drops from `rest` all up to and including them. */
struct ray_nodes ray_nodes_take_pod(struct ray_nodes *rest, const char *pod);

/* The living head node that started last, or NULL. */
const struct ray_node *ray_nodes_head(const struct ray_nodes *nodes);

/* `ray start` looks for its new node once a second. If a drain ends the node before that, it goes
 * on looking for 30 s, deaf to SIGTERM, and the pod lingers. So such a node's drain is put off. */
bool ray_node_is_newborn(const struct ray_node *node, millis now);

void tenancy_clear(struct tenancy *tenancy);
struct tenants *tenancy_add(struct tenancy *tenancy, const struct node_id *node);
const struct tenants *tenancy_find(const struct tenancy *tenancy, const struct node_id *node);

/* Adds what is on a living node, such as "2 actors (Trainer) and objects in its store". */
void text_add_work(struct text *text, const struct ray_node *node, const struct tenancy *tenancy);

bool parse_node_id(const char *hex, struct node_id *result);
struct node_id_text format_node_id(const struct node_id *id);

static inline bool same_node(const struct node_id *a, const struct node_id *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}
