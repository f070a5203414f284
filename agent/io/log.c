#include "agent/io/log.h"

#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/base/json.h"
#include "agent/io/system.h"

static void add_pair(struct text *line, bool json, const char *key, const char *value)
{
    AUTO(text) sanitized = text_of("%s", value);
    text_sanitize(&sanitized, 1200);
    if (json)
        text_printf(line, "%s\"%s\":", line->length ? "," : "{", key);
    else
        text_printf(line, "%s%s=", line->length ? " " : "", key);

    if (json || strpbrk(sanitized.data, " \"=\\")) {
        AUTO_JSON json_t *quoted = json_string(sanitized.data);
        text_add_json(line, quoted);
    } else {
        text_add(line, sanitized.data);
    }
}

void log_line(const struct log *log, const char *level, const char *event, ...)
{
    AUTO(text) line = {0};
    add_pair(&line, log->json, "time", format_instant(wall_clock()).text);
    add_pair(&line, log->json, "level", level);
    add_pair(&line, log->json, "event", event);

    va_list pairs;
    va_start(pairs, event);
    for (const char *key = NULL; (key = va_arg(pairs, const char *));) {
        const char *value = va_arg(pairs, const char *);
        size_t before = line.length;
        if (*value)
            add_pair(&line, log->json, key, value);
        if (line.length > PIPE_BUF - 2) /* more than that could block on a pipe that polls ready */
            text_truncate(&line, before);
    }
    va_end(pairs);
    text_add(&line, log->json ? "}\n" : "\n");

    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) == 1)
        fputs(line.data, stderr); /* in one write, since that stream has no buffer */
}
