/* berth verify */
#include "verify/verify.h"

#include "base/clock.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/findings.h"
#include "cli/verify_python.h"
#include "diagnose/rules.h"
#include "dynlib/dynlib.h"
#include "launch/occupancy.h"

#include <unistd.h>

/* A step may be the first context on a cold card, which is slower than any probe. */
#define SILENCE_FACTOR 3
#define BAR_WIDTH 30

struct verification {
    const struct invocation *invocation;
    struct check *check;
    double stress_seconds;
    json_t *checks;
    size_t verified, skipped, counts[VERIFY_FAIL + 1];
};

struct order {
    struct verify_options options;
    strings cuda_files, nvml_files;
    char **variables;
};

static void work(void *shared, const void *argument)
{
    struct verify_result *result = shared;
    const struct order *order = argument;
    struct error error;
    environ = order->variables;
    dynlib_pin(order->nvml_files.items, order->nvml_files.count, &error); /* the checks can do without it */
    if (dynlib_pin(order->cuda_files.items, order->cuda_files.count, &error))
        verify_device(&order->options, result);
    else
        snprintf(result->error, sizeof(result->error), "%s", error.message);
}

static void draw_progress(const struct verify_result *result, const char *label, double elapsed, double total)
{
    char bar[BAR_WIDTH + 1] = "";
    for (int i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < BAR_WIDTH * elapsed / total ? '#' : '.';
    fprintf(stderr, "\r%s [%s] %3.0f%%, round %lu\033[K", label, bar, elapsed < total ? 100 * elapsed / total : 100,
            atomic_load(&result->rounds) + 1);
}

/* Returns why the child did not finish, or NULL. */
static const char *follow(const struct verification *verification, struct child *child, const char *short_label)
{
    struct arena *arena = verification->invocation->arena;
    const struct verify_result *result = child->shared;
    double started = clock_seconds(), last_sign = started, patience = SILENCE_FACTOR * verification->check->time_limit;
    bool bar = verification->stress_seconds > 0 && isatty(STDERR_FILENO);
    for (unsigned long beats = 0; child_wait(child, 0.1) == CHILD_RUNNING && clock_seconds() - last_sign < patience;) {
        last_sign = atomic_load(&result->heartbeat) != beats ? clock_seconds() : last_sign;
        beats = atomic_load(&result->heartbeat);
        if (bar)
            draw_progress(result, short_label, clock_seconds() - started, verification->stress_seconds);
    }
    if (bar)
        fputs("\r\033[K", stderr);
    /* The card's memory comes back only when the child has gone, and the lease must last until then. */
    child_stop(child, child->end == CHILD_FINISHED ? patience : 0);
    if (child->end == CHILD_RUNNING)
        return text_format(arena, "the driver did not answer for %s", duration_text(arena, patience));
    if (child->end == CHILD_NOT_STARTED)
        return text_format(arena, "cannot start a process: %s", strerror(child->start_errno));
    if (child->end == CHILD_DIED)
        return text_format(arena, "the driver crashed: %s",
                           child->signal ? strsignal(child->signal) : "it ended the process");
    return text_or(result->error, NULL);
}

static void add_check(struct verification *verification, const struct verify_check *check, const char *device,
                      unsigned long rounds)
{
    static const enum style styles[] = {[VERIFY_SKIP] = STYLE_FAINT,
                                        [VERIFY_PASS] = STYLE_GOOD,
                                        [VERIFY_WARN] = STYLE_WARNING,
                                        [VERIFY_FAIL] = STYLE_ERROR};
    struct output *output = verification->invocation->output;
    json_t *steps = json_array(),
           *entry = json_pack("{so ss ss so so sI}", "name", json_text(check->name), "status",
                              verify_status_name(check->status), "device", device, "summary", json_text(check->summary),
                              "cause", json_text(text_or(check->cause, NULL)), "rounds", (json_int_t)rounds);
    strings placed = {0};
    for (const struct verify_figure *figure = check->figures; figure < check->figures + check->figure_count; figure++)
        json_object_set_new(entry, figure->key,
                            figure->whole ? json_integer((json_int_t)figure->value) : json_real(figure->value));
    for (const struct verify_step *step = check->steps; step < check->steps + check->step_count; step++) {
        /* The child sees one card, and calls it 0. */
        const char *place = text_starts(step->device, "gpu") ? device : step->device;
        json_array_append_new(
            steps, json_pack("{so so}", "operation", json_text(step->operation), "device", json_text(place)));
        PUSH(output->arena, placed, text_format(output->arena, "%s on %s", step->operation, place));
    }
    json_object_set_new(entry, "steps", steps);
    json_array_append_new(verification->checks, entry);
    verification->counts[check->status]++;
    if (output->json)
        return;
    say_in(output, styles[check->status], "  %-5s", verify_status_name(check->status));
    say(output, " %-17s %s\n", check->name, check->summary);
    if (placed.count)
        say(output, "%26s%s\n", "", strings_join(output->arena, placed, ", "));
    if (*check->cause)
        say(output, "%26slikely cause: %s\n", "", check->cause);
}

/* A result for the device as a whole: it is busy, or could not be opened. */
static void add_outcome(struct verification *verification, enum verify_status status, const char *summary,
                        const char *device)
{
    struct verify_check outcome = {.name = "device", .status = status};
    snprintf(outcome.summary, sizeof(outcome.summary), "%s", summary);
    add_check(verification, &outcome, device, 0);
}

static void say_heading(const struct verification *verification, const char *label)
{
    struct output *output = verification->invocation->output;
    if (!output->json) {
        say_in(output, STYLE_BOLD, "%s", label);
        say(output, "\n");
        output_flush();
    }
}

static void run_checks(struct verification *verification, const struct order *order, const char *device)
{
    struct child child = child_start(verification->invocation->arena, sizeof(struct verify_result), work, order);
    const struct verify_result *result = child.shared;
    const char *failure = follow(verification, &child, device);
    int running = atomic_load(&result->running);
    for (int i = 0; i < VERIFY_CHECK_COUNT; i++)
        if (!failure || (result->checks[i].status != VERIFY_SKIP && i != running))
            add_check(verification, &result->checks[i], device, atomic_load(&result->rounds));
    if (failure && running >= 0 && running < VERIFY_CHECK_COUNT && *result->checks[running].name &&
        child.end != CHILD_FINISHED)
        failure = text_format(verification->invocation->arena, "%s, during %s", failure, result->checks[running].name);
    if (failure)
        add_outcome(verification, VERIFY_FAIL, failure, device);
    verification->verified++;
}

static void verify_gpu(struct verification *verification, struct device device, int table)
{
    const struct invocation *invocation = verification->invocation;
    struct arena *arena = invocation->arena;
    const char *name = device.slice ? text_format(arena, "gpu:%d:%d", device.gpu->index, device.slice->number)
                                    : text_format(arena, "gpu:%d", device.gpu->index);
    const char *instead = occupancy_take(arena, verification->check->machine, table, device, invocation->variables);
    say_heading(verification, device_label(arena, device));
    if (instead) {
        add_outcome(verification, VERIFY_SKIP, text_format(arena, "busy: it is %s", instead), name);
        verification->skipped++;
        return;
    }
    environment variables =
        environment_with(arena, invocation->variables, "CUDA_VISIBLE_DEVICES", device_entry(arena, device));
    /* The kernels are PTX, and it is the card that is on trial, not these. */
    variables = environment_with(arena, environment_with(arena, variables, "CUDA_DISABLE_PTX_JIT", NULL),
                                 "CUDA_DISABLE_JIT", NULL);
    struct order order = {{true, device.slice ? device.slice->uuid : device.gpu->uuid, verification->stress_seconds},
                          check_cuda_files(verification->check, true),
                          check_nvml_files(verification->check),
                          strings_vector(arena, environment_with(arena, variables, "CUDA_DEVICE_ORDER", "PCI_BUS_ID"))};
    run_checks(verification, &order, name);
    if (table >= 0)
        lease_release_all(table);
}

/* Returns the findings that keep any job from the GPU. verify proves what a job would get, so it repairs nothing. */
static struct report verify_gpus(struct verification *verification)
{
    struct check *check = verification->check;
    struct report blockers = {.arena = check->arena};
    check_analyse(check, NULL);
    EACH (finding, check->bare.report.findings) {
        bool needed_here = (*finding)->library && text_has((*finding)->library, "ptxjitcompiler");
        if (((*finding)->severity == SEVERITY_ERROR || needed_here) && (*finding)->scope == SCOPE_GPU &&
            !(*finding)->gpu)
            PUSH(check->arena, blockers.findings, *finding);
    }
    if (blockers.findings.count)
        return blockers;
    struct error unused;
    int table = table_open(table_path(check->machine), &unused);
    const struct visibility *view = &check->bare.facts->visibility;
    EACH (device, view->devices)
        verify_gpu(verification, *device, table);
    EACH (gpu, check->machine->gpus) {
        if ((gpu->lost || gpu->off_the_bus) && !view->mask_text) {
            say_heading(verification, gpu_label(check->arena, gpu));
            add_outcome(verification, VERIFY_FAIL, text_format(check->arena, "it %s", lost_gpu_text(gpu)),
                        text_or(gpu->bus, "gpu"));
        }
    }
    if (table >= 0)
        close(table);
    return blockers;
}

static const char *verdict_of(const struct verification *verification, bool on_gpu, bool blocked)
{
    struct arena *arena = verification->invocation->arena;
    size_t failed = verification->counts[VERIFY_FAIL], warned = verification->counts[VERIFY_WARN];
    if (blocked)
        return "Nothing was verified: the GPU cannot be used as things are.";
    if (failed)
        return text_format(arena, "%zu check%s failed.", failed, plural(failed));
    if (!verification->verified)
        return verification->skipped ? "Nothing was verified: every GPU is busy."
                                     : "Nothing was verified: no GPU is visible.";
    return text_format(
        arena, "%s correctly%s%s.",
        !on_gpu                       ? "The CPU computes"
        : verification->verified == 1 ? "The GPU computes"
                                      : text_format(arena, "All %zu GPUs compute", verification->verified),
        warned ? text_format(arena, ", with %zu warning%s", warned, plural(warned)) : "",
        verification->skipped
            ? text_format(arena, "; %zu busy one%s skipped", verification->skipped, plural(verification->skipped))
            : "");
}

static int run(struct invocation *invocation)
{
    struct output *output = invocation->output;
    struct verification verification = {.invocation = invocation};
    struct error error;
    const char *stress = option_value(invocation, "stress");
    if (option_value(invocation, "python"))
        return verify_python(invocation);
    if (option_value(invocation, "timeout"))
        return refuse(output, EXIT_USAGE, "--timeout needs --python; for the driver there is --probe-timeout");
    if (stress && !duration_parse(stress, &verification.stress_seconds, &error))
        return refuse(output, EXIT_USAGE, "--stress: %s", error.message);
    verification.check = check_begin(invocation->arena, invocation->variables, NULL,
                                     setting_seconds(&invocation->settings, SETTING_PROBE_TIMEOUT));
    verification.checks = json_array();

    bool has_gpu = verification.check->machine->gpus.count;
    bool on_gpu = setting_is(&invocation->settings, SETTING_BACKEND, "gpu") ||
                  (has_gpu && !setting_is(&invocation->settings, SETTING_BACKEND, "cpu"));
    struct report blockers = {.arena = invocation->arena};
    if (!on_gpu) {
        say_heading(&verification,
                    has_gpu ? "CPU, as the backend setting asks" : "CPU, as this machine has no NVIDIA GPU");
        run_checks(&verification, &(struct order){{false, NULL, verification.stress_seconds}, .variables = environ},
                   "cpu");
    } else if (has_gpu) {
        blockers = verify_gpus(&verification);
    }

    bool ok = verification.verified && !verification.counts[VERIFY_FAIL];
    const char *verdict = on_gpu && !has_gpu
                              ? "Nothing was verified: the backend is gpu, and this machine has no NVIDIA GPU."
                              : verdict_of(&verification, on_gpu, blockers.findings.count);
    if (output->json) {
        json_t *document = document_new(ok);
        json_object_set_new(document, "backend", json_text(on_gpu ? "gpu" : "cpu"));
        json_object_set_new(document, "summary", json_text(verdict));
        json_object_set(document, "checks", verification.checks);
        json_object_set_new(document, "findings", findings_json(invocation->arena, &blockers, "-- berth verify"));
        document_print(output, document, false);
    } else {
        say_findings(output, &blockers, "-- berth verify");
        say_in(output, ok ? STYLE_GOOD : STYLE_ERROR, "\n%s", verdict);
        say(output, "\n");
    }
    json_decref(verification.checks);
    check_end(verification.check);
    return ok ? EXIT_FINE : EXIT_FAULT;
}

const struct command command_verify = {
    .name = "verify",
    .question = "does each GPU compute correctly, at the speed it should?",
    .usage = "[options]",
    .description =
        "Leases each visible GPU in turn, and checks its arithmetic, memory and bandwidth with the driver alone.\n"
        "A busy card is skipped. With no GPU, the checks run on the CPU. Exits with 1 if a value is wrong or\n"
        "nothing could be checked; a slow card is only a warning.\n"
        "With --python it multiplies two small matrices in each framework of an environment instead, under the\n"
        "repairs of `berth run`. A fall back to the CPU then fails.",
    .examples = "  berth verify\n"
                "  berth verify --stress 60s\n"
                "  berth verify --python ~/venv\n"
                "  berth run --gpus all -- berth verify   # on a machine that needs repairs\n",
    .options =
        (const struct option[]){
            {"stress", "TIME", "repeat the checks for this long on each card, such as 60s"},
            {"python", "ENV", "try the frameworks of this environment: a name, a folder or an interpreter", "ENV|PATH"},
            {"timeout", "TIME", "how long each framework may take (default 5m)"},
            {NULL}},
    .settings = SETTING_BIT(SETTING_BACKEND) | SETTING_BIT(SETTING_PROBE_TIMEOUT),
    .run = run,
};
