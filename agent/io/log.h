/* One line an event, on standard error, as key=value or JSON. */
#pragma once

#include <stdbool.h>

struct log {
    bool json;
};

/* LOG(log, "info", "drain begun", "pod", name, "group", group): after the level and the event come
 * pairs of strings. Pairs with an empty value are left out. A line that standard error cannot take
 * at once is dropped, so that a stuck log reader never stops the loop. */
#define LOG(...) log_line(__VA_ARGS__, NULL)
__attribute__((sentinel)) void log_line(const struct log *log, const char *level, const char *event,
                                        ...);
