/* The functions of the table in work.c, by file. */
#pragma once

#include "agent/work/verdict.h"

/* How many of the kind Ray shows on the node. */
typedef int count_work(const struct ray_node *node);

typedef struct ruling judge_work(const struct site *site);

/* Fills in its part of the last of `moves`. `wanted` is the bits of `enum move` to be made. */
typedef void evacuate_work(struct evacuations *moves, const struct site *site, unsigned wanted);

/* unseen.c */
count_work count_unseen;
judge_work judge_unseen;

/* tasks.c */
count_work count_tasks, count_unsettled, count_subtasks, count_unholdable, count_owned;

/* objects.c */
count_work count_objects;
judge_work judge_objects;
evacuate_work evacuate_objects;

/* actors.c */
count_work count_actors;
judge_work judge_actors;
evacuate_work evacuate_actors;

/* The bits of `enum move` that the node's actors and bundles would take, as far as GCS shows. */
unsigned actors_needs(const struct site *site);

/* Whether a drain may wait for the node's actors, since they keep coming and going. */
bool is_passing(const struct site *site);

/* On one actor of the mover's report, and on all that take one kind of move. */
struct ruling judge_actor(const struct site *site, const struct actor *actor);
struct ruling judge_actors_of(const struct site *site, enum move kind, unsigned needs);

/* serve.c */
count_work count_drivers, count_bundles;
judge_work judge_serve, judge_drivers, judge_bundles;
evacuate_work evacuate_serve;

/* On one deployment of the mover's report. */
struct ruling judge_deployment(const struct site *site, const struct deployment *deployment);

/* Whether each bundle is one actor's. A group's further bundles are for that actor's children,
 * which could not start in a drain. */
bool bundles_go_with_actors(const struct ray_node *node);

/* training.c */
judge_work judge_training;
evacuate_work evacuate_training;

/* helpers.c */
judge_work judge_helpers;
evacuate_work evacuate_helpers;
