/* kubectl, as the way to the API server: it knows every kubeconfig and every kind of login. */
#pragma once

#include <sys/types.h>

#include "agent/base/error.h"
#include "agent/base/time.h"

/* The caller sets the first three fields, each of which may be zero. */
struct kubectl {
    const char *context, *kubeconfig;
    millis deadline; /* for starting and logging in, by monotonic_clock() */

    pid_t proxy; /* 0 while there is none */
    int output, anchor;
    char socket[32]; /* the proxy's, as a path that only this process can use */
};

/* Until the deadline: 0 once it has passed, and weeks if there is none. */
int kubectl_time_left(const struct kubectl *kubectl);

/* Adds to the error that there is no kubeconfig, if there is none where kubectl looks. That is no
 * error in itself, since some builds of kubectl have another place. */
void kubectl_blame_kubeconfig(const struct kubectl *kubectl, struct error *error);

/* Runs it with up to 10 words, and our standard input and error. */
bool kubectl_run(const struct kubectl *kubectl, const char *const *words, struct text *printed,
                 struct error *error);

/* Adds the namespace that kubectl would use. */
bool kubectl_find_namespace(const struct kubectl *kubectl, struct text *namespace,
                            struct error *error);

/* The proxy dies with this process, however that ends, and leaves no file. */
bool kubectl_start_proxy(struct kubectl *kubectl, struct error *error);

bool kubectl_proxy_has_ended(const struct kubectl *kubectl);

/* Harmless if there is none. */
void kubectl_stop_proxy(struct kubectl *kubectl);
