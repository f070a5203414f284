/* Turns what is true now into what is news: each is logged, and made an Event, when it begins. */
#pragma once

#include "agent/controller/context.h"
#include "status/conditions.h"

struct announcer {
    struct context *context;
    char reasons[CONDITION_COUNT][64]; /* each condition's, as last announced */
    json_t *announced, *earlier;       /* the warnings and decisions of this run, and of the last */
};

/* `lacks` is the reporter's. */
void announcer_run(struct announcer *announcer, const struct plan *plan,
                   const struct conditions *conditions, unsigned lacks);

/* Says that an attached raywarden has a new role. */
void announce_role(struct context *context);

void announcer_clear(struct announcer *announcer);

/* Tells what has happened once, and empties the journal. */
void announce_journal(struct context *context);
