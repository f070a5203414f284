/* A request to the API server, as a value. */
#pragma once

#include "agent/base/json.h"

struct resource {
    const char *group; /* "" for the core group; every resource here is v1 */
    const char *name;
    bool global; /* not in a namespace */
};

extern const struct resource rayclusters, rayservices, rayjobs;
extern const struct resource pods, services, pdbs, kube_nodes, kube_events, leases;

#define MERGE_PATCH "application/merge-patch+json"
#define APPLY_PATCH "application/apply-patch+yaml" /* it is forced */
#define JSON_PATCH "application/json-patch+json"

struct kube_request {
    const char *verb; /* as a Role names it: get, list, watch, patch or create */
    const struct resource *resource;
    const char *name, *subresource, *query; /* each may be NULL */
    const char *patch_type;
    json_t *body;
    bool dry_run;
    bool brief;       /* only the metadata of the answer is wanted */
    millis timeout;   /* 0 for the usual */
    const char *path; /* in place of the resource's, for what is not an object */
};

const char *request_method(const struct kube_request *request);

/* Adds the path and the query. */
void text_add_request_target(struct text *text, const struct kube_request *request,
                             const char *namespace);
