/* What a follower knows of its job's tasks, and how an answer changes that. */
#ifndef BERTH_LAUNCH_SLURM_FOLLOW_CHANGES_H
#define BERTH_LAUNCH_SLURM_FOLLOW_CHANGES_H

#include "launch/slurm/follow.h"

PRINTF(2, 3) void follower_report(const struct follower *follower, const char *format, ...);
void follower_show_logs(const struct follower *follower, const struct followed *followed, bool is_last);
/* `tasks` is what squeue listed under `filters`. `slurm` lends its arena for this answer alone. */
void follower_take_answer(struct follower *follower, const struct slurm *slurm, strings filters, task_list tasks);

#endif
