/* What the longer examples share: a clock, a number from the command line, and the frame of main. */
#ifndef EXAMPLE_H
#define EXAMPLE_H

#include <berth.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline double seconds_now(void)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Ends the program unless the text is a whole number from 1 on. */
static inline int64_t count_argument(const char *text, const char *usage)
{
    char *end;
    long long count = strtoll(text, &end, 10);
    if (*end || count < 1 || count > INT32_MAX) {
        fprintf(stderr, "'%s' is not a whole number from 1 to %d\nusage: %s\n", text, INT32_MAX, usage);
        exit(2);
    }
    return count;
}

/* `execute` is berth_execute or berth_execute_all. Gives the program's exit status. */
static inline int run_example(const char *name, berth_status (*execute)(berth_pool, berth_work, void *),
                              berth_work work, void *user)
{
    berth_pool pool = berth_pool_new(NULL);
    berth_status status = execute(pool, work, user);
    if (status != BERTH_OK)
        fprintf(stderr, "%s: %s\n", name, berth_last_error());
    berth_pool_free(pool);
    return status != BERTH_OK;
}

#endif
