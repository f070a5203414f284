/* The Lease by which attached raywardens take turns, as a state machine. The caller sends what
 * lease_next() gives at `due_at`, and brings the answer to lease_conclude().
 *
 * No two clocks are compared: a holder counts from when it sent its renewal, and the others from
 * when they saw it. Instants are uptimes. */
#pragma once

#include "agent/wire/request.h"

/* The caller sets the first two fields. */
struct lease {
    const char *name, *identity;

    char version[64], holder[256]; /* as last seen; no version if that is known to be stale */
    char uid[40];
    millis changed_at, sent_at, valid_until, due_at;
    bool writing;
    bool leaving;
};

/* The caller owns the request's body. `time` is the API server's. */
struct kube_request lease_next(struct lease *lease, millis now, millis time);

/* `status` is 0 if there was no answer. */
void lease_conclude(struct lease *lease, int status, const json_t *answer, millis now);

/* Has it given up, so that the next holder need not wait. Returns whether that is done. */
bool lease_resign(struct lease *lease);

bool lease_is_held(const struct lease *lease, millis now);
