/* In a container the driver's process numbers are the host's, and a lease's may be another container's. */
#include "launch/tracing.h"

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
    return holder_root(arena, holder) ? process_command(arena, holder->job) : NULL;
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
    return all_traced && (!machine->container || process_may_use_gpu(arena, process->pid)) ? ORIGIN_OUTSIDE
                                                                                           : ORIGIN_UNKNOWN;
}
