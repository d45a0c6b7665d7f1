/* A context's lock. It is hardly ever contended, and is taken in every call, so letting go is a plain store.
 *
 * The price is that a thread which begins to wait at that very moment may not be woken. So waiters look again by
 * themselves, each millisecond.
 */
#ifndef BERTH_RUNTIME_POOL_LOCK_H
#define BERTH_RUNTIME_POOL_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>

/* Zeroed, it is free. */
struct lock {
    atomic_int held, waiters;
};

void lock_wait(struct lock *lock);
void lock_wake(struct lock *lock);

static inline bool lock_try(struct lock *lock)
{
    return !atomic_exchange_explicit(&lock->held, 1, memory_order_acquire);
}

static inline void lock_take(struct lock *lock)
{
    if (!lock_try(lock))
        lock_wait(lock);
}

static inline void lock_give(struct lock *lock)
{
    atomic_store_explicit(&lock->held, 0, memory_order_release);
    if (atomic_load_explicit(&lock->waiters, memory_order_relaxed))
        lock_wake(lock);
}

#endif
