#include "probes/readyz.h"

#include <ctype.h>

struct query {
    bool verbose;
    bool excluded[CHECK_COUNT];
    struct text *unmatched;
};

static void add_decoded(struct text *text, const char *start, const char *end)
{
    for (const char *c = start; c < end; c++) {
        char byte = *c;
        if (byte == '%' && end - c > 2 && isxdigit((unsigned char)c[1]) &&
            isxdigit((unsigned char)c[2])) {
            byte = (char)strtol((char[]){c[1], c[2], '\0'}, NULL, 16);
            c += 2;
        }
        text_add_bytes(text, &byte, 1);
    }
    text_sanitize(text, 80);
}

static void parse_query(struct query *query, const char *cursor)
{
    while (*cursor) {
        const char *end = ++cursor;
        end += strcspn(cursor, "&");
        AUTO(text) pair = {0};
        add_decoded(&pair, cursor, end);
        cursor = end;

        const char *name = after_prefix(text_string(&pair), "exclude=");
        query->verbose |=
            same(text_string(&pair), "verbose") || after_prefix(text_string(&pair), "verbose=");
        if (name && check_named(name) < CHECK_COUNT)
            query->excluded[check_named(name)] = true;
        else if (name)
            text_join(query->unmatched, ",", "\"%s\"", name);
    }
}

static void add_line(struct text *body, enum check_id id, const struct check *check)
{
    static const char marks[STATE_COUNT] = {'-', '+', '-', '?', '+'};
    bool waiting = check->state == STATE_PENDING && !check->gates;
    text_printf(body, "[%c]%s %s", waiting ? '?' : marks[check->state], check_kinds[id].name,
                check_state_name(check->state));
    if (failed(&check->cause))
        text_printf(body, ": %s", check->cause.message);
    text_add(body, check->state == STATE_FAILING && !check->gates ? " (does not gate)\n" : "\n");
}

static int answer_all(const struct health *health, const struct query *query, struct text *body)
{
    bool ready = !health->stopping;
    for (enum check_id id = 0; id < CHECK_COUNT; id++) {
        if (query->excluded[id]) {
            text_printf(body, "[+]%s excluded: ok\n", check_kinds[id].name);
        } else {
            add_line(body, id, &health->checks[id]);
            ready &= !check_blocks(&health->checks[id]);
        }
    }
    if (health->stopping)
        text_add(body, "[-]shutdown failed: the head or raywarden is stopping\n");
    if (query->unmatched->length)
        text_printf(body, "warn: some health checks cannot be excluded: no matches for %s\n",
                    query->unmatched->data);
    text_printf(body, "readyz check %s\n", ready ? "passed" : "failed");
    if (ready && !query->verbose) {
        text_set(body, "ok");
    }
    return ready ? 200 : 503;
}

/* Asked by name, a check answers for itself, whether or not it gates. */
static int answer_one(enum check_id id, const struct check *check, struct text *body)
{
    if (check->state == STATE_PASSING)
        text_add(body, "ok");
    else
        add_line(body, id, check);
    return check->state == STATE_FAILING || check->state == STATE_PENDING ? 503 : 200;
}

int health_answer(const struct health *health, const char *target, struct text *body)
{
    const char *question = target + strcspn(target, "?");
    AUTO(text) unmatched = {0};
    struct query query = {.unmatched = &unmatched};
    AUTO(text) decoded = {0};
    parse_query(&query, question);
    add_decoded(&decoded, target, question);
    const char *path = text_string(&decoded);
    const char *name = after_prefix(path, "/readyz/");

    if (same(path, "/livez")) {
        text_add(body, query.verbose ? "[+]ping ok\nlivez check passed\n" : "ok");
        return 200;
    }
    if (same(path, "/readyz"))
        return answer_all(health, &query, body);
    if (name && check_named(name) < CHECK_COUNT)
        return answer_one(check_named(name), &health->checks[check_named(name)], body);
    text_add(body, "404 page not found\n");
    return 404;
}

json_t *health_list_checks(const struct health *health, enum check_id end)
{
    json_t *checks = json_array();
    for (enum check_id id = 0; id < end; id++) {
        const struct check *check = &health->checks[id];
        json_array_append_new(checks, json_pack("{ss ss sb si sf ss}", "name", check_kinds[id].name,
                                                "state", check_state_name(check->state), "gates",
                                                check->gates, "port", check->target.port, "seconds",
                                                check->latency, "cause", check->cause.message));
    }
    return checks;
}
