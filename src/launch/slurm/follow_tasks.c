/* Reads jobs from squeue and sacct. */
#include "launch/slurm/follow_tasks.h"

#include <stdlib.h>
#include <time.h>

/* Characters that no name or path is likely to hold. */
#define FIELD_END "\x1f"
#define RECORD_END "\x1e"

#define TEXT_FIELD(name, member)            \
    {                                       \
        name, offsetof(struct task, member) \
    }
static const struct {
    const char *name;
    size_t offset;
} text_fields[] = {
    TEXT_FIELD("JobArrayID", id),
    TEXT_FIELD("JobID", number),
    TEXT_FIELD("State", state),
    TEXT_FIELD("Reason", reason),
    TEXT_FIELD("BatchHost", first_node),
    TEXT_FIELD("NodeList", nodes),
    TEXT_FIELD("Name", name),
    TEXT_FIELD("UserName", user),
    TEXT_FIELD("WorkDir", folder),
    TEXT_FIELD("Partition", partition),
    TEXT_FIELD("TimeUsed", time_used),
    TEXT_FIELD("TimeLimit", time_limit),
    TEXT_FIELD("tres-alloc", resources),
    TEXT_FIELD("tres-per-node", node_resources),
    TEXT_FIELD("tres-per-job", job_resources),
};

enum number_field {
    FIELD_NODES,
    FIELD_STATUS,
    FIELD_RESTARTS,
    FIELD_START,
    FIELD_COUNT
};
static const char *const number_fields[FIELD_COUNT] = {"NumNodes", "exit_code", "RestartCnt", "StartTime"};

static const char **text_member(struct task *task, size_t field)
{
    return (const char **)((char *)task + text_fields[field].offset);
}

struct task task_unknown(void)
{
    struct task task = {0};
    for (size_t i = 0; i < COUNT(text_fields); i++)
        *text_member(&task, i) = "";
    return task;
}

/* As "3:0", or in older releases as the status that wait() gave. */
static void read_status(const char *text, struct task *task)
{
    char *rest;
    long first = strtol(text, &rest, 10);
    task->exit_code = (int)(*rest == ':' ? first : first >> 8) & 0xff;
    task->signal = (int)(*rest == ':' ? strtol(rest + 1, NULL, 10) : first) & 0x7f;
    task->exit_code = task->signal ? 0 : task->exit_code;
}

static struct task read_queued(strings fields)
{
    struct task task = {0};
    for (size_t i = 0; i < COUNT(text_fields); i++)
        *text_member(&task, i) = text_matches(fields.items[i], "n/a N/A") ? "" : fields.items[i];
    const char **numbers = fields.items + COUNT(text_fields);
    task.node_count = (int)strtol(numbers[FIELD_NODES], NULL, 10);
    read_status(numbers[FIELD_STATUS], &task);
    task.restarts = (int)strtol(numbers[FIELD_RESTARTS], NULL, 10);
    struct tm start = {.tm_isdst = -1};
    task.start = strptime(numbers[FIELD_START], "%Y-%m-%dT%H:%M:%S", &start) ? mktime(&start) : 0;
    return task;
}

enum slurm_end tasks_queued(const struct slurm *slurm, strings filters, task_list *tasks, struct error *error)
{
    struct arena *arena = slurm->arena;
    struct buffer format = {.arena = arena};
    for (size_t i = 0; i < COUNT(text_fields); i++)
        buffer_format(&format, "%s:0" FIELD_END ",", text_fields[i].name);
    for (size_t i = 0; i < FIELD_COUNT; i++)
        buffer_format(&format, "%s:0%s", number_fields[i], i + 1 < FIELD_COUNT ? FIELD_END "," : RECORD_END);
    struct slurm_call call = {0};
    strings_append(arena, &call.words, SLURM_WORDS("squeue", "--noheader", "--all", "--Format", buffer_text(&format)));
    strings_append(arena, &call.words, filters);
    *tasks = (task_list){0};
    if (!slurm_run(slurm, &call, error))
        return text_has(call.complaint, "Invalid job id") ? SLURM_ANSWERED : call.end;
    strings records = text_words(arena, call.output, RECORD_END);
    EACH (record, records) {
        strings fields = text_split(arena, *record, FIELD_END);
        if (fields.count != COUNT(text_fields) + FIELD_COUNT)
            continue;
        /* Before the first field are the last record's line feed, and with --clusters a heading. */
        const char *line = strrchr(fields.items[0], '\n');
        fields.items[0] = line ? line + 1 : fields.items[0];
        PUSH(arena, *tasks, read_queued(fields));
    }
    strings lines = text_words(arena, call.output, "\n");
    if (!tasks->count && lines.count > (size_t)text_starts(call.output, "CLUSTER: ")) {
        fail(error, "berth cannot read what squeue printed: %.200s", lines.items[0]);
        return SLURM_REFUSED;
    }
    return SLURM_ANSWERED;
}

static task_list read_recorded(struct arena *arena, const char *text, bool has_exit_codes)
{
    task_list tasks = {0};
    strings lines = text_words(arena, text, "\n");
    EACH (line, lines) {
        strings fields = text_split(arena, *line, "|");
        if (fields.count < 3)
            continue;
        struct task task = task_unknown();
        task.id = task.number = fields.items[0];
        task.state = text_slice(arena, fields.items[1], strcspn(fields.items[1], " ")); /* "CANCELLED by 1000" */
        task.nodes = text_matches(fields.items[2], "None* (null)") ? "" : fields.items[2];
        if (has_exit_codes && fields.count > 3)
            read_status(fields.items[3], &task);
        PUSH(arena, tasks, task);
    }
    return tasks;
}

task_list tasks_recorded(const struct slurm *slurm, strings filters)
{
    struct arena *arena = slurm->arena;
    task_list tasks = {0};
    for (int source = 0; source < 2 && !tasks.count; source++) {
        struct slurm_call call = {0};
        strings_append(arena, &call.words,
                       SLURM_WORDS("sacct", "--noheader", "--parsable2", source ? "--completion" : "--allocations",
                                   "--format=JobID,State,NodeList,ExitCode"));
        strings_append(arena, &call.words, filters);
        if (slurm_run(slurm, &call, NULL))
            tasks = read_recorded(arena, call.output, source == 0);
    }
    return tasks;
}

const char *task_index(const struct task *task)
{
    return text_after(task->id, "_");
}

bool task_has_ended(const struct task *task)
{
    return text_matches(
        task->state,
        "COMPLETED FAILED CANCELLED TIMEOUT OUT_OF_MEMORY NODE_FAIL BOOT_FAIL PREEMPTED DEADLINE " FORGOTTEN);
}
