/* What the writes, the drains and the mover have to tell, until it is logged and made into
 * Events. */
#pragma once

#include "agent/depart/plan.h"

/* As in logs and metrics. */
const char *action_name(enum action_kind kind);

enum entry_kind {
    ENTRY_DONE,
    ENTRY_FAILED,
    ENTRY_DECLINED, /* work arrived on a worker that was about to be drained */
    ENTRY_WARNING,
    ENTRY_MOVED,
};

struct entry {
    enum entry_kind kind;
    enum action_kind action;
    const char *reason; /* of its Event, or NULL if it deserves none */
    struct text group, pods;
    struct text message; /* "draining worker-abc: its template changed" */
};

/* These two give the entry for an action that is done. */
struct entry describe_action(const struct action *action);
struct entry describe_drain(enum action_kind kind, const char *group, const char *pod,
                            const char *cause);
void entry_clear(struct entry *entry);

struct journal {
    LIST(struct entry) entries;
    uint64_t done[ACTION_KINDS], failed[ACTION_KINDS];
    uint64_t moved[MOVE_IMPOSSIBLE]; /* by `enum move` */
    millis training_cost;            /* of those moves, in all */
};

/* How an action ended, and unless it is done, why. A failure with no `why` is only counted. */
void journal_add(struct journal *journal, enum entry_kind kind, const struct entry *action,
                 const char *why);
void journal_moved(struct journal *journal, const struct finished_move *move, const char *pod);

/* Takes `message`. */
void journal_warn(struct journal *journal, const char *reason, const char *pod,
                  struct text message);

/* Drops the entries, and keeps the counts. */
void journal_clear(struct journal *journal);
