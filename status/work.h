/* What is on a worker, in words. */
#pragma once

#include "agent/depart/roster.h"

/* Adds what is on a living node, such as "1 actor (Cache, detached) and running tasks". */
void text_add_work(struct text *text, const struct ray_node *node);

/* The same for all its nodes, with any news of a move. */
void text_add_worker_work(struct text *text, const struct worker *worker);

/* Why max-surge adds no worker; and what would add one beside this worker. */
const char *why_surge_is_ignored(enum no_surge no_surge);
const char *way_to_more_room(const struct worker *worker);

/* What a pod is guarded for. */
const char *guard_words(enum guard guard);
