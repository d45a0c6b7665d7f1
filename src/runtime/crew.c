/* A crew of threads. The caller works too, and waits only for tasks that another thread has begun: a worker
 * that the system does not schedule holds nothing up.
 *
 * A thread reads `task`, `user` and `count` only while it has a task unfinished, and they change only when none is.
 */
#include "runtime/crew.h"

#include "base/clock.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

/* Longer than the gap between two operators, and a few times the cost of being woken. */
#define SPIN_SECONDS 50e-6

struct worker {
    struct crew *crew;
    pthread_t thread;
    int number;
};

struct crew {
    crew_task task;
    void *user;
    size_t count;
    atomic_size_t unclaimed, unfinished;
    atomic_bool closing;

    pthread_mutex_t lock;
    pthread_cond_t posted, finished;
    int asleep; /* under the lock */

    int started, most;
    struct worker workers[];
};

static bool is_wanted(struct crew *crew)
{
    return atomic_load(&crew->unclaimed) > 0 || atomic_load(&crew->closing);
}

static bool is_finished(struct crew *crew)
{
    return atomic_load(&crew->unfinished) == 0;
}

static bool spin_until(bool (*holds)(struct crew *crew), struct crew *crew, bool yielding)
{
    double end = clock_seconds() + SPIN_SECONDS;
    while (!holds(crew)) {
        if (clock_seconds() > end)
            return false;
        if (yielding)
            sched_yield();
    }
    return true;
}

static void run_tasks(struct crew *crew, int thread)
{
    for (size_t left = atomic_load(&crew->unclaimed); left > 0;) {
        if (!atomic_compare_exchange_weak(&crew->unclaimed, &left, left - 1))
            continue;
        crew->task(crew->user, crew->count - left, thread);
        if (atomic_fetch_sub(&crew->unfinished, 1) == 1 && thread != 0) {
            pthread_mutex_lock(&crew->lock);
            pthread_cond_signal(&crew->finished);
            pthread_mutex_unlock(&crew->lock);
        }
        left = atomic_load(&crew->unclaimed);
    }
}

static void *serve(void *argument)
{
    struct worker *worker = argument;
    struct crew *crew = worker->crew;
    pthread_setname_np(pthread_self(), "berth-cpu");
    while (!atomic_load(&crew->closing)) {
        run_tasks(crew, worker->number);
        /* An idle worker yields, so that it takes no time from a thread that shares its core. */
        if (spin_until(is_wanted, crew, true))
            continue;
        pthread_mutex_lock(&crew->lock);
        crew->asleep++;
        while (!is_wanted(crew))
            pthread_cond_wait(&crew->posted, &crew->lock);
        crew->asleep--;
        pthread_mutex_unlock(&crew->lock);
    }
    return NULL;
}

static struct crew *crew_new(int most)
{
    struct crew *crew = calloc(1, sizeof(*crew) + (size_t)most * sizeof(struct worker));
    if (!crew)
        return NULL;
    crew->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    crew->posted = crew->finished = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    crew->most = most;
    return crew;
}

/* Once the system has refused a thread, the crew stays as it is. */
static void start_workers(struct crew *crew, int wanted)
{
    /* The program's signals are for its own threads. A fault, such as in a wrapped mapping, must still reach its
     * handler. */
    sigset_t blocked, former;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &former);
    for (; crew->started < wanted; crew->started++) {
        struct worker *worker = &crew->workers[crew->started];
        *worker = (struct worker){.crew = crew, .number = crew->started + 1};
        if (pthread_create(&worker->thread, NULL, serve, worker) != 0) {
            crew->most = crew->started;
            break;
        }
    }
    pthread_sigmask(SIG_SETMASK, &former, NULL);
}

void crew_free(struct crew *crew)
{
    if (!crew)
        return;
    pthread_mutex_lock(&crew->lock);
    atomic_store(&crew->closing, true);
    pthread_cond_broadcast(&crew->posted);
    pthread_mutex_unlock(&crew->lock);
    for (int i = 0; i < crew->started; i++)
        pthread_join(crew->workers[i].thread, NULL);
    pthread_cond_destroy(&crew->finished);
    pthread_cond_destroy(&crew->posted);
    pthread_mutex_destroy(&crew->lock);
    free(crew);
}

static void wake_workers(struct crew *crew, int wanted)
{
    pthread_mutex_lock(&crew->lock);
    int lacking = wanted - (crew->started - crew->asleep);
    bool all = lacking >= crew->asleep;
    pthread_mutex_unlock(&crew->lock);
    if (all)
        pthread_cond_broadcast(&crew->posted);
    else
        while (lacking-- > 0)
            pthread_cond_signal(&crew->posted);
}

void crew_run(struct crew **kept, int threads, size_t count, crew_task task, void *user)
{
    if (count > 1 && threads > 1 && !*kept)
        *kept = crew_new(threads - 1);
    struct crew *crew = *kept;
    if (count <= 1 || !crew) {
        for (size_t i = 0; i < count; i++)
            task(user, i, 0);
        return;
    }

    int wanted = count <= (size_t)crew->most ? (int)count - 1 : crew->most;
    crew->task = task;
    crew->user = user;
    crew->count = count;
    atomic_store(&crew->unfinished, count);
    atomic_store(&crew->unclaimed, count);
    wake_workers(crew, wanted);
    if (crew->started < wanted)
        start_workers(crew, wanted);
    run_tasks(crew, 0);
    if (spin_until(is_finished, crew, false))
        return;
    pthread_mutex_lock(&crew->lock);
    while (!is_finished(crew))
        pthread_cond_wait(&crew->finished, &crew->lock);
    pthread_mutex_unlock(&crew->lock);
}
