/* Rules about directives that were never filled in: a template's placeholders, and variables, which sbatch does not
 * expand. */
#include "diagnose/slurm/rules.h"

#include <ctype.h>

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"
#define STAND_INS                                                                                            \
    "your[-_.]* your*@* your*account* your*partition* *@example.* *@domain.* *@email.address xxx* changeme " \
    "change[-_]me "                                                                                          \
    "todo fixme insert[-_]* *[-_]here /path/to/* __*__ @*@"
/* Any text will do for these. */
#define FREE_TEXT "comment job-name extra wrap export"

struct template_marks {
    const char *open, *close;
};

/* Where in the line a bracketed placeholder that starts in the directive ends, or 0. It may have spaces. */
static size_t placeholder_end(const struct batch_facts *facts, const struct directive *directive, const char **text)
{
    static const struct template_marks marks[] = {{"<", ">"}, {"{{", "}}"}, {"{", "}"}, {"[", "]"}};
    const char *name = directive->option->name, *value = directive->value;
    const char *line = directive->line ? facts->script->lines.items[directive->line - 1] : directive->written;
    size_t end = directive->line ? directive->end : strlen(line);
    for (size_t i = 0; i < COUNT(marks); i++) {
        const char *open = strstr(line + directive->start, marks[i].open);
        const char *close = open && open < line + end ? strstr(open, marks[i].close) : NULL;
        if (!close)
            continue;
        *text = text_slice(facts->arena, open, (size_t)(close - open) + strlen(marks[i].close));
        bool is_whole = text_starts(value, marks[i].open) && (text_is(value, *text) || close >= line + end);
        bool is_meant =
            open[-1] == '$' || (*open == '<' && text_matches(*text, "*@*.*") && !strchr(*text, ' ')) ||
            (*open == '[' && (!is_whole || text_matches(name, "*constraint prefer nodelist exclude batch array")));
        if (!is_meant && (is_whole || !text_matches(name, FREE_TEXT))) {
            size_t after = (size_t)(open - line) + strlen(*text);
            return after < end ? end : after + strcspn(line + after, " \t");
        }
    }
    return 0;
}

/* Only a value that is sure to be right is proposed; otherwise the job is better off without the option. */
static const char *filling_for(const struct batch_facts *facts, const struct directive *directive)
{
    const struct cluster *cluster = facts->cluster;
    if (cluster && text_is(directive->option->name, "account") && cluster->associations.count)
        return text_or(cluster->default_account, cluster->associations.items[0].account);
    if (cluster && text_is(directive->option->name, "partition") && cluster->partitions.count == 1)
        return cluster->partitions.items[0].name;
    return NULL;
}

static bool check_placeholder(const struct batch_facts *facts, struct batch_verdict *verdict,
                              const struct batch_request *request, const struct directive *directive)
{
    const char *name = directive->option->name, *text = NULL;
    size_t end = placeholder_end(facts, directive, &text);
    bool is_split = directive->line && end > directive->end, holds = batch_directive(request, name) == directive;
    bool is_stand_in = !end && text_matches(name, "account partition qos mail-user reservation") &&
                       text_matches(text_lower(facts->arena, directive->value), STAND_INS);
    if ((!end && !is_stand_in) || (!holds && !is_split && directive->option->value == SBATCH_TEXT))
        return false;
    struct finding *found = report_directive(facts, verdict, SEVERITY_ERROR, FAULT_SLURM_SCRIPT_SYNTAX, directive);
    finding_summary(found, "--%s still has the placeholder %s", name, end ? text : directive->value);
    finding_evidence(found, "%s",
                     is_split ? "sbatch refuses the words after its space" : "sbatch takes it as it stands");
    finding_fix(found, "fill it in, or do without the option");
    struct directive whole = *directive;
    whole.end = is_split ? end : whole.end;
    mend_value(found, &whole, filling_for(facts, directive));
    EACH (other, request->directives)
        if (is_split && other->line == directive->line && other->start > directive->start && other->start < end)
            PUSH(facts->arena, verdict->spoilt, other);
    bool is_part_of_name = text_matches(name, "output error input chdir") && text_matches(text, "{[!{]*");
    if (!is_split && (is_stand_in || is_part_of_name || text_matches(name, FREE_TEXT)))
        finding_doubt(found, "it may be meant");
    if (is_stand_in && !text_is(name, "mail-user"))
        verdict->spoilt.count--; /* the cluster can say whether there is one of that name */
    return true;
}

/* The value as its writer expected it to be read; NULL where a variable in it is not known. */
static const char *as_meant(const struct batch_facts *facts, const char *value, bool is_log)
{
    static const char *const patterns[][2] = {
        {"SLURM_JOB_ID", "%j"},       {"SLURM_JOBID", "%j"},         {"SLURM_JOB_NAME", "%x"},  {"USER", "%u"},
        {"SLURM_ARRAY_JOB_ID", "%A"}, {"SLURM_ARRAY_TASK_ID", "%a"}, {"SLURM_SUBMIT_DIR", "."},
    };
    struct buffer meant = {.arena = facts->arena};
    value = *value == '~' ? text_format(facts->arena, "${HOME}%s", value + 1) : value;
    for (const char *at = value; *at;) {
        if (*at != '$') {
            buffer_add(&meant, at++, 1);
            continue;
        }
        bool is_braced = at[1] == '{';
        const char *name = text_slice(facts->arena, at + 1 + is_braced, strspn(at + 1 + is_braced, NAME_LETTERS));
        const char *known = *name ? environment_get(facts->variables, name) : NULL;
        for (size_t i = 0; is_log && i < COUNT(patterns); i++)
            known = text_is(name, patterns[i][0]) ? patterns[i][1] : known;
        at += 1 + is_braced + strlen(name);
        if (!known || (is_braced && *at++ != '}'))
            return NULL;
        buffer_format(&meant, "%s", known);
    }
    return buffer_text(&meant);
}

static bool path_fails(const struct batch_facts *facts, const struct directive *directive)
{
    EACH (log, facts->paths.logs)
        if (log->directive == directive)
            return log->failure;
    return facts->paths.working.directive == directive && facts->paths.working.failure;
}

static void check_variable(const struct batch_facts *facts, struct batch_verdict *verdict,
                           const struct batch_request *request, const struct directive *directive)
{
    const char *name = directive->option->name, *dollar = strchr(directive->value, '$');
    bool is_log = text_matches(name, "output error"), is_folder = text_matches(name, "chdir workdir");
    bool has_tilde = (is_log || is_folder) && text_starts(directive->value, "~/");
    bool has_variable = dollar && (isalnum((unsigned char)dollar[1]) || (dollar[1] && strchr("{(_", dollar[1])));
    bool is_number = directive->option->value != SBATCH_TEXT || text_is(name, "nodes");
    if ((!has_variable && !has_tilde) || !directive->line || !facts->name || text_matches(name, "comment extra wrap") ||
        (!is_number && batch_directive(request, name) != directive))
        return;
    bool fails = path_fails(facts, directive);
    enum fault fault = !fails ? FAULT_SLURM_SCRIPT_SYNTAX : is_log ? FAULT_SLURM_LOG_PATH : FAULT_SLURM_WORKING_FOLDER;
    struct finding *found = report_directive(facts, verdict, SEVERITY_ERROR, fault, directive);
    finding_summary(found, "sbatch does not expand %s in a directive", has_tilde ? "~" : "variables");
    finding_evidence(found, "it takes --%s as the very text %s%s", name, directive->value,
                     fails ? ", and there is no such folder" : "");
    finding_fix(found, "write the value out, or give --%s on the command line, where the shell expands it", name);
    mend_value(found, directive, text_or(as_meant(facts, directive->value, is_log), NULL));
    if (!fails && !is_number && !text_matches(name, "array partition gres gpus* constraint nodelist dependency"))
        finding_doubt(found, "the job can start with that text");
}

void diagnose_placeholders(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    EACH (request, facts->script->parts)
        EACH (directive, request->directives)
            if (directive->option && directive->value && !directive->value_line && !directive->is_foreign &&
                !is_spoilt(verdict, directive) && !check_placeholder(facts, verdict, request, directive))
                check_variable(facts, verdict, request, directive);
}
