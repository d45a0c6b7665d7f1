/* Follows the assignments of a start-up file. */
#include "inspect/program/startup.h"

#include "base/file.h"
#include "base/limit.h"
#include "base/secret.h"
#include "inspect/program/shell_words.h"

#include <ctype.h>

#define LARGEST_FILE MEBIBYTES(1)
#define MOST_ASSIGNMENTS 2000 /* each name that is exported or unset counts as one */
#define MOST_ASSIGNED MEBIBYTES(16)

struct reader {
    struct arena *arena;
    struct startup_file *file;
    environment values; /* exported or not */
    strings exported;
    bool exports_all;
    int function_depth;
    bool awaits_body; /* a function's name has been read, and not yet its { */
    bool tests_interactive;
    int branch_depth, tested_line;
    size_t changes, assigned; /* the second in bytes: of each assignment's value and statement */
};

static bool is_within_limits(const struct reader *reader)
{
    return reader->changes <= MOST_ASSIGNMENTS && reader->assigned <= MOST_ASSIGNED;
}

static bool may_change(struct reader *reader)
{
    reader->changes++;
    return is_within_limits(reader);
}

static size_t assigned_name(const char *word)
{
    size_t length = 0;
    while (isalnum((unsigned char)word[length]) || word[length] == '_')
        length++;
    return length && (word[length] == '=' || text_starts(word + length, "+=")) ? length : 0;
}

/* "export NAME" is `meant` for the assignments before it. "export NAME=VALUE" only happens to serve them. */
static void export_name(struct reader *reader, const char *name, int line, bool meant)
{
    strings_add(reader->arena, &reader->exported, name);
    EACH (earlier, reader->file->assignments) {
        if (text_is(earlier->name, name) && !earlier->exported && !earlier->exported_at) {
            earlier->exported = meant;
            earlier->exported_at = line;
        }
    }
}

static void assign(struct reader *reader, const struct statement *statement, const char *word, bool exports)
{
    struct arena *arena = reader->arena;
    size_t length = assigned_name(word);
    const char *name = text_slice(arena, word, length), *previous = environment_get(reader->values, name);
    struct expansion value = shell_expand(arena, text_after(word, "="), reader->values, STARTUP_UNKNOWN);
    if (word[length] == '+')
        value.text = text_format(arena, "%s%s", text_or(previous, ""), value.text);
    if (exports || reader->exports_all)
        export_name(reader, name, statement->line, false);
    environment_set(arena, &reader->values, name, value.text);
    const char *source = strings_join(arena, statement->words, " ");
    reader->assigned += strlen(value.text) + strlen(source);
    PUSH(arena, reader->file->assignments,
         {statement->line, name, value.text, source, previous, strings_have(reader->exported, name),
          .escaped_dollar = value.escaped_dollar, .after_guard = reader->file->guard_line != 0,
          .conditional = reader->branch_depth > 0 || reader->tested_line == statement->line});
}

static void read_assignments(struct reader *reader, const struct statement *statement, strings words)
{
    bool declares = text_matches(words.items[0], "export declare typeset readonly");
    bool exports =
        text_is(words.items[0], "export") || (declares && words.count > 1 && text_matches(words.items[1], "-*x*"));
    strings rest = strings_from(words, declares);
    if (rest.count >= 2 && text_matches(rest.items[0], "[A-Z]*") &&
        (rest.items[1][0] == '=' ||
         (exports && text_ends(rest.items[0], "=") && text_matches(rest.items[1], "[!A-Za-z_]*")))) {
        PUSH(reader->arena, reader->file->assignments,
             {statement->line, text_slice(reader->arena, rest.items[0], strcspn(rest.items[0], "=")), "",
              strings_join(reader->arena, statement->words, " "), .spaced = true});
        reader->changes++;
        return;
    }
    /* Before a command, an assignment holds for that command alone. */
    EACH (word, rest)
        if (!declares && !assigned_name(*word))
            return;
    EACH (word, rest) {
        if (!may_change(reader))
            return;
        if (assigned_name(*word))
            assign(reader, statement, *word, exports);
        else if (exports && **word != '-')
            export_name(reader, *word, statement->line, true);
    }
}

/* A function's body runs only when it is called. */
static bool skip_function(struct reader *reader, strings words)
{
    const char *first = words.items[0];
    bool opens = !strchr(first, '=') && (text_is(first, "function") || text_matches(first, "[A-Za-z_]*()*") ||
                                         (words.count > 1 && text_starts(words.items[1], "()")));
    bool in_body = reader->function_depth || (reader->awaits_body && text_is(first, "{"));
    reader->awaits_body = opens;
    if (!opens && !in_body)
        return false;
    EACH (word, words) {
        reader->function_depth += text_ends(*word, "{") - (reader->function_depth && text_is(*word, "}"));
        reader->awaits_body &= !text_ends(*word, "{");
    }
    return true;
}

static void read_statement(struct reader *reader, const struct statement *statement)
{
    struct arena *arena = reader->arena;
    strings words = statement->words;
    const char *whole = strings_join(arena, words, " ");
    if (skip_function(reader, words))
        return;
    reader->tests_interactive |= text_has(whole, "$-") || text_has(whole, "$PS1");
    while (words.count && text_matches(words.items[0], "then else do { *)") && !assigned_name(words.items[0]))
        words = strings_from(words, 1);
    if (!words.count)
        return;
    reader->branch_depth += text_matches(words.items[0], "if case") - text_matches(words.items[0], "fi esac");
    if (words.items[0][0] == '[' || text_is(words.items[0], "test"))
        reader->tested_line = statement->line;
    if (text_is(words.items[0], "return") && reader->tests_interactive && !reader->file->guard_line) {
        reader->file->guard_line = statement->line;
    } else if (text_matches(words.items[0], "module ml source . eval conda spack")) {
        /* What eval and a sourced file are given may be a secret. */
        size_t most = text_is(words.items[0], "eval") ? 1 : text_matches(words.items[0], "source .") ? 2 : 3;
        strings shown = {words.items, words.count < most ? words.count : most};
        PUSH(arena, reader->file->skipped,
             text_format(arena, "line %d, `%.60s`", statement->line, strings_join(arena, shown, " ")));
    } else if (text_is(words.items[0], "unset")) {
        for (size_t i = 1; i < words.count && may_change(reader); i++)
            environment_set(arena, &reader->values, words.items[i], NULL);
    } else if (text_is(words.items[0], "set") && words.count > 1 && text_matches(words.items[1], "[-+]a")) {
        reader->exports_all = words.items[1][0] == '-';
    } else {
        read_assignments(reader, statement, words);
    }
}

/* The statements as they will be once the file is saved as a shell expects. Notes what is wrong with that now. */
static statements read_as_meant(struct arena *arena, struct startup_file *file)
{
    size_t length = 0;
    const char *raw = file_read(arena, file->path, &length);
    if (!raw)
        return (statements){0};
    file->wide_encoding = encoding_wide_name(raw, length);
    file->has_dos_line_ends = text_has(raw, "\r\n");
    file->has_only_returns = !file->wide_encoding && strchr(raw, '\r') && !strchr(raw, '\n');
    file->has_byte_order_mark = text_starts(raw, BYTE_ORDER_MARK);
    const char *text = text_format(arena, "%s\n", text_decode_script(arena, raw, length));
    statements all = shell_statements(arena, text);
    EACH (statement, all) {
        const char *first = statement->words.items[0];
        if (text_has(text_slice(arena, first, strcspn(first, "=\"'")), NO_BREAK_SPACE)) {
            file->no_break_line = statement->line;
            return shell_statements(arena, text_replace(arena, text, NO_BREAK_SPACE, " "));
        }
    }
    return all;
}

struct startup_file *startup_read(struct arena *arena, const char *path, environment start, struct error *error)
{
    if (!within_size(path, file_size(path), LARGEST_FILE, error) || !file_read_text(arena, path, error))
        return NULL;
    struct reader reader = {arena, NEW(arena, struct startup_file), environment_copy(arena, start)};
    reader.file->path = path;
    EACH (entry, start)
        PUSH(arena, reader.exported, text_slice(arena, *entry, strcspn(*entry, "=")));
    statements all = read_as_meant(arena, reader.file);
    const struct statement *last = all.count ? &all.items[all.count - 1] : NULL;
    if (last && text_ends(last->words.items[last->words.count - 1], "\n")) {
        reader.file->unclosed_line = last->line;
        all.count--;
    }
    EACH (statement, all) {
        read_statement(&reader, statement);
        if (!is_within_limits(&reader))
            break;
    }
    if (!within_count(path, reader.changes, MOST_ASSIGNMENTS, "assignments", error) ||
        !within_size(text_format(arena, "what %s assigns", path), (int64_t)reader.assigned, MOST_ASSIGNED, error))
        return NULL;
    EACH (name, reader.exported)
        environment_set(arena, &reader.file->exported, *name, environment_get(reader.values, *name));
    return reader.file;
}

/* What a login has before any start-up file. */
static environment login_environment(const struct scene *scene)
{
    environment start = environment_with(scene->arena, (environment){0}, "PATH", "/usr/local/bin:/usr/bin:/bin");
    start = environment_with(scene->arena, start, "HOME", environment_get(scene->variables, "HOME"));
    return environment_with(scene->arena, start, "USER", environment_get(scene->variables, "USER"));
}

static bool is_conditional(const struct startup_file *file, const char *name)
{
    bool last = false;
    EACH (assignment, file->assignments)
        last = text_is(assignment->name, name) ? assignment->conditional : last;
    return last;
}

void startup_target(const struct scene *scene, struct target *target, const char *path)
{
    struct arena *arena = scene->arena;
    struct error error;
    target->description = text_format(arena, "%s, a shell start-up file", path);
    if (!(target->startup = startup_read(arena, path, login_environment(scene), &error))) {
        target_add_defect(
            arena, target,
            (struct defect){DEFECT_DAMAGED, path_name(path), text_copy(arena, error.message), NULL, true});
        return;
    }
    /* The machine is then checked as a shell that has read the file would find it. */
    variable_list changes = environment_changes(arena, login_environment(scene), target->startup->exported);
    EACH (change, changes) {
        if (text_is(change->name, "CUDA_VISIBLE_DEVICES") && is_conditional(target->startup, change->name))
            PUSH(arena, target->unchecked, "CUDA_VISIBLE_DEVICES, which is set under a condition");
        else if (text_matches(change->name, "LD_LIBRARY_PATH LD_PRELOAD CUDA_*") &&
                 !text_has(change->value, STARTUP_UNKNOWN))
            PUSH(arena, target->changes, {change->name, change->value, false});
    }
    environment all = {0};
    EACH (assignment, target->startup->assignments)
        PUSH(arena, all, text_format(arena, "%s=%s", assignment->name, assignment->value));
    target->secrets = secrets_in(arena, all);
    if (target->startup->skipped.count)
        PUSH(arena, target->unchecked,
             text_format(arena, "what these do, since nothing is run: %s",
                         strings_join(arena, target->startup->skipped, "; ")));
}

variable_list startup_library_folders(const struct scene *scene)
{
    static const char *const names[] = {".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv"};
    const char *home = environment_get(scene->variables, "HOME");
    variable_list found = {0};
    for (size_t i = 0; home && i < COUNT(names); i++) {
        struct error unused;
        const struct startup_file *file =
            startup_read(scene->arena, path_join(scene->arena, home, names[i]), login_environment(scene), &unused);
        if (!file)
            continue;
        EACH (assignment, file->assignments) {
            strings folders =
                text_words(scene->arena, text_is(assignment->name, "LD_LIBRARY_PATH") ? assignment->value : NULL, ":");
            EACH (folder, folders)
                if (**folder == '/')
                    PUSH(scene->arena, found, {*folder, file->path});
        }
    }
    return found;
}
