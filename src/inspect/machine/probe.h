/* The two live questions to the driver. Each is asked in a child with a time limit, and neither makes a context.
 *
 * Each is given, by path, the files that the loader model says the job would get. Starting NVML takes most of the time,
 * so that child starts first, on a guess at the file, and again if the model names another.
 */
#ifndef BERTH_INSPECT_MACHINE_PROBE_H
#define BERTH_INSPECT_MACHINE_PROBE_H

#include "base/child.h"
#include "inspect/machine/machine.h"

/* Other work can go on between a probe's start and its finish. A zeroed one was never started. */
struct probe {
    struct child child;
    const char *library;
    double started;
};

/* Reads every card through the NVML that `files` load, into `machine`, and records how that went in machine->nvml. */
struct probe survey_start(struct arena *arena, strings files);
/* The same before anything is known of the machine, through the loaded module's own NVML if that lies in a likely
 * place. Starting NVML takes most of a look at the machine, and the rest can be read meanwhile. */
struct probe survey_start_early(struct arena *arena, environment variables);
/* Goes on with `early` if it is of those files, and otherwise ends it and starts anew. */
struct probe survey_confirm(struct arena *arena, struct probe early, strings files);
void survey_finish(struct arena *arena, struct probe *probe, struct machine *machine, double time_limit);

/* Calls cuInit in the libcuda that `files` load. */
struct probe cuda_probe_start(struct arena *arena, strings files, environment variables);
/* Waits for the child, whose shared memory starts with its record, and ends it. */
struct driver_call probe_finish(struct arena *arena, struct probe *probe, double time_limit);

/* What a child says of its call, in memory that it shares with its parent. */
struct call_record {
    enum call_end end;
    int code, devices;
    double seconds;
    char function[48];
    struct error error;
};
void call_record_begin(struct call_record *record, const char *function);

#endif
