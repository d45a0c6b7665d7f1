/* Analyses a script's programs, each in its own folder and with its own variables. */
#include "check/batch_programs.h"

#include "base/path.h"
#include "base/quote.h"
#include "check/check.h"
#include "inspect/machine/profile.h"

#include <fcntl.h>
#include <unistd.h>

#define MOST_PROGRAMS 8
/* Nodes whose driver is not known are given one that runs everything. */
#define ANY_DRIVER "999"

struct survey {
    const struct batch_facts *facts;
    const struct batch_verdict *verdict;
    struct batch_check *result;
    struct machine *machine;
    bool is_guess, has_unknown_cards;
    struct check *check; /* kept while the folder is the same, with all that it has read */
    const char *folder;
};

static void add_card(struct arena *arena, struct survey *survey, const char *name, struct map *seen, bool *is_named)
{
    if (!map_get(seen, name)) {
        int sm = gpu_type_sm(arena, name);
        map_set(arena, seen, name, sm ? "card" : "other");
        struct gpu gpu = gpu_unknown();
        gpu.index = (int)survey->machine->gpus.count;
        gpu.name = name;
        gpu.sm = sm;
        if (sm)
            PUSH(arena, survey->machine->gpus, gpu);
    }
    *is_named |= text_is(map_get(seen, name), "card");
}

static void guess_machine(struct survey *survey)
{
    struct arena *arena = survey->facts->arena;
    const struct batch_verdict *verdict = survey->verdict;
    struct error unused;
    struct map seen = {0};
    survey->machine = machine_as_described(arena, &(struct machine_request){.driver = ANY_DRIVER}, &unused);
    survey->is_guess = true;
    EACH (node, verdict->nodes) {
        bool is_named = false;
        EACH (gres, (*node)->gres)
            if (verdict->asks_for_gpus && gres->type && text_is(gres->name, "gpu") &&
                (!verdict->gpu_type || text_is(gres->type, verdict->gpu_type)))
                add_card(arena, survey, gres->type, &seen, &is_named);
        EACH (feature, (*node)->features)
            if (verdict->asks_for_gpus && !is_named)
                add_card(arena, survey, *feature, &seen, &is_named);
        survey->has_unknown_cards |= !is_named;
    }
}

/* Why doctor's error need not be the job's, or NULL. */
static const char *doubt_about(const struct survey *survey, const struct report *report, const struct finding *finding)
{
    size_t unfit = 0;
    EACH (other, report->findings)
        unfit += (*other)->gpu && (*other)->fault == finding->fault && text_is((*other)->subject, finding->subject);
    if (finding->scope == SCOPE_PACKAGE && !target_imports(survey->check->target, finding->subject))
        return "the job may never import it";
    if (finding->gpu && unfit < survey->machine->gpus.count)
        return "the job may be given another card";
    if (finding->scope == SCOPE_GPU && survey->facts->cluster && !survey->verdict->asks_for_gpus && survey->is_guess)
        return "the job may not need a GPU";
    if (!survey->is_guess || finding->fault == FAULT_FILE_DAMAGED)
        return NULL;
    if (finding->fault == FAULT_ARCH_NOT_IN_BINARY)
        return survey->has_unknown_cards ? "the job may be given another card" : NULL;
    return "the nodes may differ from this machine; `berth machine --partition` finds out";
}

/* A type of card that the job may be given, and on which this fault does not show; or NULL. */
static const char *card_that_serves(const struct survey *survey, const struct report *report)
{
    EACH (gpu, survey->machine->gpus) {
        bool is_unfit = false;
        EACH (finding, report->findings)
            is_unfit |= (*finding)->gpu == gpu;
        if (!is_unfit)
            return gpu->name;
    }
    return NULL;
}

static void adopt(struct survey *survey, const struct program_start *program, const struct report *report,
                  struct finding *finding)
{
    struct arena *arena = survey->facts->arena;
    struct report scratch = {.arena = arena};
    bool needs_driver = finding->fault == FAULT_DRIVER_TOO_OLD || finding->fault == FAULT_PTX_TOO_NEW;
    if (finding->severity == SEVERITY_NOTE || report_twin(&survey->result->report, finding) ||
        (survey->is_guess && (finding->layer != LAYER_PROGRAM || needs_driver)))
        return;
    finding->place = report_line(survey->facts, &scratch, finding->severity, finding->fault, program->line)->place;
    finding_doubt(finding, text_or(program->doubt, doubt_about(survey, report, finding)));
    const char *card = finding->gpu && survey->is_guess ? card_that_serves(survey, report) : NULL;
    if (card)
        finding_evidence(finding, "it runs on the cluster's %s, which the job can ask for by name", card);
    if (finding->automatic && program->written)
        mend_word(finding, program->written, text_format(arena, "berth run -- %s", program->written));
    PUSH(arena, survey->result->report.findings, finding);
}

static void analyse(struct survey *survey, const struct program_start *program)
{
    struct arena *arena = survey->facts->arena;
    const char *folder = text_or(program->folder, "/");
    if (survey->check && !text_is(folder, survey->folder)) {
        check_end(survey->check);
        survey->check = NULL;
    }
    if (chdir(folder) != 0)
        return;
    survey->folder = folder;
    struct check *check = survey->check =
        survey->check ? survey->check : check_begin(arena, program->variables, survey->machine, 0);
    check->variables = program->variables;
    check->repaired = (struct analysis){0};
    const struct target *target = target_of_command(check_scene(check), program->words);
    if (target->failure || target->is_berth)
        return;
    check_analyse(check, target);
    const struct report *report = program->is_under_berth ? &check->repaired.report : &check->report;
    EACH (finding, report->findings)
        adopt(survey, program, report, *finding);
    EACH (line, check->bare.facts->program.unchecked) {
        bool is_unknown = text_has(*line, WALK_UNKNOWN) || (!program->folder && text_ends(*line, "does not exist"));
        strings_add(arena, &survey->result->unchecked,
                    text_format(arena, "line %d: %s", program->line,
                                is_unknown ? "a file whose path is known only when the job runs" : *line));
    }
    strings_append(arena, &survey->result->secrets, target->secrets);
}

/* A sweep starts one program many times, with other arguments. */
static bool is_repeat(const struct script_body *body, const struct program_start *program)
{
    for (const struct program_start *earlier = body->programs.items; earlier < program; earlier++) {
        bool is_same = earlier->variables.items == program->variables.items && earlier->folder == program->folder &&
                       earlier->is_under_berth == program->is_under_berth &&
                       text_is(earlier->words.items[0], program->words.items[0]);
        bool starts_others = text_matches(path_name(program->words.items[0]),
                                          "python* java torchrun accelerate env timeout nice uv conda");
        for (size_t i = 1; is_same && starts_others && i < 3 && i < program->words.count; i++) {
            is_same = i < earlier->words.count && text_is(earlier->words.items[i], program->words.items[i]);
            starts_others = !text_ends(program->words.items[i], ".py");
        }
        if (is_same)
            return true;
    }
    return false;
}

void batch_check_programs(const struct batch_facts *facts, const struct batch_verdict *verdict, struct machine *machine,
                          struct batch_check *check)
{
    struct survey survey = {facts, verdict, check, machine};
    int here = facts->body.programs.count ? open(".", O_PATH | O_CLOEXEC) : -1, count = 0;
    if (here < 0)
        return;
    if (!machine)
        guess_machine(&survey);
    EACH (program, facts->body.programs) {
        if (is_repeat(&facts->body, program))
            continue;
        if (count++ == MOST_PROGRAMS) {
            PUSH(facts->arena, check->unchecked,
                 text_format(facts->arena, "the programs from line %d on: there are too many", program->line));
            break;
        }
        analyse(&survey, program);
    }
    if (survey.check)
        check_end(survey.check);
    if (fchdir(here) != 0)
        finding_evidence(report_error(&check->report, FAULT_SLURM_WORKING_FOLDER, "berth"),
                         "berth's own folder has gone");
    close(here);
    if (!machine && verdict->asks_for_gpus)
        PUSH(facts->arena, check->unchecked,
             text_format(facts->arena,
                         "the programs against the nodes' driver%s; `berth machine --partition %s` fetches %s",
                         survey.has_unknown_cards ? " and cards" : "",
                         quote_shell(facts->arena, text_or(verdict->partition, "NAME")),
                         survey.has_unknown_cards ? "them" : "it"));
}
