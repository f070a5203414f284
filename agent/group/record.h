/* What raywarden remembers about a cluster, in the annotation KEY_RECORD, and how that and a pod's
 * own revision tell whether the pod is old. docs/reference.md gives the stored formats.
 *
 * Pods are never compared with their template, because admission webhooks change them. A pod's own
 * revision decides, even if the record is lost. `since` is at most two seconds after the change was
 * seen, so pods that one apply adds while it also changes the template are replaced once. With
 * neither annotation, pods are adopted as current. */
#pragma once

#include "agent/model/world.h"

/* The revision of a pod that was made before its group's revision was seen, from one not known. */
#define REVISION_UNKNOWN "unknown"

struct surge {
    int base, raised; /* `replicas` as the user had it and as raywarden set it; 0 raised is none */
    millis since;
};

/* A surge under the autoscaler, which raises minReplicas to `size` + `extra`. */
struct min_surge {
    int base;        /* minReplicas as the user has it */
    int size, extra; /* 0 extra is none */
    bool reset;      /* the user has since set minReplicas, so it is `base` */
    millis since;
};

/* The rounds of healing since the group was last whole. */
struct healing {
    millis first, last; /* 0 for none */
    int failures;       /* those that replaced replacements */
};

struct group_state {
    struct revision revision;
    millis since; /* unstamped pods made up to this second are old; 0 adopts them all */
    bool rolling; /* the last new worker is not available yet */
    struct surge surge;
    struct min_surge min_surge;
    int surges_undone;    /* by someone else, during this rollout */
    bool surge_given_up;  /* its pods could not be scheduled */
    millis awaited_since; /* for a new worker, by a Serve replica; or 0 */
    struct healing healing;
};

static inline bool is_surging(const struct group_state *state)
{
    return state->surge.raised || state->min_surge.extra;
}

struct record {
    LIST(struct group_state) groups; /* in the order of the cluster's */
    char declared_ray[64];           /* rayVersion, as it was when ... */
    char running_ray[32];            /* ... the head was first seen with this version */
    millis ray_since;                /* when that head was made, if the last had another version */
    char head_uid[40];               /* of the head pod that was first seen ... */
    struct revision head_revision;   /* ... while the spec had this for it */
    bool head_was_given_sidecar;     /* by that, so that one which lacks it is no older */
    millis loss_at;                  /* as the world has it */
    char lease[254];                 /* that its writer holds, if that is attached */
    bool newer;                      /* a later raywarden wrote it: it must be left alone */
    bool changed;                    /* it differs from what is stored */
};

/* A group that the stored record lacks, or has in a damaged form, is adopted. */
void record_read(struct record *record, const struct cluster *cluster);
void record_clear(struct record *record);
char *record_format(const struct record *record, const struct cluster *cluster);

/* Whether rayVersion was changed to a version that the running head does not have. A rayVersion
 * that has always been wrong does not count. */
bool record_head_outdated(struct record *record, const struct cluster *cluster,
                          const struct pod *head, const char *running_ray);

/* Whether the head's template has changed since this pod was first seen, or has a sidecar that
 * the pod lacks. */
bool record_head_changed(struct record *record, const struct cluster *cluster,
                         const struct pod *head);

/* The last second in which a pod can have been made from the group's previous revision. */
millis revision_boundary(const struct world *world, const struct group *group);

enum age { AGE_CURRENT, AGE_OLD, AGE_UNREADABLE };

/* `since` is the boundary of the group's present revision. */
enum age pod_age(const struct pod *pod, const struct group *group, millis since);
