/* Takes a script apart into simple commands, and tells which of them are sure to run. */
#include "base/limit.h"
#include "inspect/slurm/walk.h"

/* A script of thousands of generated commands must not make the check slow. */
#define MOST_STATEMENTS 2000
#define MOST_WORDS 100000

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

static void find_own_folder(struct walk *walk, const struct statement *statement)
{
    const char *text = strings_join(walk->arena, statement->words, " ");
    if (text_matches(text, "*dirname*$0* *dirname*${0}* *dirname*BASH_SOURCE* *${0%/* *${BASH_SOURCE*%/*") &&
        !text_has(text, "SLURM_") && !text_has(text, "scontrol"))
        PUSH(walk->arena, walk->body->gaps,
             {GAP_OWN_FOLDER, walk->line, text_has(text, "BASH_SOURCE") ? "$BASH_SOURCE" : "$0"});
}

struct nesting {
    int conditions; /* open ifs, cases, whiles and braces */
    int subshells, arrays, cases;
    LIST(bool) loops; /* whether each is a `while`, which may never run */
    const char *folder_outside;
};

/* Takes the words that open or close a compound command off the front, and returns the simple command that is left. */
static strings after_keywords(struct walk *walk, struct nesting *nesting, strings words)
{
    for (; words.count; words = strings_from(words, 1)) {
        const char *word = words.items[0], *next = words.count > 1 ? words.items[1] : "";
        word = text_starts(word, "for((") ? "for" : word;
        if (text_matches(word, "time builtin") && *next != '-')
            continue;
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
            nesting->cases += text_is(word, "case");
            if (text_is(word, "case"))
                return (strings){0};
        } else if (text_matches(word, "fi esac }")) {
            nesting->conditions -= nesting->conditions > 0;
            nesting->cases -= nesting->cases && text_is(word, "esac");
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
    bool is_in_array = nesting->arrays > 0, is_first = true;
    EACH (entry, *words) {
        const char *word = *entry;
        if (text_starts(word, "(("))
            break;
        if (is_first && *word == '(' && !nesting->subshells++)
            nesting->folder_outside = walk->folder;
        word += is_first && *word == '(';
        is_first &= !*word || text_matches(word, "do then else if elif while until time ! { ?*()");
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

/* "2>&1", "&>", ">|" and "[[ a || b ]]" were split as if the & or | ended the command. */
static statements rejoin(struct arena *arena, statements split)
{
    statements all = {0};
    bool opens_test = false, closes_test = false; /* of the last statement, with what has been joined to it */
    EACH (statement, split) {
        struct statement *last = all.count ? &all.items[all.count - 1] : NULL;
        bool is_in_test = last && *last->end != '\n' && opens_test && !closes_test;
        bool is_redirection =
            last && (text_starts(last->end, "&>") || text_matches(text_slice(arena, last->end - 1, 2), "[<>]& >|"));
        if (is_in_test || is_redirection) {
            strings_append(arena, &last->words, statement->words);
            last->end = statement->end;
        } else {
            PUSH(arena, all, *statement);
            opens_test = closes_test = false;
        }
        opens_test |= strings_have(statement->words, "[[");
        closes_test |= strings_have(statement->words, "]]");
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
    const char *folder_before_list = walk->folder;
    for (size_t i = 0; i < all.count && !walk->has_ended; i++) {
        const struct statement *statement = &all.items[i];
        walk->line = walk->depth ? walk->line : statement->line;
        bool had_room = walk->words_read <= MOST_WORDS;
        if (i == MOST_STATEMENTS || (walk->words_read += statement->words.count) > MOST_WORDS) {
            if (had_room)
                walk_lose_track(
                    walk, text_format(walk->arena,
                                      "all from here on, in so long a script (%d commands or %d words" THE_LIMIT ")",
                                      MOST_STATEMENTS, MOST_WORDS));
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
        bool is_pattern =
            nesting.cases && words.count && ((words.count == 1 && *statement->end == '|') || words.items[0][0] == '-');
        const char *folder_before = walk->folder;
        if (!is_conditional && !walk->depth)
            find_own_folder(walk, statement);
        if (words.count && !is_pattern && (walk->depth || !find_placeholder(walk, statement)))
            walk_command(walk, words);
        if (closed && !(nesting.subshells -= closed))
            walk->folder = nesting.folder_outside;
        /* What feeds a pipe, or is put in the background, runs in a subshell. */
        if (*statement->end == '|' && statement->end[1] != '|' && !closed)
            walk->folder = folder_before;
        if (*statement->end == '&' && statement->end[1] != '&')
            walk->folder = folder_before_list;
        if (!text_starts(statement->end, "&&") && *statement->end != '|')
            folder_before_list = walk->folder;
        is_chained = text_starts(statement->end, "||") ||
                     (text_starts(statement->end, "&&") && (is_chained || is_test(statement)));
    }
    walk_load_modules(walk);
    walk->is_conditional = is_outside_conditional;
}
