/* For each problem, looks for a file that would serve: in the places that the loader tried later, in the environment,
 * and where toolkits and modules put libraries. It lists folders, and never walks a tree. */
#ifndef BERTH_INSPECT_PROGRAM_COPIES_H
#define BERTH_INSPECT_PROGRAM_COPIES_H

#include "inspect/program/target.h"

void find_copies(const struct process *process, const struct target *target, components loaded);
/* Those last places, the nearest to the job first. */
strings library_folders_near(const struct scene *scene, const struct target *target);
/* The version of a cuDNN file, from its name, its wheel or its header; or unknown. */
struct version cudnn_version(const struct scene *scene, const struct python *python, const char *path);

#endif
