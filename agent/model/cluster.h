/* A RayCluster. */
#pragma once

#include "agent/model/revision.h"
#include "agent/model/table.h"

struct group {
    char *name;
    int replicas, min_replicas, max_replicas, hosts;
    bool suspended;
    bool removed;      /* from the spec, while it still has pods; it has nothing else but a name */
    bool repeated;     /* another group has the same name */
    millis applied_at; /* when a user last applied a manifest with these `replicas`; 0 if unknown */
    millis min_applied_at; /* the same for minReplicas */
    struct revision revision;
    millis revision_seen_at; /* when this process first saw the group with this revision */
    uint32_t image;          /* as image_of() gives it */
    uint32_t hook;           /* as hook_hash() gives it */
    char ray_tag[64];        /* of its image, if that is one of Ray's */
    json_t *listed;          /* workersToDelete, or NULL */
    char *misplaced_key;     /* an annotation of raywarden's that stands in the template, or "" */
};

/* What the head's settings are read for. */
extern const struct group heads_group;

struct cluster {
    struct object object;
    int64_t generation;
    bool deleting, suspended; /* suspended from the request on, until pods may be made again */
    bool autoscaled, recreates, under_kueue, under_ray_service, has_serve_service;
    bool left_to_service; /* its templates and replicas, for lack of KEY_UPGRADE */
    bool fault_tolerant;  /* its GCS is */
    char *ray_version;
    char service[64];    /* the RayService's name */
    json_t *spec;        /* only under a RayService */
    json_t *annotations; /* raywarden's only */
    json_t *record;      /* the JSON in KEY_RECORD, or NULL */
    json_t *head_params; /* the head's rayStartParams, or NULL */
    struct revision head_revision;
    char head_ray_tag[64]; /* as a group's */
    bool head_has_sidecar; /* in its template */
    bool keeps_head_down;  /* the operator would make no other head, as under some RayJobs */
    LIST(struct group) groups;
    millis groups_written_at; /* the last write to workerGroupSpecs; 0 if unknown */
    int groups_claim;         /* raywarden's managedFields entry that owns them, or -1 */
    int groups_applier;       /* the same of a server-side apply */
    json_t *status;
    json_t *own_status; /* the fields of the status that raywarden last wrote, as FieldsV1 */
};

extern const struct kind cluster_kind;

/* Whether it takes its settings and templates from its RayService. */
static inline bool cluster_follows_service(const struct cluster *cluster)
{
    return cluster->under_ray_service && !cluster->left_to_service;
}

/* A new object with raywarden's among these. */
json_t *own_annotations(const json_t *annotations);

/* Sets the annotation KEY_RECORD, in the model alone. */
void cluster_set_record(struct cluster *cluster, const char *stored);

/* NULL if the status lacks it. */
const json_t *cluster_condition(const struct cluster *cluster, const char *type);

/* How many replicas the operator makes when the spec asks for `replicas`. */
int group_size(const struct group *group, int replicas);

const struct group *cluster_group(const struct cluster *cluster, const char *name);

/* The group that a user means by `name`, in any case. The error lists those that there are. */
const struct group *cluster_typed_group(const struct cluster *cluster, const char *name,
                                        struct error *error);
