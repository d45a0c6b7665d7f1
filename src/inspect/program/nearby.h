/* The folders that may hold a library which the loader does not find. */
#ifndef BERTH_INSPECT_PROGRAM_NEARBY_H
#define BERTH_INSPECT_PROGRAM_NEARBY_H

#include "inspect/program/target.h"

struct nearby {
    strings folders;            /* that exist, the nearest to the job first */
    variable_list from_startup; /* as startup_library_folders gives them */
};
struct nearby nearby_of(const struct scene *scene, const struct target *target);

#endif
