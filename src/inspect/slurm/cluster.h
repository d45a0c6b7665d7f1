/* Plain facts about a SLURM cluster, from three questions to the controller and three to accounting. */
#ifndef BERTH_INSPECT_SLURM_CLUSTER_H
#define BERTH_INSPECT_SLURM_CLUSTER_H

#include "inspect/slurm/client.h"
#include "inspect/slurm/values.h"

struct cluster_node {
    const char *name;
    const char *state;     /* as SLURM has it: "MIXED", "IDLE+DRAIN" */
    const char *processor; /* "x86_64"; NULL until the node has been up */
    bool is_up;            /* it takes jobs: not down, drained, failing or in maintenance */
    int64_t cpus, cpus_used, threads_per_core;
    int64_t memory, memory_used; /* megabytes that jobs may have */
    gres_list gres, gres_used;
    strings features;
};

/* Here and below, a limit that is not set is SLURM_UNLIMITED, and a default that is not set is 0. */
struct partition {
    const char *name, *state; /* UP, DOWN, DRAIN or INACTIVE */
    bool is_default, is_hidden;
    bool gives_whole_nodes;
    bool adds_cpus; /* to what a job asks for: up to a socket, for its GPUs, or for its memory */
    int64_t max_minutes, default_minutes;
    int64_t min_nodes, max_nodes, max_cpus_per_node;
    int64_t max_memory_per_node, max_memory_per_cpu, default_memory_per_node, default_memory_per_cpu;
    const char *qos;                                                    /* whose limits hold in it, or NULL */
    strings allowed_accounts, denied_accounts, allowed_qos, denied_qos; /* an empty list allows all */
    LIST(const struct cluster_node *) nodes;
    bool has_unseen_nodes; /* that it names and the controller does not list, as with cloud nodes */
};

/* What one job may have under a QOS or an association. Resources are named "cpu", "mem" (megabytes), "node" and "gpu".
 */
struct job_limits {
    int64_t max_minutes;
    gres_list per_job, per_node, per_user, per_group, least_per_job;
};

struct qos {
    const char *name;
    strings flags;
    struct job_limits limits;
};

/* The user's right to an account. */
struct association {
    const char *account, *partition, *default_qos; /* the last two may be NULL */
    strings qos;
    struct job_limits limits;
};

struct cluster {
    const char *name, *version, *select_type; /* "22.05.8", "select/cons_tres" */
    int release;                              /* 2205; 0 where unknown */
    bool tracks_memory;
    bool rewrites_jobs; /* a submit plugin or a filter may change a request, so that little about it is certain */
    strings gres_types;
    int64_t max_array_size;
    LIST(struct partition) partitions;
    LIST(struct cluster_node) nodes;

    bool enforces_accounts, enforces_qos, enforces_limits;
    bool has_accounting;         /* it answered, and the two lists are filled in */
    const char *default_account; /* the user's, or NULL */
    LIST(struct qos) qos;
    LIST(struct association) associations;
};

/* NULL on failure. `end`, which may be NULL, then says of which kind. */
struct cluster *cluster_read(const struct slurm *slurm, enum slurm_end *end, struct error *error);
/* Adds the QOS and the user's associations, where the cluster enforces them. No answer is no error. */
void cluster_read_accounting(const struct slurm *slurm, struct cluster *cluster);

/* The partition of that name, or with NULL the default one. NULL where there is none. */
const struct partition *cluster_partition(const struct cluster *cluster, const char *name);
/* The GPUs of a node that is up which no job has, of this type or with NULL of any. */
int64_t node_free_gpus(const struct cluster_node *node, const char *type);
/* The types that the partition's GRES name. NULL stands for the whole cluster. */
strings cluster_gpu_types(struct arena *arena, const struct cluster *cluster, const struct partition *partition);

/* The compute capability of the card that a type or feature names, such as "nvidia_a100_3g.20gb"; or 0. */
int gpu_type_sm(struct arena *arena, const char *type);
bool feature_marks_gpus(struct arena *arena, const char *feature);

enum gpu_form {
    GPUS_NOWHERE,       /* no GRES and no feature speaks of a GPU */
    GPUS_BY_GRES,       /* --gres=gpu:N, which every select plugin takes */
    GPUS_BY_CONSTRAINT, /* the nodes count no GPUs, and a feature marks those that have some */
};
struct gpu_offer {
    enum gpu_form form;
    bool takes_gpus_options; /* --gpus, --gpus-per-node and --gpus-per-task work too */
    const char *type;        /* the cluster's own spelling of the type that was asked for, where a GRES has it */
    const char *feature;     /* for --constraint: the one that names that type where no GRES does, or else with
                              * GPUS_BY_CONSTRAINT the one that marks the GPU nodes; or NULL */
    const char *partition;   /* where none was named and the default has no such GPUs: the first that has; or NULL */
};
/* How to ask for GPUs in the partitions that `names` lists with commas. It and `type`, such as "A100", may be NULL. */
struct gpu_offer cluster_gpu_offer(struct arena *arena, const struct cluster *cluster, const char *names,
                                   const char *type);

#endif
