/* A batch script as sbatch reads it, and the request that it makes with the variables and the command line. */
#ifndef BERTH_INSPECT_SLURM_SCRIPT_H
#define BERTH_INSPECT_SLURM_SCRIPT_H

#include "base/encoding.h"
#include "inspect/slurm/options.h"

/* A word of a directive, without its quotes. */
struct directive_word {
    const char *text;
    int line;          /* from 1 */
    size_t start, end; /* in that line, with its quotes */
};
typedef LIST(struct directive_word) directive_words;
/* Adds the words of line `number`, from a place in it on. Returns whether its quotes are closed. */
bool directive_words_of(struct arena *arena, const char *line, size_t from, int number, directive_words *words);

/* An option, from wherever it came. */
struct directive {
    const struct sbatch_option *option; /* NULL for some mistakes */
    const char *value;                  /* NULL where none was given */
    enum sbatch_mistake mistake;
    const char *written; /* as it was given: "-t 20", "SBATCH_TIMELIMIT=20" */
    int line;            /* from 1; 0 for a variable or the command line */
    size_t start, end;   /* in that line */
    int value_line;      /* a later line whose first word it took as its value, or 0 */
    bool is_variable;
    bool is_foreign; /* from a #PBS or #BSUB line */
};

/* A job, or one part of a heterogeneous one. */
struct batch_request {
    LIST(struct directive) directives; /* the weakest first: the script's, the variables, the command line */
};

struct batch_script {
    const char *text;
    size_t length;
    strings lines;                    /* without their line feeds */
    int first_command;                /* the line at which sbatch stops reading directives, or 0 */
    int last_directive;               /* that it reads, or 0 */
    int open_quote;                   /* a directive's line whose quote is never closed, or 0 */
    LIST(int) separators;             /* the lines that say "hetjob" */
    bool has_foreign_directives;      /* which may ask for more than `parts` shows */
    LIST(struct batch_request) parts; /* at least one */
};

#define LARGEST_BATCH_SCRIPT ((size_t)16 << 20) /* SLURM's own limit is 4 MB, unless a site raises it */
/* Whether a user's script has few enough lines, words and directives to be read. */
bool batch_script_is_within_limits(const char *name, const char *text, struct error *error);

/* `options` are the words that sbatch gets before the script's name. `release` is the cluster's, or 0. Any bytes will
 * do for `text`, which has a NUL after them. */
struct batch_script *batch_script_read(struct arena *arena, const char *text, size_t length, strings options,
                                       environment variables, int release);
/* The one that holds for the option of this long name, or NULL. */
const struct directive *batch_directive(const struct batch_request *request, const char *name);
/* Its value: NULL where it is not given, and "" where it has none. */
const char *batch_value(const struct batch_request *request, const char *name);

/* What a log's name may hold. Whatever is NULL is not known yet, and stays as it was written. */
struct log_names {
    const char *job, *name, *user, *array_job, *array_task, *node;
};
/* Fills in %j, %x, %u, %A, %a, %N and the rest as the batch step does. */
const char *batch_log_path(struct arena *arena, const char *pattern, const struct log_names *names);

#endif
