/* Chooses the CUPTI that this process is measured with. */
#ifndef BERTH_TRACE_CHOOSE_H
#define BERTH_TRACE_CHOOSE_H

#include <stdbool.h>

/* Starts measuring with the first that will, or tallies why none does. */
bool start_measuring(bool detail);

#endif
