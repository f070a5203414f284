/* What the commands for people share: a link to the API server, on which they wait for answers. */
#pragma once

#include "agent/cli/command.h"
#include "agent/cli/kubectl.h"
#include "agent/kube/reflector.h"
#include "agent/model/world.h"

/* Zeroed, it is ready for SESSION_FLAGS and then session_open(). */
struct session {
    struct kubectl kubectl;
    struct kube kube;
    struct world world;
    struct error error; /* why a function here returned false or NULL */

    struct text default_namespace;
    struct http_client client;
    struct http_call call; /* the last one */
    struct reflector clusters, pods, ray_services;
    millis lease_read_at;
    struct log log;
    uv_timer_t tick;
};

/* clang-format off */
#define SESSION_FLAGS(session) \
    {"namespace", FLAG_NAME, &(session).kube.namespace, "NAME", "as in kubectl", 'n'}, \
    {"context", FLAG_TEXT, &(session).kubectl.context, "NAME", "as in kubectl"}, \
    {"kubeconfig", FLAG_TEXT, &(session).kubectl.kubeconfig, "FILE", "as in kubectl"}
/* clang-format on */

#define CLUSTER_HELP \
    "CLUSTER is a RayCluster's name, rayservice/NAME or rayjob/NAME. It may be left out if the\n" \
    "namespace has only one.\n"

bool session_open(struct session *session);
void session_clear(struct session *session);

/* Prints the session's error, and returns the exit code for it. */
int session_complain(const struct session *session);

/* Waits for the answer. Returns NULL unless that is a 2xx in JSON. Here and below, the caller owns
 * the result. */
json_t *session_call(struct session *session, struct kube_request request);

/* `name` may begin with its kind, as in the output of `kubectl get -o name`. */
json_t *session_get(struct session *session, const struct resource *resource, const char *name);

/* An array of the objects with these labels, in every namespace. */
json_t *session_list_all(struct session *session, const struct resource *resource,
                         const char *labels);

/* Merges `annotations`, where null removes one, into those of `object`, and returns its new
 * version. */
json_t *session_annotate(struct session *session, const struct resource *resource,
                         const json_t *object, json_t *annotations);

/* Puts the RayCluster into the world. With NULL, that is the only one in the namespace. With
 * rayservice/NAME or rayjob/NAME, it is their newest. */
json_t *session_find_cluster(struct session *session, const char *name);

/* That cluster's RayService, or NULL. With none, there is no error. */
json_t *session_find_ray_service(struct session *session);

/* Puts that cluster's pods into the world: those with `labels`, which are empty or end in a comma.
 * They stay unsynced if they cannot be listed. */
bool session_find_pods(struct session *session, const char *labels);
void session_find_head(struct session *session);

/* Sets `lease_lapsed` of a world that has its cluster and head. If in doubt, it is false. */
void session_read_lease(struct session *session);

/* Fills the world with a cluster and its pods, which session_wait() then keeps up to date. */
bool session_watch(struct session *session, const char *name);

/* Both return after a fraction of a second. */
void session_sleep(struct session *session);
void session_wait(struct session *session);

/* After session_watch(). `timeout` is 0 or counts from `started_at`. Returns the exit code. */
int follow_rollout(struct session *session, bool with_bar, millis timeout, millis started_at);

/* Its answer on that route. NULL without the pod proxy, which many users may not use. */
json_t *session_ask_sidecar(struct session *session, const char *route);

void print_result(const json_t *json, bool as_json,
                  void (*add_tables)(struct text *text, const json_t *json, bool coloured));

/* Whether standard output is a terminal that wants colour. */
bool wants_colour(void);
