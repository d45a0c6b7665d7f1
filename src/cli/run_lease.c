/* What `run` is asked for, and how it waits. docs/formats.md has what --for-process promises. */
#include "cli/run_lease.h"

#include "base/clock.h"
#include "base/units.h"
#include "cli/run_report.h"
#include "inspect/machine/processes.h"
#include "launch/idle.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#define PROCESS_GLANCE_MS 250

static bool read_wish(const struct invocation *invocation, struct wish *wish, struct error *error)
{
    const char *gpus = option_value(invocation, "gpus"), *memory = option_value(invocation, "memory"),
               *process = option_value(invocation, "for-process");
    long long count = GPUS_ALL, pid = 0;
    if (gpus && !text_is(gpus, "all") && (!text_to_integer(gpus, &count) || count < 1 || count > 100000))
        return fail(error, "--gpus: '%s' is neither all nor a number of cards from 1 up%s", gpus,
                    text_is(gpus, "0")  ? "; for none, use --backend cpu"
                    : strchr(gpus, ',') ? "; to name cards, set CUDA_VISIBLE_DEVICES"
                                        : "");
    if (process && (!text_to_integer(process, &pid) || pid < 1 || pid > INT32_MAX || kill((pid_t)pid, 0) != 0))
        return fail(error, "--for-process: '%s' is not the number of a process of yours", process);
    *wish = (struct wish){.asked = gpus ? (int)count : 0,
                          .type = option_value(invocation, "gpu-type"),
                          .shares = option_value(invocation, "share"),
                          .process = (int)pid};
    struct error reason;
    if (memory && !size_parse(memory, &wish->memory, &reason))
        return fail(error, "--memory: %s", reason.message);
    /* SLURM's --mem counts megabytes, so a bare number is more likely a slip than a wish for bytes. */
    if (memory && wish->memory < 1 << 20)
        return fail(error, "--memory: '%s' is under a mebibyte; give a size such as 20G", memory);
    return !wish->type || wish->type[strspn(wish->type, " ,")] || fail(error, "--gpu-type needs a name, such as A100");
}

static bool check_company(const struct invocation *invocation, const struct run_request *request, struct error *error)
{
    static const char *const of_lease[] = {"gpus", "memory", "gpu-type", "share", "for-process"};
    static const char *const of_command[] = {"env", "dry-run", "stats-json", "trace"};
    for (size_t i = 0; i < COUNT(of_lease); i++) {
        /* The backend may come from a setting, and a process then simply gets no card. */
        bool refuses_cpu = request->wants_cpu && !text_is(of_lease[i], "for-process");
        if (option_value(invocation, of_lease[i]) && (request->no_lease || refuses_cpu))
            return fail(error, "--%s asks for a lease on cards, so it cannot go with %s", of_lease[i],
                        request->no_lease ? "--no-lease" : "the backend cpu");
    }
    if (option_value(invocation, "no-wait") && option_value(invocation, "timeout"))
        return fail(error, "give either --no-wait or --timeout, not both");
    if (!request->wish.process) {
        if (invocation->output->json && !request->dry_run)
            return fail(error, "--json needs --dry-run: the output of a real run is the job's own");
        return request->command.count || fail(error, "there is no command to run: berth run [options] -- COMMAND...");
    }
    for (size_t i = 0; i < COUNT(of_command); i++)
        if (option_value(invocation, of_command[i]))
            return fail(error, "--for-process starts no command, so it cannot go with --%s", of_command[i]);
    if (request->command.count)
        return fail(error, "--for-process takes no command, and got '%s'", request->command.items[0]);
    return invocation->output->json || fail(error, "--for-process answers a program, and needs --json");
}

bool read_run_request(const struct invocation *invocation, struct run_request *request, struct waiting *waiting,
                      struct error *error)
{
    *request = (struct run_request){
        .command = invocation->operands,
        .wants_gpu = setting_is(&invocation->settings, SETTING_BACKEND, "gpu"),
        .wants_cpu = setting_is(&invocation->settings, SETTING_BACKEND, "cpu"),
        .force = option_value(invocation, "force"),
        .no_lease = option_value(invocation, "no-lease"),
        .dry_run = option_value(invocation, "dry-run"),
        .lasting = invocation->arena,
    };
    const char *timeout = option_value(invocation, "timeout");
    double seconds = option_value(invocation, "no-wait") || request->force ? 0 : INFINITY;
    struct error reason;
    if (timeout && !duration_parse(timeout, &seconds, &reason))
        return fail(error, "--timeout: %s", reason.message);
    *waiting = (struct waiting){invocation->output, clock_seconds(), clock_seconds() + seconds};
    request->may_wait = seconds > 0 && !request->dry_run;
    return read_wish(invocation, &request->wish, error) && check_company(invocation, request, error);
}

static void announce(void *listener, const struct demand *demand, int place, strings seat_lines)
{
    struct waiting *waiting = listener;
    struct output *output = waiting->output;
    const char *limit = isinf(waiting->deadline)
                            ? ""
                            : text_format(output->arena, " up to %s",
                                          duration_text(output->arena, waiting->deadline - waiting->since + 0.001));
    tell(output, "waiting%s for %zu GPU%s, %s", limit, demand->required, plural(demand->required),
         place ? text_format(output->arena, "at place %d in the queue", place) : "and for room in the queue");
    EACH (line, seat_lines)
        tell(output, "%s", *line);
    waiting->was_announced = true;
}

static void tell_grant(void *listener, devices granted)
{
    const struct waiting *waiting = listener;
    struct arena *arena = waiting->output->arena;
    strings labels = {0};
    EACH (device, granted)
        PUSH(arena, labels, device_label(arena, *device));
    if (waiting->was_announced)
        tell(waiting->output, "got %s after %s", strings_join(arena, labels, ", "),
             duration_text(arena, clock_seconds() - waiting->since));
}

static void end_by_signal(int number)
{
    _exit(128 + number);
}

/* A container's first process is deaf to every signal that it does not catch. */
static void hear_signals(void (*from)(int), void (*to)(int))
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    for (size_t i = 0; i < COUNT(endings) && getpid() == 1; i++) {
        void (*before)(int) = signal(endings[i], to);
        if (before != from)
            signal(endings[i], before);
    }
}

enum wait_end wait_for_turn(const struct invocation *invocation, struct waiting *waiting, struct applicant *applicant,
                            struct choice *choice)
{
    struct arena *arena = invocation->arena;
    struct patience patience = {waiting->deadline,
                                setting_seconds(&invocation->settings, SETTING_PROBE_TIMEOUT),
                                applicant->demand.process ? STDIN_FILENO : -1,
                                announce,
                                tell_grant,
                                waiting};
    hear_signals(SIG_DFL, end_by_signal);
    enum wait_end end = wait_for_cards(arena, applicant, &patience, choice);
    /* Whatever spoilt the reading may pass a whole check, and spoil the next. */
    if (end == WAIT_UNSETTLED)
        clock_sleep(QUEUE_BEAT);
    hear_signals(end_by_signal, SIG_DFL);
    if (end == WAIT_UNSETTLED && clock_seconds() >= waiting->deadline)
        end = WAIT_TIMED_OUT;
    if (end == WAIT_TIMED_OUT)
        tell(invocation->output, "stopped waiting after %s", duration_text(arena, clock_seconds() - waiting->since));
    return end;
}

/* It fails harmlessly where stdin is no socket. */
static void send_descriptor(int descriptor)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {.header = {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &descriptor, sizeof(int));
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    sendmsg(STDIN_FILENO, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

void answer_process(const struct invocation *invocation, const struct decision *decision)
{
    struct arena *arena = invocation->arena;
    const struct applicant *applicant = decision->choice.applicant;
    if (decision->verdict == VERDICT_WAIT && applicant)
        return;
    static const int not_its_own[] = {SIGINT, SIGHUP, SIGQUIT, SIGPIPE};
    for (size_t i = 0; i < COUNT(not_its_own); i++)
        signal(not_its_own[i], SIG_IGN);
    if (applicant) {
        lease_name_job(applicant->table, applicant->demand.process);
        lease_name_grace(applicant->table, setting_seconds(&invocation->settings, SETTING_LEASE_GRACE));
        send_descriptor(applicant->table);
    }
    json_t *document =
        decision_document(decision, environment_changes(arena, invocation->variables, decision->variables));
    strings reasons = decision_blockers(arena, decision);
    if (decision->verdict != VERDICT_GO)
        json_object_set_new(document, "error",
                            json_text(strings_join(arena, reasons.count ? reasons : decision->lines, "\n")));
    document_print(invocation->output, document, true);
    output_flush();
}

int hold_for_process(struct arena *arena, struct applicant *applicant, int process)
{
    double next_glance = idle_begin(arena, applicant) ? clock_seconds() + IDLE_GLANCE : INFINITY;
    while (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, PROCESS_GLANCE_MS) <= 0 &&
           process_lives(process)) {
        if (clock_seconds() >= next_glance) {
            idle_glance(applicant);
            next_glance = clock_seconds() + IDLE_GLANCE;
        }
    }
    if (applicant) {
        applicant_let_go(applicant);
        watch_stop(applicant->watch);
    }
    return EXIT_FINE;
}
