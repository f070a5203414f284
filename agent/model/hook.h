/* The workers' preStop hook, as far as `inject`, a pod and a group's revision must know it. */
#pragma once

#include "agent/base/json.h"

#define HOOK_INSTALLER "raywarden-install"
#define GRACE_PERIOD "terminationGracePeriodSeconds"

/* A variable of raywarden's containers: the user's values that `inject` overwrote, in JSON. */
#define ORIGINALS_VARIABLE "RAYWARDEN_ORIGINALS"

/* Unless it is a native sidecar, Istio's proxy exits 5 s into a deletion, and cuts the drain. */
#define ISTIO_NATIVE "sidecar.istio.io/nativeSidecar"

/* Whether a container's preStop hook is raywarden. */
bool container_is_hooked(const json_t *container);

/* The hook's --grace. */
#define DEFAULT_HOOK_GRACE (2 * MINUTE)
millis hook_grace(const json_t *container);

/* How long a hook with that --grace and --timeout (or 0) waits, and so the deadline that Ray is
 * told. Ray retries a task for free only if it is stopped after that. */
millis hook_wait(millis grace, millis timeout);
millis hook_wait_of(const json_t *container);

/* A new object, which is empty if the container stores none. */
json_t *originals_of(const json_t *container);

/* Sets `key` to `original`, or deletes it if that is NULL. */
void put_back(json_t *object, const char *key, json_t *original);

/* Gives a pod spec back the preStop hook and the grace period that it had before raywarden's hook.
 * Returns whether it had that hook. */
bool hook_undo(json_t *pod);

/* It differs between two pod specs whose hooks differ in program or --grace, and is 0 for none. */
uint32_t hook_hash(const json_t *pod);
