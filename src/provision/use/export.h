/* An environment as a file that another program reads. These make the text, and write nothing. */
#ifndef BERTH_PROVISION_USE_EXPORT_H
#define BERTH_PROVISION_USE_EXPORT_H

#include "provision/use/activation.h"

/* Every export has these words, by which berth knows that it may write over the file. */
#define EXPORT_MARK "Written by berth env export"
#define EXPORT_HEADING EXPORT_MARK ", format 1"

struct export_job {
    struct arena *arena;
    environment variables;
    struct activation activation; /* the lasting one */
    const char *dialect;          /* "bash", "zsh" or "fish"; or "docker" or "apptainer" */
    const char *path;             /* where the file goes; NULL for stdout, unless the export chooses one */
    const char *berth;            /* for a kernel: the program, and more options for `run` */
    strings run_options;

    struct buffer text;
    strings usage; /* the commands that put it to use */
    strings notes; /* what falls short */
};

bool export_shell(struct export_job *job, struct error *error);
bool export_module(struct export_job *job, struct error *error);
bool export_kernel(struct export_job *job, struct error *error);
bool export_container(struct export_job *job, struct error *error);
/* The folders of the kernels that were exported, to Jupyter's usual place, from the environment at `prefix`. */
strings export_kernels_of(struct arena *arena, environment variables, const char *prefix);

/* For those four. Turns the activation into plain variables, and leaves out any that holds a secret. */
bool export_flatten(struct export_job *job, struct error *error);
/* The environment's name in lower-case letters, digits and dashes, as kernels and images need it. */
const char *export_plain_name(const struct export_job *job);
/* A line that `#` hides, whatever the text holds. */
PRINTF(2, 3) void export_comment(struct export_job *job, const char *format, ...);

#endif
