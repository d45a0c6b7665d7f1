/* The injected library's entry, and its thread, which flushes and writes until something ends the measuring.
 *
 * It prints nothing and handles no signal. Whoever ends the measuring only wakes the thread and waits for a while,
 * which is safe in a signal handler, and cannot hang the job.
 */
#include "trace/choose.h"
#include "trace/divert.h"
#include "trace/measure.h"
#include "trace/slot.h"
#include "trace/tally.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PERIOD_NANOSECONDS 500000000ULL
#define PATIENCE_NANOSECONDS 5000000000ULL
#define MOST_QUIET_PERIODS 4

enum phase {
    MEASURING,
    EXITING,
    GIVING_WAY,
    OVER
};

atomic_bool is_forked;
static atomic_int phase;
static pid_t owner;

/* Waits until the phase is another, or the time has come. */
static void wait_during(int current, uint64_t until)
{
    for (uint64_t now; phase == current && (now = trace_now()) < until;) {
        struct timespec left = {(time_t)((until - now) / 1000000000), (long)((until - now) % 1000000000)};
        syscall(SYS_futex, &phase, FUTEX_WAIT_PRIVATE, current, &left, NULL, 0);
    }
}

static void wake(void)
{
    syscall(SYS_futex, &phase, FUTEX_WAKE_PRIVATE, INT32_MAX, NULL, NULL, 0);
}

static void write_last(void)
{
    tally_finish();
    slot_write();
    slot_give_back();
}

static void *keep_writing(void *unused)
{
    (void)unused;
    for (int quiet = 0; phase == MEASURING && slot_exists();) {
        calls_flush();
        activity_flush();
        if (tally_has_changed() || ++quiet == MOST_QUIET_PERIODS) {
            slot_write();
            quiet = 0;
        }
        wait_during(MEASURING, trace_now() + PERIOD_NANOSECONDS);
    }
    calls_flush();
    activity_stop();
    calls_stop();
    if (phase == GIVING_WAY) {
        char reason[128];
        snprintf(reason, sizeof(reason), "%s started a profiler of its own", program_invocation_short_name);
        tally_trouble(TRACE_OTHER_PROFILER, reason);
    }
    write_last();
    phase = OVER;
    wake();
    return NULL;
}

static void end_measuring(enum phase why)
{
    if (phase == OVER || getpid() != owner)
        return;
    int job_errno = errno, current = MEASURING;
    if (atomic_compare_exchange_strong(&phase, &current, why))
        current = why;
    wake();
    if (current != OVER)
        wait_during(current, trace_now() + PATIENCE_NANOSECONDS);
    errno = job_errno;
}

static void before_exit(void)
{
    end_measuring(EXITING);
}

static void before_profiler(void)
{
    end_measuring(GIVING_WAY);
}

static void note_fork(void)
{
    is_forked = true;
}

static void begin(const char *folder)
{
    const char *events = getenv(TRACE_EVENTS_VARIABLE);
    if (!slot_take(folder, events ? strtoull(events, NULL, 10) : 0))
        return;
    if (!start_measuring(getenv(TRACE_DETAIL_VARIABLE) != NULL)) {
        write_last();
        return;
    }
    /* At once, so that a process that is killed early is known of. */
    slot_write();
    pthread_t thread;
    if (pthread_atfork(NULL, NULL, note_fork) || atexit(before_exit) ||
        pthread_create(&thread, NULL, keep_writing, NULL)) {
        activity_stop();
        calls_stop();
        tally_trouble(TRACE_CUPTI_FAILED, "no thread could be started to gather CUPTI's records");
        write_last();
        return;
    }
    owner = getpid();
    pthread_setname_np(thread, "berth-stats");
    pthread_detach(thread);
    divert_profilers(cupti.path, before_profiler);
    divert_exit(before_exit);
}

/* The driver calls this from cuInit. */
__attribute__((visibility("default"))) int InitializeInjection(void);
int InitializeInjection(void)
{
    static atomic_flag called = ATOMIC_FLAG_INIT;
    const char *folder = getenv(TRACE_FOLDER_VARIABLE);
    if (!folder || atomic_flag_test_and_set(&called))
        return 1;
    /* Our thread and CUPTI's inherit the mask, and so never take a signal that is meant for the job. */
    int job_errno = errno;
    sigset_t all, job_mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &job_mask);
    begin(folder);
    pthread_sigmask(SIG_SETMASK, &job_mask, NULL);
    dlerror();
    errno = job_errno;
    return 1;
}
