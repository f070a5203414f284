/* A replica's departure, whatever its cause. The stage is read from its pods and from Ray, so a
 * restart resumes it.
 *
 *     STAYING   a cause gives it an intent
 *     DUE       its group admits it, and annotates its pods; an irrevocable intent skips this
 *     ADMITTED  a last look, a hold and the drain; or the annotation is taken back
 *     CLOSING   its other hosts are drained too
 *     EMPTYING  its work ends or is moved, and Ray ends the nodes
 *     EMPTY     its group lists or evicts its pods
 *     DELETING  a hook that still waits is dismissed
 *
 * A replica that someone else drains passes through the same stages, but is only watched and
 * evacuated until its group admits it. */
#pragma once

#include "agent/depart/plan.h"

/* Finds a replica's stage, whose intent must have every cause. If it is leaving, its work is
 * judged, and with `may_move` evacuated. */
void departure_assess(struct plan *plan, struct replica *replica, const struct settings *settings,
                      bool may_move);

/* Does what the stage calls for, short of admitting and removing, which are the group's. Every
 * replica must have been assessed. Without `may_write`, it writes to no pod. */
void departure_advance(struct plan *plan, struct replica *replica, bool may_write);

/* Makes it ADMITTED. Each worker's `order` has the veto for its last look. */
void departure_admit(struct plan *plan, struct replica *replica, const struct settings *settings,
                     bool evict);

/* When the drain of an admitted replica times out. */
millis departure_timeout(const struct plan *plan, const struct replica *replica,
                         const struct settings *settings);

/* The kinds of work that keep a worker open, and those that a forced timeout does not destroy. */
unsigned work_that_keeps_open(const struct settings *settings);
unsigned work_that_force_spares(const struct settings *settings);

/* The room that a worker's work must find, and whether a Serve replica may do without. */
struct prospect {
    enum room room;
    bool may_stop;
    bool last_source; /* it is that of some resource */
};

/* Judges the worker's work, as work_judge() does. Gives the site. */
struct site worker_judge(const struct plan *plan, struct worker *worker,
                         const struct settings *settings, struct prospect prospect,
                         struct veto *veto);

/* Whether nothing on a worker that has been judged keeps its replica from going. */
bool worker_is_empty(const struct worker *worker);
