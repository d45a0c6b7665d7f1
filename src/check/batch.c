/* Gathers the facts about a batch script, and has them judged. */
#include "check/batch.h"

struct batch_check batch_check(const struct slurm *slurm, struct cluster *cluster, const struct batch_job *job)
{
    struct batch_check check = {.report = {.arena = slurm->arena}};
    check.script = batch_script_read(slurm->arena, job->text, job->length, job->options, slurm->variables,
                                     cluster ? cluster->release : 0);
    return check;
}
