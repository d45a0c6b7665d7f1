/* How the warning of a time limit reaches a program.
 *
 * SLURM sends a step's signal to every process in it, and one that does not expect USR1, such as torchrun or a data
 * loader, dies of it. So the step gets URG, which does nothing, and `berth run` sends the real signal where it is
 * wanted.
 */
#ifndef BERTH_LAUNCH_SLURM_WARNING_H
#define BERTH_LAUNCH_SLURM_WARNING_H

#include "base/environment.h"

#include <sys/types.h>

/* Names the signal, such as USR1. */
#define WARNING_VARIABLE "BERTH_WARN_SIGNAL"

/* The usual one first. */
strings warning_signal_names(struct arena *arena);
/* The signal that the variable names, or 0. It takes the variable out, so that a `run` inside does not warn again. */
int warning_take(struct arena *arena, environment *variables);
/* Signals the outermost processes from `job` down that handle the signal; if there is none, `job` itself,
 * unless it is one task of several. */
void warning_deliver(pid_t job, int number);

#endif
