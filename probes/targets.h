/* Which parts a head has, and on which ports.
 *
 * A port comes from the first of: GCS, the head's `ray start` command or rayStartParams, a port of
 * the usual name in the pod or the Service, and Ray's default. */
#pragma once

#include "agent/model/world.h"
#include "probes/checks.h"

/* What is known of a head. Any of the pointers may be NULL. */
struct head_facts {
    const char *command;     /* that started its Ray */
    const json_t *params;    /* rayStartParams; they count only without such a command */
    const json_t *pod_ports; /* the Ray container's */
    const json_t *service_ports;
    const char *pod_ip;
    const struct ray_node *node; /* its own, as GCS has it */
    bool blind;                  /* none of the first four could be read */
    bool attached;               /* raywarden is in another pod, and has only `pod_ip` to go by */
    bool tls;                    /* raywarden itself uses it */
};

struct head_facts head_facts_of(const struct world *world);

struct target target_of(enum check_id id, const struct head_facts *facts);

/* The number of the container port that a Service port leads to, or 0. */
int service_port_target(const json_t *service_port, const json_t *pod_ports);
