/* What the file system shows of a job's working folder and logs. */
#ifndef BERTH_INSPECT_SLURM_PATHS_H
#define BERTH_INSPECT_SLURM_PATHS_H

#include "inspect/slurm/script.h"

struct job_path {
    const struct directive *directive; /* NULL for a default */
    const char *path;                  /* absolute, and as far filled in as it can be before the job starts */
    const char *folder;                /* in which the log is made; for the working folder, that itself */
    const char *obstacle;              /* the file or folder that `failure` is about */
    int failure;                       /* an errno, or 0 */
    bool can_be_made;                  /* the folder is missing, under one that can be written in */
    bool folder_varies;                /* its name holds %j or the like */
    const char *nearest;               /* a path of a like name that exists, or NULL */
};

struct job_paths {
    struct job_path working;
    LIST(struct job_path) logs;
};

/* `name` is the script's, or NULL. */
struct job_paths job_paths_read(struct arena *arena, const struct batch_request *request, const char *name);

/* The choice that is `name` but for a slip or two, or NULL. */
const char *name_most_like(struct arena *arena, strings choices, const char *name);
/* `path`, which counts from `base`, with each part that is missing replaced by one that is so like it; or NULL. */
const char *path_most_like(struct arena *arena, const char *base, const char *path);
/* Whether it is named as the disks are that only compute nodes have. */
bool path_seems_local(const char *path);

#endif
