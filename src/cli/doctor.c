/* berth doctor */
#include "base/quote.h"
#include "base/secret.h"
#include "cli/bug_report.h"
#include "cli/checkup.h"
#include "cli/doctor_process.h"
#include "cli/findings.h"
#include "cli/layers.h"
#include "cli/library_list.h"
#include "cli/partition.h"
#include "cli/subject.h"
#include "cli/toolkit_list.h"
#include "inspect/machine/profile.h"

/* What to put after `berth run --`. */
static const char *command_of(const struct invocation *invocation, const struct check *check)
{
    if (invocation->operands_are_command)
        return quote_command(invocation->arena, secrets_hidden_in_command(invocation->arena, invocation->operands));
    return invocation->operands.count && check->target && check->target->run_as ? check->target->run_as : "COMMAND";
}

static void say_layers(struct output *output, const struct check *check)
{
    layer_lines lines = layer_lines_of(check);
    EACH (line, lines) {
        enum style style = text_is(line->verdict, "ok")        ? STYLE_GOOD
                           : text_is(line->verdict, "error")   ? STYLE_ERROR
                           : text_is(line->verdict, "warning") ? STYLE_WARNING
                                                               : STYLE_FAINT;
        say_in(output, style, "%-8s", line->verdict);
        say(output, "%-15s%s\n", line->name, line->text);
    }
}

struct conclusion {
    enum style style;
    const char *text;
};

static struct conclusion conclusion_of(const struct check *check)
{
    struct arena *arena = check->arena;
    size_t errors = 0, warnings = 0, mended = 0;
    EACH (finding, check->report.findings) {
        const struct finding *cause = (*finding)->cause ? report_twin(&check->report, (*finding)->cause) : NULL;
        /* A consequence is not counted, unless it would outlast its cause. */
        if (cause && cause->severity >= (*finding)->severity && cause->automatic == (*finding)->automatic)
            continue;
        errors += (*finding)->severity == SEVERITY_ERROR;
        warnings += (*finding)->severity == SEVERITY_WARNING;
        mended += (*finding)->severity == SEVERITY_ERROR && (*finding)->automatic;
    }
    const char *also = warnings ? text_format(arena, ", %zu warning%s", warnings, plural(warnings)) : "";
    bool partly = check->target && check->bare.facts->program.unchecked.count && !check->target->is_default;
    if (!errors)
        return (struct conclusion){STYLE_GOOD,
                                   text_format(arena, "No error%s%s%s.", partly ? " in what was checked" : "", also,
                                               check->machine->gpus.count ? "" : "; no GPU, so jobs run on the CPU")};
    bool runs = check->target && check->target->running;
    const char *mender = runs ? "berth.setup()" : "`berth run`";
    const char *outlook =
        mended == errors
            ? (runs ? "berth.setup() mends this" : "a job fails when started bare, and works under `berth run`")
        : report_find(&check->report, FAULT_RESTART_NEEDED, SEVERITY_ERROR) ? "it must be restarted, as said above"
        : mended ? text_format(arena, "%s mends %zu, and the rest need the fixes above", mender, mended)
                 : text_format(arena, "%s cannot mend this", mender);
    return (struct conclusion){mended == errors ? STYLE_WARNING : STYLE_ERROR,
                               text_format(arena, "%zu error%s%s: %s.", errors, plural(errors), also, outlook)};
}

static json_t *layers_json(const struct check *check)
{
    json_t *list = json_array();
    layer_lines lines = layer_lines_of(check);
    EACH (line, lines)
        json_array_append_new(
            list, json_pack("{ss ss so}", "name", line->name, "verdict", line->verdict, "text", json_text(line->text)));
    return list;
}

static json_t *document_of(const struct check *check, const char *command, bool with_report)
{
    const struct target *target = check->target;
    json_t *document = document_new(!report_has_error(&check->report));
    json_object_set_new(document, "machine", profile_write(check->arena, check->machine));
    json_object_set_new(
        document, "target",
        !target ? json_null()
                : json_pack("{so so}", "name", json_text(target->name), "description", json_text(target->description)));
    json_object_set_new(document, "summary", json_text(conclusion_of(check).text));
    json_object_set_new(document, "layers", layers_json(check));
    json_object_set_new(document, "findings", findings_json(check->arena, &check->report, command));
    json_object_set_new(document, "libraries", libraries_json(check->bare.facts));
    json_object_set_new(document, "unchecked", json_texts(check->bare.facts->program.unchecked));
    toolkits_to_json(check->arena, check->variables, document);
    if (with_report)
        json_object_set_new(document, "report", json_text(bug_report(check, command)));
    return document;
}

/* Prints the text, ends the check, and returns the document. */
static json_t *present(const struct invocation *invocation, struct check *check, const char *command)
{
    struct output *output = invocation->output;
    if (check->target)
        strings_append(invocation->arena, &output->secrets, check->target->secrets);

    if (option_value(invocation, "tree"))
        list_hidden_copies(&check->bare.facts->program);
    if (!output->json && option_value(invocation, "report")) {
        say(output, "%s", bug_report(check, command));
    } else if (!output->json) {
        say_layers(output, check);
        say_toolkits(output, check->variables);
        if (option_value(invocation, "tree"))
            say_library_tree(output, check->bare.facts);
        say_findings(output, &check->report, command);
        const strings *unchecked = &check->bare.facts->program.unchecked;
        EACH (line, *unchecked)
            say(output, "%snot checked: %s\n", line == unchecked->items ? "\n" : "", *line);
        struct conclusion conclusion = conclusion_of(check);
        say(output, "\n");
        say_in(output, conclusion.style, "%s", conclusion.text);
        say(output, "\n");
    }
    json_t *document = output->json ? document_of(check, command, option_value(invocation, "report"))
                                    : document_new(!report_has_error(&check->report));
    check_end(check);
    return document;
}

int checkup_doctor(const struct invocation *invocation, const struct activation *activation, json_t *document)
{
    struct error error;
    struct check *check = subject_check_in(invocation, activation, (strings){0}, false, &error);
    const char *command =
        text_format(invocation->arena, "--env %s -- COMMAND", quote_shell(invocation->arena, activation->handle));
    return checkup_store(invocation->output, check ? present(invocation, check, command) : NULL, &error, document,
                         "doctor");
}

static int check_process(const struct invocation *invocation)
{
    struct in_place state;
    int code = process_check(invocation, &state);
    if (code != EXIT_FINE)
        return code;
    json_t *process = process_json(invocation, &state), *document = present(invocation, state.check, NULL);
    json_object_set_new(document, "process", process);
    return document_finish(invocation->output, document);
}

static int run(struct invocation *invocation)
{
    struct output *output = invocation->output;
    struct error error;
    if (process_is_asked_about(invocation))
        return check_process(invocation);
    if (invocation->operands_are_command && !invocation->operands.count)
        return refuse(output, EXIT_USAGE, "there is no command after --");
    int refusal = partition_as_machine(invocation);
    if (refusal)
        return refusal;
    struct check *check = subject_check(invocation, invocation->operands, invocation->operands_are_command, &error);
    if (!check)
        return refuse(output, EXIT_USAGE, "%s", error.message);
    return document_finish(output,
                           present(invocation, check, subject_command(invocation, command_of(invocation, check))));
}

const struct command command_doctor = {
    .name = "doctor",
    .question = "will it work, and if not, why?",
    .usage = "[options] [TARGET | -- COMMAND...]",
    .description =
        "Checks the machine layer by layer, and reads what TARGET would load without running it. TARGET is a\n"
        "program, library, script, Python interpreter, environment folder, wheel, jar, pom.xml, notebook,\n"
        "Jupyter kernel's name or shell start-up file. With none, it is the python3 on PATH, or that of --env.\n"
        "Exits with 1 if it finds an error.",
    .examples = "  berth doctor\n"
                "  berth doctor -- python train.py\n"
                "  berth doctor --env work\n"
                "  berth doctor --pid 4242\n"
                "  berth doctor --tree ./a.out\n"
                "  berth doctor --driver 535.104.05 --gpu A100 ~/venv\n"
                "  berth doctor --partition gpu -- python train.py\n"
                "  berth doctor --report > report.md\n",
    .options = (const struct option[]){{"tree", NULL,
                                        "show each library, why that copy wins, and where a missing one was sought"},
                                       {"report", NULL, "print Markdown to paste into a bug report"},
                                       PROCESS_OPTIONS,
                                       ENV_OPTION,
                                       MACHINE_OPTIONS,
                                       PARTITION_OPTION,
                                       {NULL}},
    .settings = SETTING_BIT(SETTING_PROBE_TIMEOUT),
    .operands = "TARGET",
    .most_operands = 1,
    .job = JOB_AFTER_DASHES,
    .run = run,
};
