/* This process's files in the job's folder. One thread at a time may call these.
 *
 * No descriptor is kept between calls, so the job may close or reuse any that it likes. */
#ifndef BERTH_TRACE_SLOT_H
#define BERTH_TRACE_SLOT_H

#include <stdbool.h>
#include <stdint.h>

/* Takes the lowest free slot, and begins the tally from its record. */
bool slot_take(const char *folder, uint64_t most_events);
/* False once the job is over and its folder gone. */
bool slot_exists(void);
/* Writes the tally. Where that fails the last record stays, and the folder is marked. */
void slot_write(void);
void slot_give_back(void);

#endif
