/* The guard. A hook can only delay a deletion, but an eviction can be refused. So the pods whose
 * work an eviction would lose get a label, which a PodDisruptionBudget of raywarden's selects.
 *
 * That budget's minAvailable is the number of those pods: one less would allow an eviction, and one
 * more would set off the usual alert on budgets. */
#pragma once

#include "agent/base/pace.h"
#include "agent/depart/plan.h"

struct guarding {
    json_t *calm;        /* by the name of a labelled pod: since when it has not needed that */
    struct rate glances; /* the inspections that only the guard asks for */
};

/* Adds the guard's actions and inspections to a plan. */
void guarding_follow(struct guarding *guarding, struct plan *plan);
void guarding_clear(struct guarding *guarding);
