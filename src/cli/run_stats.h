/* What `run` does for --stats, --stats-json and --trace. None of it can change the job's exit status.
 *
 * That is why the summary is made in a child.
 */
#ifndef BERTH_CLI_RUN_STATS_H
#define BERTH_CLI_RUN_STATS_H

#include "cli/command.h"
#include "launch/decision.h"
#include "launch/supervisor.h"

/* --stats, --stats-top and --stats-detail are settings. */
#define STATS_OPTIONS                                                                   \
    {"stats-json", "FILE", "write the job's statistics to this file; implies --stats"}, \
    {                                                                                   \
        "trace", "FILE", "write a timeline for Perfetto to this file; implies --stats"  \
    }

struct run_stats;

/* Refuses a path that cannot be written, and changes no file. Leaves NULL where no statistics are asked for, which
 * the other calls take. */
bool run_stats_prepare(const struct invocation *invocation, struct run_stats **stats, struct error *error);
/* Once the job is sure to start: returns its variables, with those that make it keep records. */
environment run_stats_begin(struct run_stats *stats, const struct check *check, const struct decision *decision,
                            environment variables);
/* Prints the summary and writes the files. For a job that did not start it only clears up. */
void run_stats_end(struct run_stats *stats, const struct job_end *end);

#endif
