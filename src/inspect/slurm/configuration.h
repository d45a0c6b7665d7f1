/* What this machine's own files tell of a cluster, with no question to its controller. */
#ifndef BERTH_INSPECT_SLURM_CONFIGURATION_H
#define BERTH_INSPECT_SLURM_CONFIGURATION_H

#include "inspect/slurm/client.h"

/* Whether SLURM's commands are here, with a configuration or a running munged. */
bool slurm_seems_configured(const struct slurm *slurm);
/* The cluster's name, or NULL where it is not certain from the files. */
const char *slurm_configured_name(const struct slurm *slurm);

#endif
