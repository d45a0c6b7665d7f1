/* Whether a partition could ever take a request. Every need is a lower bound and every capacity an upper one, so a
 * request that does not fit here cannot be met; one that does may still be refused. */
#ifndef BERTH_DIAGNOSE_SLURM_FIT_H
#define BERTH_DIAGNOSE_SLURM_FIT_H

#include "base/map.h"
#include "diagnose/slurm/rules.h"

enum amount {
    AMOUNT_MINUTES,
    AMOUNT_NODES,
    AMOUNT_GPUS_PER_NODE,
    AMOUNT_GPUS_PER_TASK,
    AMOUNT_GPUS,
    AMOUNT_CPUS_PER_NODE,
    AMOUNT_CPUS_PER_TASK,
    AMOUNT_CPUS_PER_GPU,
    AMOUNT_TASKS_PER_NODE,
    AMOUNT_TASKS,
    AMOUNT_MEMORY,
    AMOUNT_MEMORY_PER_CPU,
    AMOUNT_MEMORY_PER_GPU,
    AMOUNT_COUNT,
};

/* Zero asks for nothing. */
struct demand {
    int64_t amounts[AMOUNT_COUNT];
    int64_t most_nodes;
    const char *gpu_type, *constraint;
    gres_list other_gres;
    strings named_nodes;
    struct map excluded_nodes;
    bool overcommits;
    bool needs_nodes_up;
    const struct qos *qos;
    const struct association *association;
};

/* NULL where it fits, and otherwise the limit that it is over. `usable`, if given, gains the nodes that would do. */
const char *fit_obstacle(const struct batch_facts *facts, const struct partition *partition,
                         const struct demand *demand, node_list *usable);
/* The same for the limits of partitions, QOS and accounts alone. It lowers `most_nodes` to theirs. */
const char *limits_obstacle(const struct batch_facts *facts, const struct partition *partition,
                            const struct demand *demand, int64_t *most_nodes);
/* The least of "gpu", "cpu", "mem" or "node" that the job takes, in all or on its fullest node. */
int64_t demand_least(const struct demand *demand, const char *resource, bool on_one_node);
/* The limits that hold, the strongest first, each with its owner in words. */
struct named_limits {
    const char *owner;
    const struct job_limits *limits;
};
size_t limits_in_force(const struct batch_facts *facts, const struct partition *partition, const struct demand *demand,
                       struct named_limits found[3]);
const struct qos *qos_named(const struct cluster *cluster, const char *name);
/* The features that a constraint names. */
strings constraint_features(struct arena *arena, const char *constraint);

#endif
