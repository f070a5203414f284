/* A pod of the Ray cluster. */
#pragma once

#include "agent/model/hook.h"
#include "agent/model/table.h"

enum pod_role { POD_OTHER, POD_HEAD, POD_WORKER };

/* The work for which a pod's eviction is refused. */
enum guard {
    GUARD_NONE,
    GUARD_JOBS, /* of the whole cluster, which end with its head */
    GUARD_DRIVER,
    GUARD_OWNER,
    GUARD_TRAINING,
    GUARD_ACTORS,
    GUARD_PLACEMENT_GROUP,
    GUARD_LONG_TASK,
    GUARD_NO_HOOK,
    GUARD_LAST_SOURCE,
    GUARDS,
};
/* As LABEL_GUARD has it; NULL for none. */
const char *guard_name(enum guard guard);

/* How a head's Ray was started. The pod knows better than the RayCluster, whose head template may
 * have changed since. */
struct launch {
    char *command;
    char operator_version[64]; /* of the KubeRay that made the pod, such as "v1.7.0"; or "" */
    char ray_tag[64];          /* of its image, if that is one of Ray's */
    json_t *ports;             /* the Ray container's, or NULL */
    int sidecar_port;          /* 0 if the pod has no raywarden */
    bool sidecar_runs;
    bool fault_tolerant; /* its GCS is */
    bool node_lost;      /* Kubernetes no longer hears from the pod's node */
};

struct pod {
    struct object object;
    enum pod_role role;
    uint32_t image; /* as image_of() gives it */
    char *group;    /* the strings that follow are in its allocation */
    char *replica;  /* shared by the pods of a multi-host replica; otherwise the pod's name */
    char *ip;
    char *host;                /* the Kubernetes node */
    char *labels;              /* "\nKEY=VALUE\nKEY=VALUE\n": a fraction of the size of a map */
    char *revision_annotation; /* KEY_REVISION as stored */
    char *failure;             /* why Kubernetes cannot run it, such as "ImagePullBackOff" */
    char *failed_image;        /* the image that cannot be had, if that is why */
    char *finalizer;           /* the first, once it is Terminating */
    millis created_at;
    millis running_since;      /* its Ray container; 0 while that does not run */
    millis ready_since;        /* 0 while it is not Ready */
    millis unready_since;      /* 0 while it is */
    millis drain_annotated_at; /* KEY_DRAIN */
    millis deletion_timestamp; /* once it is Terminating: when the kubelet will kill it */
    millis grace;              /* as much of its grace period as is the hook's */
    millis wait;               /* from its deletion until Ray is stopped ... */
    millis drain_ends_at;      /* ... and when that is over, once it is Terminating */
    bool owned;                /* by the RayCluster, so the operator made it */
    bool hooked;               /* by raywarden */
    bool cut_off;              /* by Istio's proxy, 5 s into its deletion */
    bool restarted;            /* its Ray container has been */
    bool replace, despite_pause, replace_now; /* KEY_REPLACE */
    enum guard guard;                         /* LABEL_GUARD */
    uint32_t hook;                            /* as hook_hash() gives it */
    struct launch *launch;                    /* heads only */
};

extern const struct kind pod_kind;

/* The label's value, which a newline ends; or NULL. */
const char *pod_label(const struct pod *pod, const char *key);

/* `value` may be NULL, for any. */
bool pod_has_label(const struct pod *pod, const char *key, const char *value);
