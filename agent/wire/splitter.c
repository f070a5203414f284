#include "agent/wire/splitter.h"

#define ENVELOPE_LIMIT (64 << 10)

/* Takes bytes up to the end of the item or of the data, and returns how many. */
static size_t take_item(struct splitter *splitter, const char *data, size_t size)
{
    size_t taken = 0;
    while (taken < size && splitter->in_item) {
        char c = data[taken++];
        if (!is_structure(&splitter->quoting, c))
            continue;
        if (c == '{' || c == '[')
            splitter->depth++;
        else if (c == '}' || c == ']')
            splitter->in_item = --splitter->depth > (splitter->list ? 2 : 0);
    }
    text_add_bytes(&splitter->item, data, taken);
    return taken;
}

static const char *take_outside(struct splitter *splitter, char c)
{
    if (!splitter->list)
        return c && strchr(" \t\r\n", c) ? NULL : "the stream is not a series of JSON objects";

    if (is_structure(&splitter->quoting, c)) {
        if (c == '{' || c == '[') {
            splitter->in_array = ++splitter->depth == 2 && c == '[';
        } else if (c == '}' || c == ']') {
            if (!splitter->depth--)
                return "the list is not JSON";
            splitter->in_array = false;
        } else if (c == ',' && splitter->in_array) {
            return NULL;
        }
    }
    text_add_bytes(&splitter->envelope, &c, 1);
    return splitter->envelope.length > ENVELOPE_LIMIT ? "the answer is not a list" : NULL;
}

const char *splitter_feed(struct splitter *splitter, const char *data, size_t size,
                          item_handler *handler, void *owner)
{
    const char *objection = NULL;
    for (const char *end = data + size; data < end && !objection;) {
        splitter->in_item |=
            *data == '{' && !splitter->quoting.in_string && (!splitter->list || splitter->in_array);
        if (!splitter->in_item) {
            objection = take_outside(splitter, *data++);
            continue;
        }
        data += take_item(splitter, data, (size_t)(end - data));
        if (splitter->item.length > SPLITTER_ITEM_LIMIT) {
            objection = "an object is larger than 16 MiB";
        } else if (!splitter->in_item) {
            objection = handler(owner, splitter->item.data, splitter->item.length);
            text_clear(&splitter->item);
        }
    }
    return objection;
}

void splitter_clear(struct splitter *splitter)
{
    text_clear(&splitter->envelope);
    text_clear(&splitter->item);
    *splitter = (struct splitter){0};
}
