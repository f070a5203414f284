/* Each line of the input is tried as a duration, an instant, a quantity and an integer. */
#include <limits.h>

#include "agent/model/quantity.h"
#include "tests/fuzz/fuzz.h"

#define UNTOUCHED (-12345)

static void check_duration(const char *string)
{
    millis duration = UNTOUCHED;
    millis again = 0;
    if (!parse_duration(string, &duration)) {
        HOLDS(duration == UNTOUCHED);
        return;
    }
    HOLDS(duration >= 0 && duration <= 24 * HOUR * 3650);
    HOLDS(parse_duration(format_duration(duration).text, &again) && again == duration);

    AUTO(text) sum = {0};
    text_printf(&sum, "1s%s", string);
    HOLDS(!parse_duration(sum.data, &again) || again == duration + SECOND);
}

static void check_instant(const char *string)
{
    millis instant = UNTOUCHED;
    millis again = 0;
    if (!parse_instant(string, &instant)) {
        HOLDS(instant == UNTOUCHED);
        return;
    }
    HOLDS(parse_instant(format_precise_instant(instant).text, &again) && again == instant);
    HOLDS(parse_instant(format_instant(instant).text, &again) && again == whole_seconds(instant));
    HOLDS(again <= instant && instant < again + SECOND);
}

/* The amount, by another route: the C library reads the number, and a table the suffix. */
static long double amount_of(const char *quantity)
{
    static const struct {
        const char *suffix;
        long double factor;
    } units[] = {{"", 1},        {"n", 1e-9L},   {"u", 1e-6L},   {"m", 1e-3L},
                 {"k", 1e3L},    {"M", 1e6L},    {"G", 1e9L},    {"T", 1e12L},
                 {"P", 1e15L},   {"E", 1e18L},   {"Ki", 0x1p10}, {"Mi", 0x1p20},
                 {"Gi", 0x1p30}, {"Ti", 0x1p40}, {"Pi", 0x1p50}, {"Ei", 0x1p60}};
    char *suffix = NULL;
    long double number = strtold(quantity, &suffix);
    size_t unit = 0;
    while (unit < LENGTH(units) && !same(suffix, units[unit].suffix))
        unit++;
    HOLDS(unit < LENGTH(units));
    return number * units[unit].factor;
}

static void check_quantity(const char *string)
{
    AUTO(text) canonical = {0};
    AUTO(text) again = {0};
    if (!text_add_quantity(&canonical, string)) {
        HOLDS(!canonical.length);
        return;
    }
    HOLDS(!text_add_quantity(&again, canonical.data) || same_bytes(&again, &canonical));
    long double written = amount_of(string);
    long double read = amount_of(canonical.data);
    HOLDS(read >= written * (1 - 1e-17L) && read <= written * (1 + 1e-17L));
}

static void check_integer(const char *string)
{
    int value = UNTOUCHED;
    char digits[16];
    bool good = parse_integer(string, 1, INT_MAX, &value);
    FORMAT(digits, "%d", value);
    HOLDS(good ? same(digits, string + strspn(string, "0")) : value == UNTOUCHED);
}

void fuzz(const struct text *input)
{
    for (const char *line = input->data; *line; line += *line == '\n') {
        AUTO_FREE char *string = strndup(line, strcspn(line, "\n"));
        line += strlen(string);
        check_duration(string);
        check_instant(string);
        check_quantity(string);
        check_integer(string);
    }
}
