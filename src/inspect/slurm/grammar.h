/* Asks the shell whether it can read a script. With -n it runs none of it. */
#ifndef BERTH_INSPECT_SLURM_GRAMMAR_H
#define BERTH_INSPECT_SLURM_GRAMMAR_H

#include "inspect/slurm/script.h"

struct grammar_fault {
    const char *words; /* the shell's; NULL where it has no complaint, or was not asked */
    int line;
    bool is_fatal;
};

/* Only the system's bash, sh and dash are asked. `interpreter` may be NULL. */
struct grammar_fault grammar_read(struct arena *arena, const struct batch_script *script, const char *interpreter);

#endif
