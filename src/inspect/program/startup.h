/* A shell start-up file, read and never run. Its assignments are followed as if every condition held. */
#ifndef BERTH_INSPECT_PROGRAM_STARTUP_H
#define BERTH_INSPECT_PROGRAM_STARTUP_H

#include "inspect/program/target.h"

/* Stands in a value for what only running a command could tell. */
#define STARTUP_UNKNOWN "\x02"

struct assignment {
    int line;
    const char *name, *value;
    const char *source;   /* the statement as it is written */
    const char *previous; /* the value before, or NULL */
    bool exported;        /* here or earlier */
    int exported_at;      /* the later line that exports it, or 0 */
    bool escaped_dollar;  /* \$, or $ in single quotes, was left as text */
    bool spaced;          /* "NAME = value" or "export NAME= value", which loses the value */
    bool conditional;     /* in an if or a case, or after a test on its line */
    bool after_guard;     /* after the line at which a shell that is not interactive leaves the file */
};

struct startup_file {
    const char *path;
    LIST(struct assignment) assignments;
    environment exported; /* at the end */
    strings skipped;      /* statements whose effect cannot be told: module, source, eval */
    int guard_line;
    int unclosed_line;         /* from which a quotation runs to the end of the file, or 0 */
    int no_break_line;         /* the first whose command a no-break space spoils, or 0 */
    const char *wide_encoding; /* as iconv calls it, or NULL */
    bool has_dos_line_ends, has_only_returns, has_byte_order_mark;
};

/* NULL on failure. */
struct startup_file *startup_read(struct arena *arena, const char *path, environment start, struct error *error);
void startup_target(const struct scene *scene, struct target *target, const char *path);
/* The folders that the user's start-up files put on LD_LIBRARY_PATH: each as a name, with the file as its value. */
variable_list startup_library_folders(const struct scene *scene);

#endif
