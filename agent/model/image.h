/* What an image's name says of the Ray in it. */
#pragma once

#include "agent/base/json.h"

/* If a pod spec's first container has one of Ray's images, from any registry, its tag; else "". */
const char *ray_tag_of(const json_t *pod);
/* A hash of that image's name, whatever it is. */
uint32_t image_of(const json_t *pod);
bool tag_names_ray(const char *tag, const char *running);

/* "2.54" and "2.54.0-py311" both name the version 2.54.0. So does "". */
bool names_version(const char *declared, const char *running);

/* Whether the tags show that a worker could not join, for another Ray or another Python. They are
 * believed only if the head's own names the Ray that it runs. */
bool tags_forbid_joining(const char *worker, const char *head, const char *running);
