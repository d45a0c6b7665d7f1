/* Reads the QOS and the user's associations from sacctmgr. */
#include "inspect/slurm/cluster.h"

#include <pwd.h>
#include <unistd.h>

/* A slow database must not hold up a check that can do without it. */
#define ACCOUNTING_TIME_LIMIT 2.0

/* The first four fields of each answer are the limits that both have. */
#define COMMON_FIELDS "format=MaxWall,MaxTRES,MaxTRESPerNode,GrpTRES,"
#define FIELD_COUNT 8

static struct job_limits read_limits(struct arena *arena, strings fields)
{
    struct job_limits limits = {.per_job = slurm_gres(arena, fields.items[1]),
                                .per_node = slurm_gres(arena, fields.items[2]),
                                .per_group = slurm_gres(arena, fields.items[3])};
    if (!slurm_minutes(fields.items[0], &limits.max_minutes))
        limits.max_minutes = SLURM_UNLIMITED;
    return limits;
}

void cluster_read_accounting(const struct slurm *slurm, struct cluster *cluster)
{
    struct arena *arena = slurm->arena;
    const struct passwd *user = cluster->enforces_accounts && !cluster->has_accounting ? getpwuid(getuid()) : NULL;
    if (!user || !cluster->name)
        return;
    struct slurm_call calls[] = {
        {SLURM_WORDS("sacctmgr", "--noheader", "--parsable2", "show", "qos",
                     (COMMON_FIELDS "Name,Flags,MaxTRESPerUser,MinTRES")),
         .time_limit = ACCOUNTING_TIME_LIMIT},
        {SLURM_WORDS("sacctmgr", "--noheader", "--parsable2", "show", "associations",
                     text_format(arena, "users=%s", user->pw_name), text_format(arena, "clusters=%s", cluster->name),
                     (COMMON_FIELDS "Account,Partition,DefaultQOS,QOS")),
         .time_limit = ACCOUNTING_TIME_LIMIT},
        {SLURM_WORDS("sacctmgr", "--noheader", "--parsable2", "show", "user",
                     text_format(arena, "names=%s", user->pw_name), "format=DefaultAccount"),
         .time_limit = ACCOUNTING_TIME_LIMIT},
    };
    slurm_run_all(slurm, calls, COUNT(calls));
    if (calls[0].end != SLURM_ANSWERED || calls[1].end != SLURM_ANSWERED)
        return;
    cluster->has_accounting = true;
    if (calls[2].end == SLURM_ANSWERED)
        cluster->default_account = text_or(text_trim(arena, calls[2].output), NULL);
    strings lines = text_words(arena, calls[0].output, "\n");
    EACH (line, lines) {
        strings fields = text_split(arena, *line, "|");
        if (fields.count != FIELD_COUNT)
            continue;
        struct qos qos = {fields.items[4], text_words(arena, fields.items[5], ","), read_limits(arena, fields)};
        qos.limits.per_user = slurm_gres(arena, fields.items[6]);
        qos.limits.least_per_job = slurm_gres(arena, fields.items[7]);
        PUSH(arena, cluster->qos, qos);
    }
    lines = text_words(arena, calls[1].output, "\n");
    EACH (line, lines) {
        strings fields = text_split(arena, *line, "|");
        if (fields.count == FIELD_COUNT)
            PUSH(arena, cluster->associations,
                 {fields.items[4], text_or(fields.items[5], NULL), text_or(fields.items[6], NULL),
                  text_words(arena, fields.items[7], ","), read_limits(arena, fields)});
    }
}
