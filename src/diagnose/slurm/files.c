/* Rules about the folders, files and modules that a job names. */
#include "base/path.h"
#include "base/quote.h"
#include "diagnose/slurm/rules.h"

#include <errno.h>

/* From this release on, SLURM makes a log's folder. */
#define MAKES_LOG_FOLDERS 2302
#define LOCAL_DISK "the nodes may have it on a disk of their own"

static const char *failure_text(int failure)
{
    return failure == ENOENT    ? "does not exist"
           : failure == ENOTDIR ? "is not a folder"
           : failure == EISDIR  ? "is a folder, and a log must be a file"
           : failure == EROFS   ? "is on a read-only file system"
                                : "is not writable for you";
}

static void check_log(const struct batch_facts *facts, struct batch_verdict *verdict, const struct job_path *log)
{
    struct arena *arena = facts->arena;
    const struct directive *directive = log->directive;
    if (!log->failure || (directive && is_spoilt(verdict, directive)) ||
        (log->can_be_made && facts->cluster && facts->cluster->release >= MAKES_LOG_FOLDERS))
        return;
    struct finding *found = report_directive(facts, verdict, SEVERITY_ERROR, FAULT_SLURM_LOG_PATH, directive);
    const char *value = directive ? directive->value : "slurm-%j.out", *obstacle = path_tidy(arena, log->obstacle);
    finding_summary(found, "the job's log cannot be written: %s %s", obstacle, failure_text(log->failure));
    finding_evidence(found, "SLURM opens %s before the script starts, and the job then fails with no log", value);
    finding_fix(found, "put the log in a folder that you can write in");
    if (log->can_be_made && !log->folder_varies) {
        finding_fix(found,
                    "make the folder before you submit (a mkdir in the script comes too late), or do without it");
        finding_command(found, "mkdir -p %s", quote_path(arena, obstacle));
    }
    const char *home = text_or(environment_get(facts->variables, "HOME"), "/tmp");
    const char *mended = log->failure == EISDIR              ? path_join(arena, value, "slurm-%j.out")
                         : log->nearest                      ? path_join(arena, log->nearest, path_name(value))
                         : strchr(value, '/')                ? path_name(value)
                         : text_is(log->obstacle, log->path) ? text_format(arena, "%s.%%j", value)
                                                             : path_join(arena, home, value);
    if (directive)
        mend_value(found, directive, mended);
    else
        mend_by_adding(facts, found, 0, text_format(arena, "--output=%s", quote_directive(arena, mended)));
    finding_doubt(found, path_seems_local(obstacle)                             ? LOCAL_DISK
                         : log->failure == EROFS                                ? "the nodes may mount it otherwise"
                         : text_has(obstacle, "%a") || text_has(obstacle, "%N") ? "there may be a folder for each"
                         : log->can_be_made && batch_value(&facts->script->parts.items[0], "dependency")
                             ? "the job that this one waits for may make it"
                             : NULL);
}

void diagnose_job_paths(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    const struct job_path *working = &facts->paths.working;
    if (working->failure && working->directive && !is_spoilt(verdict, working->directive)) {
        struct finding *found =
            report_directive(facts, verdict, SEVERITY_ERROR, FAULT_SLURM_WORKING_FOLDER, working->directive);
        const char *path = path_tidy(facts->arena, working->path);
        finding_summary(found, "the working folder %s %s", path,
                        working->failure == EACCES ? "is closed to you" : failure_text(working->failure));
        finding_evidence(found, "SLURM would start the job in /tmp, and fail to open a log with a relative name");
        finding_fix(found, "name a folder that exists");
        mend_value(found, working->directive, working->nearest);
        finding_doubt(found, path_seems_local(path) ? LOCAL_DISK
                             : batch_value(&facts->script->parts.items[0], "dependency")
                                 ? "the job that this one waits for may make it"
                                 : NULL);
    }
    EACH (log, facts->paths.logs)
        check_log(facts, verdict, log);
}

static const struct {
    enum fault fault;
    const char *before, *after; /* the summary, round the name */
    const char *evidence, *fix;
} gap_kinds[] = {
    [GAP_FOLDER] = {FAULT_SLURM_WORKING_FOLDER, "the job changes to the folder ", ", which is missing",
                    "the job would end there, or go on in the wrong folder",
                    "correct the path, or submit from the folder that has it"},
    [GAP_FILE] = {FAULT_COMMAND_MISSING, "the job needs ", ", which is missing", NULL,
                  "correct the name, or first load what provides it"},
    [GAP_PYTHON_FILE] = {FAULT_COMMAND_MISSING, "Python is to run ", ", which is missing",
                         "it is read only when the job starts", "correct the path, or write the file before then"},
    [GAP_NOT_EXECUTABLE] = {FAULT_COMMAND_MISSING, "", " is not executable", NULL, "make it so"},
    [GAP_ENVIRONMENT] = {FAULT_COMMAND_MISSING, "the environment ", " is not to be found", NULL,
                         "correct its name, or make it"},
    [GAP_MODULE] = {FAULT_MODULE_MISSING, "the module ", " does not load",
                    "the job would end there, or go on without it", "load one that `module avail` lists"},
    [GAP_MODULE_SYSTEM] = {FAULT_MODULE_MISSING, "there is no module system here for ", "",
                           "neither Lmod nor Environment Modules was found, and the script would go on without it",
                           "take the line out, unless the nodes have modules"},
    [GAP_FUNCTION] = {FAULT_ENV_NOT_INHERITED, "the job's shell will not know the command ", "",
                      "it is a shell function, which this shell does not export and only a login shell defines",
                      "start the script with a login shell"},
    [GAP_CONDA_FUNCTION] = {FAULT_ENV_NOT_INHERITED, "`", " activate` will fail in the job's shell",
                            "it needs a shell function, which only an interactive shell gets from ~/.bashrc",
                            "define that function first"},
    [GAP_PLACEHOLDER] = {FAULT_SLURM_SCRIPT_SYNTAX, "the command still has the placeholder ", "",
                         "the shell takes < and > for redirections", "fill it in"},
    [GAP_OUTPUT_FOLDER] = {FAULT_SLURM_LOG_PATH, "the job writes to a file in ", ", which is missing",
                           "the shell does not start a command whose output it cannot open", "make the folder first"},
    [GAP_LOOSE_OPTION] = {FAULT_SLURM_SCRIPT_SYNTAX, "the command ends too early, and never gets ", "",
                          "a command goes on only after a \\ that is the very last thing on its line",
                          "join the lines, with no space, comment or empty line after a \\"},
    [GAP_SPACED_ASSIGNMENT] = {FAULT_SLURM_SCRIPT_SYNTAX, "this does not set ", "",
                               "with a space before the =, the shell takes the name for a command",
                               "leave out the spaces"},
    [GAP_OWN_FOLDER] = {FAULT_SLURM_WORKING_FOLDER, "in a job, ", " does not lead to the script's folder",
                        "SLURM runs a copy of the script, from a spool folder on the node",
                        "go by $SLURM_SUBMIT_DIR, the folder from which you submit"},
};

/* The fault lies in the line above. */
static void mend_continuation(const struct batch_facts *facts, struct finding *found)
{
    struct arena *arena = facts->arena;
    int line = found->place.line - 1;
    if (line < 2)
        return;
    const char *above = text_replace(arena, facts->script->lines.items[line - 1], "\r", "");
    const char *bare = text_trim(arena, above), *backslash = strrchr(above, '\\');
    const char *rest = backslash ? text_trim(arena, backslash + 1) : NULL;
    found->place = (struct script_place){true, facts->name, line, above};
    if (!*bare || *bare == '#')
        found->place.mended = "";
    else if (rest && (!*rest || *rest == '#'))
        found->place.mended = text_slice(arena, above, (size_t)(backslash + 1 - above));
    else if (!strchr(above, '#'))
        found->place.mended = text_format(arena, "%s \\", above);
}

static void mend_assignment(const struct gap *gap, struct finding *found)
{
    const char *line = found->place.text, *sign = gap->written ? text_after(line, gap->written) : NULL;
    const char *value = sign ? sign + strspn(sign, " \t") : NULL;
    if (value && *value == '=')
        mend_span(found, (size_t)(sign - line), (size_t)(value + 1 + strspn(value + 1, " \t") - line), "=");
}

/* A line that is no more than the failing command can go. Otherwise only that name does. */
static void mend_gap(const struct batch_facts *facts, const struct gap *gap, struct finding *found)
{
    struct arena *arena = facts->arena;
    const char *line = found->place.text;
    if (gap->kind == GAP_FUNCTION && text_starts(facts->script->text, "#!")) {
        finding_evidence(found, "line %d uses it", gap->line);
        const char *first = facts->script->lines.items[0];
        found->place = (struct script_place){true, facts->name, 1, text_slice(arena, first, strcspn(first, "\r")),
                                             "#!/bin/bash -l"};
    } else if (gap->kind == GAP_CONDA_FUNCTION) {
        mend_word(found, gap->written, "eval \"$(conda shell.bash hook)\" && conda");
    } else if (gap->kind == GAP_NOT_EXECUTABLE) {
        finding_command(found, "chmod +x %s", quote_path(arena, gap->detail));
    } else if (gap->kind == GAP_OUTPUT_FOLDER) {
        finding_command(found, "mkdir -p %s", quote_path(arena, gap->name));
    } else if (gap->kind == GAP_LOOSE_OPTION) {
        mend_continuation(facts, found);
    } else if (gap->kind == GAP_SPACED_ASSIGNMENT) {
        mend_assignment(gap, found);
    } else if (gap->nearest) {
        mend_word(found, gap->written, quote_shell(arena, gap->nearest));
    } else if (line && gap->written && !gap->doubt && gap_kinds[gap->kind].fault != FAULT_COMMAND_MISSING) {
        strings words = text_words(arena, text_slice(arena, line, strcspn(line, "#")), " \t");
        bool is_alone = words.count == 2 || (words.count == 3 && text_is(words.items[0], "module"));
        if (is_alone && !strpbrk(line, ";&|"))
            found->place.mended = "";
        else if (gap->kind == GAP_MODULE && !strpbrk(line, ";&|"))
            mend_word(found, gap->written, "");
    }
}

void diagnose_body(const struct batch_facts *facts, struct batch_verdict *verdict)
{
    EACH (gap, facts->body.gaps) {
        bool is_guess = gap->kind == GAP_MODULE_SYSTEM || gap->kind == GAP_PYTHON_FILE || gap->kind == GAP_OWN_FOLDER ||
                        gap_kinds[gap->kind].fault == FAULT_ENV_NOT_INHERITED;
        struct finding *found = report_line(facts, &verdict->report, is_guess ? SEVERITY_WARNING : SEVERITY_ERROR,
                                            gap_kinds[gap->kind].fault, gap->line);
        found->subject = gap->name;
        finding_summary(found, "%s%s%s", gap_kinds[gap->kind].before, gap->name, gap_kinds[gap->kind].after);
        if (gap->detail)
            finding_evidence(found, "%s", gap->detail);
        if (gap_kinds[gap->kind].evidence)
            finding_evidence(found, "%s", gap_kinds[gap->kind].evidence);
        finding_fix(found, "%s", gap_kinds[gap->kind].fix);
        mend_gap(facts, gap, found);
        finding_doubt(found, gap->doubt);
    }
}
