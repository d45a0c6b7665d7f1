/* The #PBS and #BSUB lines that sbatch also reads. */
#ifndef BERTH_INSPECT_SLURM_FOREIGN_H
#define BERTH_INSPECT_SLURM_FOREIGN_H

#include "inspect/slurm/script.h"

/* Adds those that the check judges, as the options that sbatch turns them into. */
void foreign_directives_add(struct arena *arena, struct batch_script *script, struct batch_request *request);

#endif
