/* The loop that asks the controller ever more seldom, and looks at the logs often. */
#include "launch/slurm/follow.h"

#include "base/clock.h"
#include "launch/slurm/follow_changes.h"

#include <signal.h>

/* All in seconds. Between questions it waits a third of the time that it has followed, within these bounds. */
#define SHORTEST_PAUSE 0.25
#define LONGEST_PAUSE 15.0
#define LOG_PAUSE 0.1
#define PAUSE_PER_LOG 0.01
#define LOG_DELAY 2.0 /* for which a log may stay unseen on a shared file system */
#define ANSWER_LIMIT 10.0

#define MOST_REFUSALS 4

static volatile sig_atomic_t interruption;

static void note_interruption(int number)
{
    interruption = number;
}

struct follower *follower_new(const struct slurm *slurm, const struct batch_request *request)
{
    struct follower *follower = NEW(slurm->arena, struct follower);
    follower->slurm = *slurm;
    follower->logs = logs_before(slurm->arena, request);
    return follower;
}

static bool ask(struct follower *follower, struct error *error)
{
    struct arena scratch = {0};
    struct slurm slurm = {&scratch, follower->slurm.variables, ANSWER_LIMIT, &interruption};
    strings filters = {0}, every_task = {0};
    PUSH(&scratch, filters, text_format(&scratch, "--jobs=%s", follower->job));
    if (follower->cluster)
        PUSH(&scratch, filters, text_format(&scratch, "--clusters=%s", follower->cluster));
    strings_append(&scratch, &every_task, filters);
    strings_append(&scratch, &every_task, SLURM_WORDS("--states=all", "--array"));
    task_list tasks;
    enum slurm_end end = tasks_queued(&slurm, every_task, &tasks, error);
    bool is_away = end == SLURM_UNREACHABLE || end == SLURM_SILENT;
    if (is_away && !follower->is_cut_off && !interruption)
        follower_report(follower, "%s. Job %s is not harmed by that, and berth goes on waiting", error->message,
                        follower->job);
    if (end == SLURM_ANSWERED && follower->is_cut_off)
        follower_report(follower, "the SLURM controller answers again");
    follower->is_cut_off = is_away || (follower->is_cut_off && end != SLURM_ANSWERED);
    follower->refusals = is_away || end == SLURM_ANSWERED ? 0 : follower->refusals + 1;
    if (end == SLURM_ANSWERED)
        follower_take_answer(follower, &slurm, filters, tasks);
    arena_free(&scratch);
    return follower->refusals < MOST_REFUSALS;
}

static bool has_ended(const struct follower *follower)
{
    EACH (followed, follower->tasks)
        if (!(*followed)->ending.outcome)
            return false;
    return follower->tasks.count;
}

static void watch_logs(const struct follower *follower, double seconds)
{
    for (double until = clock_seconds() + seconds, now; (now = clock_seconds()) < until && !interruption;) {
        double pause = LOG_PAUSE;
        EACH (followed, follower->tasks) {
            if ((*followed)->is_active) {
                follower_show_logs(follower, *followed, false);
                pause += PAUSE_PER_LOG;
            }
        }
        if (!interruption)
            clock_sleep(pause < until - now ? pause : until - now);
    }
}

/* Returns a log that should be there and is not, or NULL. */
static const struct log *show_last_lines(const struct follower *follower)
{
    const struct log *missing = NULL;
    EACH (followed, follower->tasks) {
        follower_show_logs(follower, *followed, true);
        const struct log *log = (*followed)->logs[LOG_OUTPUT];
        if ((*followed)->runs && log && !log->was_found && !text_is((*followed)->ending.outcome, "not-started"))
            missing = log;
    }
    return missing;
}

static void conclude(struct follower *follower)
{
    const struct log *missing;
    for (double until = clock_seconds() + LOG_DELAY;
         (missing = show_last_lines(follower)) && clock_seconds() < until && !interruption;)
        clock_sleep(LOG_PAUSE);
    if (missing)
        follower_report(follower, "the log %s cannot be read here; it may lie on the node's own disk", missing->path);
    const struct followed *first = follower->tasks.items[0];
    size_t failed = 0, count = follower->tasks.count;
    EACH (followed, follower->tasks)
        if ((*followed)->ending.exit_code && !failed++)
            first = *followed;
    follower->ending = first->ending;
    if (!task_index(&first->task))
        return;
    follower->ending.words =
        failed ? text_format(follower->slurm.arena, "ended, and %zu of its %zu task%s did not succeed: task %s %s",
                             failed, count, plural(count), task_index(&first->task), first->ending.words)
               : text_format(follower->slurm.arena, "finished its %zu task%s", count, plural(count));
}

bool follower_run(struct follower *follower, const char *job, const char *cluster, struct error *error)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    struct sigaction before[COUNT(signals)];
    follower->job = job;
    follower->cluster = cluster;
    interruption = 0;
    for (size_t i = 0; i < COUNT(signals); i++)
        if (sigaction(signals[i], NULL, &before[i]) == 0 && before[i].sa_handler != SIG_IGN)
            sigaction(signals[i], &(struct sigaction){.sa_handler = note_interruption, .sa_flags = SA_RESTART}, NULL);
    for (double start = clock_seconds(); !interruption && ask(follower, error) && !has_ended(follower);) {
        double pause = (clock_seconds() - start) / 3;
        watch_logs(follower, pause < SHORTEST_PAUSE ? SHORTEST_PAUSE : pause > LONGEST_PAUSE ? LONGEST_PAUSE : pause);
    }
    if (has_ended(follower))
        conclude(follower);
    for (size_t i = 0; i < COUNT(signals); i++)
        sigaction(signals[i], &before[i], NULL);
    follower->signal = interruption;
    return follower->ending.outcome || (interruption && fail(error, "stopped following job %s", job));
}
