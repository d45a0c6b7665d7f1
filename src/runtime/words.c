/* Spells sizes and shapes, whatever the locale. */
#include "runtime/words.h"

#include <inttypes.h>
#include <stdio.h>

struct words size_words(uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct words words;
    if (bytes < 1024) {
        snprintf(words.text, sizeof(words.text), "%" PRIu64 " byte%s", bytes, bytes == 1 ? "" : "s");
        return words;
    }
    int unit = (63 - __builtin_clzll(bytes)) / 10 - 1;
    uint64_t tenths = ((bytes >> 10 * unit) * 10 + 512) / 1024;
    snprintf(words.text, sizeof(words.text), "%" PRIu64 ".%" PRIu64 " %s", tenths / 10, tenths % 10, units[unit]);
    return words;
}

struct words shape_words(berth_type type, const berth_shape *shape)
{
    struct words words;
    size_t at = (size_t)snprintf(words.text, sizeof(words.text), "%s[", berth_type_name(type));
    for (int axis = 0; axis < shape->rank; axis++)
        at += (size_t)snprintf(words.text + at, sizeof(words.text) - at, "%s%" PRId64, axis ? ", " : "",
                               shape->lengths[axis]);
    snprintf(words.text + at, sizeof(words.text) - at, "]");
    return words;
}
