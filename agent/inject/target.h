/* The object that is being changed, and the edits that its head, workers and RBAC share. */
#pragma once

#include "agent/inject/inject.h"
#include "agent/inject/node.h"

#define SECURITY_CONTEXT \
    "securityContext:\n" \
    "  runAsNonRoot: true\n" \
    "  allowPrivilegeEscalation: false\n" \
    "  readOnlyRootFilesystem: true\n" \
    "  capabilities: {drop: [ALL]}\n" \
    "  seccompProfile: {type: RuntimeDefault}\n"

#define SIDECAR_RESOURCES "{requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 128Mi}}"
#define NODE_NOTICES "RAYWARDEN_NODE_NOTICES"

static const char *const container_lists[] = {"containers", "initContainers"};

struct target {
    const struct inject_options *options;
    json_t *object;        /* a RayCluster, or an object that makes them */
    json_t *spec;          /* the cluster's, within it */
    json_t *holder;        /* the mapping that has `spec`, if `outer` is none of KubeRay's kinds */
    json_t *outer;         /* the manifest that is `object`, or that has it inside */
    const json_t *service; /* the RayService that `object` is or belongs to, or NULL */
    const char *kind;
    char name[256];
    char own_name[272];       /* NAME-raywarden: of its account, Role and token */
    char operators_name[51];  /* of the Secret with Ray's token; "" if its name is random */
    const char *image;        /* raywarden's, once head_inject() has chosen it */
    char nodes_namespace[64]; /* of raywarden's account, if it may read nodes; else "" */
    json_t *no_hook;          /* the groups of --no-hook as keys, each true once it has been met */
    struct text *notes;
    struct error *error;
};

bool head_inject(struct target *target);
bool head_remove(struct target *target);

/* Gives the sidecar the token and the TLS files of the Ray container in `pod`. */
void credentials_carry(const struct target *target, const json_t *pod, json_t *sidecar);

/* Where the token's Secret cannot be named, the Ray container passes the token to the sidecar. */
bool token_is_unnamed(const struct target *target, const json_t *pod);
void token_relay(const struct target *target, json_t *pod, json_t *sidecar);
void token_relay_remove(json_t *pod, json_t *sidecar);

/* A new object of a container's variables, with each $(NAME) replaced as Kubernetes does it. It
 * lacks those that have a valueFrom. */
json_t *environment_of(const json_t *container);

/* Copies from Ray's container the variables that `text` needs for its $(NAME), to stand before the
 * variable `user`. */
void carry_references(const json_t *ray, const char *text, json_t *sidecar, const char *user);

/* Gives the sidecar that variable from whichever Secret in Ray's envFrom has it, before position
 * `place`. Names cannot repeat, so with several they are NAME, NAME_2 and so on, the last first. */
void carry_secret_key(const json_t *ray, const char *name, json_t *sidecar, size_t place);

/* Gives one of raywarden's containers the resources and the user that suit `pod`, unless they have
 * been edited. `usual_resources` is YAML. */
void container_fit(const struct target *target, const json_t *pod, json_t *container,
                   const char *usual_resources);

/* Says what the change does to a running cluster, and refuses one that would end its work. */
bool weigh_consequences(const struct target *target, bool changed);
void note_platform(const struct target *target);
void note_old_ray(const struct target *target);
void note_spot(const struct target *target);

/* Notes an object that has a Ray chart rendered in the cluster, unless `notes` is NULL. Returns
 * whether it is one. */
bool note_chart(const json_t *object, struct text *notes);

/* The path of the cluster's spec in an object, or NULL if it is none of KubeRay's. */
const char *spec_path(const json_t *object);

/* A new array of the clusters inside a manifest of another kind. Each has "spec", its "holder", and
 * the "object" that it belongs to: one of KubeRay's, or else the manifest. Notes those that cannot
 * be changed, unless `notes` is NULL. */
json_t *embedded_find(json_t *manifest, struct text *notes);

/* Whether an object of that kind and name is anywhere inside `node`. */
bool embeds(json_t *node, const json_t *object);

/* KubeRay keeps the last 50 characters of a name, and makes them begin with a letter. */
struct short_name {
    char text[51];
};
struct short_name shorten_name(const char *name);

bool worker_inject(struct target *target, json_t *group);
bool worker_remove(struct target *target, json_t *group);

/* The RBAC objects that the target needs; with --remove, all that it may have. */
json_t *rbac_make(const struct target *target);

/* The Secret in which Kubernetes puts the account's token. It must be made after the account. */
json_t *rbac_make_token(const struct target *target);

/* Gives an object what has it selected and ordered with the target: labels, sync wave and hook. */
void rbac_accompany(const struct target *target, json_t *object);

/* Fails with the line of `where`, or else of the object, and the object's name. */
PRINTF(3, 4) bool refuse(const struct target *target, const json_t *where, const char *format, ...);
PRINTF(2, 3) void note(const struct target *target, const char *format, ...);

/* The pod spec of a head or worker group, or NULL after refusing one that lacks a pod's shape. */
json_t *pod_of(const struct target *target, const json_t *group, const char *label);
json_t *ray_container(const json_t *pod);

/* The one that the object states, or else the manifest around it, or "". */
const char *namespace_of(const struct target *target);

/* Refuses if `parent` has an item of that name in its list `key`. */
bool name_is_free(const struct target *target, const json_t *parent, const char *key,
                  const char *name);

/* The mapping under `key`, which is made if there is none. */
json_t *mapping_ensure(json_t *parent, const char *key);

/* These work on a list of named items, which they create or delete as needed. The first two take
 * over `item`, and differ in which of two items with one name stays. */
json_t *item_ensure(json_t *parent, const char *key, json_t *item);
void item_replace(json_t *parent, const char *key, json_t *item);
void item_remove(json_t *parent, const char *key, const char *name);
json_t *item_named(const json_t *parent, const char *key, const char *name);

/* Stores in one of raywarden's containers the user's values that were overwritten. */
void originals_store(json_t *container, const json_t *originals);

/* The first notes in `originals` a field that is there but empty, such as `volumes: []`. The second
 * puts it back if it is missing. */
#define BLANKS "blank"
void blank_keep(json_t *originals, json_t *parent, const char *key);
void blank_restore(json_t *originals, json_t *parent, const char *key);

/* Whether a value is true, in any spelling that kubectl takes; is that, false or not given; is
 * neither missing nor null. */
bool is_on(const json_t *value);
bool is_switch(const json_t *value);
bool is_given(const json_t *value);

/* Whether `word` is in `text`, in any case, and not as a part of a longer word. */
bool has_word(const char *text, const char *word);

/* Whether the word stands anywhere in the node, which may be NULL. */
bool mentions(const json_t *node, const char *word);
