/* `run`, while the job runs: it passes signals to the keeper, and stops and ends as the job does. */
#include "launch/keeper.h"
#include "launch/slurm/warning.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

struct watcher {
    int channel, signals;
    pid_t keeper, job;
    int keeper_status, warning_signal;
    bool ended, keeper_gone, had_keyboard_signal;
    struct job_end *end;
};

/* Stops `run` as its job has stopped, so that the shell sees it. */
static void stop_too(const struct watcher *watcher, int number)
{
    sigset_t stop;
    number = number == SIGSTOP ? SIGTSTP : number;
    sigemptyset(&stop);
    sigaddset(&stop, number);
    /* The signal waits, blocked, while we look for newer news. The keeper's SIGCONT would cancel it, so none is lost.
     */
    raise(number);
    if (watcher->channel >= 0 && poll(&(struct pollfd){.fd = watcher->channel, .events = POLLIN}, 1, 0) > 0) {
        sigtimedwait(&stop, NULL, &(struct timespec){0});
        return;
    }
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    sigprocmask(SIG_BLOCK, &stop, NULL);
}

static void take_status(struct watcher *watcher, int status)
{
    if (WIFSTOPPED(status))
        stop_too(watcher, WSTOPSIG(status));
    if (!WIFEXITED(status) && !WIFSIGNALED(status))
        return;
    watcher->ended = true;
    watcher->end->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    watcher->end->exit_code = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static void watch_messages(struct watcher *watcher)
{
    struct message message;
    ssize_t got = -1;
    while (!watcher->ended && watcher->channel >= 0 &&
           (got = recv(watcher->channel, &message, sizeof(message), MSG_DONTWAIT)) == (ssize_t)sizeof(message)) {
        if (message.kind == JOB_CHANGED)
            take_status(watcher, message.value);
        else
            watcher->end->started = message.kind == JOB_STARTED;
        /* Only through the keeper does the job's processor time reach `time` and the like. */
        if (message.is_last)
            waitpid(watcher->keeper, NULL, 0);
        watcher->had_keyboard_signal |= message.had_terminal;
        watcher->job = message.kind == JOB_STARTED ? message.value : watcher->job;
    }
    if (got == 0) {
        close(watcher->channel);
        watcher->channel = -1;
    }
}

static void watch_signals(struct watcher *watcher)
{
    for (struct signalfd_siginfo info; next_signal(watcher->signals, &info);) {
        int number = (int)info.ssi_signo;
        if (number == SIGCHLD || (watcher->keeper && (pid_t)info.ssi_pid == watcher->keeper))
            continue;
        watcher->end->interrupted |= number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
        watcher->had_keyboard_signal |= number == SIGINT && info.ssi_code == SI_KERNEL;
        if (watcher->ended)
            continue;
        if (number == SIGURG && watcher->warning_signal && watcher->job)
            warning_deliver(watcher->job, watcher->warning_signal);
        else if (watcher->channel >= 0)
            send_message(watcher->channel, (struct message){PASS_ON, number, (pid_t)info.ssi_pid});
        else if (watcher->job && info.ssi_code != SI_KERNEL)
            kill(watcher->job, number);
    }
}

/* If the keeper is killed, the job becomes run's child. */
static bool watch_children(struct watcher *watcher)
{
    int status;
    pid_t child = 0;
    while (!watcher->ended && (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
        watch_messages(watcher);
        if (child == watcher->job)
            take_status(watcher, status);
        else if (child == watcher->keeper && !WIFSTOPPED(status))
            watcher->keeper_status = status;
        watcher->keeper_gone |= child == watcher->keeper && !WIFSTOPPED(status);
    }
    /* run may have other children, such as the sampler of --stats. */
    return child >= 0 && !(watcher->keeper_gone && (!watcher->job || (kill(watcher->job, 0) != 0 && errno == ESRCH)));
}

/* Returns how long poll may sleep. */
static int tick_if_due(const struct job *job, double *next)
{
    if (!job->tick)
        return -1;
    double now = clock_seconds();
    if (now >= *next) {
        job->tick(job);
        *next = now + job->tick_seconds;
    }
    return clock_poll_limit(*next - now);
}

bool job_run(const struct job *job, struct job_end *end, struct error *error)
{
    struct inherited inherited;
    sigset_t all;
    int channel[2];
    sigfillset(&all);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) != 0)
        return fail(error, "cannot start the job: %s", strerror(errno));
    sigprocmask(SIG_SETMASK, &all, &inherited.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited.on_child);
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    *end = (struct job_end){0};
    struct watcher watcher = {channel[0], signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), .end = end,
                              .warning_signal = job->warning_signal};
    pid_t run = getpid();
    watcher.keeper = watcher.signals < 0 ? -1 : fork();
    if (watcher.keeper == 0) {
        close(channel[0]);
        become_keeper(job, &inherited, run, channel[1], watcher.signals);
    }
    int failure = watcher.keeper < 0 ? errno : 0;
    close(channel[1]);
    double next_tick = clock_seconds() + job->tick_seconds;
    for (bool has_children = !failure; has_children && !watcher.ended;) {
        struct pollfd events[] = {{.fd = watcher.signals, .events = POLLIN}, {.fd = watcher.channel, .events = POLLIN}};
        poll(events, COUNT(events), tick_if_due(job, &next_tick));
        watch_messages(&watcher);
        watch_signals(&watcher);
        has_children = watch_children(&watcher);
    }
    end->by_keyboard = watcher.had_keyboard_signal && end->signal == SIGINT;
    end->interrupted |=
        end->signal == SIGINT || end->signal == SIGTERM || end->signal == SIGHUP || end->signal == SIGPIPE;
    close(watcher.channel);
    close(watcher.signals);
    if (job->lease_table >= 0)
        close(job->lease_table);
    sigprocmask(SIG_SETMASK, &inherited.mask, NULL);
    if (watcher.ended)
        return true;
    if (watcher.job)
        return fail(error, "the job's exit status was lost when its keeper was killed");
    return fail(error, "cannot start the job: %s", strerror(failure ? failure : WEXITSTATUS(watcher.keeper_status)));
}
