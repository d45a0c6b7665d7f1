/* Starts SLURM's commands, collects what they print, and names the way in which each ended. */
#include "inspect/slurm/client.h"

#include "base/child.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/limit.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define ANSWER_CHANGERS                                                                                        \
    "SQUEUE_* SINFO_* SCONTROL_* SACCT_* SACCTMGR_* SCANCEL_* SPRIO_* SLURM_TIME_FORMAT=* SLURM_BITSTR_LEN=* " \
    "SLURM_CLUSTERS=* SLURM_DEBUG=* SLURM_DEBUG_FLAGS=* SLURM_JSON=* SLURM_YAML=* SLURM_TOPO_LEN=* LC_ALL=*"
#define LONGEST_ANSWER MEBIBYTES(128)

enum stream {
    STREAM_INPUT,
    STREAM_OUTPUT,
    STREAM_COMPLAINT,
    STREAM_COUNT
};

struct running {
    struct slurm_call *call;
    pid_t pid; /* 0 once it has been reaped, or if it never started */
    double seconds, deadline;
    struct pollfd *streams; /* STREAM_COUNT of them */
    struct buffer printed[STREAM_COUNT];
    size_t sent;
};

static const char *program_of(const struct slurm *slurm, const char *name)
{
    return file_find_program(slurm->arena, name, text_or(environment_get(slurm->variables, "PATH"), "/usr/bin:/bin"));
}

bool slurm_is_installed(const struct slurm *slurm)
{
    return program_of(slurm, "sbatch");
}

static environment variables_for(const struct slurm *slurm, const struct slurm_call *call)
{
    if (call->keeps_variables)
        return slurm->variables;
    environment clean = {0};
    EACH (variable, slurm->variables)
        if (!text_matches(*variable, ANSWER_CHANGERS))
            PUSH(slurm->arena, clean, *variable);
    PUSH(slurm->arena, clean, "LC_ALL=C");
    return clean;
}

static void end_as(struct slurm_call *call, enum slurm_end end, const char *trouble)
{
    call->end = end;
    call->trouble = trouble;
}

/* With a configuration file that is not there, SLURM's commands would wait a minute for it. */
static const char *find_program(const struct slurm *slurm, struct slurm_call *call)
{
    const char *name = call->words.items[0], *program = program_of(slurm, name);
    const char *configuration = text_or(environment_get(slurm->variables, "SLURM_CONF"), NULL);
    if (!program)
        end_as(call, SLURM_ABSENT,
               text_format(slurm->arena,
                           "there is no SLURM here: %s is not on PATH. Log in to a cluster's login node, or load its "
                           "slurm module",
                           name));
    else if (configuration && access(configuration, R_OK) != 0)
        end_as(call, SLURM_UNCONFIGURED,
               text_format(slurm->arena, "SLURM has no configuration: SLURM_CONF names %s: %s", configuration,
                           strerror(errno)));
    return call->trouble ? NULL : program;
}

static void become(const char *program, char **words, char **variables, int ends[STREAM_COUNT][2], pid_t parent)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    /* Where berth was started with a standard stream closed, an end may lie on another's number. */
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        ends[stream][1] = fcntl(ends[stream][1], F_DUPFD_CLOEXEC, STREAM_COUNT);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        dup2(ends[stream][1], stream);
    if (getppid() == parent)
        execve(program, words, variables);
    const char *why = strerror(errno);
    _exit(write(STDERR_FILENO, why, strlen(why)) < 0 ? 126 : 127);
}

static void close_stream(struct pollfd *stream)
{
    if (stream->fd >= 0)
        close(stream->fd);
    stream->fd = -1;
}

static void start(const struct slurm *slurm, struct running *running)
{
    struct slurm_call *call = running->call;
    const char *program = find_program(slurm, call);
    if (!program)
        return;
    char **words = strings_vector(slurm->arena, call->words);
    char **variables = strings_vector(slurm->arena, variables_for(slurm, call));
    /* The input is a socket, since one can be written to without the risk of SIGPIPE. */
    int ends[STREAM_COUNT][2] = {{-1, -1}, {-1, -1}, {-1, -1}};
    pid_t parent = getpid(), pid = -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends[STREAM_INPUT]) == 0 &&
        pipe2(ends[STREAM_OUTPUT], O_CLOEXEC) == 0 && pipe2(ends[STREAM_COMPLAINT], O_CLOEXEC) == 0)
        pid = fork();
    if (pid == 0)
        become(program, words, variables, ends, parent);
    if (pid < 0)
        end_as(call, SLURM_UNREACHABLE, text_format(slurm->arena, "cannot start %s: %s", program, strerror(errno)));
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        running->streams[stream] = (struct pollfd){ends[stream][0], stream == STREAM_INPUT ? POLLOUT : POLLIN, 0};
        if (ends[stream][0] >= 0) {
            close(ends[stream][1]);
            fcntl(ends[stream][0], F_SETFL, O_NONBLOCK);
        }
        if (pid < 0)
            close_stream(&running->streams[stream]);
    }
    running->pid = pid < 0 ? 0 : pid;
}

static void exchange(struct running *running)
{
    const struct slurm_call *call = running->call;
    struct pollfd *input = &running->streams[STREAM_INPUT];
    if (input->fd >= 0) {
        size_t left = call->input ? call->input_length - running->sent : 0;
        ssize_t sent = left ? send(input->fd, call->input + running->sent, left, MSG_NOSIGNAL) : 0;
        running->sent += sent > 0 ? (size_t)sent : 0;
        if ((size_t)sent == left || (sent < 0 && errno != EAGAIN && errno != EINTR))
            close_stream(input);
    }
    for (int stream = STREAM_OUTPUT; stream < STREAM_COUNT; stream++) {
        char bytes[65536];
        ssize_t got = 1;
        while (running->streams[stream].fd >= 0 && got > 0) {
            got = read(running->streams[stream].fd, bytes, sizeof(bytes));
            if (got > 0 && running->printed[stream].length < LONGEST_ANSWER)
                buffer_add(&running->printed[stream], bytes, (size_t)got);
            else if (got >= 0 || (errno != EAGAIN && errno != EINTR))
                close_stream(&running->streams[stream]);
        }
    }
}

/* What the command said, on one line and without "sbatch: error: ". */
static const char *gist_of(struct arena *arena, const struct slurm_call *call)
{
    strings lines = text_words(arena, text_or(call->complaint, call->output), "\r\n"), kept = {0};
    EACH (line, lines) {
        const char *rest = text_or(text_after(*line, "error: "), text_or(text_after(*line, "fatal: "), *line));
        if (kept.count < 6 && !text_starts(rest, "Try \""))
            strings_add(arena, &kept, text_trim(arena, rest));
    }
    return strings_join(arena, kept, "; ");
}

static void judge_failure(struct arena *arena, struct slurm_call *call, int status)
{
    static const struct {
        const char *words;
        enum slurm_end end;
        const char *meaning;
    } known[] = {
        {"configuration source", SLURM_UNCONFIGURED, "SLURM is installed, and set up for no cluster"},
        {"process configuration file", SLURM_UNCONFIGURED, "SLURM cannot read its configuration"},
        {"(connect failure)", SLURM_UNREACHABLE, "the SLURM controller does not answer"},
        {"Munge encode failed", SLURM_UNREACHABLE, "SLURM cannot prove who you are: munged does not answer"},
        {"Unable to contact slurm controller", SLURM_SILENT, "the SLURM controller does not answer"},
        {"Socket timed out", SLURM_SILENT, "the SLURM controller does not answer"},
        {"Zero Bytes were transmitted", SLURM_SILENT, "the SLURM controller hung up"},
    };
    const char *name = call->words.items[0], *gist = gist_of(arena, call);
    for (size_t i = 0; i < COUNT(known); i++) {
        if (text_has(call->complaint, known[i].words)) {
            end_as(call, known[i].end, text_format(arena, "%s (%s: %s)", known[i].meaning, name, gist));
            return;
        }
    }
    if (WIFSIGNALED(status))
        end_as(call, SLURM_SILENT, text_format(arena, "%s was ended by signal %d", name, WTERMSIG(status)));
    else
        end_as(call, SLURM_REFUSED,
               *gist ? text_format(arena, "%s: %s", name, gist)
                     : text_format(arena, "%s exited with %d, and said nothing", name, WEXITSTATUS(status)));
}

/* A site's wrapper may leave a process behind that holds the pipes, so the command's own end is what counts. */
static void finish_if_over(struct arena *arena, struct running *running)
{
    struct slurm_call *call = running->call;
    int status = 0;
    bool is_late = false;
    if (waitpid(running->pid, &status, WNOHANG) == 0) {
        if (clock_seconds() < running->deadline)
            return;
        is_late = true;
        kill(-running->pid, SIGKILL);
        /* One that is stuck in a file system may never end. */
        child_stop(&(struct child){.pid = running->pid, .finished_pipe = -1}, 1);
    }
    running->pid = 0;
    exchange(running);
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        close_stream(&running->streams[stream]);
    call->output = buffer_text(&running->printed[STREAM_OUTPUT]);
    call->complaint = buffer_text(&running->printed[STREAM_COMPLAINT]);
    if (running->printed[STREAM_OUTPUT].length >= LONGEST_ANSWER ||
        running->printed[STREAM_COMPLAINT].length >= LONGEST_ANSWER)
        end_as(
            call, SLURM_SILENT,
            text_format(arena, "%s printed more than %zu MiB" THE_LIMIT, call->words.items[0], LONGEST_ANSWER >> 20));
    else if (is_late && text_has(call->complaint, "retrying in 1sec"))
        end_as(call, SLURM_UNCONFIGURED, text_format(arena, "SLURM has no configuration (%s)", gist_of(arena, call)));
    else if (is_late)
        end_as(call, SLURM_SILENT,
               text_format(arena,
                           "the SLURM controller does not answer: %s had no reply in %g s. `scontrol ping` says "
                           "whether it is up",
                           call->words.items[0], running->seconds));
    else if (status)
        judge_failure(arena, call, status);
}

void slurm_run_all(const struct slurm *slurm, struct slurm_call *calls, size_t count)
{
    struct arena *arena = slurm->arena;
    struct running *all = arena_alloc(arena, count, sizeof(*all));
    struct pollfd *streams = arena_alloc(arena, count * STREAM_COUNT, sizeof(*streams));
    /* A process that ignores SIGCHLD never learns how a child ended. */
    struct sigaction before;
    sigaction(SIGCHLD, NULL, &before);
    if (before.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_DFL);
    for (size_t i = 0; i < count; i++) {
        double seconds = calls[i].time_limit > 0 ? calls[i].time_limit
                         : slurm->time_limit > 0 ? slurm->time_limit
                                                 : SLURM_USUAL_TIME_LIMIT;
        calls[i].output = calls[i].complaint = "";
        end_as(&calls[i], SLURM_ANSWERED, NULL);
        all[i] = (struct running){&calls[i], 0, seconds, clock_seconds() + seconds, streams + i * STREAM_COUNT};
        for (int stream = 0; stream < STREAM_COUNT; stream++) {
            all[i].streams[stream].fd = -1;
            all[i].printed[stream].arena = arena;
        }
        start(slurm, &all[i]);
    }
    for (;;) {
        int pause = -1;
        for (size_t i = 0; i < count; i++) {
            if (slurm->interruption && *slurm->interruption)
                all[i].deadline = 0;
            if (all[i].pid) {
                exchange(&all[i]);
                finish_if_over(arena, &all[i]);
            }
            if (all[i].pid && pause != 1)
                pause = all[i].streams[STREAM_OUTPUT].fd < 0 ? 1 : 50;
        }
        if (pause < 0)
            break;
        poll(streams, count * STREAM_COUNT, pause);
    }
    sigaction(SIGCHLD, &before, NULL);
}

bool slurm_run(const struct slurm *slurm, struct slurm_call *call, struct error *error)
{
    slurm_run_all(slurm, call, 1);
    return call->end == SLURM_ANSWERED || (error && fail(error, "%s", call->trouble));
}

const char *slurm_ask(const struct slurm *slurm, strings words, struct error *error)
{
    struct slurm_call call = {.words = words};
    return slurm_run(slurm, &call, error) ? call.output : NULL;
}
