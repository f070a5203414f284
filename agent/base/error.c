#include "agent/base/error.h"

bool fail(struct error *error, const char *format, ...)
{
    AUTO(text) message = {0};
    TEXT_ADD_ARGUMENTS(&message, format);
    COPY_SANITIZED(error->message, text_string(&message));
    error->line = 0;
    return false;
}

bool fail_at(struct error *error, int line, const char *format, ...)
{
    AUTO(text) message = text_of("%d: ", line);
    TEXT_ADD_ARGUMENTS(&message, format);
    fail(error, "%s", message.data);
    error->line = line;
    return false;
}

bool fail_within(struct error *error, const char *context, ...)
{
    AUTO(text) prefix = {0};
    TEXT_ADD_ARGUMENTS(&prefix, context);
    return fail(error, "%s: %s", text_string(&prefix), error->message);
}
