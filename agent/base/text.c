#include "agent/base/text.h"

#include <ctype.h>
#include <stdio.h>

static char *reserve(struct text *text, size_t size)
{
    size_t needed = text->length + size + 1;
    if (!text->data || needed > text->capacity) {
        text->capacity = MAX(2 * text->capacity, needed + 127);
        text->data = reallocate(text->data, text->capacity);
    }
    return text->data + text->length;
}

void text_clear(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

void text_add_bytes(struct text *text, const void *bytes, size_t size)
{
    char *end = reserve(text, size);
    if (size)
        memcpy(end, bytes, size);
    end[size] = '\0';
    text->length += size;
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

void text_vprintf(struct text *text, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *end = reserve(text, 0);
    size_t room = text->capacity - text->length;
    int size = vsnprintf(end, room, format, arguments);
    if (size >= 0 && (size_t)size >= room)
        vsnprintf(reserve(text, (size_t)size), (size_t)size + 1, format, again);
    text->length += (size_t)MAX(size, 0);
    va_end(again);
}

void text_printf(struct text *text, const char *format, ...)
{
    TEXT_ADD_ARGUMENTS(text, format);
}

struct text text_of(const char *format, ...)
{
    struct text text = {0};
    TEXT_ADD_ARGUMENTS(&text, format);
    return text;
}

void text_join(struct text *text, const char *separator, const char *format, ...)
{
    text_add(text, text->length ? separator : "");
    TEXT_ADD_ARGUMENTS(text, format);
}

void text_set(struct text *text, const char *string)
{
    text_truncate(text, 0);
    text_add(text, string);
}

void text_add_url_part(struct text *text, const char *string)
{
    for (const unsigned char *c = (const unsigned char *)string; *c; c++) {
        if (isalnum(*c) || strchr("-._~", *c))
            text_add_bytes(text, c, 1);
        else
            text_printf(text, "%%%02X", *c);
    }
}

void text_truncate(struct text *text, size_t length)
{
    if (length < text->length) {
        text->length = length;
        text->data[length] = '\0';
    }
}

void text_sanitize(struct text *text, size_t limit)
{
    if (text->length > limit) {
        text_truncate(text, whole_length(text->data, limit - 3));
        text_add(text, "...");
    }
    for (size_t i = 0; i < text->length;) {
        struct character character = character_at(text->data + i);
        if (character.look == LOOK_HIDDEN || character.look == LOOK_BAD)
            memset(text->data + i, isspace((unsigned char)text->data[i]) ? ' ' : '?',
                   character.size);
        i += character.size;
    }
}

void copy_sanitized(char *buffer, size_t size, const char *string)
{
    AUTO(text) sanitized = text_of("%s", string);
    text_sanitize(&sanitized, size - 1);
    memcpy(buffer, sanitized.data, sanitized.length + 1);
}

void format_into(char *buffer, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    if (length > 0 && (size_t)length >= size)
        buffer[whole_length(buffer, size - 1)] = '\0';
}

const char *after_prefix(const char *string, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(string, prefix, length) == 0 ? string + length : NULL;
}

bool begins_with(const char *string, const char *prefix)
{
    return after_prefix(string, prefix);
}

bool any_word(bool (*matches)(const char *, const char *), const char *string,
              const char *const *words)
{
    while (*words && !matches(string, *words))
        words++;
    return *words;
}

bool parse_integer(const char *string, int lowest, int highest, int *result)
{
    char *end = NULL;
    long long value = strtoll(string, &end, 10);
    if (!isdigit((unsigned char)*string) || *end || value < lowest || value > highest)
        return false;
    *result = (int)value;
    return true;
}

bool parse_boolean(const char *string, bool *result)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};
    for (size_t i = 0; i < LENGTH(words); i++) {
        if (same_in_any_case(string, words[i])) {
            *result = i % 2;
            return true;
        }
    }
    return false;
}

uint32_t short_hash(const char *string)
{
    uint32_t hash = 2166136261;
    for (const char *c = string; *c; c++)
        hash = (hash ^ (uint8_t)*c) * 16777619;
    return hash;
}

size_t edit_distance(const char *a, const char *b)
{
    size_t width = strlen(b);
    AUTO_FREE size_t *row = allocate((width + 1) * sizeof *row);
    for (size_t j = 0; j <= width; j++)
        row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= width; j++) {
            size_t replace = diagonal + (strncasecmp(a, &b[j - 1], 1) != 0);
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[width];
}

bool version_is_before(const char *version, long major, long minor)
{
    char *rest = NULL;
    long first = strtol(version + (*version == 'v'), &rest, 10);
    return *rest == '.' &&
           (first < major || (first == major && strtol(rest + 1, NULL, 10) < minor));
}

bool is_word(const char *text)
{
    const char *end = text;
    while (*end > ' ' && *end <= '~')
        end++;
    return end > text && !*end;
}
