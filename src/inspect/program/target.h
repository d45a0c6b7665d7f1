/* What the user asked about, traced to the process that would really start; and what that process would load. */
#ifndef BERTH_INSPECT_PROGRAM_TARGET_H
#define BERTH_INSPECT_PROGRAM_TARGET_H

#include "inspect/program/toolchain.h"
#include "inspect/python/python.h"

/* A variable that a wrapper or a kernel sets for the process. */
struct target_change {
    const char *name, *value; /* a NULL value unsets; a NULL name clears all */
    bool expands;             /* $NAME or ${NAME} in the value stands for that variable, where it is set */
};

/* Something other than a library that keeps the target from being read or started. */
struct defect {
    enum {
        DEFECT_DAMAGED,
        DEFECT_MISSING,
        DEFECT_GLIBC
    } kind;
    const char *subject, *summary, *advice;
    bool stops_start;
};

struct target {
    const char *name, *description;
    const char *run_as; /* a command that starts it, quoted for a shell; or NULL */
    int failure;        /* ENOENT or EACCES where there is nothing to start, with `trouble` in words */
    const char *trouble;
    bool is_default, is_berth, is_library;
    bool is_kernel, kernel_is_running;

    const char *path;                  /* the ELF file that starts, or the library; NULL where there is none */
    const char *prefix;                /* the Python or conda environment, or NULL */
    const struct private_glibc *glibc; /* that it starts under, or NULL for the one that it names itself */
    strings arguments;                 /* of that process, its name first */
    LIST(struct target_change) changes;
    int launcher_gpus; /* how many cards its launcher names: 0 for none, -1 for all */

    struct python *python;
    struct java *java;
    struct startup_file *startup;

    const struct running *running; /* where it is a process that already runs; else NULL */
    const struct map *resident;    /* as in struct scene */
    bool is_beyond_repair;

    LIST(struct defect) defects;
    strings unchecked; /* what berth could not see into */
    strings secrets;   /* met on the way, and never to be shown */
};

/* None of these returns NULL, but for the default where PATH has no python3. */
const struct target *target_of_command(const struct scene *scene, strings words);
const struct target *target_of_name(const struct scene *scene, const char *name);
const struct target *target_by_default(const struct scene *scene);

environment target_environment(struct arena *arena, const struct target *target, environment from);
/* Whether the job's own script is known to import this package. */
bool target_imports(const struct target *target, const char *package);

struct target_view {
    components components;
    const struct process *process;
    bool has_own_loader;
    struct toolchain toolchain;
    strings unchecked;
};
struct target_view target_view_of(const struct scene *scene, const struct target *target);
/* Fills in each library's `hidden`: the copies further along its search path. Only the tree shows them. */
void list_hidden_copies(const struct target_view *view);

/* For the files that trace a target. */
struct target *target_new(const struct scene *scene, const char *name);
/* Follows wrappers and scripts from `words` to the process. */
void target_follow(const struct scene *scene, struct target *target, strings words);
void target_add_defect(struct arena *arena, struct target *target, struct defect defect);

#endif
