/* The names that raywarden and KubeRay put on objects. All of them are public interface. */
#pragma once

#define FIELD_MANAGER "raywarden"

#define KEY_PREFIX "raywarden/"
#define KEY_RECORD KEY_PREFIX "revisions"  /* on the cluster */
#define KEY_REVISION KEY_PREFIX "revision" /* on a pod: the revision that it was made from */
#define KEY_DRAIN KEY_PREFIX "drain"       /* on a pod: raywarden began to drain it, and when */
#define KEY_REPLACE KEY_PREFIX "replace"   /* on a pod: the user wants it replaced */
#define KEY_UPGRADE KEY_PREFIX "upgrade"   /* on a RayService, and from there on its cluster */
#define IN_PLACE "in-place"                /* its one value */

/* In a JSON patch: KEY_RECORD, and the ownership of the groups by some entry of managedFields. */
#define RECORD_POINTER "/metadata/annotations/raywarden~1revisions"
#define CLAIM_POINTER "/metadata/managedFields/%d/fieldsV1/f:spec/f:workerGroupSpecs"

/* Values of KEY_REPLACE. */
#define DESPITE_PAUSE "despite-pause"
#define REPLACE_NOW "now"

#define LABEL_GUARD KEY_PREFIX "guard"  /* on a pod: its eviction is refused, and why */
#define GUARD_SUFFIX "-raywarden-guard" /* after the cluster's name: the budget that does that */

#define SIDECAR_NAME "raywarden" /* of its container */
#define SIDECAR_PORT 9265
#define MOVER_JOB "raywarden-mover" /* in Ray's Jobs API */
#define MOVER_NAMESPACE "raywarden" /* of that job's actors */

/* Begins every value that raywarden stores. */
#define FORMAT_VERSION "v1:"

#define HEAD_GROUP "headgroup"
#define LABEL_CLUSTER "ray.io/cluster"
#define LABEL_REPLICA "ray.io/worker-group-replica-name"
#define LABEL_NODE_TYPE "ray.io/node-type"
