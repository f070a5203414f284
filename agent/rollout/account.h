/* An action in words, for logs and Events. */
#pragma once

#include "agent/rollout/plan.h"

struct account {
    enum action_kind kind;
    struct text group, pods;
    struct text sentence; /* "draining worker-abc: its template changed" */
    const char *event;    /* the reason of its Event, or NULL if it deserves none */
};

void account_make(struct account *account, const struct action *action);
void account_clear(struct account *account);
