/* The lock's slow half. */
#include "runtime/pool/lock.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void lock_wait(struct lock *lock)
{
    lock->waiters++;
    while (!lock_try(lock))
        syscall(SYS_futex, &lock->held, FUTEX_WAIT_PRIVATE, 1, &(struct timespec){.tv_nsec = 1000000}, NULL, 0);
    lock->waiters--;
}

/* Yielding gives the waiter its turn, which a thread that makes call after call would otherwise take again at once. */
void lock_wake(struct lock *lock)
{
    syscall(SYS_futex, &lock->held, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    sched_yield();
}
