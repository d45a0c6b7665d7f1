/* Sets each answer of the controller against the last, and tells what has changed. */
#include "launch/slurm/follow_changes.h"

#include "base/units.h"

#include <stdlib.h>

void follower_report(const struct follower *follower, const char *format, ...)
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

void follower_show_logs(const struct follower *follower, const struct followed *followed, bool is_last)
{
    for (int stream = 0; stream < LOG_STREAMS; stream++)
        if (followed->logs[stream])
            log_show(&follower->logs, followed->logs[stream], is_last);
}

static void note_requeue(struct follower *follower, struct followed *followed)
{
    if (followed->runs < followed->task.restarts) /* it ran between two questions */
        find_logs(follower, followed);
    follower_show_logs(follower, followed, false);
    followed->requeues = followed->task.restarts;
    followed->is_active = true;
    follower_report(follower, "job %s was queued again (restart %d)", followed->task.id, followed->requeues);
}

static void note_start(struct follower *follower, struct followed *followed)
{
    const struct task *task = &followed->task;
    followed->runs = task->restarts + 1;
    followed->is_active = true;
    find_logs(follower, followed);
    if (!task_index(task)) {
        follower_report(follower, "job %s started on %s", task->id, task->nodes);
        follower->told_reasons.count = 0;
    } else if (!follower->told_start) {
        follower_report(follower, "the first task of job %s started on %s", follower->job, task->nodes);
    }
    follower->told_start = true;
}

static void note_end(struct follower *follower, struct followed *followed)
{
    struct arena scratch = {0};
    struct buffer written = {.arena = &scratch};
    follower_show_logs(follower, followed, true);
    for (int stream = 0; stream < LOG_STREAMS; stream++)
        if (followed->logs[stream] && !text_is(followed->task.state, "COMPLETED"))
            buffer_format(&written, "%s\n", log_end(&scratch, followed->logs[stream]));
    followed->ending = task_ending(&scratch, &followed->task, buffer_text(&written));
    followed->ending.words = text_copy(follower->slurm.arena, followed->ending.words);
    followed->is_active = false;
    arena_free(&scratch);
    if (task_index(&followed->task) && followed->runs && followed->ending.exit_code)
        follower_report(follower, "job %s %s", followed->task.id, followed->ending.words);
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
        follower_show_logs(follower, followed, true);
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
        if (!task && text_matches((*followed)->task.state, "PENDING SUSPENDED REQUEUE_HOLD RESV_DEL_HOLD SPECIAL_EXIT"))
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
    follower_report(follower, "job %s waits: %s%s", follower->job, words, outlook);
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
        follower_show_logs(follower, followed, true);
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

void follower_take_answer(struct follower *follower, const struct slurm *slurm, strings filters, task_list tasks)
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
