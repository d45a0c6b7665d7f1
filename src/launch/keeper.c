/* The job's parent.
 *
 * A signal must reach the job exactly once. One sent to the whole group, as the terminal's are, reaches it directly;
 * one sent to `run` alone must be passed on. The keeper stays in the group to tell them apart: `run` asks it to pass
 * each signal on, and it does so unless it has just had the same one itself.
 *
 * A job such as `timeout` makes a group of its own. Started bare it would have led the shell's group already, so the
 * group's signals and the terminal follow it there.
 */
#include "launch/keeper.h"

#include "base/child.h"
#include "base/clock.h"
#include "launch/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* All in seconds. */
#define LEFTOVER_CHECK 10.0
#define SAME_SIGNAL 1.0    /* within which the keeper's signal and run's are one and the same */
#define SAME_BURST 0.05    /* two in quick succession may reach one process as one, and another as two */
#define LONGEST_GLANCE 1.0 /* between looks at the job's group: nothing tells of a change to it */

static _Noreturn void become_job(const struct job *job, const struct inherited *inherited, int channel)
{
    if (job->lease_table >= 0) {
        lease_name_job(job->lease_table, getpid());
        lease_name_grace(job->lease_table, job->grace_seconds);
    }
    send_message(channel, (struct message){JOB_STARTED, getpid()});
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    environ = job->variables;
    execvp(job->arguments[0], job->arguments);
    int failure = errno;
    job->report_failure(job, failure);
    send_message(channel, (struct message){JOB_NOT_STARTED, failure});
    _exit(failure == ENOENT ? 127 : 126);
}

struct keeper {
    int channel, signals;
    int terminal; /* -1 unless run leads a group on one */
    pid_t run, job;
    int status;
    bool job_ended, job_stopped, has_children;
    struct {
        double until;
        pid_t sender;
    } witnessed[NSIG];
};

static void keeper_read_signals(struct keeper *keeper)
{
    for (struct signalfd_siginfo info; next_signal(keeper->signals, &info);) {
        keeper->witnessed[info.ssi_signo % NSIG].until = clock_seconds() + SAME_SIGNAL;
        keeper->witnessed[info.ssi_signo % NSIG].sender = (pid_t)info.ssi_pid;
    }
}

static bool job_has_own_group(const struct keeper *keeper)
{
    return getpgid(keeper->job) == keeper->job;
}

/* Returns whether the terminal changed hands. */
static bool hand_terminal_over(const struct keeper *keeper)
{
    if (keeper->terminal < 0 || !job_has_own_group(keeper) || tcgetpgrp(keeper->terminal) != getpgrp() ||
        tcsetpgrp(keeper->terminal, keeper->job) != 0)
        return false;
    killpg(keeper->job, SIGCONT); /* whatever has read from it meanwhile was stopped for that */
    return true;
}

static bool take_terminal_back(const struct keeper *keeper)
{
    return keeper->terminal >= 0 && tcgetpgrp(keeper->terminal) == keeper->job &&
           tcsetpgrp(keeper->terminal, getpgrp()) == 0;
}

static void keeper_reap(struct keeper *keeper)
{
    int status;
    pid_t child;
    while ((child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED)) > 0) {
        if (child != keeper->job || keeper->job_ended)
            continue;
        keeper->status = status;
        keeper->job_ended = WIFEXITED(status) || WIFSIGNALED(status);
        bool wants_terminal = WIFSTOPPED(status) && (WSTOPSIG(status) == SIGTTIN || WSTOPSIG(status) == SIGTTOU);
        if (keeper->job_ended || (wants_terminal && hand_terminal_over(keeper)))
            continue;
        keeper->job_stopped = WIFSTOPPED(status);
        send_message(keeper->channel, (struct message){JOB_CHANGED, status});
        if (!keeper->job_stopped && getppid() == keeper->run)
            kill(keeper->run, SIGCONT);
    }
    keeper->has_children = child == 0;
}

static void keeper_pass_on(struct keeper *keeper)
{
    struct message message;
    if (recv(keeper->channel, &message, sizeof(message), 0) != (ssize_t)sizeof(message)) {
        close(keeper->channel); /* run was killed, and the job goes on */
        keeper->channel = -1;
        return;
    }
    keeper_read_signals(keeper);
    double now = clock_seconds(), *until = &keeper->witnessed[message.value].until;
    if (keeper->witnessed[message.value].sender != message.sender || now > *until) {
        kill(keeper->job, message.value);
        return;
    }
    *until = now + SAME_BURST;
    if (job_has_own_group(keeper) && !(message.value == SIGCONT && hand_terminal_over(keeper)))
        killpg(keeper->job, message.value);
}

/* A tmux server or an ssh-agent that the job started must not hold the card for ever. */
static void keep_for_leftovers(struct keeper *keeper, const struct job *job)
{
    setsid();
    lease_name_job(job->lease_table, getpid());
    double next_check = clock_seconds() + job->grace_seconds;
    while (keeper->has_children) {
        double left = next_check - clock_seconds();
        if (left <= 0 && !(job->leftovers_use_gpu && job->leftovers_use_gpu(job)))
            break;
        if (left <= 0)
            next_check = clock_seconds() + (job->grace_seconds < LEFTOVER_CHECK ? job->grace_seconds : LEFTOVER_CHECK);
        else
            poll(&(struct pollfd){.fd = keeper->signals, .events = POLLIN}, 1, clock_poll_limit(left));
        keeper_read_signals(keeper);
        keeper_reap(keeper);
    }
}

static void follow_job(struct keeper *keeper)
{
    for (double started = clock_seconds(); !keeper->job_ended;) {
        struct pollfd events[] = {{.fd = keeper->signals, .events = POLLIN}, {.fd = keeper->channel, .events = POLLIN}};
        double glance = 0.002 + (clock_seconds() - started) / 4;
        poll(events, COUNT(events),
             keeper->terminal < 0 ? -1 : (int)(1000 * (glance < LONGEST_GLANCE ? glance : LONGEST_GLANCE)));
        if (events[1].revents)
            keeper_pass_on(keeper);
        keeper_read_signals(keeper);
        keeper_reap(keeper);
        if (!keeper->job_ended && !keeper->job_stopped)
            hand_terminal_over(keeper);
    }
}

_Noreturn void become_keeper(const struct job *job, const struct inherited *inherited, pid_t run, int channel,
                             int signals)
{
    struct keeper *keeper = &(struct keeper){.channel = channel, .signals = signals, .run = run};
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    if ((keeper->job = fork()) == 0)
        become_job(job, inherited, keeper->channel);
    if (keeper->job < 0)
        _exit(errno);
    /* Under berth's name, `pkill berth` would reach the keeper too, and pass for a signal to the group. */
    prctl(PR_SET_NAME, KEEPER_NAME);
    if (job->title_size > sizeof(KEEPER_NAME))
        memcpy(memset(job->title, ' ', job->title_size), KEEPER_NAME, sizeof(KEEPER_NAME) - 1);
    detach_descriptors((int[]){keeper->channel, keeper->signals, job->lease_table}, 3);
    keeper->terminal = getpgrp() == run ? open("/dev/tty", O_RDWR | O_NOCTTY | O_NONBLOCK) : -1;

    follow_job(keeper);
    bool had_terminal = take_terminal_back(keeper);
    close(keeper->terminal);
    /* The next job may start the moment that run returns, so the lease goes first. */
    if (job->lease_table >= 0 && !keeper->has_children)
        lease_release_all(job->lease_table);
    send_message(keeper->channel,
                 (struct message){JOB_CHANGED, keeper->status, .is_last = !keeper->has_children || job->lease_table < 0,
                                  .had_terminal = had_terminal});
    if (keeper->job_stopped && getppid() == keeper->run)
        kill(keeper->run, SIGCONT);
    if (job->lease_table >= 0 && keeper->has_children) {
        keep_for_leftovers(keeper, job);
        lease_release_all(job->lease_table);
    }
    _exit(0);
}
