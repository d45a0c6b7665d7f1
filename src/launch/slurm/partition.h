/* The profile of a partition's nodes, as `berth machine --partition` remembers it for each cluster. */
#ifndef BERTH_LAUNCH_SLURM_PARTITION_H
#define BERTH_LAUNCH_SLURM_PARTITION_H

#include "inspect/machine/machine.h"
#include "inspect/slurm/cluster.h"

/* NULL where none is remembered, or it cannot be read. It asks the controller nothing, and fits batch_job's `recall`.
 */
struct machine *partition_recall(const struct slurm *slurm, const struct cluster *cluster, const char *partition);

#endif
