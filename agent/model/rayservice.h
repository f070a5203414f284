/* A RayService. */
#pragma once

#include "agent/model/table.h"

struct ray_service {
    struct object object;
    json_t *annotations; /* raywarden's settings */
    json_t *spec;        /* rayClusterConfig */
    char cluster[64];    /* its newest */
    bool keeps_cluster;  /* upgradeStrategy.type is None */
};

extern const struct kind ray_service_kind;

/* The name of the newest cluster of a RayService or a RayJob, or "". */
const char *cluster_made_by(const json_t *owner);
