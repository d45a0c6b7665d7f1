/* How a command is spread over a job's nodes: who starts its processes, and what they must be told of each other. */
#ifndef BERTH_LAUNCH_SLURM_RANKS_H
#define BERTH_LAUNCH_SLURM_RANKS_H

#include "base/environment.h"

enum launcher_kind {
    LAUNCHER_NONE,
    /* One task on each node starts that node's processes. */
    LAUNCHER_TORCHRUN,
    LAUNCHER_ACCELERATE,
    /* mpirun and srun are started once, and start the job's tasks themselves. */
    LAUNCHER_OF_TASKS,
};

struct launcher {
    enum launcher_kind kind;
    const char *name;
    size_t first_flag;   /* the place in the command where its own flags start */
    variable_list flags; /* without dashes in front and with _ for -; a switch has the value "" */
};

/* Looks through `python -m`, `env`, `uv run` and the like. */
struct launcher launcher_of(struct arena *arena, strings command);
static inline bool launcher_wants_rendezvous(const struct launcher *launcher)
{
    return launcher->kind == LAUNCHER_TORCHRUN || launcher->kind == LAUNCHER_ACCELERATE;
}
/* The nodes that its flags name, and the processes on each of `nodes`; 0 where they name none. */
int launcher_nodes(const struct launcher *launcher);
int launcher_processes(const struct launcher *launcher, int nodes);

struct spread {
    int least_nodes, most_nodes;
    int gpus; /* on each node */
};

/* What to put at `first_flag`, as words of bash that read SLURM's variables, MASTER_ADDR and MASTER_PORT. It leaves
 * out what the user gave, and fails where that cannot work on these nodes. `variables` are the job's. */
bool launcher_rendezvous(struct arena *arena, const struct launcher *launcher, struct spread spread,
                         environment variables, strings *words, struct error *error);
/* Whether each task is itself a process of the group, and so needs RANKS_OF_TASK. */
bool launcher_wants_ranks(const struct launcher *launcher);

/* Bash for the batch script. Ports go by the job's number, and lie below those that the kernel hands out. */
#define RANKS_ADDRESS                                                                                      \
    "MASTER_ADDR=$(scontrol show node \"$SLURMD_NODENAME\" | sed -n 's/.*NodeAddr=\\([^ ]*\\).*/\\1/p')\n" \
    "export MASTER_ADDR=${MASTER_ADDR:-$HOSTNAME}\n"
#define RANKS_PORT                                                                            \
    "export MASTER_PORT=$((10000 + SLURM_JOB_ID % 19000))\n"                                  \
    "while grep -qs \":$(printf %04X \"$MASTER_PORT\") \" /proc/net/tcp /proc/net/tcp6; do\n" \
    "    MASTER_PORT=$((10000 + (MASTER_PORT + 7919) % 19000))\n"                             \
    "done\n"
/* And for each task. Nodes may have unequal numbers of tasks, so each counts its own. */
#define RANKS_OF_TASK                                                       \
    "IFS=, read -ra neighbours <<<\"$SLURM_GTIDS\"\n"                       \
    "export RANK=$SLURM_PROCID WORLD_SIZE=$SLURM_NTASKS\n"                  \
    "export LOCAL_RANK=$SLURM_LOCALID LOCAL_WORLD_SIZE=${#neighbours[@]}\n" \
    "export GROUP_RANK=$SLURM_NODEID NODE_RANK=$SLURM_NODEID\n"

#endif
