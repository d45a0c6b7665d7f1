/* Checks a batch script against the cluster, the file system and the nodes' GPUs. It queues and changes nothing. */
#ifndef BERTH_CHECK_BATCH_H
#define BERTH_CHECK_BATCH_H

#include "diagnose/report.h"
#include "inspect/machine/machine.h"
#include "inspect/slurm/body.h"
#include "inspect/slurm/cluster.h"
#include "inspect/slurm/script.h"

struct batch_job {
    const char *name; /* of the script, as findings and their commands call it; NULL for one that berth wrote */
    const char *text; /* its bytes as they are, with a NUL after them */
    size_t length;
    const char *outline; /* for one that berth wrote: what is followed in place of its commands, line for line */
    strings options;     /* what sbatch gets before the script's name */
    strings arguments;   /* and after it */

    /* What the nodes are like: from --machine, or --driver and --gpu. With NULL, `recall` is asked for the job's
     * partition, and failing that the GPU's type is taken from the GRES. */
    struct machine *machine;
    struct machine *(*recall)(const struct slurm *slurm, const struct cluster *cluster, const char *partition);
    const struct body_tools *tools; /* &batch_tools, of provision/use/batch_tools.h */
    /* Also asks `sbatch --test-only`, which knows the site's own rules. For a job that will not be sent anyway. */
    bool asks_sbatch;
};

struct batch_check {
    const struct batch_script *script;
    /* Sorted. A finding about a line has its `place`, which say_findings and findings_json show. */
    struct report report;
    const struct machine *machine; /* that the programs were checked for, or NULL */
    strings unchecked;             /* what berth could not see into, a sentence each */
    strings secrets;               /* met on the way: add them to the output's */
};

/* `cluster` is cluster_read's, and gains its accounting here. With NULL, all that needs no cluster is checked. */
struct batch_check batch_check(const struct slurm *slurm, struct cluster *cluster, const struct batch_job *job);

/* Adds, as an error, why there was no cluster to check against. */
void batch_check_lacks_cluster(struct batch_check *check, const char *trouble);

#endif
