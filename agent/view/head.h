/* The sidecar as Kubernetes sees it, and from that, whether to believe its conditions. */
#pragma once

#include "status/conditions.h"

struct pod_with_sidecar {
    struct pod pod;
    int port; /* the sidecar's; 0 if the pod has none */
    bool running;
};

/* The functions here need a world whose pods are of this kind, and which has its cluster. */
extern const struct kind pod_with_sidecar_kind;

/* NULL if there is no head pod. */
const struct pod_with_sidecar *find_head(const struct world *world);

/* NULL if the status lacks it. */
const json_t *cluster_condition(const struct cluster *cluster, const char *type);

/* Why the conditions may no longer be true, or NULL. A sidecar cannot report its own end. */
const char *why_stale(const struct world *world);
