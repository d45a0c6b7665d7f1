/* What a session needs to know of the measuring tools around a job: the copies of CUPTI, and other profilers. */
#ifndef BERTH_STATS_SESSION_TOOLS_H
#define BERTH_STATS_SESSION_TOOLS_H

#include "check/check.h"

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
#define INJECTED_NAME "libberth-trace.so"

/* Those whose major release the driver can run, the best first. They are in the scene's arena. */
strings cupti_copies(const struct scene *scene, const struct target *target);
const char *cupti_advice(struct arena *arena, const struct machine *machine, const struct target *target);
/* A clause that names the profiler which has this job, or NULL. */
const char *other_profiler(struct arena *arena, environment variables, strings command);

#endif
