/* Tries each framework of an environment as `berth run` would start it, and judges the outcome. */
#include "cli/verify_python.h"

#include "base/units.h"
#include "cli/checkup.h"
#include "cli/findings.h"
#include "cli/subject.h"
#include "launch/decision.h"
#include "provision/use/trial.h"
#include "verify/verify.h"

#include <unistd.h>

/* A first import from a network disk, or kernels compiled from PTX, can take minutes. */
#define USUAL_TIME_LIMIT 300

struct tryout {
    const struct invocation *invocation;
    const struct activation *activation;
    environment variables;
    double time_limit;
    bool on_gpu;
    json_t *checks;
    strings repairs;
    struct report findings; /* that may explain a failure */
    size_t counts[VERIFY_FAIL + 1];
};

struct outcome {
    enum verify_status status;
    const char *summary, *cause, *device;
    struct trial trial;
    bool has_values;
};

static const char *matrix_text(struct arena *arena, const double values[2][2])
{
    return text_format(arena, "[[%.9g, %.9g], [%.9g, %.9g]]", values[0][0], values[0][1], values[1][0], values[1][1]);
}

static struct outcome judge(const struct tryout *tryout, const struct decision *decision, struct trial trial)
{
    struct arena *arena = tryout->invocation->arena;
    struct outcome outcome = {VERIFY_FAIL, trial.failure, .trial = trial, .has_values = !trial.failure};
    if (trial.failure)
        return outcome;
    const char *place = "the CPU";
    outcome.device = "cpu";
    if (trial.gpu >= 0) {
        const struct device *device =
            (size_t)trial.gpu < decision->choice.devices.count ? &decision->choice.devices.items[trial.gpu] : NULL;
        place = device ? device_label(arena, *device) : trial.device_name;
        outcome.device = !device         ? "gpu"
                         : device->slice ? text_format(arena, "gpu:%d:%d", device->gpu->index, device->slice->number)
                                         : text_format(arena, "gpu:%d", device->gpu->index);
    }
    const char *values = matrix_text(arena, trial.values), *right = matrix_text(arena, trial_product);
    outcome.summary = text_format(arena, "%s on %s", values, place);
    if (!text_is(values, right)) {
        outcome.summary = text_format(arena, "%s, which should be %s", outcome.summary, right);
    } else if (tryout->on_gpu && trial.gpu < 0) {
        outcome.summary = text_format(arena, "it fell back to the CPU: %s", values);
        outcome.cause = trial.reason;
    } else {
        outcome.status = VERIFY_PASS;
    }
    return outcome;
}

static void add_outcome(struct tryout *tryout, const char *name, const struct outcome *outcome)
{
    static const enum style styles[] = {
        [VERIFY_SKIP] = STYLE_FAINT, [VERIFY_PASS] = STYLE_GOOD, [VERIFY_FAIL] = STYLE_ERROR};
    struct output *output = tryout->invocation->output;
    json_t *values = outcome->has_values ? json_array() : json_null();
    for (int row = 0; outcome->has_values && row < 2; row++) {
        const double *cells = outcome->trial.values[row];
        json_array_append_new(values, json_pack("[o?o?]", json_real(cells[0]), json_real(cells[1])));
    }
    json_array_append_new(tryout->checks,
                          json_pack("{ss ss so so so so so}", "name", name, "status",
                                    verify_status_name(outcome->status), "device", json_text(outcome->device),
                                    "summary", json_text(outcome->summary), "cause", json_text(outcome->cause),
                                    "version", json_text(outcome->trial.version), "values", values));
    tryout->counts[outcome->status]++;
    if (output->json)
        return;
    say_in(output, styles[outcome->status], "  %-5s", verify_status_name(outcome->status));
    say(output, " %-19s %s\n", text_format(output->arena, "%s %s", name, text_or(outcome->trial.version, "")),
        outcome->summary);
    if (outcome->cause)
        say(output, "%28sit says: %s\n", "", outcome->cause);
    output_flush();
}

/* A memo holds no findings, so this reads the environment anew. */
static void find_causes(struct tryout *tryout, struct check *check, strings command)
{
    const struct target *target = target_of_command(check_scene(check), command);
    if (target->failure)
        return;
    check_analyse(check, target);
    check_finish_probe(check);
    EACH (entry, check->repaired.report.findings) {
        struct finding *finding = *entry;
        bool is_about_it = finding->scope != SCOPE_PACKAGE || target_imports(target, finding->subject);
        bool is_grave = finding->severity == SEVERITY_ERROR || finding->fault == FAULT_CPU_ONLY_BUILD;
        if (is_about_it && is_grave && !report_twin(&tryout->findings, finding))
            PUSH(check->arena, tryout->findings.findings, finding);
    }
}

static void try_framework(struct tryout *tryout, const char *name)
{
    const struct invocation *invocation = tryout->invocation;
    struct arena *arena = invocation->arena;
    struct run_request request = {trial_command(arena, tryout->activation->python, name),
                                  .wants_gpu = setting_is(&invocation->settings, SETTING_BACKEND, "gpu"),
                                  .wants_cpu = setting_is(&invocation->settings, SETTING_BACKEND, "cpu")};
    struct check *check =
        check_begin(arena, tryout->variables, NULL, setting_seconds(&invocation->settings, SETTING_PROBE_TIMEOUT));
    tryout->on_gpu = request.wants_gpu || (check->machine->gpus.count && !request.wants_cpu);
    struct decision decision = decide_run(check, &request);
    EACH (repair, check->plan.repairs) {
        if (!invocation->output->json && !strings_have(tryout->repairs, (*repair)->summary))
            say(invocation->output, "  repair: %s\n", (*repair)->summary);
        strings_add(arena, &tryout->repairs, (*repair)->summary);
    }

    struct outcome outcome = {decision.verdict == VERDICT_WAIT ? VERIFY_SKIP : VERIFY_FAIL};
    if (decision.verdict != VERDICT_GO)
        outcome.summary =
            text_format(arena, "not started: %s",
                        decision.blockers.findings.count ? decision.blockers.findings.items[0]->summary
                                                         : decision.lines.items[decision.lines.count - 1]);
    else if (!tryout->on_gpu && text_is(name, "cupy"))
        outcome = (struct outcome){VERIFY_SKIP, "it cannot compute on the CPU"};
    else
        outcome = judge(tryout, &decision, trial_run(arena, request.command, decision.variables, tryout->time_limit));
    if (decision.choice.table >= 0) {
        lease_release_all(decision.choice.table); /* a helper that the framework left behind has the descriptor too */
        close(decision.choice.table);
    }
    add_outcome(tryout, name, &outcome);
    if (outcome.status == VERIFY_FAIL)
        find_causes(tryout, check, request.command);
    check_end(check);
}

static const char *verdict_of(const struct tryout *tryout, size_t installed)
{
    struct arena *arena = tryout->invocation->arena;
    size_t failed = tryout->counts[VERIFY_FAIL], passed = tryout->counts[VERIFY_PASS];
    if (!installed)
        return "Nothing was verified: it has none of torch, tensorflow, jax and cupy.";
    if (failed)
        return text_format(arena, "%zu of %zu framework%s failed.", failed, installed, plural(installed));
    if (!passed)
        return tryout->on_gpu ? "Nothing was verified: every GPU is busy." : "Nothing was verified: that needs a GPU.";
    return text_format(arena, "%zu framework%s correctly on the %s.", passed, passed == 1 ? " computes" : "s compute",
                       tryout->on_gpu ? "GPU"
                       : setting_is(&tryout->invocation->settings, SETTING_BACKEND, "cpu")
                           ? "CPU, as the backend setting asks"
                           : "CPU, as this machine has no NVIDIA GPU");
}

/* Returns the document, having printed the text; NULL where the interpreter cannot be asked. */
static json_t *try_all(struct tryout *tryout, bool must_verify, struct error *error)
{
    struct output *output = tryout->invocation->output;
    struct arena *arena = output->arena;
    const struct activation *activation = tryout->activation;
    strings installed = {0};
    tryout->variables = tryout->invocation->variables;
    if (!subject_activate(tryout->invocation, activation, &tryout->variables, error) ||
        (activation->python &&
         !python_has_modules(arena, activation->python, tryout->variables, TRIAL_FRAMEWORKS, &installed, error)))
        return NULL;
    if (!output->json && installed.count) {
        say_in(output, STYLE_BOLD, "[[1, 2, 3], [4, 5, 6]] x [[1, 2], [3, 4], [5, 6]] in %s", activation->name);
        say(output, "\n");
        output_flush();
    }
    tryout->checks = json_array();
    tryout->findings.arena = arena;
    EACH (name, installed)
        try_framework(tryout, *name);

    bool ok = !tryout->counts[VERIFY_FAIL] && (tryout->counts[VERIFY_PASS] || !must_verify);
    const char *verdict = verdict_of(tryout, installed.count);
    if (!output->json) {
        say_findings(output, &tryout->findings, NULL);
        say_in(output, ok ? STYLE_GOOD : STYLE_ERROR, "%s%s", installed.count ? "\n" : "", verdict);
        say(output, "\n");
    }
    json_t *document = document_new(ok);
    json_object_set_new(document, "python", json_text(activation->python));
    json_object_set_new(document, "backend", json_text(!installed.count ? NULL : tryout->on_gpu ? "gpu" : "cpu"));
    json_object_set_new(document, "summary", json_text(verdict));
    json_object_set_new(document, "checks", tryout->checks);
    json_object_set_new(document, "repairs", json_texts(tryout->repairs));
    json_object_set_new(document, "findings", findings_json(arena, &tryout->findings, NULL));
    return document;
}

int checkup_verify(const struct invocation *invocation, const struct activation *activation, json_t *document)
{
    struct error error;
    json_t *own = try_all(&(struct tryout){invocation, activation, .time_limit = USUAL_TIME_LIMIT}, false, &error);
    return checkup_store(invocation->output, own, &error, document, "verify");
}

int verify_python(const struct invocation *invocation)
{
    struct output *output = invocation->output;
    struct activation activation;
    struct tryout tryout = {invocation, &activation, .time_limit = USUAL_TIME_LIMIT};
    struct error error;
    const char *limit = option_value(invocation, "timeout");
    if (option_value(invocation, "stress"))
        return refuse(output, EXIT_USAGE, "--stress is for the cards themselves, so it cannot go with --python");
    if (limit && !duration_parse(limit, &tryout.time_limit, &error))
        return refuse(output, EXIT_USAGE, "--timeout: %s", error.message);
    if (!activation_find_python(invocation->arena, invocation->variables, option_value(invocation, "python"),
                                &activation, &error))
        return refuse(output, EXIT_USAGE, "%s", error.message);
    json_t *document = try_all(&tryout, true, &error);
    return document ? document_finish(output, document) : refuse(output, EXIT_FAULT, "%s", error.message);
}
