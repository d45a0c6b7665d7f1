/* The messages for limits. */
#include "base/limit.h"

bool within_count(const char *subject, size_t count, size_t most, const char *things, struct error *error)
{
    return count <= most || fail(error, "%s has more than %zu %s" THE_LIMIT, subject, most, things);
}

bool within_size(const char *subject, int64_t size, size_t most, struct error *error)
{
    return size <= (int64_t)most || fail(error, "%s is larger than %zu MiB" THE_LIMIT, subject, most >> 20);
}
