/* A worker group's revision: a hash of all that decides what its pods are.
 *
 * The hash is a stored format. Any change to what it gives for an existing manifest would replace
 * that manifest's workers when raywarden is upgraded. */
#pragma once

#include "agent/base/json.h"

struct revision {
    char hash[17];
};

/* `group` is headGroupSpec or one of workerGroupSpecs. Key order, nulls, empty values, defaults,
 * the spelling of quantities, replica counts and raywarden's own containers do not count. */
struct revision revision_of(const json_t *group);

/* What that hash is of, as a new object. */
json_t *revision_essence(const json_t *group);

/* Whether two groups, or parts of a spec, differ in more than their spelling. */
bool specs_differ(json_t *a, json_t *b);

/* Writes its result only if `hash` is one. */
bool parse_revision(const char *hash, struct revision *result);
