/* Work in a child process. */
#include "base/child.h"

#include "base/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void detach_one(int descriptor, int null, const int *keep, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (keep[i] == descriptor)
            return;
    if (descriptor == null)
        return;
    if (descriptor > STDERR_FILENO || null < 0)
        close(descriptor);
    else
        dup2(null, descriptor);
}

void detach_descriptors(const int *keep, size_t count)
{
    int null = open("/dev/null", O_RDWR);
    DIR *open_files = opendir("/proc/self/fd");
    if (open_files) {
        for (const struct dirent *entry; (entry = readdir(open_files));) {
            int descriptor = (int)strtol(entry->d_name, NULL, 10);
            if (entry->d_name[0] != '.' && descriptor != dirfd(open_files))
                detach_one(descriptor, null, keep, count);
        }
        closedir(open_files);
    } else {
        for (int descriptor = 0; descriptor < 1024; descriptor++)
            detach_one(descriptor, null, keep, count);
    }
    if (null > STDERR_FILENO)
        close(null);
}

struct child child_start(struct arena *arena, size_t shared_size, void (*work)(void *shared, const void *argument),
                         const void *argument)
{
    struct child child = {.end = CHILD_NOT_STARTED, .finished_pipe = -1};
    child.shared = mmap(NULL, shared_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (child.shared == MAP_FAILED) {
        child.start_errno = errno;
        child.shared = arena_alloc(arena, shared_size, 1);
        return child;
    }
    arena_adopt_mapping(arena, child.shared, shared_size);

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        child.start_errno = errno;
        return child;
    }
    pid_t parent = getpid();
    child.pid = fork();
    if (child.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(1);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        detach_descriptors(&ends[1], 1);
        work(child.shared, argument);
        _exit(write(ends[1], "", 1) == 1 ? 0 : 1);
    }
    child.start_errno = child.pid < 0 ? errno : 0;
    close(ends[1]);
    if (child.pid < 0) {
        close(ends[0]);
        return child;
    }
    child.finished_pipe = ends[0];
    child.end = CHILD_RUNNING;
    return child;
}

static void reap(struct child *child, double seconds)
{
    double deadline = clock_seconds() + seconds;
    int status = 0;
    pid_t reaped;
    /* Most are gone within a millisecond or two, which is a good part of all that `status` takes. */
    while ((reaped = waitpid(child->pid, &status, WNOHANG)) == 0 && clock_seconds() < deadline)
        clock_sleep(clock_seconds() < deadline - seconds + 0.01 ? 0.00005 : 0.001);
    if (reaped > 0 && child->end == CHILD_DIED && WIFSIGNALED(status))
        child->signal = WTERMSIG(status);
    if (reaped != 0)
        child->pid = 0;
}

enum child_end child_wait(struct child *child, double seconds)
{
    double deadline = clock_seconds() + seconds;
    while (child->end == CHILD_RUNNING) {
        double left = deadline - clock_seconds();
        struct pollfd finished = {.fd = child->finished_pipe, .events = POLLIN};
        if (poll(&finished, 1, clock_poll_limit(left)) > 0) {
            char byte;
            child->end = read(child->finished_pipe, &byte, 1) == 1 ? CHILD_FINISHED : CHILD_DIED;
            if (child->end == CHILD_DIED)
                reap(child, 1);
        } else if (left <= 0) {
            break;
        }
    }
    return child->end;
}

void child_stop(struct child *child, double seconds)
{
    if (child->pid > 0) {
        kill(child->pid, SIGKILL);
        reap(child, seconds);
        child->pid = 0;
    }
    if (child->finished_pipe >= 0)
        close(child->finished_pipe);
    child->finished_pipe = -1;
}
