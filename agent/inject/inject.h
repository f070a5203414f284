/* Adds raywarden to manifests, or takes it out.
 *
 * It leaves alone a RayJob that runs on an existing cluster, a RayCluster that one of KubeRay's
 * kinds made, a patch, and a cluster that is held as text. A placeholder such as ${VAR} in a field
 * that decides what is added is refused.
 *
 * JSON and UTF-16 are written anew, and so is an alias that must come to differ from its anchor.
 * `remove` gives all else back byte for byte, but for mixed line endings, comments inside a `sleep`
 * hook, and nulls in a field that was filled. */
#pragma once

#include "agent/base/error.h"
#include "agent/base/json.h"

#define DEFAULT_IMAGE "localhost/raywarden:dev"

/* What is not given stays as an earlier injection left it, or else takes its default. */
struct inject_options {
    const char *image;        /* or NULL */
    const char *no_hook;      /* names of groups, divided by commas, or NULL */
    const char *namespace;    /* of objects that name none, or NULL */
    const char *cpu, *memory; /* of raywarden's containers, or NULL */
    int port;                 /* the sidecar's, or 0 */
    millis grace;             /* or 0 */
    bool no_gate, node_notices, remove;
    bool recreate; /* the change may make KubeRay or Kueue delete every pod */
};

/* Adds the changed manifests to `output`, and to `notes` what the user should know, one thing a
 * line. On failure `output` is untouched, and the error begins with "LINE: ". */
bool inject(const struct text *input, const struct inject_options *options, struct text *output,
            struct text *notes, struct error *error);

/* The same for what runs raywarden beside a live cluster, with its `head` pod and its RayService or
 * NULL. Of the options it takes the image, the resources and `node_notices`. */
void attach(json_t *cluster, const json_t *head, const json_t *service,
            const struct inject_options *options, struct text *output, struct text *notes);
