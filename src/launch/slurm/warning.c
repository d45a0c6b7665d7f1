/* Finds the processes of a job that have a handler for a signal. */
#include "launch/slurm/warning.h"

#include "base/file.h"

#include <signal.h>
#include <stdlib.h>

static const struct {
    const char *name;
    int number;
} signals[] = {{"USR1", SIGUSR1}, {"USR2", SIGUSR2}, {"TERM", SIGTERM}, {"HUP", SIGHUP}};

struct process {
    pid_t pid, parent;
    unsigned long long caught;
    bool is_visited;
};
typedef LIST(struct process) process_list;

strings warning_signal_names(struct arena *arena)
{
    strings names = {0};
    for (size_t i = 0; i < COUNT(signals); i++)
        PUSH(arena, names, signals[i].name);
    return names;
}

int warning_take(struct arena *arena, environment *variables)
{
    for (size_t i = 0; i < COUNT(signals); i++) {
        if (text_is(environment_get(*variables, WARNING_VARIABLE), signals[i].name)) {
            *variables = environment_with(arena, *variables, WARNING_VARIABLE, NULL);
            return signals[i].number;
        }
    }
    return 0;
}

static process_list read_processes(struct arena *arena)
{
    process_list all = {0};
    strings names = folder_list(arena, "/proc");
    EACH (name, names) {
        long long pid;
        if (!text_to_integer(*name, &pid))
            continue;
        const char *status = file_read(arena, text_format(arena, "/proc/%lld/status", pid), NULL);
        const char *parent = text_after(status, "\nPPid:"), *caught = text_after(status, "\nSigCgt:");
        if (parent && caught)
            PUSH(arena, all, {(pid_t)pid, (pid_t)strtol(parent, NULL, 10), strtoull(caught, NULL, 16), false});
    }
    return all;
}

static bool catches(const struct process *process, int number)
{
    return process->caught >> (number - 1) & 1;
}

/* A shell with a trap on EXIT catches every deadly signal, only to tidy up and die. */
static bool handles(const struct process *process, int number)
{
    return catches(process, number) && !(catches(process, SIGVTALRM) && catches(process, SIGSYS));
}

static bool deliver_from(process_list all, struct process *process, int number)
{
    process->is_visited = true;
    if (handles(process, number))
        return kill(process->pid, number) == 0;
    bool delivered = false;
    EACH (child, all)
        if (child->parent == process->pid && !child->is_visited)
            delivered |= deliver_from(all, child, number);
    return delivered;
}

void warning_deliver(pid_t job, int number)
{
    struct arena arena = {0};
    process_list all = read_processes(&arena);
    bool delivered = false;
    EACH (process, all)
        if (process->pid == job)
            delivered = deliver_from(all, process, number);
    /* Often only the first task saves, and the death of another would end the step under it. */
    if (!delivered && text_is(text_or(getenv("SLURM_STEP_NUM_TASKS"), "1"), "1"))
        kill(job, number);
    arena_free(&arena);
}
