/* Follows a script's statements: which of them are sure to run, and what the shell's own commands change. */
#include "base/file.h"
#include "inspect/slurm/walk.h"

#include <ctype.h>

#define SHELLS "sh bash dash zsh ksh"
#define ASSIGNMENT "[A-Za-z_]*=*"
/* A script of thousands of generated commands must not make the check slow. */
#define MOST_STATEMENTS 2000

/* The name that the word sets, or NULL. */
static const char *assigned_name(struct arena *arena, const char *word)
{
    size_t length = 0;
    while (isalnum((unsigned char)word[length]) || word[length] == '_')
        length++;
    bool sets = text_matches(word, ASSIGNMENT) && (word[length] == '=' || text_starts(word + length, "+="));
    return sets ? text_slice(arena, word, length) : NULL;
}

static const char *assigned_value(struct walk *walk, const char *name, const char *word)
{
    const char *before = word[strlen(name)] == '+' ? text_or(environment_get(walk->variables, name), "") : "";
    const char *value = text_after(word, "=");
    return *value == '(' ? WALK_UNKNOWN : text_format(walk->arena, "%s%s", before, walk_expand(walk, value));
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
    bool is_there = path && file_is_folder(path), is_made = false;
    EACH (made, walk->made_folders)
        is_made |= path && (text_is(*made, path) || path_inside(*made, path));
    if (path && !is_there && !is_made && at < walk->words.count && !environment_get(walk->variables, "CDPATH"))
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
    } else if (text_matches(name, "unset read")) {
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
    } else {
        return false;
    }
    return true;
}

static void walk_command(struct walk *walk, strings written)
{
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

/* "<your script>" as a command's last word is a syntax error. Elsewhere it is two redirections that nobody means. */
static bool find_placeholder(struct walk *walk, const struct statement *statement)
{
    const char *open = NULL;
    EACH (word, statement->words) {
        if (strpbrk(*word, "\"'($`"))
            open = NULL;
        else if (text_matches(*word, "<[A-Za-z]* *[=/]<[A-Za-z]*"))
            open = strchr(*word, '<');
        const char *close = open ? strrchr(*word, '>') : NULL;
        if (!close || close == *word || text_matches(*word, "[0-9]>*") || (close[1] && !strchr("/.", close[1])))
            continue;
        const char *from = strstr(statement->start, open), *to = from ? strchr(from, '>') : NULL;
        const char *text = to ? text_slice(walk->arena, from, (size_t)(to + 1 - from)) : open;
        bool is_last = word + 1 == statement->words.items + statement->words.count && !close[1];
        PUSH(walk->arena, walk->body->gaps,
             {GAP_PLACEHOLDER, walk->line, text, .doubt = is_last ? NULL : "the shell takes it for two redirections"});
        return true;
    }
    return false;
}

struct nesting {
    int conditions; /* open ifs, cases, whiles and braces */
    int subshells, arrays;
    LIST(bool) loops; /* whether each is a `while`, which may never run */
    const char *folder_outside;
};

/* Takes the words that open or close a compound command off the front, and returns the simple command that is left. */
static strings after_keywords(struct walk *walk, struct nesting *nesting, strings words)
{
    for (; words.count; words = strings_from(words, 1)) {
        const char *word = words.items[0], *next = words.count > 1 ? words.items[1] : "";
        if (text_matches(word, "for select while until")) {
            PUSH(walk->arena, nesting->loops, !text_is(word, "for"));
            nesting->conditions += !text_is(word, "for");
            if (text_is(word, "for"))
                walk_set(walk, next, WALK_UNKNOWN, false);
            if (text_matches(word, "for select"))
                return (strings){0};
        } else if (text_is(word, "done")) {
            nesting->conditions -= nesting->loops.count && nesting->loops.items[--nesting->loops.count];
        } else if (text_matches(word, "if { case")) {
            nesting->conditions++;
            if (text_is(word, "case"))
                return (strings){0};
        } else if (text_matches(word, "fi esac }")) {
            nesting->conditions -= nesting->conditions > 0;
        } else if (text_is(word, "function") || text_matches(word, "?*() ?*(){") || text_starts(next, "()")) {
            words = strings_from(words, text_is(word, "function"));
            word = words.count ? words.items[0] : "";
            PUSH(walk->arena, walk->functions, text_slice(walk->arena, word, strcspn(word, "(")));
            nesting->conditions += text_ends(word, "{");
            if (!words.count)
                break;
        } else if (!text_matches(word, "then else elif do ! ()") && (!text_ends(word, ")") || strpbrk(word, "(="))) {
            break;
        }
    }
    return words;
}

/* Takes the brackets of subshells and arrays off the ends. Returns how many subshells end after this command. */
static int take_brackets(struct walk *walk, struct nesting *nesting, strings *words)
{
    strings bare = {0};
    int closed = 0;
    bool is_in_array = nesting->arrays > 0;
    EACH (entry, *words) {
        const char *word = *entry;
        if (text_starts(word, "(("))
            break;
        if (!bare.count && *word == '(' && !nesting->subshells++)
            nesting->folder_outside = walk->folder;
        word += !bare.count && *word == '(';
        bool opens = strchr(word, '('), closes = text_ends(word, ")") && !opens;
        nesting->arrays += text_has(word, "=(") && !text_ends(word, ")");
        if (closes && nesting->arrays) {
            nesting->arrays--;
        } else if (closes && nesting->subshells > closed) {
            word = text_slice(walk->arena, word, strlen(word) - 1);
            closed++;
        }
        if (*word)
            PUSH(walk->arena, bare, word);
    }
    *words = is_in_array ? (strings){0} : bare;
    return closed;
}

/* "2>&1", "&>" and "[[ a || b ]]" were split as if the & or | ended the command. */
static statements rejoin(struct arena *arena, statements split)
{
    statements all = {0};
    EACH (statement, split) {
        struct statement *last = all.count ? &all.items[all.count - 1] : NULL;
        bool is_in_test =
            last && *last->end != '\n' && strings_have(last->words, "[[") && !strings_have(last->words, "]]");
        if (is_in_test || (last && *last->end == '&' && (strchr("<>", last->end[-1]) || last->end[1] == '>'))) {
            strings_append(arena, &last->words, statement->words);
            last->end = statement->end;
        } else {
            PUSH(arena, all, *statement);
        }
    }
    return all;
}

static bool is_test(const struct statement *statement)
{
    return text_matches(statement->words.items[0], "\\[* test command type which hash grep ! ((*");
}

/* One that can wait for the next, since it does not depend on what earlier modules set. */
static bool is_plain_load(struct arena *arena, strings words)
{
    const char *text = strings_join(arena, words, " ");
    return text_matches(text, "module?load?* module?add?* ml?*/*") && !text_matches(text, "*$* ml?use* ml?sw* ml?un*");
}

void walk_text(struct walk *walk, const char *text)
{
    statements all = rejoin(walk->arena, shell_statements(walk->arena, text));
    struct nesting nesting = {0};
    bool is_outside_conditional = walk->is_conditional, is_chained = false;
    for (size_t i = 0; i < all.count && !walk->has_ended; i++) {
        const struct statement *statement = &all.items[i];
        walk->line = walk->depth ? walk->line : statement->line;
        if (i == MOST_STATEMENTS) {
            walk_lose_track(walk, "all from here on, in so long a script");
            break;
        }
        strings words = statement->words;
        int closed = take_brackets(walk, &nesting, &words);
        words = after_keywords(walk, &nesting, words);
        bool is_conditional = is_outside_conditional || is_chained || nesting.conditions || nesting.subshells;
        if (is_conditional || !is_plain_load(walk->arena, words))
            walk_load_modules(walk);
        walk->is_conditional = is_conditional;
        walk->is_tolerated = text_starts(statement->end, "||") && i + 1 < all.count &&
                             !text_matches(statement[1].words.items[0], "exit return { die");
        if (words.count && (walk->depth || !find_placeholder(walk, statement)))
            walk_command(walk, words);
        if (closed && !(nesting.subshells -= closed))
            walk->folder = nesting.folder_outside;
        is_chained = text_starts(statement->end, "||") ||
                     (text_starts(statement->end, "&&") && (is_chained || is_test(statement)));
    }
    walk_load_modules(walk);
    walk->is_conditional = is_outside_conditional;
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
