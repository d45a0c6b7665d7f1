/* From the command line and the settings of `submit` to what sbatch is given. */
#ifndef BERTH_CLI_SUBMIT_ORDER_H
#define BERTH_CLI_SUBMIT_ORDER_H

#include "cli/command.h"
#include "inspect/slurm/cluster.h"
#include "launch/slurm/script.h"

/* Among an invocation's options: one of sbatch's that berth has no name for, as "--name=value". */
#define PASSED_OPTION "passed"
/* And one that stood after the script's name, where it could have been the script's. */
#define LATE_OPTION "late"

/* Takes sbatch's spellings too, and leaves the words after a script to the script. */
bool submit_parse(const struct command *command, strings words, struct invocation *invocation, struct error *error);
/* berth's name for one of sbatch's long options. Most are the same. */
const char *submit_own_name(const char *sbatch_name);

/* Where a wish comes from, the weakest first. */
enum weight {
    WEIGHT_DEFAULT,
    WEIGHT_SITE,
    WEIGHT_USER,
    WEIGHT_SBATCH_VARIABLE,
    WEIGHT_VARIABLE,
    WEIGHT_FLAG,
};

/* One of sbatch's long options, or one of berth's own from which others follow. */
struct job_wish {
    const char *name, *value; /* a NULL value for a switch */
    enum weight weight;
    const char *origin; /* the flag, the variable, or the file and line */
};
typedef LIST(struct job_wish) job_wishes;

/* The strongest wish of each name. With `flags_only`, for a script, no default or variable counts. */
bool wishes_read(const struct invocation *invocation, bool flags_only, job_wishes *wishes, struct error *error);
/* The strongest whose name fits one of the patterns, or NULL. It lasts until the list changes. */
const struct job_wish *wish_among(job_wishes wishes, const char *patterns);
const char *wish_value(job_wishes wishes, const char *name);
/* Unless there is a stronger one of that name. */
void wish_put(struct arena *arena, job_wishes *wishes, struct job_wish wish);
void wishes_drop(job_wishes *wishes, const char *patterns);
/* One node, where no wish names them. */
bool wishes_nodes(struct arena *arena, job_wishes wishes, struct spread *spread, struct error *error);

/* Turns berth's "own-gpus" and "gpu-type" into the options that the cluster takes, and fills in `spread->gpus`, which
 * comes in as the default. `cluster` may be NULL. `by_constraint` is set where SLURM will not count the GPUs. */
bool wishes_ask_for_gpus(const struct invocation *invocation, const struct cluster *cluster, job_wishes *wishes,
                         struct spread *spread, bool *by_constraint, strings *notes, struct error *error);

struct job_order {
    const char *path;         /* of the user's script, or NULL */
    struct job_script script; /* where there is none */
    const char *text;
    size_t length;
    strings options, arguments;
    environment variables; /* sbatch's, and so the job's */
    bool wants_no_gpu;
    strings notes; /* choices that the user should know of */
};

/* `cluster` may be NULL. A failure is one of usage. */
bool order_make(const struct invocation *invocation, const struct cluster *cluster, struct job_order *order,
                struct error *error);
/* Its part for a user's script, whose directives the flags override. */
bool order_script(const struct invocation *invocation, const struct cluster *cluster, job_wishes wishes,
                  struct job_order *order, struct error *error);
/* Refuses a command line that cannot mean what it says, and adds a note for one that may not. */
bool order_heed_slips(const struct invocation *invocation, job_wishes wishes, struct job_order *order,
                      struct error *error);

#endif
