/* A process that already runs, as /proc shows it, and the target that stands for it. */
#ifndef BERTH_INSPECT_PROGRAM_RUNNING_H
#define BERTH_INSPECT_PROGRAM_RUNNING_H

#include "inspect/program/target.h"

struct running {
    int pid;
    const char *program; /* the file that the kernel started */
    strings arguments;
    environment at_start, variables;
    bool variables_known; /* otherwise `variables` are those that it started with */
    strings loaded;       /* the files of code that it has mapped */
    strings replaced;     /* those that have since been deleted, or had another file put in their place */
    bool cuda_started;
};

/* Reads it without stopping it. Fails where it is gone, is another user's, or sees other files than berth does.
 * `own` are berth's variables, which are taken for the current ones of berth's parent. */
struct running *running_read(struct arena *arena, int pid, environment own, struct error *error);

/* The same program, if it were started again. `program` overrides what /proc says, and may be NULL. `python_path` has
 * folders that a Python has added to sys.path. */
const struct target *target_of_restart(const struct scene *scene, const struct running *running, const char *program,
                                       strings python_path);
/* That target as it is now: it keeps what it has loaded, and the variables that it has already acted on. */
const struct target *target_of_running(const struct scene *scene, const struct running *running,
                                       const struct target *restart);

#endif
