/* Turns the signals that a failed write raises, SIGPIPE and SIGXFSZ, into that write's error. */
#ifndef BERTH_BASE_SIGNALS_H
#define BERTH_BASE_SIGNALS_H

#include <signal.h>

/* For the whole process. Unlike one that is ignored, the signal acts as before in the programs that it starts. */
void signal_survive(int number);

/* For a library, whose process it is not: only in this thread, and between the two calls. */
struct write_signals {
    sigset_t mask, pending;
};
void write_signals_hold(struct write_signals *before);
void write_signals_drop(const struct write_signals *before);

#endif
