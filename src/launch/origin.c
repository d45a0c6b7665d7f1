/* In a container the driver's process numbers are the host's, and a lease's may be another container's. */
#include "launch/origin.h"

#include "inspect/machine/processes.h"
#include "launch/supervisor.h"

#include <unistd.h>

int holder_root(struct arena *arena, const struct holder *holder)
{
    struct lineage job, parent;
    if (!holder->job || !process_lineage(arena, holder->job, &job))
        return 0;
    /* After the job's end the lease names the keeper, whose own parent may be the keeper of a run around it. */
    if (!text_is(job.name, KEEPER_NAME) && process_lineage(arena, job.parent, &parent) &&
        text_is(parent.name, KEEPER_NAME) && parent.user == holder->user)
        return job.parent;
    return job.user == holder->user ? holder->job : 0;
}

const char *holder_command(struct arena *arena, const struct holder *holder)
{
    const char *command = holder_root(arena, holder) ? process_command(arena, holder->job) : NULL;
    if (!text_starts(command, KEEPER_NAME " "))
        return command;
    /* The lease names the keeper once the job has ended, and its title is the job's command. */
    return text_format(arena, "left behind by %s", text_trim(arena, command + strlen(KEEPER_NAME)));
}

const char *command_shortened(struct arena *arena, const char *command, size_t width)
{
    static const char more[] = "...";
    size_t characters = 0;
    const char *cut = command = text_or(command, "?");
    for (const char *at = command; *at; at++) {
        if ((*at & 0xc0) == 0x80)
            continue;
        cut = characters + strlen(more) <= width ? at : cut;
        if (++characters > width)
            return text_format(arena, "%.*s%s", (int)(cut - command), command, more);
    }
    return command;
}

environment with_lost_leases(struct arena *arena, holders all, environment variables)
{
    if (environment_get(variables, LEASE_VARIABLE))
        return variables;
    strings tokens = {0};
    struct lineage lineage;
    for (int pid = getppid(); all.count && pid > 1 && process_lineage(arena, pid, &lineage); pid = lineage.parent)
        EACH (holder, all)
            if (text_is(lineage.name, KEEPER_NAME) && holder->user == getuid() && holder_root(arena, holder) == pid)
                strings_add(arena, &tokens, text_format(arena, "%lld", (long long)holder->token));
    const char *outermost_first = NULL;
    EACH (token, tokens)
        outermost_first = outermost_first ? text_format(arena, "%s,%s", *token, outermost_first) : *token;
    return outermost_first ? environment_with(arena, variables, LEASE_VARIABLE, outermost_first) : variables;
}

bool process_is_here(struct arena *arena, const struct machine *machine, const struct gpu_process *process)
{
    return !machine->container || process_may_use_gpu(arena, process->pid);
}

enum origin process_origin(struct arena *arena, const struct machine *machine, const struct gpu_process *process,
                           holders leases)
{
    struct lineage lineage;
    if (!process->exists_here || !process_lineage(arena, process->pid, &lineage))
        return ORIGIN_UNKNOWN;
    bool all_traced = true;
    EACH (holder, leases) {
        int root = holder_root(arena, holder);
        if (root && process_descends_from(arena, process->pid, root))
            return ORIGIN_LEASE;
        all_traced &= root != 0;
    }
    return all_traced && process_is_here(arena, machine, process) ? ORIGIN_OUTSIDE : ORIGIN_UNKNOWN;
}
