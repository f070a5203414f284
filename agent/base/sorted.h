/* Lists that are kept sorted. */
#pragma once

#include <string.h>

#include "agent/base/memory.h"

/* Less than, equal to or greater than zero, as `item` comes before, at or after `key`. */
typedef int key_order(const void *item, const void *key);

/* The index of the first item that does not come before `key`: where it is, or belongs. */
#define PLACE_OF(key, list, order) \
    place_of(key, (list).items, (list).count, sizeof *(list).items, order)

static inline size_t place_of(const void *key, const void *items, size_t count, size_t item_size,
                              key_order *order)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (order((const char *)items + middle * item_size, key) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* The item with that key, or NULL. */
#define FIND_SORTED(key, list, order) \
    ({ \
        size_t place = PLACE_OF(key, list, order); \
        place < (list).count &&order(&(list).items[place], key) == 0 ? &(list).items[place] \
                                                                     : NULL; \
    })

/* Like APPEND, but where `key` belongs. */
#define INSERT_SORTED(key, list, order) \
    ((void)APPEND(list), \
     insert_sorted(key, (list).items, (list).count - 1, sizeof *(list).items, order))

static inline void *insert_sorted(const void *key, void *items, size_t count, size_t item_size,
                                  key_order *order)
{
    size_t index = place_of(key, items, count, item_size, order);
    char *item = (char *)items + index * item_size;
    memmove(item + item_size, item, (count - index) * item_size);
    return memset(item, 0, item_size);
}
