/* For each problem, looks for a file that would serve: in the places that the loader tried later, and then in those
 * of nearby.h. */
#ifndef BERTH_INSPECT_PROGRAM_COPIES_H
#define BERTH_INSPECT_PROGRAM_COPIES_H

#include "inspect/program/target.h"

void find_copies(const struct process *process, const struct target *target, components loaded);
/* The version of a cuDNN file, from its name, its wheel or its header; or unknown. */
struct version cudnn_version(const struct scene *scene, const struct python *python, const char *path);

#endif
