#include "agent/base/time.h"

#include <ctype.h>
#include <time.h>

#include "agent/base/text.h"

/* The years 0000 to 9999. An offset can lead out of them, to what no one could read back. */
#define FIRST_INSTANT (-62167219200 * SECOND)
#define LAST_INSTANT (253402300800 * SECOND - 1)

/* Reads what follows a decimal point, as a share of `unit`. */
static millis take_fraction(const char **cursor, millis unit)
{
    millis digits = 0;
    millis scale = 1;
    if (**cursor != '.' || !isdigit((unsigned char)(*cursor)[1]))
        return 0;
    for (++*cursor; isdigit((unsigned char)**cursor); ++*cursor) {
        if (scale < 1000000000) {
            digits = digits * 10 + **cursor - '0';
            scale *= 10;
        }
    }
    return digits * unit / scale;
}

bool parse_instant(const char *string, millis *result)
{
    struct tm t = {0};
    const char *rest = strptime(string, "%F", &t);
    rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%T", &t) : NULL;
    if (!rest || (size_t)(rest - string) != strlen("2030-01-02T03:04:05"))
        return false;
    millis fraction = take_fraction(&rest, SECOND);
    rest = strptime(same(rest, "z") ? "Z" : rest, "%z", &t);

    /* timegm() turns February 30 into a day in March, which shows that it was no date. */
    struct tm normal = t;
    time_t seconds = timegm(&normal) - t.tm_gmtoff;
    if (!rest || *rest || labs(t.tm_gmtoff) * SECOND >= 24 * HOUR || normal.tm_mday != t.tm_mday ||
        normal.tm_min != t.tm_min)
        return false;
    *result = CLAMP(seconds * SECOND + fraction, FIRST_INSTANT, LAST_INSTANT);
    return true;
}

static const struct unit {
    const char *name;
    millis length;
} units[] = {{"d", 24 * HOUR}, {"h", HOUR}, {"m", MINUTE}, {"s", SECOND}, {"ms", 1}};

static const struct unit *unit_at(const char *string)
{
    for (size_t i = LENGTH(units); i--;) /* backwards, so that "ms" is tried before "m" */
        if (strncasecmp(string, units[i].name, strlen(units[i].name)) == 0)
            return &units[i];
    return NULL;
}

bool parse_duration(const char *string, millis *result)
{
    const millis longest = 24 * HOUR * 3650;
    millis total = 0;
    if (!*string)
        return false;
    for (const char *cursor = same(string, "0") ? "" : string; *cursor;) {
        const char *point = cursor + strspn(cursor, "0123456789");
        const char *end = point + strspn(point, ".0123456789");
        const struct unit *unit = unit_at(end + strspn(end, " "));
        if (end == cursor || point - cursor > 10 || !unit)
            return false;
        total += strtoll(cursor, NULL, 10) * unit->length + take_fraction(&point, unit->length);
        if (point != end || total > longest)
            return false;
        cursor = end + strspn(end, " ") + strlen(unit->name);
        cursor += strspn(cursor, " ");
    }
    *result = total;
    return true;
}

struct time_text format_instant(millis instant)
{
    struct time_text result;
    struct tm t = {0};
    gmtime_r(&(time_t){whole_seconds(instant) / SECOND}, &t);
    FORMAT(result.text, "%04d-%02d-%02dT%02d:%02d:%02dZ", t.tm_year + 1900, t.tm_mon + 1, t.tm_mday,
           t.tm_hour, t.tm_min, t.tm_sec);
    return result;
}

struct time_text format_precise_instant(millis instant)
{
    struct time_text result = format_instant(instant);
    format_into(strchr(result.text, 'Z'), sizeof ".678000Z", ".%03d000Z",
                (int)(instant - whole_seconds(instant)));
    return result;
}

struct time_text format_duration(millis duration)
{
    struct time_text result = {"0s"};
    size_t length = 0;
    EACH (unit, units) {
        if (duration >= unit->length) {
            format_into(result.text + length, sizeof result.text - length, "%lld%s",
                        (long long)(duration / unit->length), unit->name);
            length = strlen(result.text);
            duration %= unit->length;
        }
    }
    return result;
}
