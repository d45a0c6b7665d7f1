/* The profile of a partition's nodes, as `berth machine --partition` remembers it for each cluster.
 *
 * It is what `berth machine` printed on one node, with a member "partition" of its own format, in
 * $XDG_DATA_HOME/berth/partitions/CLUSTER/PARTITION.json. The job writes it there itself, so nobody need wait for it.
 */
#ifndef BERTH_LAUNCH_SLURM_PARTITION_H
#define BERTH_LAUNCH_SLURM_PARTITION_H

#include "inspect/machine/machine.h"
#include "inspect/slurm/cluster.h"

#define PARTITION_FORMAT 1
#define PARTITION_JOB_NAME "berth-machine"

struct remembered {
    const char *path, *node;
    int64_t fetched; /* seconds since 1970 */
    strings kinds;   /* of the nodes, as they were then */
};

/* From SLURM's configuration file where that can be read, and otherwise from the controller. NULL on failure. */
const char *partition_cluster_name(const struct slurm *slurm, struct error *error);
/* It need not exist. NULL where there is no home. */
const char *partition_path(const struct slurm *slurm, const char *cluster, const char *partition, struct error *error);
bool partition_read(struct arena *arena, const char *path, struct remembered *remembered, struct error *error);
/* NULL where none is remembered, it cannot be read, or the nodes have GPUs of several types, for which one node cannot
 * answer. It asks the controller nothing, and fits batch_job's `recall`. */
struct machine *partition_recall(const struct slurm *slurm, const struct cluster *cluster, const char *partition);

/* A line for each kind of node that has GPUs: "n1 and 3 more (gpu:a100)". */
strings partition_kinds(struct arena *arena, const struct partition *partition);

/* The job that fetches a profile. Any of the wishes may be NULL. */
struct fetch {
    const struct cluster *cluster;
    const struct partition *partition;
    const char *path;
    const char *berth, *spare; /* the second, which may be NULL, is for a node that lacks the first */
    const char *account, *qos, *constraint, *gpu_type, *gpu_request, *probe_timeout;
};
/* NULL where the partition has no GPU of that type. */
const char *partition_script(struct arena *arena, const struct fetch *fetch, struct error *error);

#endif
