/* Preloaded into the test cluster's slurmctld, which schedules once a second and knows no time limit under a minute.
 * It shortens the pauses of its main loop, and adds to its clock the seconds in the file that PRETEND_CLOCK names. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum {
    MAIN_LOOP_PAUSE = 100000,
    SHORTER_PAUSE = 5000
};

static const volatile int64_t *ahead;
static int (*real_timed_wait)(pthread_cond_t *, pthread_mutex_t *, const struct timespec *);

__attribute__((constructor)) static void map_clock(void)
{
    const char *path = getenv("PRETEND_CLOCK");
    int file = path ? open(path, O_RDONLY) : -1;
    void *mapped = file < 0 ? MAP_FAILED : mmap(NULL, sizeof *ahead, PROT_READ, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED)
        abort();
    close(file);
    ahead = mapped;
    *(void **)&real_timed_wait = dlsym(RTLD_NEXT, "pthread_cond_timedwait");
}

static struct timespec shifted_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    now.tv_sec += ahead ? *ahead : 0;
    return now;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
EXPORTED time_t time(time_t *result)
{
    time_t now = shifted_now().tv_sec;
    if (result)
        *result = now;
    return now;
}

EXPORTED int gettimeofday(struct timeval *restrict result, void *restrict zone)
{
    (void)zone;
    struct timespec now = shifted_now();
    *result = (struct timeval){.tv_sec = now.tv_sec, .tv_usec = now.tv_nsec / 1000};
    return 0;
}

EXPORTED int pthread_cond_timedwait(pthread_cond_t *restrict condition, pthread_mutex_t *restrict mutex,
                                    const struct timespec *restrict deadline)
{
    struct timespec real = {.tv_sec = deadline->tv_sec - *ahead, .tv_nsec = deadline->tv_nsec};
    return real_timed_wait(condition, mutex, &real);
}

EXPORTED int usleep(useconds_t microseconds)
{
    if (microseconds == MAIN_LOOP_PAUSE)
        microseconds = SHORTER_PAUSE;
    struct timespec pause = {.tv_sec = microseconds / 1000000, .tv_nsec = microseconds % 1000000 * 1000L};
    return nanosleep(&pause, NULL);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
