/* Rules about the script as a file: its bytes, its first line, and lines that only look like directives. */
#include "base/quote.h"
#include "diagnose/slurm/rules.h"

#include <ctype.h>
#include <strings.h>

#define MAGIC "#SBATCH"

static struct finding *report_syntax(const struct batch_facts *facts, struct batch_verdict *verdict, int line)
{
    return report_line(facts, &verdict->report, SEVERITY_ERROR, FAULT_SLURM_SCRIPT_SYNTAX, line);
}

static const char *quoted_name(const struct batch_facts *facts)
{
    return quote_path(facts->arena, text_or(facts->name, "SCRIPT"));
}

/* Returns whether the lines are worth reading. */
static bool check_bytes(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    const struct batch_script *script = facts->script;
    const char *name = quoted_name(facts);
    const char *wide = encoding_wide_name(script->text, script->length);
    bool has_nul = strlen(script->text) < script->length;
    bool has_only_returns = script->lines.count == 1 && strchr(script->text, '\r') && !text_ends(script->text, "\r\n");
    if (!has_nul && !has_only_returns && *text_trim(facts->arena, script->text))
        return true;
    struct finding *found = report_syntax(facts, verdict, 0);
    found->place.line = script->lines.count ? (int)script->lines.count : 1;
    if (wide) {
        finding_summary(found, "the script is saved as UTF-16, which sbatch refuses");
        finding_evidence(found, "each of its letters takes two bytes");
        finding_fix(found, "save it as UTF-8");
        finding_command(found, "iconv -f %s -t UTF-8 %s | tr -d '\\r' > %s.utf8", wide, name, name);
    } else if (has_nul) {
        finding_summary(found, "the script is not text, and sbatch refuses it");
        finding_evidence(found, "it holds a NUL byte");
        finding_fix(found, "to queue a program, put it after --");
        finding_command(found, "berth submit -- %s", name);
    } else if (has_only_returns) {
        finding_summary(found, "the script's lines end in carriage returns, so it is all one line");
        finding_evidence(found, "it has no line feed, as on the classic Mac OS");
        finding_fix(found, "turn them into line feeds");
        finding_command(found, "sed -i 's/\\r/\\n/g' %s", name);
    } else {
        finding_summary(found, "the script is empty, and sbatch refuses it");
        finding_evidence(found, "it has nothing but white space");
        finding_fix(found, "write a #! line and the job's commands into it");
    }
    return false;
}

static void check_line_ends(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    const char *first = strstr(facts->script->text, "\r\n");
    if (!first)
        return;
    size_t count = 0;
    int line = 1;
    for (const char *at = facts->script->text; at < first; at++)
        line += *at == '\n';
    EACH (text, facts->script->lines)
        count += text_ends(*text, "\r");
    struct finding *found = report_syntax(facts, verdict, line);
    finding_summary(found, "the script has DOS line ends (CRLF), which sbatch refuses");
    finding_evidence(found, "%zu of its %zu lines end in a carriage return", count, facts->script->lines.count);
    finding_fix(found, "remove the carriage returns");
    finding_command(found, "sed -i 's/\\r$//' %s", quoted_name(facts));
    found->place.mended = text_or(found->place.text, NULL);
}

static void check_first_line(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    if (text_starts(facts->script->text, "#!"))
        return;
    struct finding *found = report_syntax(facts, verdict, 1);
    const char *line = found->place.text;
    finding_summary(found, "the script does not start with #!, so sbatch refuses it");
    finding_evidence(found, "its first two bytes must be # and !");
    finding_fix(found, "make the #! line the very first");
    if (text_starts(line, BYTE_ORDER_MARK)) {
        finding_summary(found, "the script starts with a byte-order mark, so sbatch refuses it");
        finding_fix(found, "save it as UTF-8 without that mark");
        finding_command(found, "sed -i '1s/^\\xef\\xbb\\xbf//' %s", quoted_name(facts));
        found->place.mended = line + strlen(BYTE_ORDER_MARK);
    } else if (text_matches(text_trim(facts->arena, line), "#!* #?!/* #/bin/* !/bin/* !#/* #/usr/bin/*") &&
               strchr(line, '/')) {
        found->place.mended = text_format(facts->arena, "#!%s", strchr(line, '/'));
    } else {
        const char *later = text_after(facts->script->text, "\n#!");
        found->place.text = NULL;
        found->place.mended = later ? text_slice(facts->arena, later - 2, strcspn(later, "\r\n") + 2) : "#!/bin/bash";
        found->place.mended_before = 1;
    }
}

/* Whether what the ignored line asks for holds anyway. */
static bool is_redundant(const struct batch_facts *facts, const char *options)
{
    const char *text = text_format(facts->arena, MAGIC " %s", options);
    const struct batch_script *alone =
        batch_script_read(facts->arena, text, strlen(text), (strings){0}, (environment){0}, 0);
    EACH (directive, alone->parts.items[0].directives) {
        const struct directive *held =
            directive->option ? batch_directive(&facts->script->parts.items[0], directive->option->name) : NULL;
        if (!held || (held->line && !text_is(text_or(held->value, ""), text_or(directive->value, ""))))
            return false;
    }
    return true;
}

static void check_late_directives(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    int first = facts->script->first_command;
    EACH (line, facts->body.late_directives) {
        const char *text = text_trim(facts->arena, facts->script->lines.items[*line - 1]);
        const char *options = text_trim(facts->arena, text + strlen(MAGIC));
        if (*options != '-')
            continue;
        struct finding *found = report_syntax(facts, verdict, *line);
        finding_summary(found, "sbatch ignores this directive, since it comes after the first command");
        finding_evidence(found, "the directives end at line %d: %s", first,
                         text_trim(facts->arena, facts->script->lines.items[first - 1]));
        finding_fix(found, "move it above line %d", first);
        found->place.mended = text;
        found->place.mended_before = first;
        if (facts->cluster && !strings_have(facts->cluster->gres_types, "gpu") &&
            text_matches(options, "--gres?gpu* --gpus*") && !text_has(options, " -")) {
            finding_fix(found, "take it out: this cluster does not count GPUs, and would refuse it");
            found->place.mended = "";
            found->place.mended_before = 0;
        }
        finding_doubt(found, !facts->body.is_shell          ? "it may be text for another script"
                             : is_redundant(facts, options) ? "what it asks for is settled elsewhere"
                                                            : NULL);
    }
}

/* "sbatch", or its letters with two swapped or one left out. "##SBATCH" and "#xSBATCH" are turned off on purpose. */
static bool is_misspelt_magic(const char *word, size_t length)
{
    size_t known = 0;
    while (known < length && strchr("SBATCH", toupper((unsigned char)word[known])))
        known++;
    return known == length && length >= 5 && length <= 7 && strncasecmp(word, "BATCH", length) != 0;
}

static void check_lookalike(const struct batch_facts *facts, struct batch_verdict *verdict, int number)
{
    const char *line = facts->script->lines.items[number - 1], *hash = line + strspn(line, " \t");
    if (*hash != '#' || text_starts(line, MAGIC))
        return;
    const char *word = hash + 1 + strspn(hash + 1, " \t");
    size_t length = strcspn(word, " \t");
    const char *options = text_trim(facts->arena, word + length);
    bool is_spaced = word > hash + 1, is_exact = text_starts(word, "SBATCH");
    /* "# sbatch --array=1-3 job.sh" tells the reader how to submit. */
    if (*options != '-' || !is_misspelt_magic(word, length) || (is_spaced && !is_exact) ||
        (!is_exact && text_matches(options, "*.sh *.slurm *.sbatch")))
        return;
    struct finding *found = report_syntax(facts, verdict, number);
    finding_summary(found, "sbatch ignores this line, since it %s",
                    is_spaced  ? "has a space after the #"
                    : is_exact ? "is indented"
                               : "does not spell " MAGIC);
    finding_evidence(found, "a directive starts with exactly " MAGIC ", in the first column");
    finding_fix(found, "write it so, or turn it off with #" MAGIC);
    found->place.mended = text_format(facts->arena, MAGIC " %s", options);
    finding_doubt(found, is_spaced                      ? "it may be turned off on purpose"
                         : is_redundant(facts, options) ? "what it asks for is settled elsewhere"
                                                        : NULL);
}

static void check_grammar(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    const struct grammar_fault *fault = &facts->grammar;
    if (!fault->words || (facts->body.last_line && fault->line > facts->body.last_line))
        return;
    EACH (gap, facts->body.gaps)
        if (gap->kind == GAP_PLACEHOLDER && gap->line == fault->line)
            return;
    struct finding *found = report_syntax(facts, verdict, fault->line);
    const char *shell = facts->body.interpreter;
    bool is_open = text_has(fault->words, "end of file") || text_has(fault->words, "EOF");
    finding_summary(found, "%s cannot read the script%s", shell, is_open ? " to its end" : " from this line on");
    finding_evidence(found, "it says: %s", fault->words);
    finding_fix(found, "%s",
                is_open                  ? "close the quote, bracket, if, loop or case that is left open"
                : text_is(shell, "bash") ? "correct the line; `bash -n` tries again"
                                         : "correct the line, or start with #!/bin/bash if it is written for that");
    if (!fault->is_fatal) {
        finding_summary(found, "this here-document never ends, so no command after it is run");
        finding_fix(found, "put its closing word alone on a line, with no space before or after it");
        finding_doubt(found, "all that follows may be meant for it");
    }
}

void diagnose_script_text(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    const struct batch_script *script = facts->script;
    verdict->is_unreadable = !check_bytes(facts, verdict);
    if (verdict->is_unreadable)
        return;
    check_line_ends(facts, verdict);
    check_first_line(facts, verdict);
    for (int line = 1; line < (script->first_command ? script->first_command : (int)script->lines.count + 1); line++)
        check_lookalike(facts, verdict, line);
    check_late_directives(facts, verdict);
    check_grammar(facts, verdict);
}
