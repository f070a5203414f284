/* GCS's messages, to and from the model. Each decoder takes one top-level field of a reply, and
 * returns false if it is malformed or reports an error.
 *
 * Three messages crash Ray: a node id of the wrong length, the drain reason 0, and cancelling a
 * bundle with other resources than it has. This folder makes each impossible to encode. */
#pragma once

#include "agent/wire/actors.h"
#include "agent/wire/dialect.h"

/* An encoded request. */
struct message {
    uint8_t bytes[256];
    size_t size;
};

/* Asks for the node with that id, or else for those at that address; without a filter, for all. */
struct message encode_nodes_request(struct dialect dialect, const struct node_id *id,
                                    const char *address);

/* Actors are asked for by state, since GCS keeps up to 100,000 dead ones. */
enum actor_state { ACTOR_BEING_CREATED = 1, ACTOR_ALIVE, ACTOR_RESTARTING };
struct message encode_actors_request(enum actor_state state);

struct message encode_client_ping(void);

/* `deadline` is an instant, which Ray passes on to the work but does not enforce. For none, which
 * is 0, DISTANT_DEADLINE is sent: Train takes 0 for "in two minutes", and some Serves for "now". */
struct message encode_drain_request(const struct node_id *node, millis deadline, const char *cause);

/* Sets `deadline` if the field is about that node. */
bool decode_deadline(millis *deadline, const struct node_id *node, const uint8_t *field,
                     size_t size);

struct message encode_jobs_request(void);
/* Adds to `count` if the field is a living job of the dashboard's own. */
bool decode_dashboard_job(int *count, const uint8_t *field, size_t size);
/* The request to put, or else to delete, the note that dismisses a node's hook. */
struct message encode_note_key(const struct node_id *node, bool put);

/* Adds the request to put that value in GCS's key-value store, or without one, to get it. */
void text_add_key_request(struct text *text, const char *key, const char *value);
bool decode_value(struct text *value, const uint8_t *field, size_t size);

/* What GCS has answered so far. */
struct findings {
    const struct node_id *only; /* if set, other nodes are passed over */
    char version[32];
    struct ray_nodes nodes;
    struct actor_list actors;
};

void findings_clear(struct findings *findings);

bool decode_version(struct findings *findings, const uint8_t *field, size_t size);
bool decode_node(struct findings *findings, const uint8_t *field, size_t size);
bool decode_actor(struct findings *findings, const uint8_t *field, size_t size);

bool decode_status(const uint8_t *field, size_t size);

/* These three only ever set their flag: a reply leaves out a field that is false. */
bool decode_accepted(bool *accepted, const uint8_t *field, size_t size);
bool decode_deleted(bool *deleted, const uint8_t *field, size_t size);
bool decode_serving(bool *serving, const uint8_t *field, size_t size);
