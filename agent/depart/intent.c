#include "agent/depart/intent.h"

#include "agent/model/names.h"

#define USUAL (BRAKE_BUDGET | BRAKE_PAUSE)

static const struct intent intents[] = {
    [CAUSE_NONE] = {"its group has more workers than it is to have", .heeds = USUAL},
    [CAUSE_TEMPLATE] = {"its template changed", .heeds = USUAL | BRAKE_CANARY | BRAKE_FAILURES,
                        .replaces = true},
    [CAUSE_UNJOINED] = {"it has been no live Ray node for " KEY_PREFIX "heal-after", .heeds = USUAL,
                        .replaces = true},
    [CAUSE_RESTART] = {"it is older than " KEY_PREFIX "restart-at", .heeds = USUAL | BRAKE_FAILURES,
                       .replaces = true},
    [CAUSE_REMOVED] = {"its group was removed", .heeds = USUAL, .replaces = true},
    [CAUSE_CORDON] = {"its Kubernetes node is cordoned", .heeds = USUAL | BRAKE_NOTICE,
                      .replaces = true},
    [CAUSE_NOTICE] = {"its Kubernetes node is about to go", .heeds = USUAL | BRAKE_NOTICE,
                      .replaces = true},
    [CAUSE_REPLACE] = {"it is annotated " KEY_REPLACE, .heeds = USUAL, .replaces = true},
    [CAUSE_DESPITE_PAUSE] = {"it is annotated " KEY_REPLACE ": " DESPITE_PAUSE,
                             .heeds = BRAKE_BUDGET, .replaces = true},
    [CAUSE_OTHER_RAY] = {"the new head has another Ray", .replaces = true},
    [CAUSE_DELETION] = {"it is being removed", .deletes = true},
    [CAUSE_NODE_END] = {"its Kubernetes node is about to go", .replaces = true},
    [CAUSE_NOW] = {"it is annotated " KEY_REPLACE ": " REPLACE_NOW, .replaces = true,
                   .may_lose = ~0U, .forfeit = FORFEIT_NOW},
};

struct intent intent_of(enum cause cause)
{
    struct intent intent = intents[cause];
    intent.cause = cause;
    return intent;
}

enum cause cause_of_notice(const struct notice *notice)
{
    return same(notice->sign->name, CORDON) ? CAUSE_CORDON : CAUSE_NOTICE;
}

void intent_add(struct intent *intent, enum cause cause, millis deadline)
{
    struct intent sum = intent_of(cause > intent->cause ? cause : intent->cause);
    sum.replaces = intent->replaces || intents[cause].replaces;
    sum.deletes = intent->deletes || intents[cause].deletes;
    sum.deadline = earlier_deadline(intent->deadline, deadline);
    *intent = sum;
}

void intent_forfeit(struct intent *intent, unsigned kinds, enum forfeit why)
{
    intent->forfeit = intent->may_lose ? intent->forfeit : why;
    intent->may_lose |= kinds;
}
