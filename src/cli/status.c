/* berth status */
#include "base/clock.h"
#include "base/units.h"
#include "check/check.h"
#include "cli/command.h"
#include "cli/status_cluster.h"
#include "cli/status_queue.h"
#include "inspect/machine/processes.h"
#include "launch/idle.h"
#include "launch/origin.h"

#include <sys/wait.h>
#include <unistd.h>

struct status {
    struct arena *arena;
    const struct machine *machine;
    int locks; /* the table of leases, or -1 */
    struct outlook outlook;
    rows table;
};

static const char *state_of(const struct status *status, const struct occupancy *occupancy)
{
    const struct gpu *gpu = occupancy->device.gpu;
    if (gpu->lost || gpu->off_the_bus)
        return "lost";
    if (occupancy->leased)
        return "leased";
    if (!gpu->answers || status->machine->nvml.end != CALL_SUCCEEDED)
        return "unknown";
    if (gpu->has_mig && !occupancy->device.slice)
        return "mig";
    return occupancy_is_free(occupancy) ? "free" : "busy";
}

static const char *reading_text(struct arena *arena, int value, const char *unit)
{
    return value == UNKNOWN ? "?" : text_format(arena, "%d%s", value, unit);
}

static const char *gibibytes(struct arena *arena, int64_t bytes)
{
    return bytes == UNKNOWN ? "?" : text_format(arena, "%.1f", (double)bytes / 0x1p30);
}

static json_t *add_lease(struct status *status, struct device device, const struct holder *holder, bool is_dormant)
{
    static const struct {
        const char *label, *name;
    } kinds[] = {[LEASE_OWN] = {"lease", "own"},
                 [LEASE_SHARED] = {"share", "shared"},
                 [LEASE_KERNEL] = {"kernel", "kernel"},
                 [LEASE_PART] = {"share", "shared"}};
    struct arena *arena = status->arena;
    const char *user = user_name(arena, holder->user), *command = holder_command(arena, holder);
    double idle = idle_seconds(arena, status->locks, device, holder);
    strings remarks = {0};
    if (holder->terms.memory)
        PUSH(arena, remarks, text_format(arena, "asked for %s", size_text(arena, holder->terms.memory)));
    if (is_dormant || idle > 0)
        PUSH(arena, remarks, is_dormant ? "no context" : text_format(arena, "idle %s", duration_text(arena, idle)));
    PUSH(arena, status->table,
         ROW(arena, text_format(arena, "     %-8s %-8d %-10s %-9s %s%s", kinds[holder->terms.kind].label, holder->job,
                                user, holder->seconds < 0 ? "?" : duration_text(arena, holder->seconds),
                                remarks.count ? text_format(arena, "(%s) ", strings_join(arena, remarks, ", ")) : "",
                                command_shortened(arena, command, COMMAND_WIDTH))));
    return json_pack("{so so so so so ss so sb}", "pid", json_reading(holder->job ? holder->job : UNKNOWN), "user",
                     json_text(user), "command", json_text(command), "seconds", json_reading((int64_t)holder->seconds),
                     "idle_seconds", json_reading((int64_t)idle), "kind", kinds[holder->terms.kind].name, "memory",
                     json_reading(holder->terms.memory ? holder->terms.memory : UNKNOWN), "blocks", !is_dormant);
}

static json_t *add_leases(struct status *status, const struct occupancy *occupancy)
{
    json_t *list = json_array();
    EACH (holder, occupancy->holders)
        json_array_append_new(list, add_lease(status, occupancy->device, holder, false));
    EACH (holder, occupancy->dormant)
        json_array_append_new(list, add_lease(status, occupancy->device, holder, true));
    return list;
}

static json_t *add_processes(struct status *status, const struct occupancy *occupancy)
{
    struct arena *arena = status->arena;
    json_t *list = json_array();
    gpu_processes processes = device_processes(occupancy->device);
    EACH (process, processes) {
        bool here = process_is_here(arena, status->machine, process);
        const char *user = here ? process_user(arena, process->pid) : NULL,
                   *command = here ? process_command(arena, process->pid) : NULL;
        enum origin origin =
            occupancy->leased ? process_origin(arena, status->machine, process, occupancy->holders) : ORIGIN_OUTSIDE;
        json_array_append_new(
            list,
            json_pack("{si so so so sb so}", "pid", process->pid, "user", json_text(user), "command",
                      json_text(command), "memory", json_reading(process->memory), "computes", process->computes,
                      "outside", origin == ORIGIN_UNKNOWN ? json_null() : json_boolean(origin == ORIGIN_OUTSIDE)));
        const char *label = !process->computes                              ? "display"
                            : occupancy->leased && origin == ORIGIN_OUTSIDE ? "outside"
                                                                            : "process";
        PUSH(arena, status->table,
             ROW(arena,
                 text_format(arena, "     %-8s %-8d %-10s %-9s %s", label, process->pid, text_or(user, "?"),
                             size_text(arena, process->memory), command_shortened(arena, command, COMMAND_WIDTH))));
    }
    return list;
}

/* Adds the device's rows to the table, and returns the same as JSON. */
static json_t *add_device(struct status *status, struct device device)
{
    struct arena *arena = status->arena;
    const struct gpu *gpu = device.gpu;
    const struct slice *slice = device.slice;
    struct occupancy occupancy = occupancy_of(arena, &status->outlook, device);
    int64_t used = slice ? slice->memory_used : gpu->memory_used,
            total = slice ? slice->memory_total : gpu->memory_total;
    const char *state = state_of(status, &occupancy),
               *memory = text_format(arena, "%s / %s GiB", gibibytes(arena, used), gibibytes(arena, total));
    json_t *entry = json_pack("{so so so so ss}", "index", json_reading(slice ? slice->number : gpu->index), "uuid",
                              json_text(slice ? slice->uuid : gpu->uuid), "memory_used", json_reading(used),
                              "memory_total", json_reading(total), "state", state);
    if (slice) {
        PUSH(arena, status->table,
             ROW(arena, "", text_format(arena, "slice %d", slice->number), memory, "", "", "", state));
    } else {
        PUSH(arena, status->table,
             ROW(arena, reading_text(arena, gpu->index, ""), gpu->name, memory, reading_text(arena, gpu->load, "%"),
                 reading_text(arena, gpu->temperature, "C"), reading_text(arena, gpu->watts, "W"), state));
        json_t *more = json_pack("{so so so so so so}", "name", json_text(gpu->name), "bus", json_text(gpu->bus),
                                 "utilization", json_reading(gpu->load), "temperature", json_reading(gpu->temperature),
                                 "power", json_reading(gpu->watts), "power_limit", json_reading(gpu->watt_limit));
        json_merge(entry, more);
    }
    json_object_set_new(entry, "leases", add_leases(status, &occupancy));
    json_object_set_new(entry, "processes", add_processes(status, &occupancy));
    return entry;
}

static int show_once(const struct invocation *invocation, struct arena *arena, bool watching)
{
    struct output output = *invocation->output;
    output.arena = arena;
    struct check *check =
        check_begin(arena, invocation->variables, NULL, setting_seconds(&invocation->settings, SETTING_PROBE_TIMEOUT));
    struct status status = {arena, check->machine};
    struct error unused;
    status.locks = check->machine->gpus.count ? table_open(table_path(check->machine), &unused) : -1;
    status.outlook = outlook_of(arena, check->machine, status.locks, (environment){0});
    PUSH(arena, status.table, ROW(arena, "GPU", "NAME", "MEMORY", "LOAD", "TEMP", "POWER", "STATE"));
    json_t *gpus = json_array();
    EACH (gpu, check->machine->gpus) {
        if (!machine_shows_gpu(check->machine, gpu))
            continue;
        json_t *entry = add_device(&status, (struct device){gpu, NULL}), *slices = json_array();
        EACH (slice, gpu->slices)
            json_array_append_new(slices, add_device(&status, (struct device){gpu, slice}));
        json_object_set_new(entry, "slices", slices);
        json_array_append_new(gpus, entry);
    }
    json_t *queue = status_queue(arena, status.locks, &status.table);
    if (status.locks >= 0)
        close(status.locks);

    bool ok = !check->machine->gpus.count || check->machine->nvml.end == CALL_SUCCEEDED;
    const char *trouble = check->machine->nvml.end == CALL_HUNG
                              ? "the driver did not answer in time; `berth doctor` says more"
                              : "the driver gives no readings; `berth doctor` says why";
    json_t *cluster = status_cluster(invocation, check->machine->gpus.count);
    if (output.json) {
        json_t *document = document_new(ok);
        json_object_set_new(document, "driver", json_text(check->machine->driver_version));
        json_object_set(document, "gpus", gpus);
        json_object_set(document, "queue", queue);
        if (!ok)
            json_object_set_new(document, "error", json_text(trouble));
        status_add_cluster(invocation, document, cluster);
        document_print(&output, document, watching);
    } else {
        if (watching)
            fputs(isatty(STDOUT_FILENO) ? "\033[H\033[2J" : "\n", stdout);
        if (check->machine->gpus.count)
            say_table(&output, status.table);
        else
            say(&output, "This machine has no NVIDIA GPU.\n");
        status_say_cluster(invocation, &output, cluster);
    }
    if (!ok)
        tell(&output, "%s", trouble);
    ok &= status_cluster_is_ok(invocation, &output, cluster);
    json_decref(gpus);
    json_decref(queue);
    check_end(check);
    return ok ? EXIT_FINE : EXIT_FAULT;
}

static int run(struct invocation *invocation)
{
    double interval = 1;
    struct error error;
    const char *given = option_value(invocation, "interval");
    if (given && !duration_parse(given, &interval, &error))
        return refuse(invocation->output, EXIT_USAGE, "--interval: %s", error.message);
    for (bool watching = given || option_value(invocation, "watch");;) {
        struct arena arena = {0};
        int code = show_once(invocation, &arena, watching);
        arena_free(&arena);
        if (!watching || !output_flush())
            return code;
        while (waitpid(-1, NULL, WNOHANG) > 0) { /* surveys that hung, and have ended since */
        }
        clock_sleep(interval);
    }
}

const struct command command_status = {
    .name = "status",
    .question = "which GPUs are free, who holds the others, and who waits?",
    .usage = "[options]",
    .description =
        "Shows each card's memory, load and temperature, with its leases and processes, and then the queue.\n"
        "A reading that the driver does not give is shown as ?, and as null in JSON.",
    .examples = "  berth status\n  berth status --watch\n  berth status --json\n",
    .options =
        (const struct option[]){{"watch", NULL, "show it again until interrupted; with --json, a document a line"},
                                {"interval", "TIME", "how often --watch does so (1s)"},
                                CLUSTER_OPTION,
                                {NULL}},
    .settings = SETTING_BIT(SETTING_PROBE_TIMEOUT),
    .run = run,
};
