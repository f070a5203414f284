/* All that raywarden decides about its cluster, as one step. The sidecar's loop and the simulator
 * both bring the world up to date, take the step, and send what the parts below then ask for. */
#pragma once

#include "agent/apply/mover.h"
#include "agent/apply/writes.h"
#include "agent/cluster/guard.h"
#include "agent/cluster/lease.h"
#include "agent/group/deadline.h"
#include "status/losses.h"

enum role {
    ROLE_WAITING,  /* for the Lease */
    ROLE_YIELDING, /* to the head's sidecar, which takes no Lease */
    ROLE_ACTING,
};

/* What lasts from one step to the next. None of it need survive a crash. */
struct warden {
    struct world *world;
    enum role role;
    struct text dry_record; /* what a dry run would have stored */

    struct lease lease; /* it has no name in a sidecar, which needs none */
    struct writes writes;
    struct drains drains;
    struct mover mover;
    struct journal journal;
    struct progress_clocks clocks;
    struct losses losses;
    struct guarding guarding;
};

/* The caller then sets the first two fields of `lease`, if raywarden is attached. */
void warden_init(struct warden *warden, struct world *world, bool dry_run, uint64_t random);
void warden_clear(struct warden *warden);

/* How far a step may go. */
enum licence {
    LICENCE_PLAN,  /* the world is still being read */
    LICENCE_RAY,   /* it is the status's turn to be written, or raywarden is stopping */
    LICENCE_WRITE, /* an action may begin */
};

struct step_report {
    bool acted;                  /* on the plan; if not, that is only for show */
    bool new_role;               /* as ROLE_ACTING, the caller must then list the pods anew */
    const struct action *action; /* that has begun, or NULL */
};

/* `plan` must be zeroed. It stays so if the world has no cluster. */
struct step_report cluster_step(struct warden *warden, struct plan *plan, enum licence licence,
                                millis now);

/* Why the plan's actions or drains are failing, or "". */
const char *warden_obstacle(const struct warden *warden);
