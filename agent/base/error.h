/* An error is a sentence that gains context as it rises:
 * `list pods in "ml": 403: the Role lacks pods/list`. Zeroed, it is no error. */
#pragma once

#include "agent/base/text.h"

struct error {
    char message[400];
    int line; /* of an input, if fail_at() made it; else 0 */
};

/* Each returns false, for `return fail(...)`. */
PRINTF(2, 3) bool fail(struct error *error, const char *format, ...);
PRINTF(2, 3) bool fail_within(struct error *error, const char *context, ...);
PRINTF(3, 4) bool fail_at(struct error *error, int line, const char *format, ...); /* "LINE: ..." */

static inline bool failed(const struct error *error)
{
    return error->message[0] != '\0';
}

/* The message; or NULL if there is none, or it only repeats the last. */
static inline const char *error_news(const struct error *error, const struct error *last)
{
    return failed(error) && !same(error->message, last->message) ? error->message : NULL;
}
