/* Starts a program, and relays what it prints a whole line at a time, since half a secret could not be hidden. */
#include "provision/install/runner.h"

#include "base/child_family.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/quote.h"
#include "base/secret.h"
#include "base/units.h"
#include "provision/install/address.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define LINES_KEPT 40
#define SECONDS_TO_OBEY 3.0
#define LONGEST_GLANCE 1.0
#define LOOKS_PER_PATIENCE 4
#define NOT_STARTED 127

static volatile sig_atomic_t interruption;

static void note_signal(int number)
{
    interruption = number;
}

void runner_catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < COUNT(numbers); i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN) /* as under nohup */
            sigaction(numbers[i], &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART}, NULL);
    }
}

int runner_interruption(void)
{
    return interruption;
}

void runner_say(struct runner *runner, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (!runner->is_dry)
        runner->show(runner->listener, NEWS_STEP, text_vformat(runner->arena, format, arguments));
    va_end(arguments);
}

static pid_t start(struct runner *runner, const struct step *step, const char *program, int output, int messages)
{
    char **words = strings_vector(runner->arena, step->words);
    environment usual = environment_with_all(runner->arena, runner->variables, step->variables);
    char **variables = strings_vector(runner->arena, environment_with_all(runner->arena, usual, step->routine));
    pid_t parent = getpid(), child = fork();
    if (child != 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(NOT_STARTED);
    if (!step->keeps_input)
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(messages, STDERR_FILENO);
    if (!step->folder || chdir(step->folder) == 0)
        execve(program, words, variables);
    dprintf(STDERR_FILENO, "cannot start %s: %s\n", program, strerror(errno));
    _exit(NOT_STARTED);
}

static void relay_line(struct runner *runner, struct step *step, const char *bytes, size_t length)
{
    if (!length)
        return;
    const char *line = text_slice(runner->arena, bytes, length);
    PUSH(runner->arena, step->last_lines, line);
    if (!step->is_question)
        runner->show(runner->listener, NEWS_LINE, line);
}

/* Leaves the unfinished last line in `pending`. */
static void relay_lines(struct runner *runner, struct step *step, struct buffer *pending)
{
    size_t done = 0;
    for (size_t at = 0; at < pending->length; at++) {
        if (pending->bytes[at] == '\n' || pending->bytes[at] == '\r') {
            relay_line(runner, step, pending->bytes + done, at - done);
            done = at + 1;
        }
    }
    if (done)
        memmove(pending->bytes, pending->bytes + done, pending->length - done);
    pending->length -= done;
}

/* Its times count from the start, without the pauses in which both were stopped, as by Ctrl-Z. */
struct vigil {
    pid_t child;
    double clock, now;
    double last_sign, last_look; /* of life, and for one */
    uint64_t trace;
    int signal; /* the last that was sent, or 0 */
    double signalled;
};

static void send_signal(const struct runner *runner, const struct step *step, struct vigil *vigil, int number)
{
    /* A build would go on in a folder that is being deleted. A package manager must end its own helpers. */
    if (runner->patience > 0 || step->is_question)
        child_family_signal(vigil->child, number);
    else
        kill(vigil->child, number);
    vigil->signal = number;
    vigil->signalled = vigil->now;
}

/* Ends a child that has had its time. Returns false once it is given up: one that is stuck in a driver or a file system
 * cannot be killed. */
static bool keep_vigil(const struct runner *runner, struct step *step, struct vigil *vigil, bool has_printed)
{
    double before = vigil->clock;
    vigil->clock = clock_seconds();
    vigil->now += vigil->clock - before < LONGEST_GLANCE ? vigil->clock - before : LONGEST_GLANCE;
    bool is_late = vigil->now > vigil->signalled + SECONDS_TO_OBEY;
    if (vigil->signal == SIGKILL)
        return !is_late;
    if (has_printed) {
        vigil->last_sign = vigil->last_look = vigil->now;
    } else if (runner->patience > 0 && vigil->now > vigil->last_look + runner->patience / LOOKS_PER_PATIENCE) {
        vigil->last_look = vigil->now;
        vigil->last_sign = child_family_works(vigil->child, &vigil->trace) ? vigil->now : vigil->last_sign;
        step->stalled = vigil->now > vigil->last_sign + runner->patience;
    }
    step->timed_out = step->time_limit > 0 && vigil->now > step->time_limit;
    if (step->timed_out || step->stalled || (vigil->signal && is_late))
        send_signal(runner, step, vigil, SIGKILL);
    else if (interruption && !vigil->signal)
        send_signal(runner, step, vigil, SIGTERM);
    return true;
}

/* Takes what the pipe holds now, and no more: a daemon may go on filling it. */
static void read_pipe(struct pollfd *source, struct buffer *to)
{
    int left = 0;
    if (source->fd < 0 || ioctl(source->fd, FIONREAD, &left) != 0 || (!left && source->revents))
        source->fd = -1;
    char bytes[16384];
    for (ssize_t length; left > 0 && (length = read(source->fd, bytes, sizeof(bytes))) > 0; left -= (int)length)
        buffer_add(to, bytes, (size_t)length);
}

/* Returns the wait status. The child's end is what counts: a daemon that it started may hold the pipes for good. */
static int follow(struct runner *runner, struct step *step, pid_t child, int output, int messages)
{
    struct pollfd pipes[] = {{.fd = output, .events = POLLIN}, {.fd = messages, .events = POLLIN}};
    struct buffer read_so_far[] = {{.arena = runner->arena}, {.arena = runner->arena}};
    struct vigil vigil = {child, clock_seconds()};
    bool shows_progress = !step->is_question && !step->keeps_input;
    int status = 0;
    for (;;) {
        bool ended = waitpid(child, &status, WNOHANG) != 0, is_open = pipes[0].fd >= 0 || pipes[1].fd >= 0;
        pipes[0].revents = pipes[1].revents = 0;
        int ready = poll(pipes, COUNT(pipes), ended ? 0 : is_open ? 500 : 1);
        for (size_t i = 0; i < COUNT(pipes); i++)
            read_pipe(&pipes[i], &read_so_far[i]);
        relay_lines(runner, step, &read_so_far[1]);
        if (ended || !keep_vigil(runner, step, &vigil, ready > 0))
            break;
        if (shows_progress && ready == 0 && is_open)
            runner->show(runner->listener, NEWS_PROGRESS,
                         text_format(runner->arena, "    %s is at work (%s)", path_name(step->words.items[0]),
                                     duration_text(runner->arena, vigil.now)));
    }
    relay_line(runner, step, read_so_far[1].bytes, read_so_far[1].length);
    if (shows_progress)
        runner->show(runner->listener, NEWS_PROGRESS, "");
    step->output = buffer_text(&read_so_far[0]);
    step->output_length = read_so_far[0].length;
    if (step->last_lines.count > LINES_KEPT)
        step->last_lines = strings_from(step->last_lines, step->last_lines.count - LINES_KEPT);
    return status;
}

static bool run_program(struct runner *runner, struct step *step, const char *program, struct error *error)
{
    int output[2] = {-1, -1}, messages[2] = {-1, -1};
    bool captures = step->captures || step->is_question;
    signal(SIGCHLD, SIG_DFL); /* if it were ignored, the exit code would be lost */
    pid_t child = pipe2(output, O_CLOEXEC) == 0 && pipe2(messages, O_CLOEXEC) == 0
                      ? start(runner, step, program, captures ? output[1] : messages[1], messages[1])
                      : -1;
    int start_errno = errno;
    close(output[1]);
    close(messages[1]);
    if (child > 0) {
        int status = follow(runner, step, child, output[0], messages[0]);
        step->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    close(output[0]);
    close(messages[0]);
    return child > 0 || fail(error, "cannot start %s: %s", program, strerror(start_errno));
}

/* uv breaks a long message into lines, and indents those after the first more deeply. */
static const char *last_message(struct arena *arena, strings lines)
{
    size_t first = lines.count - 1;
    while (first && text_starts(lines.items[first], "    "))
        first--;
    const char *message = strings_join(arena, strings_from(lines, first), " ");
    message = text_replace(arena, text_replace(arena, message, "╰─▶", ""), "×", "");
    return text_or(strings_join(arena, text_words(arena, message, " "), " "), "");
}

static const char *value_to_show(struct arena *arena, const struct variable *variable)
{
    if (text_starts(variable->name, CREDENTIALS_VARIABLE) || secret_name(variable->name, strlen(variable->name)))
        return "***";
    strings words = text_split(arena, variable->value, " ");
    EACH (word, words) {
        strings addresses = text_split(arena, *word, ",");
        EACH (address, addresses)
            *address = address_with_secrets_hidden(arena, *address);
        *word = strings_join(arena, addresses, ",");
    }
    return text_or(strings_join(arena, words, " "), "");
}

static const char *line_of(struct arena *arena, const struct step *step)
{
    struct buffer line = {.arena = arena};
    EACH (variable, step->variables)
        if (variable->value)
            buffer_format(&line, "%s=%s ", variable->name, quote_shell(arena, value_to_show(arena, variable)));
    buffer_format(&line, "%s", quote_command(arena, step->words));
    return buffer_text(&line);
}

bool runner_run(struct runner *runner, struct step *step, struct error *error)
{
    struct arena *arena = runner->arena;
    const char *name = step->words.items[0];
    step->output = "";
    step->last_lines = (strings){0};
    step->status = 0;
    step->timed_out = step->stalled = false;
    if (!step->is_question)
        PUSH(arena, runner->commands, line_of(arena, step));
    if (runner->is_dry && !step->is_question)
        return true;

    step->status = NOT_STARTED;
    if (interruption)
        return fail(error, "interrupted");
    const char *search_path = text_or(environment_get(runner->variables, "PATH"), "/usr/bin:/bin");
    const char *program = strchr(name, '/') ? name : file_find_program(arena, name, search_path);
    if (!program)
        return fail(error, "there is no %s on PATH", name);
    if (!step->is_question)
        runner->show(runner->listener, NEWS_COMMAND, quote_command(arena, step->words));
    if (!run_program(runner, step, program, error))
        return false;
    if (interruption)
        return fail(error, "interrupted");
    if (step->timed_out)
        return fail(error, "%s did not end in %s", path_name(name), duration_text(arena, step->time_limit));
    if (step->stalled)
        return fail(error, "%s hung: it neither printed nor computed for %s (--stall-timeout allows longer)",
                    path_name(name), duration_text(arena, runner->patience));
    if (step->status == 0)
        return true;
    /* For those who read only the message. uv breaks its lines between any two words. */
    const char *said = strings_join(arena, text_words(arena, strings_join(arena, step->last_lines, " "), " "), " ");
    step->found_disk_full = text_has(said, "No space left") || text_has(said, "Disk quota exceeded");
    if (step->found_disk_full && !step->is_question)
        return fail(error, "%s failed: the disk is full", path_name(name));
    /* Nobody has seen what a question printed. */
    bool quotes = step->is_question && step->last_lines.count;
    return fail(error, "%s failed with exit code %d%s%s", path_name(name), step->status, quotes ? ": " : "",
                quotes ? last_message(arena, step->last_lines) : "");
}

const char *runner_ask(struct runner *runner, strings words, struct error *error)
{
    struct step step = {.words = words, .is_question = true, .time_limit = SECONDS_FOR_QUESTION};
    if (runner_run(runner, &step, error))
        return step.output;
    /* Most callers go on without the answer, and the wait would be a riddle. */
    if ((step.timed_out || step.stalled) && runner->show)
        runner->show(runner->listener, NEWS_STEP, text_format(runner->arena, "%s gave no answer", words.items[0]));
    return NULL;
}
