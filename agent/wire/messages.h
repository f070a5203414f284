/* Ray's messages, to and from the model. Each decoder takes one top-level field of a reply, and
 * returns false if it is malformed or reports an error. */
#pragma once

#include "agent/model/ray.h"

/* An encoded request. */
struct message {
    uint8_t bytes[192];
    size_t size;
};

/* Actors are asked for by state, since GCS keeps up to 100,000 dead ones. */
struct message encode_living_actors_request(void);
struct message encode_nascent_actors_request(void);
struct message encode_restarting_actors_request(void);
struct message encode_jobs_request(void);
struct message encode_client_ping(void);

/* `deadline` is an instant, or 0. Ray passes it on to the work, but does not enforce it. */
struct message encode_drain_request(const struct node_id *node, bool only_if_idle, millis deadline,
                                    const char *cause);

/* What GCS has answered so far. */
struct findings {
    char version[32];
    struct ray_nodes nodes;
    struct tenancy tenancy;
};

bool decode_version(struct findings *findings, const uint8_t *field, size_t size);
bool decode_node(struct findings *findings, const uint8_t *field, size_t size);
bool decode_actor(struct findings *findings, const uint8_t *field, size_t size);
bool decode_placement_group(struct findings *findings, const uint8_t *field, size_t size);
bool decode_job(struct findings *findings, const uint8_t *field, size_t size);

/* These two only ever set their flag: a reply leaves out a field that is false. */
bool decode_drain_accepted(bool *accepted, const uint8_t *field, size_t size);
bool decode_serving(bool *serving, const uint8_t *field, size_t size);
