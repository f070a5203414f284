/* The names that raywarden and KubeRay put on objects. All of them are public interface. */
#pragma once

#define FIELD_MANAGER "raywarden"

#define KEY_PREFIX "raywarden/"
#define KEY_RECORD KEY_PREFIX "revisions"  /* on the cluster */
#define KEY_REVISION KEY_PREFIX "revision" /* on a pod: the revision that it was made from */
#define KEY_DRAIN KEY_PREFIX "drain"       /* on a pod: raywarden began to drain it, and when */
#define KEY_REPLACE KEY_PREFIX "replace"   /* on a pod: the user wants it replaced */

#define DESPITE_PAUSE "despite-pause" /* a value of KEY_REPLACE */

#define SIDECAR_NAME "raywarden" /* of its container */
#define SIDECAR_PORT 9265
#define MOVER_JOB "raywarden-mover" /* in Ray's Jobs API */
#define MOVER_NAMESPACE "raywarden" /* of that job's actors */

/* Begins every value that raywarden stores. */
#define FORMAT_VERSION "v1:"

#define LABEL_CLUSTER "ray.io/cluster"
#define LABEL_NODE_TYPE "ray.io/node-type"
