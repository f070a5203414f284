/* GCS's list of actors, summed up for each node: how many it has, and what would move them. */
#pragma once

#include "agent/model/ray.h"

/* The ids of an actor's surroundings, cut short. Those that it lacks are 0. */
struct ties {
    uint64_t process, node, group;
};

/* The actors of one node that have the same owner and placement group. */
struct brood {
    struct node_id node;
    struct ties ties; /* the owner's process and node, and their own group */
    int count, endless, keepers;
    millis oldest, newest; /* the starts of those that are not detached; 0 for none */
    uint8_t needs;         /* bits of `enum move`: of all of them ... */
    uint8_t class_needs;   /* ... and of the one that is named */
    struct named_actor named;
};

struct actor_list {
    LIST(struct brood) broods; /* sorted by node, then ties */
    LIST(uint64_t) serves;     /* the ties of all replicas, sorted */
    bool replicas_have_groups;
    int jobs;           /* those that users have submitted */
    char first_job[48]; /* of their ids, by the alphabet */
};

/* Adds the actor in one top-level field of a reply, as the decoders of messages.h do. */
bool actor_list_decode(struct actor_list *list, const uint8_t *field, size_t size);

/* Adds to `count` if the field is an actor that has been sent to that node, and has no process yet.
 */
bool decode_starting_actor(int *count, const struct node_id *node, const uint8_t *field,
                           size_t size);

/* Gives each node its actors, once all have been decoded. */
void actor_list_place(const struct actor_list *list, struct ray_nodes nodes);

/* Names its jobs, such as "the job train and 2 more". With none, that is empty. */
void actor_list_name_jobs(const struct actor_list *list, struct ray *ray);

void actor_list_clear(struct actor_list *list);
