/* The loop that asks the controller ever more seldom, and looks at the logs often. */
#include "launch/slurm/follow.h"

#include "base/clock.h"
#include "base/units.h"

#include <signal.h>
#include <stdlib.h>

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

PRINTF(2, 3) static void report(const struct follower *follower, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    follower->tell(follower->logs.listener, text_vformat(follower->slurm.arena, format, arguments));
    va_end(arguments);
}

/* An answer's memory is given back, and following may go on for weeks: so only what has changed is copied. */
static void keep(struct arena *arena, struct task *kept, const struct task *fresh)
{
    const char **texts[] = {&kept->id,    &kept->number, &kept->state, &kept->reason, &kept->first_node,
                            &kept->nodes, &kept->name,   &kept->user,  &kept->folder, &kept->time_limit};
    for (size_t i = 0; i < COUNT(texts); i++) {
        const char *text = *(const char *const *)((const char *)fresh + ((char *)texts[i] - (char *)kept));
        if (!text_is(*texts[i], text))
            *texts[i] = text_copy(arena, text);
    }
    kept->time_used = task_has_ended(fresh) ? text_copy(arena, fresh->time_used) : "";
    kept->exit_code = fresh->exit_code;
    kept->signal = fresh->signal;
    kept->restarts = fresh->restarts;
    kept->start = fresh->start;
}

static void find_logs(struct follower *follower, struct followed *followed)
{
    for (int stream = 0; stream < LOG_STREAMS; stream++) {
        struct log *log = log_of(&follower->logs, &followed->task, stream);
        followed->logs[stream] = log ? log : followed->logs[stream];
    }
}

static void show_logs(const struct follower *follower, const struct followed *followed, bool is_last)
{
    for (int stream = 0; stream < LOG_STREAMS; stream++)
        if (followed->logs[stream])
            log_show(&follower->logs, followed->logs[stream], is_last);
}

static void note_requeue(struct follower *follower, struct followed *followed)
{
    if (followed->runs < followed->task.restarts) /* it ran between two questions */
        find_logs(follower, followed);
    show_logs(follower, followed, false);
    followed->requeues = followed->task.restarts;
    followed->is_active = true;
    report(follower, "job %s was queued again (restart %d)", followed->task.id, followed->requeues);
}

static void note_start(struct follower *follower, struct followed *followed)
{
    const struct task *task = &followed->task;
    followed->runs = task->restarts + 1;
    followed->is_active = true;
    find_logs(follower, followed);
    if (!task_index(task)) {
        report(follower, "job %s started on %s", task->id, task->nodes);
        follower->told_reasons.count = 0;
    } else if (!follower->told_start) {
        report(follower, "the first task of job %s started on %s", follower->job, task->nodes);
    }
    follower->told_start = true;
}

static void note_end(struct follower *follower, struct followed *followed)
{
    struct arena scratch = {0};
    struct buffer written = {.arena = &scratch};
    show_logs(follower, followed, true);
    for (int stream = 0; stream < LOG_STREAMS; stream++)
        if (followed->logs[stream] && !text_is(followed->task.state, "COMPLETED"))
            buffer_format(&written, "%s\n", log_end(&scratch, followed->logs[stream]));
    followed->ending = task_ending(&scratch, &followed->task, buffer_text(&written));
    followed->ending.words = text_copy(follower->slurm.arena, followed->ending.words);
    followed->is_active = false;
    arena_free(&scratch);
    if (task_index(&followed->task) && followed->runs && followed->ending.exit_code)
        report(follower, "job %s %s", followed->task.id, followed->ending.words);
}

static void note_changes(struct follower *follower, struct followed *followed)
{
    const struct task *task = &followed->task;
    if (task->restarts > followed->requeues)
        note_requeue(follower, followed);
    /* A run that is being requeued is COMPLETING, and already counts as the next. */
    if (followed->runs <= task->restarts && *task->nodes && !text_matches(task->state, "PENDING COMPLETING REQUEUE*"))
        note_start(follower, followed);
    if (task_has_ended(task)) {
        note_end(follower, followed);
    } else if (followed->is_active && text_is(task->state, "PENDING")) {
        show_logs(follower, followed, true);
        followed->is_active = false;
        for (int stream = 0; stream < LOG_STREAMS; stream++)
            if (followed->logs[stream] && !followed->logs[stream]->is_shared)
                log_mark_stale(followed->logs[stream]);
    }
}

static void tell_reason(struct follower *follower, struct arena *scratch)
{
    const struct task *task = NULL;
    EACH (followed, follower->tasks)
        if (!task && text_matches((*followed)->task.state, "PENDING SUSPENDED REQUEUE_HOLD SPECIAL_EXIT"))
            task = &(*followed)->task;
    if (!task)
        return;
    bool is_suspended = text_is(task->state, "SUSPENDED");
    const char *reason = is_suspended ? task->state : task->reason;
    const char *words = is_suspended ? "it has been suspended" : reason_in_words(scratch, reason);
    if (!words || strings_have(follower->told_reasons, reason))
        return;
    if (!task_index(task)) /* an array's reason goes round and round as its tasks take turns */
        follower->told_reasons.count = 0;
    PUSH(follower->slurm.arena, follower->told_reasons, reason);
    int64_t left = task->start - time(NULL);
    const char *outlook = "";
    if (reason_is_lasting(reason))
        outlook = text_format(scratch, ". As it is, it will not start; `scancel %s` cancels it", follower->job);
    else if (left > 0)
        outlook = text_format(scratch, ". SLURM expects to start it in %s", duration_text(scratch, (double)left));
    report(follower, "job %s waits: %s%s", follower->job, words, outlook);
}

static struct followed *followed_of(struct follower *follower, const struct task *task)
{
    struct arena *arena = follower->slurm.arena;
    struct followed *followed = map_get(&follower->by_id, task->id);
    if (!followed) {
        followed = NEW(arena, struct followed);
        keep(arena, &followed->task, task);
        map_set(arena, &follower->by_id, followed->task.id, followed);
        PUSH(arena, follower->tasks, followed);
    }
    return followed;
}

/* The controller forgets a job some minutes after its end, and an array's waiting task as soon as it is cancelled. */
static void settle_forgotten(struct follower *follower, const struct slurm *slurm, strings filters, bool is_listed)
{
    task_list records = {0};
    bool has_asked = false;
    EACH (each, follower->tasks) {
        struct followed *followed = *each;
        if (followed->is_listed || followed->ending.outcome)
            continue;
        records = has_asked ? records : tasks_recorded(slurm, filters);
        has_asked = true;
        struct task task = followed->task;
        find_logs(follower, followed);
        show_logs(follower, followed, true);
        const struct log *log = followed->logs[LOG_OUTPUT];
        bool has_run = followed->runs || (log && log->was_found && !log->is_stale && !log->is_shared);
        task.state = is_listed && !has_run ? "CANCELLED" : FORGOTTEN;
        EACH (record, records) {
            if (text_is(record->id, task.id) && task_has_ended(record)) {
                task.state = record->state;
                task.nodes = record->nodes;
                task.exit_code = record->exit_code;
                task.signal = record->signal;
            }
        }
        keep(follower->slurm.arena, &followed->task, &task);
        note_end(follower, followed);
    }
}

/* SLURM leaves such a job in the queue for ever. An array's other tasks are waited for first. */
static bool settle_stranded(struct follower *follower)
{
    EACH (each, follower->tasks) {
        const struct task *task = &(*each)->task;
        if (!(*each)->ending.outcome &&
            !(text_is(task->state, "PENDING") && text_is(task->reason, "DependencyNeverSatisfied")))
            return false;
    }
    struct arena *arena = follower->slurm.arena;
    EACH (each, follower->tasks)
        if (!(*each)->ending.outcome)
            (*each)->ending = (struct ending){
                "not-started",
                text_format(arena, "will never start: %s. It stays in the queue; `scancel %s` cancels it",
                            reason_in_words(arena, (*each)->task.reason), follower->job),
                1};
    return true;
}

static int by_index(const void *left, const void *right)
{
    const struct task *one = left, *other = right;
    return strverscmp(one->id, other->id);
}

static void take_answer(struct follower *follower, const struct slurm *slurm, strings filters, task_list tasks)
{
    EACH (followed, follower->tasks)
        (*followed)->is_listed = false;
    if (tasks.count)
        qsort(tasks.items, tasks.count, sizeof(*tasks.items), by_index);
    EACH (task, tasks) {
        if (text_matches(task->id, "*+[1-9]*")) /* the script runs in a heterogeneous job's first part */
            continue;
        struct followed *followed = followed_of(follower, task);
        followed->is_listed = true;
        if (followed->ending.outcome && task->restarts == followed->task.restarts)
            continue;
        followed->ending.outcome = NULL;
        keep(follower->slurm.arena, &followed->task, task);
        note_changes(follower, followed);
    }
    if (!follower->tasks.count) {
        struct task unseen = task_unknown();
        unseen.id = unseen.number = follower->job;
        followed_of(follower, &unseen);
    }
    settle_forgotten(follower, slurm, filters, tasks.count);
    if (!settle_stranded(follower))
        tell_reason(follower, slurm->arena);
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
        report(follower, "%s. Job %s is not harmed by that, and berth goes on waiting", error->message, follower->job);
    if (end == SLURM_ANSWERED && follower->is_cut_off)
        report(follower, "the SLURM controller answers again");
    follower->is_cut_off = is_away || (follower->is_cut_off && end != SLURM_ANSWERED);
    follower->refusals = is_away || end == SLURM_ANSWERED ? 0 : follower->refusals + 1;
    if (end == SLURM_ANSWERED)
        take_answer(follower, &slurm, filters, tasks);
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
                show_logs(follower, *followed, false);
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
        show_logs(follower, *followed, true);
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
        report(follower, "the log %s cannot be read here; it may lie on the node's own disk", missing->path);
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
