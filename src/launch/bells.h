/* Sleeps until any of several locks is gone. */
#ifndef BERTH_LAUNCH_BELLS_H
#define BERTH_LAUNCH_BELLS_H

#include "launch/locks.h"

/* Has the end of the lock at `offset` wake bells_sleep. Returns false if the lock is not there. */
bool bell_listen(int table, const char *table_path, off_t offset);

enum awakening {
    WOKEN_BY_TIME,
    WOKEN_BY_BELL,
    WOKEN_BY_INPUT
};
/* `input` is a descriptor that ends the sleep when it can be read, or -1. */
enum awakening bells_sleep(double seconds, int input);

#endif
