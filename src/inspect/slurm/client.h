/* Runs SLURM's own commands under a time limit, and tells a missing SLURM, a missing configuration and a silent
 * controller from a command that was answered. */
#ifndef BERTH_INSPECT_SLURM_CLIENT_H
#define BERTH_INSPECT_SLURM_CLIENT_H

#include "base/environment.h"

#include <signal.h>

/* SLURM's own commands go on trying for 10 to 60 seconds. */
#define SLURM_USUAL_TIME_LIMIT 5.0

struct slurm {
    struct arena *arena;
    environment variables;                     /* the user's */
    double time_limit;                         /* for a call that gives none; 0 for the usual one */
    const volatile sig_atomic_t *interruption; /* once a handler sets it, time is up; may be NULL */
};

enum slurm_end {
    SLURM_ANSWERED, /* it exited with 0 */
    SLURM_REFUSED,  /* it failed for a reason of its own, which `complaint` gives */
    /* With these three, nothing reached the controller. */
    SLURM_ABSENT,
    SLURM_UNCONFIGURED,
    SLURM_UNREACHABLE,
    SLURM_SILENT, /* no answer in time: what was asked may still be done */
};

struct slurm_call {
    strings words;     /* the command's name, which is sought on PATH, and its arguments */
    const char *input; /* its standard input, of `input_length` bytes; or NULL */
    size_t input_length;
    /* For sbatch, whose variables are options and become the job's. Otherwise SQUEUE_*, SINFO_*, SLURM_TIME_FORMAT and
     * all else that changes an answer are left out. */
    bool keeps_variables;
    double time_limit;

    enum slurm_end end;
    const char *output, *complaint; /* standard output and error, as far as they came; never NULL after the call */
    const char *trouble;            /* one sentence for the user, with the cause; NULL where it was answered */
};

/* Whether sbatch is on PATH. That alone does not mean that there is a cluster. */
bool slurm_is_installed(const struct slurm *slurm);
/* Returns whether it was answered, and otherwise copies `trouble` to `error`, which may be NULL. It never tries twice.
 * The command has a process group of its own, so Ctrl-C does not reach it, and it ends when the caller does. */
bool slurm_run(const struct slurm *slurm, struct slurm_call *call, struct error *error);
/* The same for several at once. */
void slurm_run_all(const struct slurm *slurm, struct slurm_call *calls, size_t count);
/* The output of a command, or NULL: slurm_ask(slurm, SLURM_WORDS("squeue", "-h"), error). */
const char *slurm_ask(const struct slurm *slurm, strings words, struct error *error);
/* A list that lasts to the end of the block. */
#define SLURM_WORDS(...) \
    ((strings){.items = (const char *[]){__VA_ARGS__}, .count = COUNT(((const char *[]){__VA_ARGS__}))})

#endif
