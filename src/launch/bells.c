/* The kernel lets a thread wait for one lock, and without a time limit, so each bell has a thread.
 *
 * A thread is never cancelled: it ends when its lock does, or with the process. It has a descriptor of its own and
 * blocks every signal, so one that is left over disturbs nothing. Where no thread can be had, the sleeper wakes by the
 * clock. */
#include "launch/bells.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define STACK_SIZE ((size_t)256 << 10)

static struct listener {
    atomic_bool listens;
    int descriptor;
    off_t offset;
} listeners[256];
static int rung = -1;

static void *listen_to_one(void *argument)
{
    struct listener *listener = argument;
    struct flock range = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = listener->offset, .l_len = 1};
    int result;
    while ((result = fcntl(listener->descriptor, F_OFD_SETLKW, &range)) != 0 && errno == EINTR)
        continue;
    /* A child may have been forked with the descriptor, so closing it is not enough. */
    lock_clear(listener->descriptor, listener->offset, 1);
    close(listener->descriptor);
    atomic_store(&listener->listens, false);
    if (result == 0)
        eventfd_write(rung, 1);
    return NULL;
}

static bool start_thread(struct listener *listener)
{
    pthread_attr_t attributes;
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&thread, &attributes, listen_to_one, listener) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

bool bell_listen(int table, const char *table_path, off_t offset)
{
    struct listener *unused = NULL;
    for (struct listener *listener = listeners; listener < listeners + COUNT(listeners); listener++) {
        if (!atomic_load(&listener->listens))
            unused = unused ? unused : listener;
        else if (listener->offset == offset)
            return true;
    }
    if (!lock_is_held(table, offset))
        return false;
    rung = rung < 0 ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : rung;
    if (!unused || rung < 0 || (unused->descriptor = open(table_path, O_RDWR | O_CLOEXEC | O_NOCTTY)) < 0)
        return true;
    unused->offset = offset;
    atomic_store(&unused->listens, true);
    if (!start_thread(unused)) {
        close(unused->descriptor);
        atomic_store(&unused->listens, false);
    }
    return true;
}

enum awakening bells_sleep(double seconds, int input)
{
    struct pollfd events[] = {{.fd = rung, .events = POLLIN}, {.fd = input, .events = POLLIN}};
    eventfd_t count;
    poll(events, COUNT(events), clock_poll_limit(seconds));
    if (events[1].revents)
        return WOKEN_BY_INPUT;
    return events[0].revents && eventfd_read(rung, &count) == 0 ? WOKEN_BY_BELL : WOKEN_BY_TIME;
}
