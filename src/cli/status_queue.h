/* The queue's part of `berth status`. */
#ifndef BERTH_CLI_STATUS_QUEUE_H
#define BERTH_CLI_STATUS_QUEUE_H

#include "cli/output.h"

#define COMMAND_WIDTH 70

/* Adds the waiters' rows, and returns them all as JSON. `locks` is the table of leases, or -1. */
json_t *status_queue(struct arena *arena, int locks, rows *table);

#endif
