/* A worker group's revision: a hash of all that decides what its pods are.
 *
 * The hash is a stored format. Any change to what it gives for an existing manifest would replace
 * that manifest's workers when raywarden is upgraded. */
#pragma once

#include "agent/base/json.h"

struct revision {
    char hash[17];
};

/* `group` is one entry of workerGroupSpecs. Key order, nulls, empty values, defaults, the spelling
 * of quantities, replica counts and raywarden's own hook do not count. */
struct revision revision_of(const json_t *group);
