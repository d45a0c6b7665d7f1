/* Writes the batch script of a command. It is bash, and for people to read and keep.
 *
 * It also writes an outline with the same line numbers, which the check follows. srun's tasks get their lines as input,
 * so that no argument passes through srun's command line.
 */
#ifndef BERTH_LAUNCH_SLURM_SCRIPT_H
#define BERTH_LAUNCH_SLURM_SCRIPT_H

#include "launch/slurm/ranks.h"
#include "launch/slurm/requeue.h"

struct job_script {
    variable_list directives; /* sbatch's long options; a NULL value for a switch. None holds a control code. */
    strings modules;

    const char *berth; /* its path on the nodes */
    const char *spare; /* and on a node that lacks that; or NULL */
    strings run_options;
    variable_list run_files; /* options of `run` that name a file, of which each task needs its own */

    strings command;
    const char *index_mark; /* stands for the array's index in the command; or NULL */
    struct launcher launcher;
    strings rendezvous; /* from launcher_rendezvous */

    struct requeue requeue;
    bool uses_srun;   /* otherwise the script's own process becomes `berth run` */
    bool has_several; /* tasks */
    bool labels_lines;
};

const char *job_script_text(struct arena *arena, const struct job_script *script);
/* For a check to follow: only the directives, the modules and the command, each on the line that it has there. */
const char *job_script_outline(struct arena *arena, const struct job_script *script);
/* The value of a directive, "" for a switch, or NULL. */
const char *job_script_directive(const struct job_script *script, const char *name);

#endif
