/* Gives word before the job makes one of a few calls, which then goes ahead unchanged.
 *
 * CUPTI serves one profiler and tells it nothing when a second starts, which would be refused, or lose its first
 * records to our buffers. And a forked worker ends with _exit, which runs no exit handler. No code is changed: only the
 * loader's tables, where the system allows it.
 */
#ifndef BERTH_TRACE_DIVERT_H
#define BERTH_TRACE_DIVERT_H

/* For the calls with which a profiler starts on this CUPTI, whether it is linked to it or looks them up later. */
void divert_profilers(const char *cupti_path, void (*before)(void));
/* For _exit, from the program or from libpython. `before` may be called in a signal handler, or after vfork. */
void divert_exit(void (*before)(void));

#endif
