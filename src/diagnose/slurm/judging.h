/* One part of a job on its way through the rules about what it asks of the cluster. */
#ifndef BERTH_DIAGNOSE_SLURM_JUDGING_H
#define BERTH_DIAGNOSE_SLURM_JUDGING_H

#include "diagnose/slurm/fit.h"

typedef LIST(const struct partition *) partition_list;

struct judging {
    struct arena *arena;
    const struct batch_facts *facts;
    const struct cluster *cluster;
    struct batch_verdict *verdict;
    const struct batch_request *request;
    size_t part;

    partition_list partitions; /* that it may go to */
    /* Grows a directive at a time, each cut down to what fits, so that the mended lines fit together too. */
    struct demand demand;
    const char *doubt; /* about any limit; or NULL */
    /* Read from the directives, and yet to join the demand. */
    struct wanted {
        const struct directive *directive;
        int64_t amount;
        const char *before, *after; /* what stands round the amount in the value */
    } wanted[AMOUNT_COUNT];
    bool mentions_gpus;
};

const struct directive *judged_directive(const struct judging *judging, const char *name);
/* An error, unless the site's plugins may mend the request. */
struct finding *report_request(struct judging *judging, enum fault fault, const struct directive *directive);
/* NULL where some partition can take the demand, and otherwise the first one's obstacle. */
const char *judging_obstacle(const struct judging *judging, const struct demand *demand);

/* names.c: whether the partitions, account, QOS, features and nodes exist. Each fills in its part of `judging`. */
void judge_partitions(struct judging *judging);
void judge_account(struct judging *judging);
void judge_constraint(struct judging *judging);
void judge_hosts(struct judging *judging);
/* no_gpus.c */
void judge_lack_of_gpus(struct judging *judging);
/* gpus.c */
void judge_gpu_options(struct judging *judging);
/* How the job's partitions give out GPUs of this type, or with NULL of any. */
struct gpu_offer judging_offer(const struct judging *judging, const char *type);
/* What the value asks for. `option` is "gres", or one of those whose names start with "gpus". */
gres_list gres_of_option(struct arena *arena, const char *option, const char *value);
/* The value with `type` in place of the GPU type `old`. NULL leaves the type out. */
const char *with_gpu_type(struct arena *arena, const char *option, const char *value, const char *old,
                          const char *type);

#endif
