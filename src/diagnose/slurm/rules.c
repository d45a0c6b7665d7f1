/* The order of the rules about a batch script, and the mended lines that they propose. */
#include "diagnose/slurm/rules.h"

#include "base/quote.h"

#include <ctype.h>

struct batch_verdict diagnose_batch(const struct batch_facts *facts)
{
    static batch_rule *const rules[] = {diagnose_script_text, diagnose_placeholders, diagnose_directives,
                                        diagnose_job_paths,   diagnose_requests,     diagnose_steps,
                                        diagnose_body};
    struct batch_verdict verdict = {.report = {.arena = facts->arena}};
    for (size_t i = 0; i < COUNT(rules) && !verdict.is_unreadable; i++)
        rules[i](facts, &verdict);
    return verdict;
}

void diagnose_refusal(const struct batch_facts *facts, const struct slurm_call *trial, struct report *report)
{
    static const struct {
        const char *words;
        enum fault fault;
        const char *doubt;
    } kinds[] = {
        {"*option* *directive* *--*specification* *numeric* *mutually*", FAULT_SLURM_SCRIPT_SYNTAX},
        {"*(gres)* *GRES* *(TRES)*", FAULT_SLURM_GPU_REQUEST},
        {"*not?available* *nodes?are?busy*", FAULT_SLURM_REQUEST_IMPOSSIBLE,
         "sbatch says the same while nodes are down, and may queue the job all the same"},
        {"*accounting/QOS?policy*", FAULT_SLURM_REQUEST_REFUSED,
         "a limit on all your jobs together passes as they end"},
        {"*", FAULT_SLURM_REQUEST_REFUSED},
    };
    if (trial->end != SLURM_REFUSED || report_has_error(report))
        return;
    size_t kind = 0;
    while (!text_matches(trial->trouble, kinds[kind].words))
        kind++;
    if (kinds[kind].doubt && report_find(report, FAULT_SLURM_REQUEST_IMPOSSIBLE, SEVERITY_WARNING))
        return;
    struct finding *found = report_line(facts, report, SEVERITY_ERROR, kinds[kind].fault, 0);
    finding_summary(found, "sbatch refuses the job in a trial");
    finding_evidence(found, "%s", trial->trouble);
    finding_fix(found, "do as sbatch says; `sbatch --test-only` tries again without queueing");
    finding_doubt(found, kinds[kind].doubt);
}

struct finding *report_line(const struct batch_facts *facts, struct report *report, enum severity severity,
                            enum fault fault, int line)
{
    const char *name = text_or(facts->name, "the job");
    struct finding *found =
        report_add(report, severity, fault, line ? text_format(facts->arena, "%s:%d", name, line) : name);
    found->place = (struct script_place){true, facts->name, line};
    if (line && line <= (int)facts->script->lines.count) {
        const char *text = facts->script->lines.items[line - 1];
        found->place.text = text_slice(facts->arena, text, strlen(text) - text_ends(text, "\r"));
    }
    return found;
}

struct finding *report_directive(const struct batch_facts *facts, struct batch_verdict *verdict, enum severity severity,
                                 enum fault fault, const struct directive *directive)
{
    struct finding *found = report_line(facts, &verdict->report, severity, fault, directive ? directive->line : 0);
    if (directive && !directive->line)
        finding_evidence(found, "%s comes from %s", directive->written,
                         directive->is_variable ? "the environment, which beats the script" : "the command line");
    if (directive && directive->is_foreign)
        finding_evidence(found, "sbatch reads this line too, and lets it beat #SBATCH, unless given --ignore-pbs");
    if (directive)
        PUSH(facts->arena, verdict->spoilt, directive);
    return found;
}

bool is_spoilt(const struct batch_verdict *verdict, const struct directive *directive)
{
    EACH (spoilt, verdict->spoilt)
        if (*spoilt == directive)
            return true;
    return false;
}

const struct directive *sound_directive(const struct batch_verdict *verdict, const struct batch_request *request,
                                        const char *name)
{
    const struct directive *directive = batch_directive(request, name);
    return directive && !is_spoilt(verdict, directive) ? directive : NULL;
}

void mend_span(struct finding *finding, size_t start, size_t end, const char *text)
{
    const char *line = finding->place.text;
    if (!line || start > strlen(line))
        return;
    end = end < strlen(line) ? end : strlen(line);
    while (!*text && start && isblank((unsigned char)line[start - 1]))
        start--;
    const char *mended = text_format(finding->arena, "%.*s%s%s", (int)start, line, text, line + end);
    const char *rest = text_starts(mended, "#SBATCH") ? text_trim(finding->arena, mended + strlen("#SBATCH")) : "-";
    finding->place.mended = !*rest || *rest == '#' ? "" : mended;
}

void mend_word(struct finding *finding, const char *old, const char *text)
{
    const char *line = finding->place.text;
    for (const char *at = line; at && old && *old && (at = strstr(at, old)); at++) {
        if ((at == line || strchr(" \t;&|(!", at[-1])) && strchr(" \t;&|)", at[strlen(old)])) {
            mend_span(finding, (size_t)(at - line), (size_t)(at - line) + strlen(old), text);
            return;
        }
    }
}

void mend_value(struct finding *finding, const struct directive *directive, const char *value)
{
    struct arena *arena = finding->arena;
    if (directive->is_variable) {
        const char *variable = directive->option->variable;
        finding_command(finding, "%s",
                        value ? text_format(arena, "export %s=%s", variable, quote_shell(arena, value))
                              : text_format(arena, "unset %s", variable));
    } else if (!directive->line) {
        if (value)
            finding_evidence(finding, "--%s=%s would do", directive->option->name, quote_shell(arena, value));
    } else if (directive->is_foreign) {
        if (value)
            mend_span(finding, directive->start, directive->end, quote_directive(arena, value));
    } else if (!value) {
        mend_span(finding, directive->start, directive->end, "");
    } else {
        const char *written = directive->written;
        bool is_long = text_starts(written, "--"),
             is_kept = is_long ? !strpbrk(text_slice(arena, written, strcspn(written, "= \t")), "\"'\\")
                               : written[0] == '-' && written[1] == directive->option->letter;
        int name = is_long ? (int)strcspn(written, "= \t") : 2;
        const char *joint = isblank((unsigned char)written[name]) ? " " : is_long ? "=" : written[name] ? "" : " ";
        const char *flag = is_kept ? text_format(arena, "%.*s%s", name, written, joint)
                                   : text_format(arena, "--%s=", directive->option->name);
        mend_span(finding, directive->start, directive->end,
                  text_format(arena, "%s%s", flag, quote_directive(arena, value)));
    }
}

void mend_by_adding(const struct batch_facts *facts, struct finding *finding, size_t part, const char *options)
{
    const struct batch_script *script = facts->script;
    int before = part < script->separators.count ? script->separators.items[part]
                 : script->last_directive        ? script->last_directive + 1
                                                 : 1 + text_starts(script->text, "#!");
    finding->place = (struct script_place){
        true, facts->name, before, NULL, text_format(facts->arena, "#SBATCH %s", options), before};
}

void finding_doubt(struct finding *finding, const char *doubt)
{
    if (!doubt || finding->severity != SEVERITY_ERROR)
        return;
    finding->severity = SEVERITY_WARNING;
    finding_evidence(finding, "not certain: %s", doubt);
}
