/* Strings: a growing buffer, and the small parsers that flags and annotations share. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "agent/base/memory.h"
#include "agent/base/unicode.h"

#define PRINTF(string_at, first_at) __attribute__((format(printf, string_at, first_at)))

#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* Bytes followed by a NUL. Zeroed, it is empty. */
struct text {
    char *data;
    size_t length, capacity;
};

PRINTF(1, 2) struct text text_of(const char *format, ...);
void text_clear(struct text *text);
void text_add_bytes(struct text *text, const void *bytes, size_t size);
void text_add(struct text *text, const char *string);
PRINTF(2, 3) void text_printf(struct text *text, const char *format, ...);
PRINTF(2, 0) void text_vprintf(struct text *text, const char *format, va_list arguments);

/* In a function whose arguments end in `format, ...`: adds what those say. */
#define TEXT_ADD_ARGUMENTS(text, format) \
    do { \
        va_list arguments; \
        va_start(arguments, format); \
        text_vprintf(text, format, arguments); \
        va_end(arguments); \
    } while (0)

/* Adds an item to a list in words: `separator` comes first, unless the text is empty. */
PRINTF(3, 4) void text_join(struct text *text, const char *separator, const char *format, ...);

void text_set(struct text *text, const char *string);

/* Adds `string` with every byte percent-encoded that could mean something in a URL. */
void text_add_url_part(struct text *text, const char *string);

/* Keeps the first `length` bytes, and the memory. */
void text_truncate(struct text *text, size_t length);

/* Makes the text safe to show anywhere: one line of UTF-8, of at most `limit` bytes (3 or more),
 * that ends in "..." if it was cut. Each byte of what is LOOK_HIDDEN or LOOK_BAD becomes '?', or a
 * space if it is ASCII's white space. */
void text_sanitize(struct text *text, size_t limit);

/* Copies a string into an array, sanitized to fit. */
#define COPY_SANITIZED(array, string) copy_sanitized(array, sizeof(array), string)
void copy_sanitized(char *buffer, size_t size, const char *string);

static inline const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

/* Formats into an array, cutting the characters that do not fit. */
#define FORMAT(array, ...) format_into(array, sizeof(array), __VA_ARGS__)
PRINTF(3, 4) void format_into(char *buffer, size_t size, const char *format, ...);

static inline bool same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool same_in_any_case(const char *a, const char *b)
{
    return strcasecmp(a, b) == 0;
}

/* What follows `prefix` in `string`, or NULL if it does not begin so. */
const char *after_prefix(const char *string, const char *prefix);

/* Whether `matches`, such as same() or begins_with(), holds of `string` and any of the words. */
#define ANY_WORD(matches, string, ...) \
    any_word(matches, string, (const char *const[]){__VA_ARGS__, NULL})
bool any_word(bool (*matches)(const char *, const char *), const char *string,
              const char *const *words);
bool begins_with(const char *string, const char *prefix);

static inline bool consists_of(const char *string, const char *characters)
{
    return !string[strspn(string, characters)];
}

/* These write their result only on success. */
bool parse_integer(const char *string, int lowest, int highest, int *result);
bool parse_boolean(const char *string, bool *result); /* true, yes, on, 1 and their opposites */

/* Whether `version`, such as "v1.3.2", is a version and comes before MAJOR.MINOR. */
bool version_is_before(const char *version, long major, long minor);

/* Printable ASCII without spaces. It is all that is asked of a manifest's names and images, so that
 * a placeholder such as ${NAME} may stand for one. */
bool is_word(const char *text);

/* FNV-1a, for telling strings apart without keeping them. */
uint32_t short_hash(const char *string);

/* The fewest single-character edits that turn one string into the other, ignoring case. */
size_t edit_distance(const char *a, const char *b);
