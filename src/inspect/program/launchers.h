/* Programs that start a process for each of several cards, such as torchrun. */
#ifndef BERTH_INSPECT_PROGRAM_LAUNCHERS_H
#define BERTH_INSPECT_PROGRAM_LAUNCHERS_H

#include "base/environment.h"

/* How many cards the command's launcher names: 0 for none, -1 for all. */
int launcher_gpus(struct arena *arena, strings words, environment variables);

#endif
