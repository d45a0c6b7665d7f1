/* A file that is named before a job starts and written when it ends. Until it is whole, the old one stays. */
#ifndef BERTH_STATS_DESTINATION_H
#define BERTH_STATS_DESTINATION_H

#include "base/file_draft.h"
#include "base/text.h"

#include <stdio.h>
#include <sys/stat.h>

struct destination {
    const char *given;  /* NULL where none is wanted */
    const char *path;   /* with links followed */
    bool is_drafted;    /* a new file takes its place; that would not do for a pipe, or a file with other names */
    bool appends;       /* it is a stream, which holds the job's output too */
    struct stat before; /* at the job's start; zeros where there was no file */
    struct file_draft draft;
};

/* Fails where it could not be written now, and for a program or a file that the command names. It changes no file, and
 * with `only_look` makes none even for a moment. */
bool destination_check(struct arena *arena, const char *given, strings command, bool only_look,
                       struct destination *destination, struct error *error);
void destination_note_start(struct destination *destination);
/* Where something has written the file since the start, takes a name beside it and returns true. */
bool destination_step_aside(struct arena *arena, struct destination *destination);
/* These two set errno on failure. */
FILE *destination_open(struct destination *destination);
bool destination_close(struct destination *destination, FILE *stream);

#endif
