/* Words, variables and paths on the way through a script. */
#include "base/file.h"
#include "base/limit.h"
#include "base/secret.h"
#include "inspect/slurm/paths.h"
#include "inspect/slurm/walk.h"

#define MOST_VARIABLES 4000 /* that the script adds */
#define MOST_USES_IN_A_WORD 200
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/* A variable that is not set here may be set on the node, by SLURM or by the site. A search path is just empty. */
const char *walk_expand(struct walk *walk, const char *word)
{
    environment variables = walk->variables;
    size_t uses = 0;
    for (const char *at = word; (at = strchr(at, '$')); at++) {
        const char *name = at + 1 + (at[1] == '{');
        size_t length = strspn(name, NAME_LETTERS);
        const char *whole = text_slice(walk->arena, name, length);
        if (++uses > MOST_USES_IN_A_WORD || (!length && *name && strchr("@*#?$!", *name)))
            return WALK_UNKNOWN;
        bool has_default = at[1] == '{' && name[length] != '}' && !text_starts(whole, "SLURM");
        if (length && !has_default && !text_matches(whole, "*PATH *FLAGS LD_*") && !environment_get(variables, whole))
            variables = environment_with(walk->arena, variables, whole, WALK_UNKNOWN);
    }
    return shell_expand(walk->arena, word, variables, WALK_UNKNOWN).text;
}

static void add_word(struct walk *walk, const char *written, const char *word)
{
    PUSH(walk->arena, walk->written, written);
    PUSH(walk->arena, walk->words, word);
}

bool walk_makes_folder(const struct walk *walk, const char *path)
{
    EACH (made, walk->made_folders)
        if (text_is(*made, path) || path_inside(*made, path))
            return true;
    return false;
}

static const char *doubt_about_line(const struct walk *walk)
{
    return walk->is_conditional ? "the line may not be reached"
           : walk->is_tolerated ? "the script may do without it"
                                : NULL;
}

static void note_output(struct walk *walk, const char *word)
{
    const char *path = walk_path(walk, walk_expand(walk, word));
    if (!path)
        return;
    PUSH(walk->arena, walk->written_files, path_tidy(walk->arena, path));
    const char *folder = path_folder(walk->arena, path), *tidy = path_tidy(walk->arena, folder);
    if (walk->may_have_files || walk->is_conditional || file_exists(folder) || walk_makes_folder(walk, tidy) ||
        text_matches(tidy, "/dev/* /proc/* /sys/* /tmp/*") || path_seems_local(tidy))
        return;
    PUSH(walk->arena, walk->body->gaps, {GAP_OUTPUT_FOLDER, walk->line, tidy, .doubt = doubt_about_line(walk)});
    PUSH(walk->arena, walk->made_folders, tidy); /* once is enough */
}

void walk_take_words(struct walk *walk, strings written)
{
    walk->written = walk->words = (strings){0};
    for (size_t i = 0; i < written.count; i++) {
        const char *word = written.items[i], *sign = text_is(written.items[0], "[[") ? NULL : shell_redirection(word);
        if (sign) {
            const char *file = sign + strspn(sign, "<>-");
            file = *file || i + 1 == written.count ? file : written.items[++i];
            if (*sign == '>' && !strchr(file, '('))
                note_output(walk, file);
            if (sign == word + strspn(word, "0123456789"))
                continue;
            word = text_slice(walk->arena, word, (size_t)(sign - word));
        }
        if (text_is(word, "\"$@\"") && !walk->depth) {
            EACH (argument, walk->start->arguments)
                add_word(walk, word, *argument);
        } else if (strpbrk(word, "\"'\\") || text_matches(word, "[A-Za-z_]*=*")) {
            add_word(walk, word, walk_expand(walk, word));
        } else {
            const char *text = walk_expand(walk, word);
            bool is_pattern = strpbrk(text, "*?{") || (*text != '[' && strchr(text, '[')) || *text == '~';
            strings parts = text_words(walk->arena, is_pattern ? WALK_UNKNOWN : text, " \t\n");
            EACH (part, parts)
                add_word(walk, word, *part);
        }
    }
}

void walk_set(struct walk *walk, const char *name, const char *value, bool exports)
{
    if (walk->variables.count > walk->start->variables.count + MOST_VARIABLES) {
        walk_lose_track(walk, text_format(walk->arena, "what it sets: the script has more than %d variables" THE_LIMIT,
                                          MOST_VARIABLES));
        return;
    }
    if (!value && !environment_get(walk->variables, name) && !environment_get(walk->exported, name))
        return;
    if (walk->is_conditional && value && !text_is(value, environment_get(walk->variables, name)))
        value = text_ends(name, "PATH") ? text_format(walk->arena, "%s:" WALK_UNKNOWN, value) : WALK_UNKNOWN;
    walk->variables = environment_with(walk->arena, walk->variables, name, value);
    if (exports || walk->exports_all || environment_get(walk->exported, name))
        walk->exported = environment_with(walk->arena, walk->exported, name, value);
    if (is_known(value)) {
        environment alone = environment_with(walk->arena, (environment){0}, name, value);
        strings_append(walk->arena, &walk->body->secrets, secrets_in(walk->arena, alone));
    }
}

void walk_adopt(struct walk *walk, environment exported)
{
    walk->variables =
        environment_with_all(walk->arena, walk->variables, environment_changes(walk->arena, walk->exported, exported));
    walk->exported = exported;
    if (walk->is_conditional && !walk->doubt)
        walk->doubt = text_format(walk->arena, "line %d may not be reached", walk->line);
}

const char *walk_path(const struct walk *walk, const char *path)
{
    if (!is_known(path) || (*path != '/' && !walk->folder))
        return NULL;
    return path_join(walk->arena, text_or(walk->folder, "/"), path);
}

struct gap walk_gap(const struct walk *walk, enum gap_kind kind, size_t word)
{
    struct gap gap = {kind, walk->line, walk->words.items[word],
                      .written = walk->depth ? NULL : walk->written.items[word]};
    gap.doubt = doubt_about_line(walk);
    return gap;
}

struct gap *walk_add_gap(struct walk *walk, enum gap_kind kind, size_t word)
{
    PUSH(walk->arena, walk->body->gaps, walk_gap(walk, kind, word));
    return &walk->body->gaps.items[walk->body->gaps.count - 1];
}

void walk_add_missing_path(struct walk *walk, enum gap_kind kind, size_t word)
{
    const char *path = path_tidy(walk->arena, walk_path(walk, walk->words.items[word]));
    if (strings_have(walk->written_files, path) || (walk->is_conditional && strings_have(walk->tested_paths, path)))
        return;
    struct gap *gap = walk_add_gap(walk, kind, word);
    gap->detail = text_format(walk->arena, "%s does not exist", path);
    gap->nearest = path_most_like(walk->arena, text_or(walk->folder, "/"), gap->name);
    if (!gap->doubt)
        gap->doubt = walk->may_have_files     ? "an earlier command or job may make it"
                     : path_seems_local(path) ? "the nodes may have it on a disk of their own"
                                              : NULL;
}

void walk_lose_track(struct walk *walk, const char *what)
{
    strings *notes = &walk->body->unchecked;
    const char *note = text_format(walk->arena, "line %d: %s", walk->line, what);
    /* All that a sourced file does counts as one line's. */
    if (!notes->count || !text_is(notes->items[notes->count - 1], note))
        PUSH(walk->arena, *notes, note);
    if (!walk->doubt)
        walk->doubt = text_format(walk->arena, "berth cannot follow line %d", walk->line);
}
