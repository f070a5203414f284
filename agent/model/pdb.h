/* A PodDisruptionBudget. */
#pragma once

#include "agent/model/pod.h"

struct pdb {
    struct object object;
    json_t *selector;
    bool current;        /* its controller has seen this spec */
    bool spares_unready; /* unhealthyPodEvictionPolicy: AlwaysAllow */
    int allowed, healthy, desired;
    int min_available; /* in its spec; -1 if that has no number */
    char owner[40];    /* the uid of the first */
};

extern const struct kind pdb_kind;

/* Whether it is a raywarden's guard, and not a user's budget. */
bool pdb_is_guard(const struct pdb *pdb);
/* Of a guard it is false. */
bool pdb_covers(const struct pdb *pdb, const struct pod *pod);
