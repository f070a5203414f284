/* What Ray says about the cluster's nodes and the work on them. */
#pragma once

#include "agent/base/error.h"
#include "agent/model/workloads.h"

/* An id of any other length crashes GCS, so no other length has a type. */
struct node_id {
    uint8_t bytes[28];
};

struct node_id_text {
    char text[2 * sizeof(struct node_id) + 1];
};

/* What GCS's list and the node's own raylet both tell. The later of the two counts. */
struct activity {
    bool draining, idle;
    bool busy;     /* with tasks, actors or bundles */
    bool objects;  /* it has the primary copy of some */
    bool reserved; /* a resource is in use that a hold would use */
};

/* The kinds of work that can be moved off a node, as bits. */
enum move {
    MOVE_SERVE = 1,
    MOVE_ACTORS = 2,
    MOVE_OBJECTS = 4,
    MOVE_LIBRARIES = 8, /* the stateless actors of Ray's own libraries */
    MOVE_TRAINING = 16,
    MOVE_IMPOSSIBLE = 32, /* an actor that Ray never restarts */
};

/* The kinds that are moved unless the setting is "none". */
#define LOSSLESS_MOVES (MOVE_SERVE | MOVE_OBJECTS | MOVE_LIBRARIES)

/* Of one kind that the setting can list. For any other they give NULL and 0. */
const char *move_name(enum move move);
enum move move_named(const char *name);

/* The one of a node's actors that messages name. What Ray does not tell is zero. */
struct named_actor {
    char class_name[64], name[40];
    char job[9];
    bool detached; /* it outlives its job, and so never ends by itself */
    millis started_at;
};

/* How a node's actors come and go, apart from detached ones. A turn is over once all have ended
 * that were there when it began. */
struct turnover {
    millis oldest, newest; /* their starts, by Ray's clocks */
    millis marked;         /* the newest when this turn began ... */
    millis since;          /* ... and when that was, by uptime */
    millis took;           /* the last turn */
    int turns;
};

struct ray_node {

    char *pod; /* the instance id, which KubeRay sets to the pod's name; else the host name */
    /* These three are in the same allocation as `pod`. */
    const char *address;   /* of its raylet */
    const char *ip;        /* the same, or "" if that is a host name */
    const char *resources; /* "CPU\t8\nGPU\t1\n": those that not every node has */

    struct named_actor *actor;   /* or NULL */
    struct turnover *turnover;   /* likewise */
    struct workloads *workloads; /* NULL until its raylet has been asked */
    millis started_at, ended_at; /* by Ray's clocks */
    struct node_id id;
    int actors;  /* those that are still starting too */
    int endless; /* of those, the ones that are detached, or are Serve's */
    int keepers; /* of those, the mover's: they hold copies of another node's objects */
    int raylet_port, agent_port, metrics_port;
    struct activity activity;
    uint8_t needs; /* the bits of `enum move` that its actors would take, as far as GCS shows */
    bool doubtful; /* some that `needs` takes for Serve's may be unable to move */
    bool may_have_serve_bundles; /* some replica has a placement group */
    bool alive, head;
    bool drained; /* it ended by a drain, or was stopped after that drain's deadline */
    bool swept;   /* it has ended, and GCS has no placement group left that held it */
};

struct ray_nodes {
    struct ray_node *items; /* sorted by pod, and within a pod the living first */
    size_t count;
};

struct ray {
    struct ray_nodes nodes;
    bool has_actors;             /* they were asked for with the nodes */
    millis seen_at;              /* when the nodes were asked for; 0 if the last attempt failed */
    millis forgot_at;            /* when GCS last left out a node that it had listed as alive */
    millis polled_at, poll_took; /* the last attempt, by uptime */
    millis in_view_since;        /* by uptime */
    char version[32];
    char jobs[96]; /* the users' submitted ones, in words, as the actors show them; or empty */
    struct error last_error; /* of the last attempt, at the nodes or the actors */
    bool unreachable;        /* that error was a refusal or silence, not a bad answer */
};

/* Takes `nodes`, which were asked for at `now` and `ray->polled_at`, in place of the last list. */
void ray_take_nodes(struct ray *ray, struct ray_nodes *nodes, millis now);

/* How often the list may be asked for, so that it costs a large or slow GCS little. */
millis ray_poll_period(const struct ray *ray);

/* Whether the list is as recent as that period allows. */
bool ray_is_in_view(const struct ray *ray, millis uptime);

/* Sets `pod` and the strings that share its allocation. */
void ray_node_name(struct ray_node *node, const char *pod, const char *host, const char *resources);

void ray_nodes_clear(struct ray_nodes *nodes);
void ray_nodes_sort(struct ray_nodes *nodes);

/* The nodes that `pod` has had, as a slice of `nodes`. For a while after its container restarts,
 * two of them can be alive. */
struct ray_nodes ray_nodes_of_pod(const struct ray_nodes *nodes, const char *pod);

/* The same, for pods asked for in order: it drops from `rest` all up to and including them. */
struct ray_nodes ray_nodes_take_pod(struct ray_nodes *rest, const char *pod);

/* These two give NULL where there is none. The head is the living one that started last. */
struct ray_node *ray_nodes_find(const struct ray_nodes *nodes, const char *pod,
                                const struct node_id *id);
const struct ray_node *ray_nodes_head(const struct ray_nodes *nodes);

/* `ray start` looks for its new node once a second. If a drain ends the node before that, it goes
 * on looking for 30 s, deaf to SIGTERM, and the pod lingers. So such a node's drain is put off. */
bool ray_node_is_newborn(const struct ray_node *node, millis now);

/* How long its actors take to end, if they are known to keep coming and going; else 0. */
millis ray_node_turnover(const struct ray_node *node, millis uptime);

bool parse_node_id(const char *hex, struct node_id *result);
struct node_id_text format_node_id(const struct node_id *id);

static inline bool same_node(const struct node_id *a, const struct node_id *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}
