/* Allocation, scoped cleanup and growing lists.
 *
 * raywarden keeps no state of its own, so running out of memory is handled like any other crash:
 * these functions abort, the kubelet restarts the container, and it resumes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN and MAX */

#define UNUSED __attribute__((unused))
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MAX(low, MIN(value, high))

/* `AUTO(text) name = {0};` declares a `struct text` that text_clear() releases with the scope. */
#define AUTO(type) __attribute__((cleanup(type##_clear))) struct type
#define AUTO_FREE __attribute__((cleanup(free_pointer)))

/* A list that owns its array. Zeroed, it is empty; free(list.items) releases it. */
#define LIST(type) \
    struct { \
        type *items; /* NOLINT(bugprone-macro-parentheses) */ \
        size_t count; \
    }

/* Adds a zeroed item and gives its address, which holds until the next APPEND. */
#define APPEND(list) \
    ((list).items = grow((list).items, (list).count, sizeof *(list).items), \
     &(list).items[(list).count++])

#define LAST(list) (&(list).items[(list).count - 1])

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator */
#define FOR_EACH(item, list) \
    for (__typeof__(*(list).items) *item = (list).items; \
         item && item != (list).items + (list).count; item++)

/* The first item that passes `test`, which is an expression in `item`; or NULL. */
#define FIND(item, list, test) \
    ({ \
        __typeof__(*(list).items) *item##_found = NULL; \
        FOR_EACH (item, list) \
            if ((item##_found = (test) ? item : NULL)) \
                break; \
        item##_found; \
    })
#define ANY(item, list, test) (FIND(item, list, test) != NULL)
#define COUNT(item, list, test) \
    ({ \
        int item##_count = 0; \
        FOR_EACH (item, list) \
            item##_count += (test) != 0; \
        item##_count; \
    })

/* An array as a list, and the loop over one. */
#define ALL(array) ((LIST(__typeof__(*(array)))){(array), LENGTH(array)})
#define EACH(item, array) FOR_EACH (item, ALL(array))
/* NOLINTEND(bugprone-macro-parentheses) */

#define SORT(list, compare) \
    ((list).count ? qsort((list).items, (list).count, sizeof *(list).items, compare) : (void)0)

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* Zeroed memory. */
NEVER_NULL void *allocate(size_t size);
NEVER_NULL void *allocate_array(size_t count, size_t size);

/* Memory as malloc() leaves it. */
NEVER_NULL void *allocate_raw(size_t size);
NEVER_NULL void *reallocate(void *memory, size_t size);
NEVER_NULL char *duplicate(const char *string);

/* For APPEND: makes room for one more zeroed item in an array that only this function has sized. */
NEVER_NULL void *grow(void *items, size_t count, size_t item_size);

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}
