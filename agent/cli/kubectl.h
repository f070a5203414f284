/* kubectl, as the way to the API server: it knows every kubeconfig and every kind of login. */
#pragma once

#include <sys/types.h>

#include "agent/base/error.h"

/* The caller sets the first two fields, each of which may be NULL. */
struct kubectl {
    const char *context, *kubeconfig;

    pid_t proxy; /* 0 while there is none */
    int output, anchor;
    char socket[32]; /* the proxy's, as a path that only this process can use */
};

/* Adds the namespace that kubectl would use. */
bool kubectl_find_namespace(const struct kubectl *kubectl, struct text *namespace,
                            struct error *error);

/* The proxy dies with this process, however that ends, and leaves no file. */
bool kubectl_start_proxy(struct kubectl *kubectl, struct error *error);

bool kubectl_proxy_has_ended(const struct kubectl *kubectl);

/* Harmless if there is none. */
void kubectl_stop_proxy(struct kubectl *kubectl);
