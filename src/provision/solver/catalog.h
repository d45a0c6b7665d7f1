/* The builds that the solver chooses among. */
#ifndef BERTH_PROVISION_SOLVER_CATALOG_H
#define BERTH_PROVISION_SOLVER_CATALOG_H

#include "provision/solver/solver.h"

/* In the order in which their versions give way: the last first. */
#define KNOWN_PACKAGES "torch tensorflow jax cupy " TIED_TO_TORCH " cuda"

struct answered_question {
    const char *requirement;
    const char *failure; /* NULL where a build was learnt */
};

struct catalog {
    build_list added; /* by a site, a user or a wheel; a later one overrides an earlier */
    LIST(struct answered_question) answered;
};

build_list catalog_builds(struct arena *arena, const struct catalog *catalog, const char *package);
const struct answered_question *catalog_answer(const struct catalog *catalog, const char *requirement);
/* "nvidia-cublas" for nvidia-cublas-cu12, whose 12 goes to `cuda_major`. */
const char *need_name(struct arena *arena, const char *distribution, int *cuda_major);

#endif
