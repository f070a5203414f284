/* A group's rollout settings, from the RayCluster's annotations.
 *
 * A new one is a field here, a row of `known` in settings.c, a row in docs/reference.md, and for
 * the simulator a key in tests/sim/sim.h and tests/sim/settings.c. */
#pragma once

#include "agent/model/cluster.h"

struct amount {
    int value;
    bool percent;
    bool given; /* by the user */
};

int amount_of(struct amount amount, int size, bool round_up);

enum when { WHEN_IDLE, WHEN_NO_ACTORS, WHEN_ALWAYS };

struct settings {
    struct amount max_unavailable, max_surge;
    struct amount canary;     /* its value is -1 for none */
    struct revision promoted; /* which has no canary */
    millis heal_after;        /* 0 for off */
    enum when when;
    unsigned move; /* bits of `enum move` */
    millis drain_timeout, min_ready, progress_deadline;
    millis restart_at;                /* in whole seconds, as pods' creation times are */
    int force, evict, head_when_idle; /* on-timeout, removal and head have their second word */
    bool paused, guard;
    bool removal_known;   /* `evict` is what the user meant, whatever else is invalid */
    struct error invalid; /* the first key that is wrong, its value, and what is allowed */
};

/* How long a pod or a Serve replica is given to be placed. A node autoscaler needs minutes, and the
 * rollout needs the rest of its progress deadline. */
static inline millis patience_for_room(const struct settings *settings)
{
    return settings->progress_deadline / 2;
}

void settings_read(struct settings *settings, const struct cluster *cluster,
                   const struct group *group);

/* The setting that GROUP.raywarden/KEY names, if the key is for that group; else NULL. */
const char *name_for_group(const char *key, const struct group *group);

/* Returns false for an annotation of raywarden's that has no effect, and says what was meant. */
bool settings_know_key(const struct cluster *cluster, const char *key, struct error *error);
