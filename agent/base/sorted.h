/* Searching a sorted list. */
#pragma once

#include <stddef.h>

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
