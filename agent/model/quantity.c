#include "agent/model/quantity.h"

#include <ctype.h>
#include <stdint.h>

static bool apply_suffix(const char *suffix, uint64_t *digits, int *exponent)
{
    static const char decimal[] = "num kMGTPE";
    static const char binary[] = "KMGTPE";
    if (!*suffix)
        return true;
    if (!suffix[1] && *suffix != ' ' && strchr(decimal, *suffix)) {
        *exponent += 3 * (int)(strchr(decimal, *suffix) - decimal - 3);
        return true;
    }
    if (same(suffix + 1, "i") && strchr(binary, *suffix)) {
        uint64_t factor = 1ULL << (10 * (strchr(binary, *suffix) - binary + 1));
        return !__builtin_mul_overflow(*digits, factor, digits);
    }
    int power = 0;
    bool has_sign = suffix[1] == '-' || suffix[1] == '+';
    if ((*suffix != 'e' && *suffix != 'E') || !parse_integer(suffix + 1 + has_sign, 0, 99, &power))
        return false;
    *exponent += suffix[1] == '-' ? -power : power;
    return true;
}

bool text_add_quantity(struct text *text, const char *quantity)
{
    uint64_t digits = 0;
    int exponent = 0;
    bool fraction = false;
    bool any = false;
    const char *cursor = quantity + (*quantity == '+');
    for (; isdigit((unsigned char)*cursor) || (*cursor == '.' && !fraction); cursor++) {
        if (*cursor == '.') {
            fraction = true;
            continue;
        }
        if (digits > UINT64_MAX / 10 - 1)
            return false;
        digits = digits * 10 + (uint64_t)(*cursor - '0');
        exponent -= fraction;
        any = true;
    }
    if (!any || !apply_suffix(cursor, &digits, &exponent))
        return false;
    for (; digits && digits % 10 == 0; digits /= 10)
        exponent++;
    text_printf(text, "%llue%d", (unsigned long long)digits, digits ? exponent : 0);
    return true;
}
