/* A file that is named before a job starts and written when it ends. Until it is whole, the old one stays. */
#ifndef BERTH_STATS_DESTINATION_H
#define BERTH_STATS_DESTINATION_H

#include "base/text.h"

#include <stdio.h>

struct destination {
    const char *given; /* NULL where none is wanted */
    const char *path;  /* with links followed */
    const char *draft; /* written first, and renamed; NULL where that would not do, as for a pipe */
    bool appends;      /* it is a stream, which holds the job's output too */
};

/* Fails where it could not be written now. It changes no file, and with `only_look` makes none even for a moment. */
bool destination_check(struct arena *arena, const char *given, bool only_look, struct destination *destination,
                       struct error *error);
/* These two set errno on failure. */
FILE *destination_open(const struct destination *destination);
bool destination_close(const struct destination *destination, FILE *stream);

#endif
