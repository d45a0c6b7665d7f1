/* The commands of a batch script, read and never run: which folder and variables each program would start with, and
 * what on the way is not there. Only the program behind `module` is run, since modules can be had in no other way. */
#ifndef BERTH_INSPECT_SLURM_BODY_H
#define BERTH_INSPECT_SLURM_BODY_H

#include "inspect/slurm/script.h"

/* Stands in a value for what only the running job could tell. */
#define WALK_UNKNOWN "\x02"

/* See provision/use/activation.h. */
struct body_tools {
    const char *(*modules_program)(struct arena *arena, environment *variables);
    bool (*modules_do)(struct arena *arena, const char *program, strings words, environment *variables,
                       struct error *error);
    bool (*activate)(struct arena *arena, const char *name, environment *variables, struct error *error);
};

enum gap_kind {
    GAP_FOLDER,
    GAP_FILE, /* a program, or a file to source */
    GAP_PYTHON_FILE,
    GAP_NOT_EXECUTABLE,
    GAP_ENVIRONMENT,
    GAP_MODULE,
    GAP_MODULE_SYSTEM,
    GAP_FUNCTION, /* `module`, which the job's shell has not been given */
    GAP_CONDA_FUNCTION,
    GAP_PLACEHOLDER,
    GAP_OUTPUT_FOLDER,
    GAP_LOOSE_OPTION,      /* the rest of a command whose lines are not joined */
    GAP_SPACED_ASSIGNMENT, /* NAME = VALUE */
    GAP_OWN_FOLDER,        /* dirname $0 */
};

/* Something that a line names and that is not there. */
struct gap {
    enum gap_kind kind;
    int line;
    const char *name, *detail;
    const char *written; /* the text in that line to replace, or NULL */
    const char *nearest; /* what there is of a like name, or NULL */
    const char *doubt;   /* why the job may be fine all the same; NULL where it will not be */
};

struct program_start {
    int line;
    const char *written; /* its first word in that line, or NULL */
    strings words;       /* without srun and `berth run` */
    environment variables;
    const char *folder;
    bool is_under_berth;
    const char *doubt; /* why it may start otherwise than this says, or NULL */
};

/* An srun that makes a step of this job. */
struct job_step {
    int line;
    strings options;
    bool has_own_tasks; /* the script has set the variable from which srun takes their number */
    const char *doubt;  /* why it may not run, or NULL */
};

struct script_body {
    const char *interpreter;   /* the name of the one that the #! line starts, or NULL */
    bool is_shell;             /* otherwise its commands were not read */
    LIST(int) late_directives; /* after the first command, and in no here-document or quotation */
    int last_line;             /* of the exit or exec after which the shell reads no more, or 0 */
    LIST(struct gap) gaps;
    LIST(struct program_start) programs;
    LIST(struct job_step) steps;
    strings unchecked, secrets;
};

struct body_start {
    const struct body_tools *tools; /* or NULL */
    environment variables;          /* of whoever submits */
    strings arguments;
    const char *folder; /* the job's first, or NULL where it is not known */
};
struct script_body body_read(struct arena *arena, const struct batch_script *script, const struct body_start *start);

#endif
