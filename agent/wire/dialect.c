#include "agent/wire/dialect.h"

#include <limits.h>

#include "agent/base/text.h"

struct dialect dialect_of(const char *version)
{
    enum node_filter filter =
        version_is_before(version, 2, 49) ? FILTER_BY_NAME : FILTER_BY_ADDRESS;
    bool readable = version_is_before(version, LONG_MAX, 0);
    return (struct dialect){.filter = readable ? filter : FILTER_NONE,
                            .older_processes = version_is_before(version, 2, 50),
                            .removes_bundles = !version_is_before(version, 2, 56)};
}
