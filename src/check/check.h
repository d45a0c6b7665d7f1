/* The loop that doctor, run, verify and explain share: inspect, diagnose, plan repairs, inspect again under the plan.
 *
 * A rule proposes links and changes to variables, and the model sees the links before they exist. A repair is kept if a
 * second analysis shows its fault gone and no error caused. Where the search path cannot win, the library is preloaded.
 */
#ifndef BERTH_CHECK_CHECK_H
#define BERTH_CHECK_CHECK_H

#include "check/plan.h"
#include "diagnose/rules.h"
#include "inspect/machine/probe.h"

struct analysis {
    const struct facts *facts;
    struct report report;
};

struct check {
    struct arena *arena;
    struct store store;
    environment variables;
    double time_limit;
    struct machine *machine;
    struct driver_installs installs;
    const struct target *target;

    struct analysis bare;     /* the job as it would run by itself */
    struct analysis repaired; /* under the plan: what is left */
    struct plan plan;
    struct report report; /* the bare job's findings, and those that the repairs uncovered */

    struct probe probe;
    struct driver_call cuda;
};

/* Reads the local machine, with NVML, or takes a described one. It judges nothing yet. */
struct check *check_begin(struct arena *arena, environment variables, struct machine *described, double time_limit);
/* Analyses the machine, with the target where there is one, and plans the repairs. May be called again. */
void check_analyse(struct check *check, const struct target *target);
/* A scene for finding the target, under the repairs so far: they may put a program on PATH. */
const struct scene *check_scene(const struct check *check);

/* cuInit, with the libcuda that the repaired job would load. Starting it early only saves time. */
void check_start_probe(struct check *check);
void check_finish_probe(struct check *check);
/* Reads every file anew from here on, so that a journal which is opened now misses none. */
void check_forget_files(struct check *check);
void check_end(struct check *check);

/* The files that give a child the job's own libcuda and JIT libraries, or the best NVML on the machine. */
strings check_cuda_files(const struct check *check, bool with_compilers);
strings check_nvml_files(const struct check *check);

#endif
