/* Outlives the signals of failed writes. */
#include "base/signals.h"

#include "base/arena.h"

#include <time.h>

static const int raised_by_writes[] = {SIGPIPE, SIGXFSZ};

static void do_nothing(int number)
{
    (void)number;
}

void signal_survive(int number)
{
    struct sigaction before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
        sigaction(number, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART}, NULL);
}

void write_signals_hold(struct write_signals *before)
{
    sigset_t held;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT(raised_by_writes); i++)
        sigaddset(&held, raised_by_writes[i]);
    sigprocmask(SIG_BLOCK, &held, &before->mask); /* on Linux, the calling thread's alone */
    sigpending(&before->pending);
}

void write_signals_drop(const struct write_signals *before)
{
    for (size_t i = 0; i < COUNT(raised_by_writes); i++) {
        sigset_t one;
        sigemptyset(&one);
        sigaddset(&one, raised_by_writes[i]);
        if (!sigismember(&before->pending, raised_by_writes[i]))
            sigtimedwait(&one, NULL, &(struct timespec){0});
    }
    sigprocmask(SIG_SETMASK, &before->mask, NULL);
}
