/* A PodDisruptionBudget. */
#pragma once

#include "agent/model/pod.h"

struct pdb {
    struct object object;
    json_t *selector;
    bool current;        /* its controller has seen this spec */
    bool spares_unready; /* unhealthyPodEvictionPolicy: AlwaysAllow */
    int allowed, healthy, desired;
};

extern const struct kind pdb_kind;

bool pdb_covers(const struct pdb *pdb, const struct pod *pod);
