/* Rules about the lines of a shell start-up file. */
#include "inspect/program/startup.h"

#include "base/path.h"
#include "base/quote.h"
#include "base/secret.h"
#include "diagnose/rules.h"

/* Those that matter to a GPU job. */
#define WATCHED "PATH LD_LIBRARY_PATH LD_PRELOAD LIBRARY_PATH CPATH PYTHONPATH CUDA_* CUDNN_* XLA_FLAGS"
/* People make these up, to build the others from. No program needs them. */
#define HELPERS "CUD*_VER* CUD*_DIR CUD*_BASE CUD*_PREFIX CUD*_BIN CUD*_LIB* CUD*_INC*"
#define MOST_FOLDERS_OF_A_LINE 8
#define LEFT_QUOTE "\xe2\x80\x9c"
#define RIGHT_QUOTE "\xe2\x80\x9d"

struct line {
    const struct startup_file *file;
    const struct assignment *assignment;
    struct report *report;
    struct arena *arena;
};

static struct finding *report_line(const struct line *line, enum severity severity, enum fault fault, bool quoting)
{
    const struct assignment *assignment = line->assignment;
    struct finding *found = report_add(line->report, severity, fault,
                                       text_format(line->arena, "%s:%d", line->file->path, assignment->line));
    found->layer = LAYER_PROGRAM;
    found->scope = SCOPE_PACKAGE;
    if (quoting)
        finding_evidence(found, "line %d: %s", assignment->line, assignment->source);
    return found;
}

static void check_export(const struct line *line)
{
    const struct assignment *assignment = line->assignment;
    if (assignment->spaced) {
        struct finding *found = report_line(line, SEVERITY_ERROR, FAULT_ENV_NOT_INHERITED, true);
        finding_summary(found, "line %d does not set %s: a shell takes no space around the =", assignment->line,
                        assignment->name);
        finding_fix(found, "write it without the spaces");
        finding_command(found, "%s",
                        text_replace(line->arena, text_replace(line->arena, assignment->source, " =", "="), "= ", "="));
    } else if (!assignment->exported && !text_matches(assignment->name, HELPERS) &&
               !(assignment->exported_at && assignment->exported_at <= assignment->line + 1 &&
                 !assignment->escaped_dollar)) {
        struct finding *found = report_line(line, assignment->exported_at ? SEVERITY_NOTE : SEVERITY_WARNING,
                                            FAULT_ENV_NOT_INHERITED, true);
        if (assignment->exported_at)
            finding_summary(found,
                            "line %d sets %s without exporting it; programs see it only because line %d happens to",
                            assignment->line, assignment->name, assignment->exported_at);
        else
            finding_summary(found, "line %d sets %s and it is never exported, so programs do not see it",
                            assignment->line, assignment->name);
        finding_fix(found, "export it");
        finding_command(found, "export %s", text_replace(line->arena, assignment->source, "\\$", "$"));
    } else if (assignment->after_guard && text_is(assignment->name, "LD_LIBRARY_PATH")) {
        struct finding *found = report_line(line, SEVERITY_NOTE, FAULT_ENV_NOT_INHERITED, true);
        finding_summary(found,
                        "line %d reaches only interactive shells, and not batch jobs, ssh commands or JupyterHub",
                        assignment->line);
        finding_evidence(found, "any other shell leaves the file at line %d", line->file->guard_line);
        finding_fix(found, "move it above that line, or start jobs with `berth run`");
    }
}

static void check_escape(const struct line *line)
{
    const struct assignment *assignment = line->assignment;
    if (!assignment->escaped_dollar || !text_ends(assignment->name, "PATH"))
        return;
    struct finding *found = report_line(line, SEVERITY_ERROR, FAULT_LIB_NOT_ON_PATH, true);
    const char *mended =
        text_replace(line->arena, text_replace(line->arena, assignment->source, "\\$", "$"), "'", "\"");
    finding_summary(found, "line %d has an escaped $, which stays in %s as text, so a folder on it is not searched",
                    assignment->line, assignment->name);
    finding_evidence(found, "the value becomes %s",
                     text_replace(line->arena, assignment->value, STARTUP_UNKNOWN, "..."));
    finding_fix(found, "let the shell expand it");
    finding_command(found, "%s%s", text_starts(mended, "export ") ? "" : "export ", mended);
}

static void check_tilde(const struct line *line)
{
    const struct assignment *assignment = line->assignment;
    if (!text_is(assignment->name, "LD_LIBRARY_PATH") || !text_matches(assignment->value, "~/* *:~/*") ||
        !text_has(assignment->source, "~/"))
        return;
    struct finding *found = report_line(line, SEVERITY_ERROR, FAULT_LIB_NOT_ON_PATH, true);
    finding_summary(found, "line %d has a ~ in quotes, which stays in %s as text, so that folder is not searched",
                    assignment->line, assignment->name);
    finding_fix(found, "write $HOME, in double quotes");
    finding_command(
        found, "%s",
        text_replace(line->arena, text_replace(line->arena, assignment->source, "~/", "$HOME/"), "'", "\""));
}

/* A web page turns straight quotes into curly ones, and to a shell those are letters. */
static void check_quotes(const struct line *line)
{
    const struct assignment *assignment = line->assignment;
    const char *mended =
        text_replace(line->arena, text_replace(line->arena, assignment->source, LEFT_QUOTE, "\""), RIGHT_QUOTE, "\"");
    if (text_is(mended, assignment->source))
        return;
    struct finding *found = report_line(line, SEVERITY_ERROR, FAULT_LIB_NOT_ON_PATH, true);
    finding_summary(found, "line %d has curly quotes, which stay in %s as text", assignment->line, assignment->name);
    finding_fix(found, "use straight ones");
    finding_command(found, "%s", mended);
}

static void check_folders(const struct line *line)
{
    const struct assignment *assignment = line->assignment;
    if (!text_is(assignment->name, "LD_LIBRARY_PATH"))
        return;
    strings before = text_words(line->arena, assignment->previous, ":");
    strings folders = text_words(line->arena, assignment->value, ":");
    struct map known = {0};
    EACH (folder, before)
        map_set(line->arena, &known, *folder, *folder);
    size_t reported = 0;
    EACH (folder, folders) {
        if (map_get(&known, *folder))
            continue;
        /* Where the folder is here, the machine's own rules have looked inside it. */
        struct finding probe = {.fault = FAULT_GLIBC_MIXED, .subject = *folder},
                       *seen = report_twin(line->report, &probe);
        bool glibc = seen || text_matches(text_lower(line->arena, *folder), "*glibc* */libc6* */libc-2.*");
        if (!glibc && !text_matches(*folder, "*/stubs */stubs/"))
            continue;
        if (reported++ == MOST_FOLDERS_OF_A_LINE)
            return;
        struct finding *found =
            seen ? seen : report_line(line, SEVERITY_WARNING, glibc ? FAULT_GLIBC_MIXED : FAULT_WRONG_LIBCUDA, false);
        finding_evidence(found, "line %d: %s", assignment->line, assignment->source);
        if (!seen)
            finding_summary(
                found,
                glibc ? "line %d puts %s, by its name a private glibc, on LD_LIBRARY_PATH: every program would load it "
                        "under the system's loader, and crash"
                      : "line %d puts %s on LD_LIBRARY_PATH: its libraries are only for linking, and hide the driver's",
                assignment->line, *folder);
        found->fix = (struct fix){text_format(line->arena, "take that folder out of line %d", assignment->line)};
    }
}

static void check_secret(const struct line *line)
{
    const struct assignment *assignment = line->assignment;
    const char *written = text_after(assignment->source, "=");
    bool in_url = secret_in_address(assignment->name, written);
    bool by_name = secret_name(assignment->name, strlen(assignment->name)) && *assignment->value &&
                   !strchr("/$" STARTUP_UNKNOWN, *assignment->value) && !text_has(written, "$");
    if (!in_url && !by_name)
        return;
    struct finding *found = report_line(line, SEVERITY_WARNING, FAULT_PASSWORD_IN_FILE, false);
    finding_summary(found, "line %d has a password or token, in %s; take it out before you share this file",
                    assignment->line, assignment->name);
    finding_evidence(found, "every program that you start is given it");
}

/* "8.0" of /usr/local/cuda-8.0/bin, and "7.5" of ~/cuda75. */
static struct version cuda_in_path(const char *path)
{
    const char *after = text_after(path, "cuda");
    struct version version = version_parse(after ? after + (*after == '-' || *after == '/' || *after == '_') : NULL);
    return version.count == 1 && version.part[0] >= 50 ? VERSION(version.part[0] / 10, version.part[0] % 10) : version;
}

static void check_toolkit(const struct line *line)
{
    const struct assignment *assignment = line->assignment;
    struct version home = cuda_in_path(assignment->value);
    if (!text_is(assignment->name, "CUDA_HOME") ||
        !text_is(assignment->value, environment_get(line->file->exported, "CUDA_HOME")) || !home.count)
        return;
    strings folders = text_words(line->arena, environment_get(line->file->exported, "PATH"), ":");
    EACH (folder, folders) {
        struct version on_path = cuda_in_path(*folder);
        if (!on_path.count)
            continue;
        if (on_path.part[0] != home.part[0]) {
            struct finding *found = report_line(line, SEVERITY_WARNING, FAULT_TOOLCHAIN_MISMATCH, true);
            finding_summary(found, "CUDA_HOME names CUDA %s and PATH names %s, so a build would mix the two",
                            version_text(line->arena, home), version_text(line->arena, on_path));
            finding_evidence(found, "PATH has %s", *folder);
            finding_fix(found, "name one toolkit, and take the other paths from it");
            finding_command(found, "export PATH=\"$CUDA_HOME/bin:$PATH\"");
        }
        return;
    }
}

static void report_saved_as(const struct startup_file *file, struct report *report, enum severity severity,
                            const char *trouble, const char *command)
{
    struct finding *found = report_add(report, severity, FAULT_FILE_DAMAGED, file->path);
    found->scope = SCOPE_PACKAGE;
    finding_summary(found, "%s %s", file->path, trouble);
    finding_evidence(found, "the other findings are for the file as it will be once that is mended");
    finding_fix(found, "save it as a shell expects");
    finding_command(found, "%s", command);
}

/* berth reads what an editor on Windows saves, and a shell does not. */
static void check_encoding(const struct startup_file *file, struct report *report)
{
    struct arena *arena = report->arena;
    const char *path = quote_path(arena, file->path);
    bool loses_value = file->assignments.count && file->assignments.items[0].line == 1;
    if (file->wide_encoding)
        report_saved_as(file, report, SEVERITY_ERROR, "is saved as UTF-16, which a shell cannot read",
                        text_format(arena, "iconv -f %s -t UTF-8 %s > %s.new && tr -d '\\r' < %s.new > %s",
                                    file->wide_encoding, path, path, path, path));
    if (file->has_byte_order_mark)
        report_saved_as(file, report, loses_value ? SEVERITY_ERROR : SEVERITY_WARNING,
                        "starts with a byte-order mark, so a shell takes its first line for an unknown command",
                        text_format(arena, "sed -i '1s/^\\xef\\xbb\\xbf//' %s", path));
    if (file->has_only_returns)
        report_saved_as(file, report, SEVERITY_ERROR,
                        "has carriage returns for line ends, so to a shell it is one line",
                        text_format(arena, "sed -i 's/\\r/\\n/g' %s", path));
    if (file->no_break_line)
        report_saved_as(
            file, report, SEVERITY_ERROR,
            text_format(arena, "has a no-break space in line %d, which to a shell is a letter", file->no_break_line),
            text_format(arena, "sed -i 's/\\xc2\\xa0/ /g' %s", path));
    if (file->has_dos_line_ends)
        report_saved_as(file, report, SEVERITY_ERROR,
                        "has DOS line ends, so a shell puts a carriage return at the end of every value",
                        text_format(arena, "sed -i 's/\\r$//' %s", path));
}

void diagnose_startup_file(const struct facts *facts, struct report *report)
{
    const struct startup_file *file = facts->target->startup;
    if (!file)
        return;
    check_encoding(file, report);
    if (file->unclosed_line) {
        struct finding *found = report_warning(report, FAULT_FILE_DAMAGED,
                                               text_format(report->arena, "%s:%d", file->path, file->unclosed_line));
        found->scope = SCOPE_PACKAGE;
        finding_summary(found,
                        "a quote or bracket on or after line %d is never closed, so the rest of the file has no effect",
                        file->unclosed_line);
        finding_evidence(found, "berth has checked only the lines before it");
        finding_fix(found, "close it; the shell can show where");
        finding_command(found, "bash -n %s", quote_path(report->arena, file->path));
    }
    EACH (assignment, file->assignments) {
        struct line line = {file, assignment, report, report->arena};
        check_secret(&line);
        if (!text_matches(assignment->name, WATCHED))
            continue;
        check_export(&line);
        check_escape(&line);
        check_tilde(&line);
        check_quotes(&line);
        check_folders(&line);
        check_toolkit(&line);
    }
}
