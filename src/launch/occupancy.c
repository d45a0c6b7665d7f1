/* Decides whether a device is free. */
#include "launch/occupancy.h"

#include "base/units.h"
#include "dynlib/nvml.h"
#include "inspect/machine/processes.h"
#include "launch/origin.h"

#include <unistd.h>

/* A bare context takes up to about 550 MiB, and an idle card can read a few percent. */
#define IDLE_CONTEXT ((int64_t)768 << 20)
#define IDLE_LOAD 10
#define COMMAND_IN_A_SENTENCE 60

int64_t device_capacity(struct device device)
{
    return device.slice ? device.slice->memory_total : device.gpu->memory_total;
}

static int64_t memory_used(struct device device)
{
    return device.slice ? device.slice->memory_used : device.gpu->memory_used;
}

gpu_processes device_processes(struct device device)
{
    return device.slice ? (gpu_processes){device.slice->processes.items, device.slice->processes.count}
                        : (gpu_processes){device.gpu->processes.items, device.gpu->processes.count};
}

int device_is_at_work(struct device device)
{
    gpu_processes processes = device_processes(device);
    bool computes = !processes.count && memory_used(device) > IDLE_CONTEXT;
    EACH (process, processes)
        computes |= process->computes;
    if (!device.slice && device.gpu->load != UNKNOWN)
        return device.gpu->load > (computes ? 0 : IDLE_LOAD) && (computes || !processes.count);
    return computes || memory_used(device) == UNKNOWN ? UNKNOWN : false;
}

struct outlook outlook_of(struct arena *arena, const struct machine *machine, int table, environment variables)
{
    struct outlook outlook = {machine, lease_holders(arena, table), variables};
    strings tokens = text_words(arena, environment_get(variables, LEASE_VARIABLE), ",");
    EACH (token, tokens)
        EACH (holder, outlook.holders)
            if (holder->user == getuid() && text_is(*token, text_format(arena, "%lld", (long long)holder->token)))
                outlook.scope = lease_scope((uint64_t)holder->token);
    return outlook;
}

/* What the computing processes of one origin have on a card. */
struct use {
    size_t count;
    int64_t memory;
};

static void add_use(struct use *use, struct device device, const struct gpu_process *process)
{
    use->count++;
    use->memory += process->memory != UNKNOWN       ? process->memory
                   : memory_used(device) != UNKNOWN ? memory_used(device)
                                                    : IDLE_CONTEXT + 1;
}

static void trace_use(struct arena *arena, const struct outlook *outlook, struct device device, holders leases,
                      struct use uses[ORIGIN_UNKNOWN + 1])
{
    gpu_processes processes = device_processes(device);
    EACH (process, processes)
        if (process->computes)
            add_use(&uses[process_origin(arena, outlook->machine, process, leases)], device, process);
    /* In a container the driver may list no process at all. */
    if (!processes.count && memory_used(device) > IDLE_CONTEXT)
        uses[ORIGIN_UNKNOWN] = (struct use){1, memory_used(device)};
}

static bool is_dormant(struct arena *arena, const struct outlook *outlook, struct device device, struct holder holder)
{
    if (holder.terms.kind != LEASE_KERNEL)
        return false;
    struct use uses[ORIGIN_UNKNOWN + 1] = {0};
    trace_use(arena, outlook, device, (holders){&holder, 1}, uses);
    /* A context that cannot be traced is the kernel's, unless a job has the card. */
    EACH (other, outlook->holders)
        if (other->key == holder.key && other->terms.kind == LEASE_OWN)
            uses[ORIGIN_UNKNOWN].count = 0;
    return !uses[ORIGIN_LEASE].count && !uses[ORIGIN_UNKNOWN].count;
}

/* Whether something that this lease's job may have left behind uses the card. Its descent is lost with the keeper. */
static bool has_leftovers(struct arena *arena, const struct outlook *outlook, struct device device,
                          const struct holder *holder)
{
    holders kept = {0};
    EACH (other, outlook->holders)
        if (other->key == holder->key && !other->is_abandoned)
            PUSH(arena, kept, *other);
    gpu_processes processes = device_processes(device);
    bool found = !processes.count && !kept.count && memory_used(device) > IDLE_CONTEXT;
    EACH (process, processes) {
        enum origin origin = process->computes ? process_origin(arena, outlook->machine, process, kept) : ORIGIN_LEASE;
        struct lineage lineage;
        found |= origin == ORIGIN_OUTSIDE
                     ? process_lineage(arena, process->pid, &lineage) && lineage.user == holder->user
                     : origin == ORIGIN_UNKNOWN && !kept.count;
    }
    return found;
}

static void sort_holders(struct arena *arena, const struct outlook *outlook, struct occupancy *occupancy)
{
    holders others = {0};
    EACH (holder, outlook->holders) {
        if (holder->key != lease_key(occupancy->device) ||
            (holder->is_abandoned && !has_leftovers(arena, outlook, occupancy->device, holder)))
            continue;
        if (is_dormant(arena, outlook, occupancy->device, *holder)) {
            PUSH(arena, occupancy->dormant, *holder);
        } else if (lease_is_inherited(arena, holder, outlook->variables)) {
            occupancy->inherited = true;
            occupancy->inherited_shared |= holder->terms.kind != LEASE_OWN;
        } else {
            PUSH(arena, others, *holder);
        }
    }
    occupancy->granted = occupancy->inherited || outlook->allocation;
    uint32_t scope = occupancy->inherited ? outlook->scope : outlook->allocation;
    occupancy->all_share = true;
    EACH (holder, others) {
        if (occupancy->granted && (holder->user != getuid() || (holder->has_terms && holder->terms.scope != scope)))
            continue;
        PUSH(arena, occupancy->holders, *holder);
        occupancy->leased = true;
        occupancy->leased_by_other_user |= holder->user != getuid();
        occupancy->all_share &=
            holder->terms.kind != LEASE_OWN && !(holder->terms.kind == LEASE_PART && occupancy->granted);
    }
}

static void judge_use(struct arena *arena, const struct outlook *outlook, struct occupancy *occupancy)
{
    struct device device = occupancy->device;
    gpu_processes processes = device_processes(device);
    struct use others = {0}, own = {0};
    EACH (process, processes) {
        bool is_own = outlook->process && process_descends_from(arena, process->pid, outlook->process);
        if (process->computes)
            add_use(is_own ? &own : &others, device, process);
    }
    int64_t total = device_capacity(device), used = memory_used(device);
    bool loaded = !device.slice && device.gpu->load > IDLE_LOAD && !own.count;
    occupancy->has_context = others.count;
    occupancy->is_bare = !others.count && used - own.memory <= IDLE_CONTEXT;
    occupancy->busy = processes.count ? others.count && (others.memory > IDLE_CONTEXT || loaded) : used > IDLE_CONTEXT;
    occupancy->closed = device.gpu->compute_mode == NVML_COMPUTEMODE_PROHIBITED ||
                        (device.gpu->compute_mode > NVML_COMPUTEMODE_DEFAULT && (others.count || occupancy->leased));
    occupancy->memory_free = total == UNKNOWN || used == UNKNOWN ? UNKNOWN : total - used + own.memory;
    occupancy->busy_outside = occupancy->busy && !occupancy->granted;
    if (occupancy->busy_outside && occupancy->leased) {
        /* The load cannot be told from the holders', so only memory counts. */
        struct use uses[ORIGIN_UNKNOWN + 1] = {0};
        trace_use(arena, outlook, device, occupancy->holders, uses);
        occupancy->busy_outside = uses[ORIGIN_OUTSIDE].memory - own.memory > IDLE_CONTEXT;
    }
}

static void judge_room(struct arena *arena, const struct outlook *outlook, struct occupancy *occupancy)
{
    int64_t promised = 0, untraced = 0;
    EACH (holder, occupancy->holders) {
        /* A job under another run lives within what that run stated. */
        if (!holder->terms.memory || (holder->terms.scope && !occupancy->granted))
            continue;
        struct use uses[ORIGIN_UNKNOWN + 1] = {0};
        trace_use(arena, outlook, occupancy->device, (holders){holder, 1}, uses);
        promised +=
            holder->terms.memory > uses[ORIGIN_LEASE].memory ? holder->terms.memory - uses[ORIGIN_LEASE].memory : 0;
        untraced = uses[ORIGIN_UNKNOWN].memory > untraced ? uses[ORIGIN_UNKNOWN].memory : untraced;
    }
    /* What cannot be traced is taken for theirs. */
    promised = promised > untraced ? promised - untraced : 0;
    occupancy->room = occupancy->memory_free == UNKNOWN   ? UNKNOWN
                      : occupancy->memory_free > promised ? occupancy->memory_free - promised
                                                          : 0;
}

struct occupancy occupancy_of(struct arena *arena, const struct outlook *outlook, struct device device)
{
    struct occupancy occupancy = {.machine = outlook->machine, .device = device};
    sort_holders(arena, outlook, &occupancy);
    judge_use(arena, outlook, &occupancy);
    judge_room(arena, outlook, &occupancy);
    return occupancy;
}

static const char *command_remark(struct arena *arena, const char *command)
{
    return command ? text_format(arena, " (%s)", command_shortened(arena, command, COMMAND_IN_A_SENTENCE)) : "";
}

static const char *outside_text(struct arena *arena, const struct occupancy *occupancy)
{
    gpu_processes processes = device_processes(occupancy->device);
    const struct gpu_process *largest = NULL;
    EACH (process, processes)
        if (process->computes && (!largest || process->memory > largest->memory))
            largest = process;
    if (!largest)
        return "in use outside berth";
    bool here = process_is_here(arena, occupancy->machine, largest);
    const char *user = here ? process_user(arena, largest->pid) : NULL;
    return text_format(arena, "%sin use outside berth, by process %d%s%s",
                       occupancy->closed ? "in exclusive mode and " : "", largest->pid,
                       user ? text_format(arena, " of %s's", user) : "",
                       command_remark(arena, here ? process_command(arena, largest->pid) : NULL));
}

const char *occupancy_text(struct arena *arena, const struct occupancy *occupancy)
{
    if (occupancy->leased) {
        const struct holder *holder = occupancy->holders.items;
        return text_format(
            arena, "%s by %s%s%s%s%s", occupancy->all_share ? "shared" : "leased", user_name(arena, holder->user),
            holder->seconds < 0 ? "" : text_format(arena, " for %s", duration_text(arena, holder->seconds)),
            command_remark(arena, holder_command(arena, holder)),
            occupancy->holders.count > 1 ? text_format(arena, " and %zu more", occupancy->holders.count - 1) : "",
            occupancy->busy_outside ? ", and in use outside berth" : "");
    }
    if (occupancy->device.gpu->compute_mode == NVML_COMPUTEMODE_PROHIBITED)
        return "in prohibited mode";
    return occupancy_is_free(occupancy) ? "free" : outside_text(arena, occupancy);
}

const char *occupancy_take(struct arena *arena, const struct machine *machine, int table, struct device device,
                           environment variables)
{
    struct outlook outlook = outlook_of(arena, machine, table, variables);
    struct occupancy occupancy = occupancy_of(arena, &outlook, device);
    if (!occupancy_is_free(&occupancy))
        return occupancy_text(arena, &occupancy);
    if (table < 0)
        return NULL;
    struct terms terms = {occupancy.inherited_shared ? LEASE_PART : LEASE_OWN, 0,
                          occupancy.inherited ? outlook.scope : 0};
    bool claimed = lease_claim(table, lease_key(device), terms);
    outlook = outlook_of(arena, machine, table, variables);
    if (claimed && !occupancy_of(arena, &outlook, device).leased)
        return NULL;
    lease_release_all(table);
    return "leased";
}
