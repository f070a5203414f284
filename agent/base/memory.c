#include "agent/base/memory.h"

#include <string.h>

void *allocate(size_t size)
{
    return memset(allocate_raw(size), 0, size);
}

void *allocate_array(size_t count, size_t size)
{
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total))
        abort();
    return allocate(total);
}

void *allocate_raw(size_t size)
{
    return reallocate(NULL, size);
}

void *reallocate(void *memory, size_t size)
{
    memory = realloc(memory, size ?: 1);
    if (!memory)
        abort();
    return memory;
}

char *duplicate(const char *string)
{
    size_t size = strlen(string) + 1;
    return memcpy(reallocate(NULL, size), string, size);
}

void *grow(void *items, size_t count, size_t item_size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if (count == 0)
        items = reallocate(items, 4 * item_size);
    else if (count >= 4 && (count & (count - 1)) == 0)
        items = reallocate(items, 2 * count * item_size);
    memset((char *)items + count * item_size, 0, item_size);
    return items;
}
