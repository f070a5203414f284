#include "tests/unit/support.h"

#include <netinet/in.h>
#include <stdio.h>

void give_up(const char *file, int line, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    _assert_true(false, message, file, line);
    abort();
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (!strstr(text, part))
        give_up(file, line, "\"%s\" lacks \"%s\"", text, part);
}

void check_json(const json_t *json, const char *expected, const char *file, int line)
{
    AUTO_JSON json_t *wanted = expected ? parse("%s", expected) : NULL;
    AUTO(text) shown = {0};
    text_add_json(&shown, json);
    if (json != wanted && !json_equal(json, wanted))
        give_up(file, line, "%s is not %s", text_string(&shown), expected ? expected : "absent");
}

json_t *parse_with(const char *format, va_list arguments)
{
    AUTO(text) source = {0};
    text_vprintf(&source, format, arguments);
    for (char *quote = source.data; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_error_t error;
    json_t *json = json_loads(source.data, JSON_DECODE_ANY, &error);
    CHECK(json, "%s in %s", error.text, source.data);
    return json;
}

json_t *parse(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *json = parse_with(format, arguments);
    va_end(arguments);
    return json;
}

int reserve_port(int *port)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int bound = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(bound, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(bound, (struct sockaddr *)&address, &size), 0);
    *port = ntohs(address.sin_port);
    return bound;
}
