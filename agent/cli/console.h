/* What the commands for people share: a link to the API server, on which they wait for answers. */
#pragma once

#include "agent/cli/command.h"
#include "agent/cli/kubectl.h"
#include "agent/kube/reflector.h"
#include "agent/model/world.h"

/* Zeroed, it is ready for CONSOLE_FLAGS and then console_open(). */
struct console {
    struct kubectl kubectl;
    struct kube kube;
    struct world world;
    struct error error; /* why a function here returned false or NULL */

    struct text default_namespace;
    uv_loop_t loop;
    struct http_client client;
    struct http_call call; /* the last one */
    struct reflector clusters, pods;
    struct log log;
    uv_timer_t tick;
};

/* clang-format off */
#define CONSOLE_FLAGS(console) \
    {"namespace", FLAG_NAME, &(console).kube.namespace, "NAME", "(default: kubectl's)", 'n'}, \
    {"context", FLAG_TEXT, &(console).kubectl.context, "NAME", "the kubeconfig context to use"}, \
    {"kubeconfig", FLAG_TEXT, &(console).kubectl.kubeconfig, "FILE", "(default: kubectl's)"}
/* clang-format on */

bool console_open(struct console *console);
void console_clear(struct console *console);

/* Prints the console's error, and returns the exit code for it. */
int console_complain(const struct console *console);

/* Waits for the answer, which stays in `call`. Returns false unless that is a 2xx. */
bool console_call(struct console *console, struct kube_request request);

/* `name` may begin with its kind, as in the output of `kubectl get -o name`. The caller owns the
 * result. */
json_t *console_get(struct console *console, const struct resource *resource, const char *name);

/* Merges `annotations`, where null removes one, into those of `object`. */
bool console_annotate(struct console *console, const struct resource *resource,
                      const json_t *object, json_t *annotations);

/* Puts the RayCluster into the world. With NULL, that is the only one in the namespace. */
json_t *console_find_cluster(struct console *console, const char *name);

/* Fills the world with that cluster and its pods, which console_wait() then keeps up to date. */
bool console_watch(struct console *console, const char *name);

/* Returns after a fraction of a second. */
void console_wait(struct console *console);

/* Whether standard output is a terminal that wants colour. */
bool wants_colour(void);
