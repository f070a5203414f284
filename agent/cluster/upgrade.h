/* A RayService's upgrade in place. With upgradeStrategy None the operator leaves the service's one
 * cluster alone, so raywarden copies the settings and the worker groups to it, in one patch. From
 * there on it is a rollout like any other.
 *
 * Nothing is remembered: the two are only compared. So the operator may overwrite the cluster at
 * any time, as it does when a group is appended or it is upgraded itself. */
#pragma once

#include "agent/depart/plan.h"
#include "agent/group/record.h"

/* Sets `plan->upgrade`, and with `may_write` plans the patch. */
void upgrade_follow(struct plan *plan, const struct record *record, bool may_write);
