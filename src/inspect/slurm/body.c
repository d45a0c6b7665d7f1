/* Starts the way through a script, and follows what the shell's own commands change. */
#include "base/file.h"
#include "inspect/slurm/walk.h"

#include <ctype.h>

#define SHELLS "sh bash dash zsh ksh"
#define ASSIGNMENT "[A-Za-z_]*=*"

/* The name that the word sets, or NULL. */
static const char *assigned_name(struct arena *arena, const char *word)
{
    size_t length = 0;
    while (isalnum((unsigned char)word[length]) || word[length] == '_')
        length++;
    bool sets = text_matches(word, ASSIGNMENT) && text_matches(word + length, "=* +=* \\[*\\]=* \\[*\\]+=*");
    return sets ? text_slice(arena, word, length) : NULL;
}

static const char *assigned_value(struct walk *walk, const char *name, const char *word)
{
    const char *before = word[strlen(name)] == '+' ? text_or(environment_get(walk->variables, name), "") : "";
    const char *value = text_after(word, "=");
    return *value == '(' || word[strlen(name)] == '['
               ? WALK_UNKNOWN
               : text_format(walk->arena, "%s%s", before, walk_expand(walk, value));
}

static void declare(struct walk *walk)
{
    bool exports = text_is(walk->words.items[0], "export") || strings_have(walk->words, "-x");
    for (size_t i = 1; i < walk->words.count; i++) {
        const char *word = walk->written.items[i], *name = assigned_name(walk->arena, word);
        if (name)
            walk_set(walk, name, assigned_value(walk, name, word), exports);
        else if (!is_known(walk->words.items[i]))
            walk_lose_track(walk, "the variables that it sets");
        else if ((name = assigned_name(walk->arena, walk->words.items[i])))
            walk_set(walk, name, text_after(walk->words.items[i], "="), exports);
        else if (exports && environment_get(walk->variables, word))
            walk_set(walk, word, environment_get(walk->variables, word), true);
    }
}

static void change_folder(struct walk *walk)
{
    size_t at = 1;
    while (at < walk->words.count && text_matches(walk->words.items[at], "-[LPe] --"))
        at++;
    const char *name = at < walk->words.count ? walk->words.items[at] : environment_get(walk->variables, "HOME");
    const char *path = text_matches(name, "- +*") ? NULL : walk_path(walk, name);
    path = path && (!file_is_folder(path) || file_is_folder(path_tidy(walk->arena, path)))
               ? path_tidy(walk->arena, path)
               : path;
    bool is_there = path && file_is_folder(path);
    if (path && !is_there && !walk_makes_folder(walk, path) && at < walk->words.count &&
        !environment_get(walk->variables, "CDPATH"))
        walk_add_missing_path(walk, GAP_FOLDER, at);
    walk->folder = is_there && !walk->is_conditional ? path : NULL;
    walk_set(walk, "PWD", text_or(walk->folder, WALK_UNKNOWN), true);
}

static bool walk_builtin(struct walk *walk)
{
    const char *name = walk->words.items[0];
    strings rest = strings_from(walk->words, 1);
    if (text_matches(name, "export declare typeset readonly local")) {
        declare(walk);
    } else if (text_matches(name, "unset read readarray mapfile")) {
        EACH (word, rest)
            walk_set(walk, *word, *name == 'u' ? NULL : WALK_UNKNOWN, false);
    } else if (text_matches(name, "cd pushd")) {
        change_folder(walk);
    } else if (text_is(name, "popd")) {
        walk->folder = NULL;
    } else if (text_is(name, "mkdir")) {
        EACH (word, rest) {
            const char *path = walk_path(walk, *word);
            walk->may_have_files |= !path;
            if (path)
                PUSH(walk->arena, walk->made_folders, path_tidy(walk->arena, path));
        }
    } else if (text_is(name, "shift") || (text_is(name, "set") && strings_have(rest, "--"))) {
        for (int i = 1; i <= 9; i++)
            walk_set(walk, text_format(walk->arena, "%d", i), WALK_UNKNOWN, false);
    } else if (text_is(name, "set")) {
        walk->exports_all = (walk->exports_all || strings_have(rest, "-a")) && !strings_have(rest, "+a");
    } else if (text_matches(name, "exit return")) {
        walk->has_ended = !walk->is_conditional;
        if (walk->has_ended && !walk->depth)
            walk->body->last_line = walk->line;
    } else {
        return false;
    }
    return true;
}

void walk_command(struct walk *walk, strings written)
{
    EACH (word, written)
        walk_substitutions(walk, *word);
    size_t first = 0;
    while (first < written.count && assigned_name(walk->arena, written.items[first]))
        first++;
    bool sets_array = first && text_has(written.items[first - 1], "=(");
    walk_take_words(walk, strings_from(written, sets_array ? written.count : first));
    environment own = walk->exported;
    for (size_t i = 0; i < first; i++) {
        const char *name = assigned_name(walk->arena, written.items[i]);
        const char *value = assigned_value(walk, name, written.items[i]);
        if (walk->words.count)
            own = environment_with(walk->arena, own, name, value);
        else
            walk_set(walk, name, value, false);
    }
    if (!walk->words.count)
        return;
    if (strings_have(walk->functions, walk->words.items[0]))
        walk->may_have_files = true;
    else if (!walk_builtin(walk) && !walk_setup(walk))
        walk_program(walk, own);
}

/* A directive that would be a command, were it not a comment, is in no here-document or quotation. */
static void find_late_directives(struct arena *arena, const struct batch_script *script, struct script_body *body)
{
    static const char mark[] = WALK_UNKNOWN "directive";
    struct buffer marked = {.arena = arena};
    EACH (line, script->lines) {
        const char *first = *line + strspn(*line, " \t");
        buffer_format(&marked, "%s\n", text_starts(first, "#SBATCH") ? mark : text_replace(arena, *line, "\r", ""));
    }
    statements all = shell_statements(arena, buffer_text(&marked));
    EACH (statement, all)
        if (script->first_command && statement->line > script->first_command &&
            text_is(statement->words.items[0], mark))
            PUSH(arena, body->late_directives, statement->line);
}

/* With --export, a job that is not given ALL starts from a login's variables, which the user's own are most like. */
static void enter_job(struct walk *walk, const struct batch_request *request)
{
    struct arena *arena = walk->arena;
    EACH (variable, walk->start->variables)
        if (!text_matches(*variable, "SLURM_[JNLPSTA]* CUDA_VISIBLE_DEVICES=*"))
            PUSH(arena, walk->exported, *variable);
    walk->variables = walk->exported;
    walk->folder = walk->start->folder;
    walk_set(walk, "PWD", text_or(walk->folder, WALK_UNKNOWN), true);
    walk_set(walk, "SLURM_SUBMIT_DIR", path_tidy(arena, path_absolute(arena, ".")), true);
    for (size_t i = 0; i < walk->start->arguments.count; i++)
        walk_set(walk, text_format(arena, "%zu", i + 1), walk->start->arguments.items[i], false);
    strings exports = text_words(arena, text_or(batch_value(request, "export"), "ALL"), ",");
    EACH (entry, exports)
        if (assigned_name(arena, *entry))
            walk_set(walk, assigned_name(arena, *entry), text_after(*entry, "="), true);
    if (!strings_have(exports, "ALL") || batch_value(request, "export-file"))
        walk->doubt = "--export gives the job other variables than this shell has";
    /* A log's folder is there when the job starts, or else is a finding of its own. */
    const char *logs[] = {batch_value(request, "output"), batch_value(request, "error")};
    for (size_t i = 0; i < COUNT(logs); i++)
        if (walk_path(walk, logs[i]))
            PUSH(arena, walk->made_folders, path_tidy(arena, walk_path(walk, logs[i])));
    walk->may_have_files = batch_value(request, "dependency") || batch_value(request, "begin");
    walk->has_module_function = walk->doubt || environment_get(walk->variables, "BASH_ENV");
    EACH (variable, walk->variables) {
        walk->has_module_function |= text_starts(*variable, "BASH_FUNC_module");
        walk->has_conda_function |= text_starts(*variable, "BASH_FUNC_conda");
    }
}

struct script_body body_read(struct arena *arena, const struct batch_script *script, const struct body_start *start)
{
    struct script_body body = {0};
    struct walk walk = {arena, start, &body, .line = 1};
    const char *text = text_replace(arena, script->text, "\r\n", "\n");
    text += text_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    strings first =
        text_words(arena, text_starts(text, "#!") ? text_slice(arena, text + 2, strcspn(text + 2, "\n")) : NULL, " \t");
    enter_job(&walk, &script->parts.items[0]);
    EACH (word, first) {
        if (!body.interpreter && !text_matches(path_name(*word), "env -*"))
            body.interpreter = path_name(*word);
        if (text_matches(*word, "-l* -[a-z]*l* --login *zsh"))
            walk.has_module_function = walk.has_conda_function = true;
    }
    if (first.count && first.items[0][0] == '/' && !file_exists(first.items[0])) {
        walk_take_words(&walk, (strings){first.items, 1, 1});
        if (walk.words.count && is_known(walk.words.items[0]))
            walk_add_missing_path(&walk, GAP_FILE, 0);
    }
    body.is_shell = !body.interpreter || text_matches(body.interpreter, SHELLS);
    find_late_directives(arena, script, &body);
    if (batch_value(&script->parts.items[0], "container"))
        PUSH(arena, body.unchecked, "the script's commands, which run in a container");
    else if (body.is_shell)
        walk_text(&walk, text);
    else
        PUSH(arena, body.unchecked,
             text_format(arena, "the script's commands: berth does not read %s scripts", body.interpreter));
    return body;
}
