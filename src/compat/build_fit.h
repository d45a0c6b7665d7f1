/* Whether a published build fits a machine, with which CUDA and cuDNN, and which of two builds is the better. */
#ifndef BERTH_COMPAT_BUILD_FIT_H
#define BERTH_COMPAT_BUILD_FIT_H

#include "compat/builds.h"

/* What is unknown, such as a zeroed glibc, rules nothing out. */
struct build_target {
    bool cpu_only;
    struct driver_level level;
    LIST(int) sms; /* each compute capability once */
    struct version glibc;
    const char *processor; /* "x86_64" or "aarch64"; NULL means the first */
};

/* Bit N is release N of a menu. */
typedef uint64_t cuda_set;
#define ANY_CUDA UINT64_MAX

struct cudnn_series {
    struct span versions;
    struct version newest, glibc;
    cuda_set cudas;
    int least_sm;
};

/* The releases of CUDA, the oldest first, and what one target makes of each. */
struct cuda_menu {
    struct build_target target;
    LIST(struct version) releases;
    cuda_set started;  /* by the driver */
    cuda_set compiled; /* the driver compiles its PTX too */
    cuda_set keeping;  /* has dropped none of the GPUs */
    cuda_set knowing;  /* is no older than any of the GPUs */
    cuda_set loadable; /* NVIDIA's wheels of it load on that glibc */
    LIST(struct cudnn_series) cudnns;
};
/* `builds` may name releases that are newer than the tables. */
struct cuda_menu *cuda_menu_new(struct arena *arena, const struct build_target *target, build_list builds);
cuda_set cudas_in(const struct cuda_menu *menu, struct span span);
struct version newest_cuda(const struct cuda_menu *menu, cuda_set cudas);
struct version oldest_cuda(const struct cuda_menu *menu, cuda_set cudas);

/* Why something does not fit. Wording takes time, so a caller that only wants the answer passes NULL for it. */
struct misfit {
    struct arena *arena;
    const char *rule, *reason;
};
/* Returns false. */
PRINTF(3, 4) bool misfit_say(struct misfit *misfit, const char *rule, const char *format, ...);

bool build_has_processor(const struct build *build, const struct build_target *target);
/* Those of `cudas` that the driver starts and that still serve every GPU. */
cuda_set cudas_that_run(const struct cuda_menu *menu, cuda_set cudas, struct misfit *misfit);
/* The releases with which the build works on the target: none where it does not fit. */
cuda_set build_cudas(const struct build *build, const struct cuda_menu *menu, struct misfit *misfit);
/* Whether one of the GPUs has only PTX in it. */
bool build_needs_jit(const struct build *build, const struct build_target *target);

/* The newest cuDNN within `wanted` for one of these releases that fits the target, or an unknown version. */
struct version cudnn_for(const struct cuda_menu *menu, cuda_set cudas, struct span wanted);
/* Those of `cudas` that have one. */
cuda_set cudas_with_cudnn(const struct cuda_menu *menu, cuda_set cudas, struct span wanted, struct misfit *misfit);

/* Sorts one package's builds, the best first. `variant` is preferred within a version, and may be NULL. */
void builds_rank(build_list builds, const struct build_target *target, const char *variant);

#endif
