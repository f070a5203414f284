/* Which fields give a group another revision. */
#pragma once

#include "agent/base/json.h"

/* A new array of paths, such as "template.spec.containers[ray].image". It is empty if either group
 * is NULL. */
json_t *fields_that_differ(const json_t *before, const json_t *after);
