/* Turns what is true now into what is news: each is logged, and made an Event, when it begins. */
#pragma once

#include "agent/controller/context.h"
#include "agent/rollout/account.h"
#include "status/conditions.h"

struct announcer {
    struct context *context;
    char reasons[CONDITION_COUNT][64]; /* each condition's, as last announced */
    json_t *announced; /* warnings and decisions that were announced and still hold */
};

/* `lacks` is the reporter's. */
void announcer_run(struct announcer *announcer, const struct plan *plan,
                   const struct conditions *conditions, unsigned lacks);
void announcer_clear(struct announcer *announcer);

/* These three are for what happens once, and announce it at every call. `pod` may be empty. */
void announce_warning(struct context *context, const char *reason, const char *pod,
                      const char *message);
void announce_action(struct context *context, const struct account *account);

/* It makes no Event: whether the failure deserves one is for the caller to say. */
void announce_failure(const struct context *context, const struct account *account,
                      const struct error *error);
