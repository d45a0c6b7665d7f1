/* SLURM's reasons and states, in plain words. */
#include "launch/slurm/follow_tasks.h"
#include "launch/slurm/requeue.h"

#include <signal.h>

/* SLURM reports these as signals. */
#define NOT_LAUNCHED 53
#define OUT_OF_MEMORY 125

/* The first that fits counts. */
static const struct reason {
    const char *patterns, *words;
    bool is_lasting;
} reasons[] = {
    {"Resources Nodes?required*", "the GPUs, CPUs or memory that it needs are in use or out of service"},
    {"Priority", "other jobs are ahead of it"},
    {"Dependency", "a job that it depends on has not got that far"},
    {"DependencyNeverSatisfied", "a job that it depends on did not end as was required", true},
    {"BeginTime", "its earliest start has not come"},
    {"JobHeldUser job?requeued?in?held*", "it is held, until `scontrol release` lets it go"},
    {"JobHeldAdmin", "an administrator holds it"},
    {"JobHoldMaxRequeue *requeued?held*", "SLURM could not start it, and holds it until `scontrol release` lets it go"},
    {"JobArrayTaskLimit", "as many of its tasks run as the array allows"},
    {"ReqNodeNotAvail*maintenance*", "its time limit reaches into a maintenance; a shorter one may start it sooner"},
    {"ReqNodeNotAvail* NodeDown", "nodes that it needs are down, drained or reserved"},
    {"ReservationDeleted Reservation?*?was?deleted", "its reservation has ended", true},
    {"Reservation*", "its reservation is not available"},
    {"Licenses", "the licences that it needs are in use"},
    {"Cleaning Prolog", "its nodes are being made ready"},
    {"PartitionDown PartitionInactive", "its partition starts no jobs at present"},
    {"PartitionTimeLimit", "it asks for more time than its partition allows", true},
    {"PartitionNodeLimit", "it asks for a number of nodes that its partition does not allow or have up", true},
    {"PartitionConfig MaxMemPerLimit", "it asks for more than its partition allows", true},
    {"BadConstraints", "no node has what it asks for", true},
    {"InvalidAccount AccountNotAllowed", "its account may not be used there", true},
    {"InvalidQOS QOSNotAllowed", "its QOS may not be used there", true},
    {"*MaxWall*", "it asks for more time than your account or its QOS allows", true},
    {"*Minutes* *GrpWall* QOSUsageThreshold", "your account or its QOS has too little of its allowance left"},
    {"*Max*PerJob* *Max*PerNode*", "it asks for more than your account or its QOS allows one job", true},
    {"QOSMin*", "it asks for less than its QOS requires", true},
    {"*PerUser* AssocMaxJobs*", "you have as much running as you may"},
    {"*Grp* *PerAccount* QOS*Limit Association*Limit", "your account or its QOS has as much running as it may"},
};

static const struct reason *reason_named(const char *name)
{
    for (size_t i = 0; i < COUNT(reasons); i++)
        if (text_matches(name, reasons[i].patterns))
            return &reasons[i];
    return NULL;
}

const char *reason_in_words(struct arena *arena, const char *reason)
{
    if (!*reason || text_is(reason, "None"))
        return NULL;
    const struct reason *known = reason_named(reason);
    return known ? text_format(arena, "%s (%s)", known->words, reason)
                 : text_format(arena, "SLURM's reason is %s", reason);
}

bool reason_is_lasting(const char *reason)
{
    const struct reason *known = reason_named(reason);
    return known && known->is_lasting;
}

/* A step that ran out of memory leaves its job FAILED, and a job that SLURM has forgotten has no state at all. */
static const char *state_in_log(struct arena *arena, const struct task *task, const char *log)
{
    static const struct {
        const char *states, *patterns, *meaning;
    } clues[] = {
        {"FAILED CANCELLED " FORGOTTEN,
         "*error:?Detected?*?oom[-_]kill?event* srun:?error:*:?Out?Of?Memory *error:*?exceeded?memory?limit?(* "
         "*error:?Exceeded?job?memory?limit*",
         "OUT_OF_MEMORY"},
        {FORGOTTEN, "*error:*?JOB?*?CANCELLED?AT?*?DUE?TO?TIME?LIMIT*", "TIMEOUT"},
        {FORGOTTEN, "*error:*?JOB?*?CANCELLED?AT?*?DUE?TO?NODE?FAILURE*", "NODE_FAIL"},
        {FORGOTTEN, "*error:*?JOB?*?CANCELLED?AT?*[0-9]?[*][*][*]", "CANCELLED"},
    };
    strings lines = text_words(arena, log, "\r\n");
    for (size_t i = 0; i < COUNT(clues); i++)
        EACH (line, lines)
            if (text_matches(task->state, clues[i].states) && text_matches(*line, clues[i].patterns))
                return clues[i].meaning;
    if (text_matches(task->state, "FAILED " FORGOTTEN) && text_has(log, REQUEUE_LAST_WORDS))
        return "TIMEOUT";
    return text_is(task->state, "FAILED") && task->signal == OUT_OF_MEMORY ? "OUT_OF_MEMORY" : task->state;
}

static struct ending failure(struct arena *arena, const struct task *task)
{
    if (task->signal == NOT_LAUNCHED)
        return (struct ending){"not-started", "could not be started; most often its log cannot be written on the node",
                               1};
    if (task->signal)
        return (struct ending){
            "failed", text_format(arena, "was killed by signal %d (%s)", task->signal, strsignal(task->signal)),
            128 + task->signal};
    if (task->exit_code)
        return (struct ending){"failed", text_format(arena, "failed with exit code %d", task->exit_code),
                               task->exit_code};
    return (struct ending){"failed", "failed, and SLURM has no exit code for it", 1};
}

struct ending task_ending(struct arena *arena, const struct task *task, const char *log)
{
    static const struct {
        const char *states;
        struct ending ending;
    } endings[] = {
        {"COMPLETED", {"completed", "finished", 0}},
        {"TIMEOUT", {"timeout", "reached its time limit", 124}},
        {"DEADLINE", {"timeout", "could not end before its deadline", 124}},
        {"OUT_OF_MEMORY",
         {"out-of-memory", "was killed for using more of the node's memory than it asked for (--mem)", 128 + SIGKILL}},
        {"CANCELLED", {"cancelled", "was cancelled", 128 + SIGTERM}},
        {"PREEMPTED", {"preempted", "was ended to make room for a job of higher priority", 128 + SIGTERM}},
        {"NODE_FAIL BOOT_FAIL", {"node-lost", "was lost with a node that failed", 1}},
        {FORGOTTEN, {"unknown", "has ended, and SLURM no longer knows how", 1}},
    };
    const char *state = state_in_log(arena, task, log);
    struct ending ending = failure(arena, task);
    for (size_t i = 0; i < COUNT(endings); i++)
        if (text_matches(state, endings[i].states))
            ending = endings[i].ending;
    if (text_is(state, "TIMEOUT") && *task->time_limit)
        ending.words = text_format(arena, "%s of %s", ending.words, task->time_limit);
    if (text_is(ending.outcome, "node-lost") && *task->nodes)
        ending.words = text_format(arena, "%s; it had %s", ending.words, task->nodes);
    if (text_is(state, "COMPLETED") && *task->time_used)
        ending.words = text_format(arena, "%s after %s", ending.words, task->time_used);
    return ending;
}
