/* Where a job's logs go. SLURM opens them before the script starts, so their folders must be there beforehand. */
#ifndef BERTH_CLI_SUBMIT_LOGS_H
#define BERTH_CLI_SUBMIT_LOGS_H

#include "inspect/slurm/client.h"
#include "inspect/slurm/script.h"

/* Absolute. What is not known yet, such as an array's %a, stays as it was written. `job` may be NULL. */
const char *logs_path(const struct slurm *slurm, const struct batch_request *request, const char *name,
                      const char *job);
/* Those that are missing; none unless every log can be written once they are made. */
strings logs_folders_to_make(const struct slurm *slurm, const struct batch_request *request);
bool logs_make_folders(struct arena *arena, strings folders, struct error *error);

#endif
