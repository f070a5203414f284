#include "agent/base/error.h"

#include "agent/base/memory.h"

bool fail(struct error *error, const char *format, ...)
{
    AUTO(text) message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&message, format, arguments);
    va_end(arguments);
    COPY_SANITIZED(error->message, text_string(&message));
    return false;
}

bool fail_within(struct error *error, const char *context, ...)
{
    AUTO(text) prefix = {0};
    va_list arguments;
    va_start(arguments, context);
    text_vprintf(&prefix, context, arguments);
    va_end(arguments);
    return fail(error, "%s: %s", text_string(&prefix), error->message);
}
