/* sbatch's options, and a list of words read as sbatch reads its command line. */
#ifndef BERTH_INSPECT_SLURM_OPTIONS_H
#define BERTH_INSPECT_SLURM_OPTIONS_H

#include "base/environment.h"

enum sbatch_value {
    SBATCH_SWITCH,
    SBATCH_OPTIONAL, /* only after "=", or joined to the letter */
    /* The rest must have a value. */
    SBATCH_TEXT,
    SBATCH_COUNT,
    SBATCH_TIME,
    SBATCH_SIZE,
};

struct sbatch_option {
    const char *name; /* the long one, without dashes */
    char letter;      /* or 0 */
    enum sbatch_value value;
    const char *variable; /* that sets it, or NULL */
    int since, until;     /* the first release that has it and the first that has not, as 2205; or 0 */
};
/* Those of every release from 17.02 on. It ends with a NULL name. */
extern const struct sbatch_option sbatch_options[];

/* By its whole name, or by a beginning that only one option of this release has; 0 is any release. Otherwise NULL. */
const struct sbatch_option *sbatch_option_named(const char *name, int release);
const struct sbatch_option *sbatch_option_lettered(char letter);

enum sbatch_mistake {
    SBATCH_FINE,
    SBATCH_UNKNOWN,
    SBATCH_AMBIGUOUS,
    SBATCH_LACKS_VALUE,
    SBATCH_TAKES_NO_VALUE,
    SBATCH_STRAY, /* a word that is no option */
};

/* One option as it was given, or a word that should have been one. */
struct sbatch_argument {
    const struct sbatch_option *option; /* NULL where it is unknown, ambiguous or stray */
    const char *value;                  /* NULL where none was given */
    enum sbatch_mistake mistake;
    size_t first, count; /* the words that it takes up */
};
typedef LIST(struct sbatch_argument) sbatch_arguments;

/* Reads on after a mistake. */
sbatch_arguments sbatch_arguments_of(struct arena *arena, strings words, int release);

#endif
