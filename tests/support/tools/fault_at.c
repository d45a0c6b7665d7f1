/* Runs a command, and brings a fault upon it at the Nth system call that changes the file system.
 *
 *     fault_at LOG own|all N kill|ERRNO COMMAND...
 *
 * `own` counts the calls of the command's own program, forks included, and `all` those of its children too. `kill`
 * sends SIGKILL to the command and the caller just before that call. With an errno, that call and every later one that
 * needs room fails. N may be 0, for no fault. LOG gets a line for each call that was counted. It waits for every
 * descendant, and exits as the command did.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"

#define CANNOT_WATCH 99
#define BY_DESCRIPTOR (-1)
#define CALL(name) #name, SYS_##name

static const struct call {
    const char *name;
    int number;
    int path; /* which argument names the file; or the first is its descriptor */
    bool needs_room;
    int flags; /* which argument has those of open, if any */
} calls[] = {
    {CALL(openat), 1, true, 2},
    {CALL(mkdirat), 1, true},
    {CALL(symlinkat), 2, true},
    {CALL(linkat), 3, true},
    {CALL(renameat), 3, true},
    {CALL(renameat2), 3, true},
    {CALL(unlinkat), 1},
    {CALL(fchmodat), 1},
    {CALL(write), BY_DESCRIPTOR, true},
    {CALL(writev), BY_DESCRIPTOR, true},
    {CALL(pwrite64), BY_DESCRIPTOR, true},
    {CALL(sendfile), BY_DESCRIPTOR, true},
    {CALL(fsync), BY_DESCRIPTOR, true},
    {CALL(syncfs), BY_DESCRIPTOR, true},
    {CALL(ftruncate), BY_DESCRIPTOR},
    {CALL(fchmod), BY_DESCRIPTOR},
#ifdef SYS_open
    {CALL(open), 0, true, 1},
    {CALL(mkdir), 0, true},
    {CALL(symlink), 1, true},
    {CALL(link), 1, true},
    {CALL(rename), 1, true},
    {CALL(unlink), 0},
    {CALL(rmdir), 0},
    {CALL(chmod), 0},
#endif
};

static struct {
    int listener, log, failure;
    long at;
    bool counts_all;
    atomic_int command;
    sem_t is_ready;
} plan;

static int install_filter(void)
{
    struct sock_filter program[5 * COUNT(calls) + 2] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
    const struct sock_filter tell = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
                             allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    unsigned short length = 1;
    for (const struct call *call = calls; call < calls + COUNT(calls); call++) {
        program[length++] =
            (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call->number, 0, call->flags ? 4 : 1);
        if (call->flags) {
            program[length++] = (struct sock_filter)BPF_STMT(
                BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) + sizeof(uint64_t) * call->flags);
            program[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_CREAT | O_TRUNC, 1, 0);
            program[length++] = allow;
        }
        program[length++] = tell;
    }
    program[length++] = allow;
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &(struct sock_fprog){length, program});
}

/* False for what is no file of the user's: a pipe, a device, a standard stream, or the pretend driver's state. */
static bool read_path(const struct seccomp_notif *notice, const struct call *call, char path[PATH_MAX])
{
    char source[64];
    struct stat status;
    memset(path, 0, PATH_MAX);
    if (call->path == BY_DESCRIPTOR) {
        snprintf(source, sizeof(source), "/proc/%u/fd/%d", notice->pid, (int)notice->data.args[0]);
        if ((int)notice->data.args[0] <= STDERR_FILENO || stat(source, &status) != 0 || !S_ISREG(status.st_mode) ||
            readlink(source, path, PATH_MAX - 1) < 0)
            return false;
    } else {
        snprintf(source, sizeof(source), "/proc/%u/mem", notice->pid);
        int memory = open(source, O_RDONLY | O_CLOEXEC);
        bool is_read = memory >= 0 && pread(memory, path, PATH_MAX - 1, (off_t)notice->data.args[call->path]) > 0;
        if (memory >= 0)
            close(memory);
        if (!is_read)
            return false;
    }
    return !text_matches(path, "/dev/null /dev/tty /proc/* /memfd:* /run/pretend-driver/*");
}

static bool is_own(unsigned pid)
{
    char caller[64], command[64];
    struct stat one, other;
    snprintf(caller, sizeof(caller), "/proc/%u/exe", pid);
    snprintf(command, sizeof(command), "/proc/%d/exe", atomic_load(&plan.command));
    return stat(caller, &one) == 0 && stat(command, &other) == 0 && one.st_ino == other.st_ino;
}

/* A full disk does not keep a file from being opened, and still says that a folder exists. */
static bool is_there(unsigned pid, const struct call *call, const char *path)
{
    char whole[PATH_MAX + 64];
    struct stat status;
    snprintf(whole, sizeof(whole), "/proc/%u/%s/%s", pid, *path == '/' ? "root" : "cwd", path);
    return text_matches(call->name, "open* mkdir* symlink* link*") && lstat(whole, &status) == 0;
}

/* Returns the errno with which the call fails, or 0. */
static int judge(const struct seccomp_notif *notice)
{
    static long count;
    const struct call *call = calls;
    char path[PATH_MAX];
    while (call->number != notice->data.nr)
        call++;
    if (!read_path(notice, call, path))
        return 0;
    bool is_counted = (plan.counts_all || is_own(notice->pid)) && (!plan.failure || call->needs_room);
    if (is_counted) {
        count++;
        dprintf(plan.log, "%s %s\n", call->name, path);
    }
    if (is_counted && count == plan.at && !plan.failure) {
        kill(atomic_load(&plan.command), SIGKILL);
        kill((pid_t)notice->pid, SIGKILL);
        return EINTR;
    }
    return plan.at && count >= plan.at && call->needs_room && !is_there(notice->pid, call, path) ? plan.failure : 0;
}

/* This thread is older than the filter, and so free of it. */
static void *serve(void *unused)
{
    sem_wait(&plan.is_ready);
    for (;;) {
        struct seccomp_notif notice = {0};
        if (ioctl(plan.listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) {
            if (errno == ENOENT || errno == EINTR) /* the caller was killed */
                continue;
            return unused;
        }
        int failure = judge(&notice);
        ioctl(plan.listener, SECCOMP_IOCTL_NOTIF_SEND,
              &(struct seccomp_notif_resp){notice.id, 0, -failure, failure ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE});
    }
}

int main(int count, char **arguments)
{
    pthread_t server;
    if (count < 6)
        return 2;
    plan.log = open(arguments[1], O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    plan.counts_all = text_is(arguments[2], "all");
    plan.at = strtol(arguments[3], NULL, 10);
    plan.failure = (int)strtol(arguments[4], NULL, 10);
    sem_init(&plan.is_ready, 0, 0);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if (plan.log < 0 || pthread_create(&server, NULL, serve, NULL) != 0 || (plan.listener = install_filter()) < 0) {
        perror("cannot watch system calls");
        _exit(CANNOT_WATCH);
    }
    pid_t command = fork();
    if (command == 0) {
        execvp(arguments[5], arguments + 5);
        _exit(127);
    }
    atomic_store(&plan.command, command);
    sem_post(&plan.is_ready);
    int result = 0, status;
    for (pid_t ended; (ended = wait(&status)) > 0;)
        if (ended == command)
            result = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    _exit(result);
}
