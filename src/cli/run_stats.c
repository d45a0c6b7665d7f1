/* berth run --stats */
#include "cli/run_stats.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/secret.h"
#include "stats/destination.h"
#include "stats/present.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The seconds that the report still gets after a signal that asks berth to end. */
#define GRACE 2.0

struct run_stats {
    const struct invocation *invocation;
    struct presentation how;
    struct destination json, trace;
    struct stats_session *session;
    struct child sampler;
    struct measurements measurements;
};

static bool check_file(const struct invocation *invocation, const char *flag, struct destination *destination,
                       struct error *error)
{
    const char *path = option_value(invocation, flag);
    return !path ||
           destination_check(invocation->arena, path, invocation->operands, option_value(invocation, "dry-run"),
                             destination, error) ||
           fail(error, "--%s: %s", flag, error->message);
}

bool run_stats_prepare(const struct invocation *invocation, struct run_stats **stats, struct error *error)
{
    const struct settings *settings = &invocation->settings;
    struct run_stats *made = NEW(invocation->arena, struct run_stats);
    long long top = 0;
    text_to_integer(settings->values[SETTING_STATS_TOP].text, &top);
    *made = (struct run_stats){invocation,
                               {(size_t)top, setting_is(settings, SETTING_STATS_DETAIL, "on"),
                                .may_list_fewer = !settings->values[SETTING_STATS_TOP].origin}};
    if (!check_file(invocation, "stats-json", &made->json, error) ||
        !check_file(invocation, "trace", &made->trace, error))
        return false;
    if (made->json.given && made->trace.given && !made->json.appends &&
        (text_is(made->json.path, made->trace.path) || file_is_same(made->json.path, made->trace.path)))
        return fail(error, "--stats-json and --trace name the same file, %s", made->trace.given);
    bool wanted =
        setting_is(settings, SETTING_STATS, "on") || made->how.detail || made->json.given || made->trace.given;
    *stats = wanted ? made : NULL;
    return true;
}

environment run_stats_begin(struct run_stats *stats, const struct check *check, const struct decision *decision,
                            environment variables)
{
    if (!stats)
        return variables;
    struct arena *arena = stats->invocation->arena;
    struct stats_request request = {stats->invocation->operands, stats->how.detail,
                                    stats->trace.given ? STATS_MOST_EVENTS : 0};
    job_cards cards = job_cards_of(arena, check->machine, variables, decision->choice.devices);
    stats->session = stats_session_begin(arena, check, &request, &variables);
    stats->how.cupti_command = stats->session->cupti_advice;
    /* Only the job's end shows whether CUPTI measured it, so NVML is always sampled. */
    bool may_sample = stats->session->state != STATS_OTHER_PROFILER && check->machine->nvml.end == CALL_SUCCEEDED;
    stats->sampler = sampler_start(arena, cards, may_sample ? check_nvml_files(check) : (strings){0});
    destination_note_start(&stats->json);
    destination_note_start(&stats->trace);
    stats->measurements = (struct measurements){.started = clock_seconds(), .cards = cards, .session = stats->session};
    return variables;
}

static void print_summary(const struct run_stats *stats, const struct summary *summary)
{
    static const enum style styles[] = {
        [LINE_PLAIN] = STYLE_PLAIN, [LINE_HEADING] = STYLE_BOLD, [LINE_CONCLUSION] = STYLE_WARNING};
    struct output *output = stats->invocation->output;
    if (summary->stood_down) {
        tell(output, "no statistics, because %s", text_replace(output->arena, summary->why_not, "\n", " "));
        return;
    }
    /* In one piece, so that the summaries of several nodes do not mix in a log. */
    static char whole[1 << 16];
    output->stream = stderr;
    setvbuf(stderr, whole, _IOFBF, sizeof(whole));
    summary_lines lines = summary_text(output->arena, summary, &stats->how);
    say(output, "\n"); /* the job may have left a line unfinished, as a progress bar does */
    EACH (line, lines) {
        say_in(output, styles[line->kind], "%s", line->text);
        say(output, "\n");
    }
}

static void write_json(const struct run_stats *stats, const struct summary *summary, int exit_code, FILE *stream)
{
    const struct invocation *invocation = stats->invocation;
    json_t *document = document_new(true);
    json_object_set_new(document, "command",
                        json_texts(secrets_hidden_in_command(invocation->arena, invocation->operands)));
    json_object_set_new(document, "exit_code", json_integer(exit_code));
    summary_json(summary, &stats->how, document);
    document_write(invocation->output, document, stream);
}

/* A job may write a file of the same name, as its own profiler does trace.json. */
static FILE *begin_file(const struct run_stats *stats, struct destination *destination)
{
    const char *given = destination->given;
    if (destination_step_aside(stats->invocation->arena, destination))
        tell(stats->invocation->output, "%s was written while the job ran, so it stays, and berth writes %s", given,
             destination->given);
    return destination_open(destination);
}

static bool finish_file(const struct run_stats *stats, struct destination *destination, FILE *stream)
{
    bool written = stream && destination_close(destination, stream);
    if (!written)
        tell(stats->invocation->output, "cannot write %s: %s", destination->given, strerror(errno));
    fflush(stderr);
    return written;
}

static void report(struct run_stats *stats, int exit_code)
{
    struct measurements *measurements = &stats->measurements;
    measurements->records = stats_session_records(stats->session, &measurements->unreadable);
    const struct summary *summary = summary_of(stats->invocation->arena, measurements);
    print_summary(stats, summary);
    fflush(stderr);
    if (stats->json.given) {
        FILE *stream = begin_file(stats, &stats->json);
        if (stream)
            write_json(stats, summary, exit_code, stream);
        finish_file(stats, &stats->json, stream);
    }
    if (stats->trace.given) {
        FILE *stream = begin_file(stats, &stats->trace);
        if (stream)
            timeline_write(stream, summary, stats->session, measurements->records);
        if (finish_file(stats, &stats->trace, stream) && summary->events_left_out > 0)
            tell(stats->invocation->output, "the timeline is full: %.0f later events are not in it",
                 summary->events_left_out);
    }
    fflush(stderr);
}

/* Returns whether the reporter ended well. Every signal is blocked. */
static bool await_reporter(pid_t reporter, bool *given_up)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    static const int signals[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < COUNT(signals); i++)
        sigaddset(&awaited, signals[i]);
    int status = 0;
    for (double deadline = 0; waitpid(reporter, &status, WNOHANG) == 0;) {
        int number = sigtimedwait(&awaited, NULL, &(struct timespec){.tv_nsec = 100000000});
        if (number > 0 && number != SIGCHLD && deadline == 0)
            deadline = clock_seconds() + GRACE;
        if ((*given_up = deadline > 0 && clock_seconds() > deadline)) {
            child_stop(&(struct child){.pid = reporter, .finished_pipe = -1}, GRACE);
            return false;
        }
    }
    return status == 0;
}

/* The records are the job's to damage, and the disk or the memory may be full. So a child reports, and whatever becomes
 * of it, berth still exits as the job did. */
static void report_in_child(struct run_stats *stats, int exit_code)
{
    fflush(NULL);
    pid_t reporter = fork();
    if (reporter == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        report(stats, exit_code);
        _exit(0);
    }
    bool given_up = false;
    const char *why = reporter < 0 ? strerror(errno) : "the process that adds them up failed";
    if ((reporter < 0 || !await_reporter(reporter, &given_up)) && !given_up)
        tell(stats->invocation->output, "the statistics are lost: %s", why);
    if (stats->json.is_drafted)
        file_drafts_clear(stats->json.path);
    if (stats->trace.is_drafted)
        file_drafts_clear(stats->trace.path);
}

void run_stats_end(struct run_stats *stats, const struct job_end *end)
{
    if (!stats)
        return;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    stats->measurements.ended = clock_seconds();
    stats->measurements.failed = end->exit_code != 0;
    sampler_finish(&stats->sampler, stats->measurements.cards);
    if (end->started)
        report_in_child(stats, end->exit_code);
    stats_session_end(stats->session);
    /* The job has ended, so a signal that came since must not pass for its status. */
    while (sigtimedwait(&all, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_SETMASK, &before, NULL);
}
