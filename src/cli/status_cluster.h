/* The SLURM cluster's part of `berth status`. */
#ifndef BERTH_CLI_STATUS_CLUSTER_H
#define BERTH_CLI_STATUS_CLUSTER_H

#include "cli/command.h"

#define CLUSTER_OPTION                                                                            \
    {                                                                                             \
        "cluster", NULL, "show SLURM's partitions and your jobs, as on a login node without GPUs" \
    }

/* The document's "cluster", or NULL where SLURM was not asked or is not there. It lasts until the next call, and is
 * given again if that comes within seconds. */
json_t *status_cluster(const struct invocation *invocation, bool has_gpus);
/* Adds it to the document. */
void status_add_cluster(const struct invocation *invocation, json_t *document, json_t *cluster);
/* Prints it as text, after the machine's own cards. */
void status_say_cluster(const struct invocation *invocation, struct output *output, const json_t *cluster);
/* Tells of a cluster that did not answer. Returns false where that is a failure of the command. */
bool status_cluster_is_ok(const struct invocation *invocation, struct output *output, const json_t *cluster);

#endif
