#include "agent/wire/parse.h"

#include "agent/wire/splitter.h"

#define MAX_BYTES 4000000
#define VALUE_WEIGHT (MAX_BYTES / 100000)
#define FLAGS (JSON_ALLOW_NUL | JSON_DECODE_ANY)

struct span {
    const char *start, *end;
};

static size_t size_of(struct span span)
{
    return (size_t)(span.end - span.start);
}

struct extent measure_json(const char *bytes, size_t size)
{
    struct extent extent = {.values = 1};
    struct quoting quoting = {0};
    size_t depth = 0;
    for (const char *c = bytes; c < bytes + size; c++) {
        if (!is_structure(&quoting, *c))
            continue;
        bool opens = *c == '{' || *c == '[';
        depth = depth + opens - (depth && (*c == '}' || *c == ']'));
        extent.values += opens || *c == ',';
        extent.depth = MAX(extent.depth, depth);
    }
    return extent;
}

static size_t weight_of(struct span span)
{
    return MAX(size_of(span), measure_json(span.start, size_of(span)).values * VALUE_WEIGHT);
}

/* Takes the next key or value from the inside of an object or array. */
static struct span take_part(struct span *rest)
{
    struct quoting quoting = {0};
    struct span part = {rest->start, rest->start};
    for (long depth = 0; part.end < rest->end; part.end++) {
        char c = *part.end;
        if (!is_structure(&quoting, c))
            continue;
        if (!depth && (c == ',' || c == ':'))
            break;
        depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
    rest->start = part.end + (part.end < rest->end);
    return part;
}

/* Takes the weight of the result from `*room`. Each part gets a third of the room of the whole: a
 * pod has three that matter, and the recursion soon ends. */
static json_t *salvage(struct span span, size_t *room)
{
    size_t weight = weight_of(span);
    json_t *whole = weight <= *room ? json_loadb(span.start, size_of(span), FLAGS, NULL) : NULL;
    if (whole) {
        *room -= weight;
        return whole;
    }
    if (*room < VALUE_WEIGHT || size_of(span) < 2 || (*span.start != '{' && *span.start != '['))
        return NULL;

    AUTO_JSON json_t *result = *span.start == '{' ? json_object() : json_array();
    size_t used = 0;
    for (struct span rest = {span.start + 1, span.end - 1}; size_of(rest);) {
        size_t left = *room / 3;
        AUTO_JSON json_t *key = json_is_object(result) ? salvage(take_part(&rest), &left) : NULL;
        json_t *value = salvage(take_part(&rest), &left);
        if (json_is_array(result))
            json_array_append_new(result, value ?: json_null());
        else /* which ignores a missing key or value */
            json_object_setn_new(result, json_string_value(key), json_string_length(key), value);
        used += MAX(*room / 3 - left, VALUE_WEIGHT);
        if (used > *room)
            return NULL;
    }
    *room -= used;
    return json_incref(result);
}

json_t *parse_whole(const char *bytes, size_t size)
{
    bool fits = size < MAX_BYTES / VALUE_WEIGHT ||
                weight_of((struct span){bytes, bytes + size}) <= MAX_BYTES;
    return fits ? json_loadb(bytes, size, JSON_ALLOW_NUL, NULL) : NULL;
}

json_t *parse_what_fits(const char *bytes, size_t size)
{
    return parse_whole(bytes, size)
               ?: salvage((struct span){bytes, bytes + size}, &(size_t){MAX_BYTES});
}
