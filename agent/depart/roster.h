/* The cluster's workers, each pod joined with its group and its Ray nodes, and the replicas that
 * they make up. */
#pragma once

#include "agent/depart/intent.h"
#include "agent/drain/drain.h"
#include "agent/model/world.h"

/* How long after a drain was sent GCS is sure to show it. */
#define SETTLING_TIME (3 * SECOND)

/* The autoscaler drains a node, and may take this long to list its pod. */
#define AUTOSCALERS_TURN (5 * MINUTE)

/* What Ray shows of a pod, as bits. */
enum presence {
    PRESENCE_AWAITED = 1, /* no living node, but one may still appear */
    PRESENCE_OPEN = 2,    /* a living node takes work */
    PRESENCE_CLOSING = 4, /* the same, but a drain may be on its way that GCS would not show yet */
    PRESENCE_CLOSED = 8,  /* its living nodes are draining */
    PRESENCE_ENDED = 16,  /* no living node, and none is coming: nothing runs on it */
};
#define TAKES_WORK (PRESENCE_OPEN | PRESENCE_CLOSING)

enum inspection {
    INSPECTION_NONE,
    INSPECTION_ROUTINE,
    INSPECTION_URGENT, /* a decision waits for it */
};

enum cure { CURE_NONE, CURE_PUT_OFF, CURE_DUE }; /* for a pod that is no Ray node */

struct worker {
    const struct pod *pod;
    struct replica *replica;
    const struct notice *notice; /* of its Kubernetes node's end, or NULL */
    struct ray_nodes nodes;      /* the living ones, which ... */
    int ended;                   /* ... so many dead ones follow */
    enum presence presence;
    millis unjoined_since; /* while it runs and is surely no live Ray node; else 0 */

    /* Once a plan is made: */
    enum cure cure;
    enum guard guard; /* what its label is to be */

    unsigned kept_by;           /* the bits of `enum work` for which it stays open, though due */
    enum inspection inspection; /* whether its nodes are to be followed ... */
    struct drain_order order;   /* ... and to what end */
    struct judgement judgement; /* on its work, if it is leaving or was next in turn */
    bool asked;                 /* this plan has the mover look at its work */
};

struct workers {
    struct worker *items; /* sorted by group, then replica */
    size_t count;
};

/* How far a replica has come in leaving. departure.h has the picture. */
enum stage {
    STAGE_STAYING,
    STAGE_DUE,
    STAGE_ADMITTED,
    STAGE_CLOSING,
    STAGE_EMPTYING,
    STAGE_EMPTY,
    STAGE_DELETING,
};

/* Why max-surge adds no worker. */
enum no_surge {
    SURGE_POSSIBLE,
    NO_SURGE_KUEUE,
    NO_SURGE_RAY_SERVICE,
    NO_SURGE_EVICT,
    NO_SURGE_REPLICAS_RESET,
    NO_SURGE_MINIMUM_RESET,
    NO_SURGE_UNSCHEDULED,
    NO_SURGE_AT_MAXIMUM,
};

/* What leaves as one: a pod, or the pods of a multi-host replica. */
struct replica {
    struct workers workers;
    const struct group *group; /* NULL if it is in none, and is not the operator's */
    struct intent intent;
    enum stage stage;
    enum no_surge no_surge; /* beyond that which its group has */
    bool up, available; /* Ready and open; and that for min-ready, with no Serve replica starting,
                           and not leaving */
    bool withheld;      /* due, but to stay for now: a pause or a canary says so */
    bool considered;    /* for a drain, in this plan */
    millis admitted_at; /* as KEY_DRAIN says; 0 without that */
    millis until;       /* when its drain times out or it is stopped, if that is settled; else 0 */
};

struct replicas {
    struct replica *items;
    size_t count;
};

/* Those that the spec no longer has, though they have pods. */
struct removed_groups {
    struct group *items;
    size_t count;
};

/* The head as a replica of one. */
void roster_add_head(struct worker *head, struct replica *replica, const struct world *world);

/* They point into `world`, and hold until that changes. Each replica has the intent that someone
 * else has forced on it, if any. */
void roster_build(struct workers *workers, struct replicas *replicas,
                  struct removed_groups *removed, const struct world *world, millis now);

/* These two give slices. */
struct replicas replicas_of_group(struct replicas replicas, const struct group *group);
struct workers workers_of(struct replicas replicas);

const char *replica_name(const struct replica *replica);

/* Whether any of its workers has one of these bits of `enum presence`. */
bool replica_has(const struct replica *replica, unsigned presence);

static inline bool replica_has_ended(const struct replica *replica)
{
    return !replica_has(replica, ~(unsigned)PRESENCE_ENDED);
}

static inline bool replica_is_leaving(const struct replica *replica)
{
    return replica->stage >= STAGE_ADMITTED;
}

static inline bool replica_is_of_removed_group(const struct replica *replica)
{
    return replica->group && replica->group->removed;
}

/* Whether raywarden is to see its departure through, and not only to watch another's drain. */
static inline bool replica_is_committed(const struct replica *replica)
{
    return replica->admitted_at || !intent_is_revocable(&replica->intent);
}

/* Whether Ray calls all its nodes idle. */
bool replica_is_idle(const struct replica *replica);

/* Whether it takes no more work, or is about to. */
bool worker_is_leaving(const struct worker *worker);

/* Whether it drains, or is Terminating with a living node, which its hook then holds. */
bool worker_is_draining(const struct worker *worker);

/* Whether its drain must be put off, for a node that ray_node_is_newborn(). */
bool worker_is_newborn(const struct worker *worker, millis now);

/* Whether it has no living node, though its present container had one. */
bool worker_has_lost_its_node(const struct worker *worker);

/* Whether a node of it has ended by a drain. */
bool worker_was_drained(const struct worker *worker);

/* The bits of `enum work` on its nodes. */
unsigned worker_work(const struct worker *worker);
