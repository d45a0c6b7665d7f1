/* Time that never runs backwards. */
#ifndef BERTH_BASE_CLOCK_H
#define BERTH_BASE_CLOCK_H

#include <time.h>

static inline double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* For poll, which never gets the negative number that would mean for ever. A caller goes round again after a minute. */
static inline int clock_poll_limit(double seconds)
{
    return seconds <= 0 ? 0 : seconds > 60 ? 60000 : (int)(1000 * seconds) + 1;
}

static inline void clock_sleep(double seconds)
{
    struct timespec pause = {(time_t)seconds, (long)(1e9 * (seconds - (double)(time_t)seconds))};
    nanosleep(&pause, NULL);
}

#endif
