/* The refusal of what is too large, in one wording. docs/limits.md lists every limit. */
#ifndef BERTH_BASE_LIMIT_H
#define BERTH_BASE_LIMIT_H

#include "base/text.h"

#define MEBIBYTES(count) ((size_t)(count) << 20)
/* Ends each sentence that names a limit. */
#define THE_LIMIT ", which is berth's limit"

/* These return whether `subject` is within the limit, and otherwise fail. Sizes are whole MiB. */
bool within_count(const char *subject, size_t count, size_t most, const char *things, struct error *error);
bool within_size(const char *subject, int64_t size, size_t most, struct error *error);

#endif
