/* As much of the shell's grammar as start-up files use for their variables. */
#include "inspect/program/shell_words.h"

#include <ctype.h>
#include <stdlib.h>

#define DEEPEST_NESTING 32
/* A value that doubles on each line must not fill the memory. */
#define LONGEST_VALUE 65536

static const char *skip_item(const char *at, bool in_quotes, int depth);

static const char *skip_until(const char *at, char closer, bool in_quotes, int depth)
{
    while (*at && *at != closer) {
        if (depth >= DEEPEST_NESTING)
            at++;
        else if (closer == ')' && *at == '(')
            at = skip_until(at + 1, ')', false, depth + 1);
        else if (closer == ')' && *at == '#' && isspace((unsigned char)at[-1]))
            at += strcspn(at, "\n");
        else
            at = skip_item(at, in_quotes, depth + 1);
    }
    return at + (*at != '\0');
}

/* Steps over one character, or over all of the quotation or substitution that it opens. */
static const char *skip_item(const char *at, bool in_quotes, int depth)
{
    if (*at == '\\')
        return at + 1 + (at[1] != '\0');
    if ((*at == '\'' && !in_quotes) || *at == '`') {
        const char *end = strchr(at + 1, *at);
        return end ? end + 1 : at + strlen(at);
    }
    if (*at == '$' && at[1] == '\'' && !in_quotes) {
        for (at += 2; *at && *at != '\''; at++)
            at += *at == '\\' && at[1];
        return at + (*at != '\0');
    }
    if (*at == '"')
        return skip_until(at + 1, '"', true, depth);
    if (*at == '$' && (at[1] == '(' || at[1] == '{'))
        return skip_until(at + 2, at[1] == '(' ? ')' : '}', in_quotes && at[1] == '{', depth);
    return at + 1;
}

static const char *skip_here_document(struct arena *arena, const char *at, const char *marker)
{
    marker = strings_join(arena, text_words(arena, text_slice(arena, marker, strcspn(marker, "<>")), "'\"\\"), "");
    while (*at) {
        const char *line = at + strspn(at, "\t");
        size_t length = strcspn(line, "\n");
        at = line + length + (line[length] == '\n');
        if (length == strlen(marker) && strncmp(line, marker, length) == 0)
            break;
    }
    return at;
}

/* Arithmetic and <(...) count as one word. `sign` is set to its first < or > outside quotes and brackets, or to NULL.
 */
static const char *skip_word(const char *at, const char **sign)
{
    *sign = NULL;
    while (!strchr(" \t\n;&|", *at)) {
        if (strchr("<>(", *at) && at[1] == '(') {
            at = skip_until(at + 1 + (*at != '('), ')', false, 0);
            continue;
        }
        if (!*sign && strchr("<>", *at))
            *sign = at;
        at = skip_item(at, false, 0);
    }
    return at;
}

const char *shell_redirection(const char *word)
{
    const char *sign;
    skip_word(word, &sign);
    return sign;
}

statements shell_statements(struct arena *arena, const char *text)
{
    statements all = {0};
    struct statement current = {0};
    const char *counted = text, *marker = NULL;
    int line = 1;
    for (const char *at = text;;) {
        at += strspn(at, " \t");
        if (*at == '#')
            at += strcspn(at, "\n");
        if (text_starts(at, "\\\n")) {
            at += 2;
        } else if (strchr("\n;&|", *at)) {
            current.end = at;
            if (current.words.count)
                PUSH(arena, all, current);
            current = (struct statement){0};
            if (!*at)
                return all;
            if (*at++ == '\n' && marker) {
                at = skip_here_document(arena, at, marker);
                marker = NULL;
            }
        } else {
            for (; counted < at; counted++)
                line += *counted == '\n';
            current.start = current.words.count ? current.start : at;
            current.line = current.words.count ? current.line : line;
            const char *sign;
            at = skip_word(at, &sign);
            const char *word = text_slice(arena, counted, (size_t)(at - counted));
            const char *after = text_starts(sign, "<<") ? word + (sign - counted) + 2 : NULL;
            if (after && *after != '<')
                marker = after + (*after == '-');
            else if (marker && !*marker)
                marker = word;
            PUSH(arena, current.words, word);
        }
    }
}

struct expander {
    struct arena *arena;
    environment variables;
    const char *unknown;
    struct buffer result;
    bool escaped_dollar;
};

static void expand(struct expander *expander, const char *at, const char *end, bool in_quotes, int depth);

static size_t name_length(const char *at)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_')
        length++;
    return length;
}

static void add(struct expander *expander, const char *text)
{
    if (text && expander->result.length + strlen(text) < LONGEST_VALUE)
        buffer_add(&expander->result, text, strlen(text));
}

/* `at` to `end` is what lies between the quotes of $'...'. */
static void expand_escapes(struct expander *expander, const char *at, const char *end)
{
    static const char names[] = "ntr\\'\"", letters[] = "\n\t\r\\'\"";
    while (at < end) {
        char letter[2] = {*at++};
        bool escapes = *letter == '\\' && at < end;
        if (escapes && strchr(names, *at)) {
            *letter = letters[strchr(names, *at++) - names];
        } else if (escapes && *at == 'x' && isxdigit((unsigned char)at[1])) {
            size_t digits = isxdigit((unsigned char)at[2]) ? 2 : 1;
            *letter = (char)strtol(text_slice(expander->arena, at + 1, digits), NULL, 16);
            at += 1 + digits;
        } else if (escapes) {
            add(expander, expander->unknown);
            return;
        }
        add(expander, letter);
    }
}

/* `at` to `end` is what lies between the braces of ${...}. */
static void expand_braces(struct expander *expander, const char *at, const char *end, bool in_quotes, int depth)
{
    const char *operation = at + name_length(at);
    const char *value = environment_get(expander->variables, text_slice(expander->arena, at, name_length(at)));
    bool colon = *operation == ':', is_set = value && (*value || !colon),
         defaults = operation[colon] == '-' || operation[colon] == '=';
    if (operation >= end || (defaults && is_set))
        add(expander, value);
    else if (defaults || (operation[colon] == '+' && is_set))
        expand(expander, operation + colon + 1, end, in_quotes, depth + 1);
    else if (operation[colon] != '+')
        add(expander, expander->unknown);
}

static void expand(struct expander *expander, const char *at, const char *end, bool in_quotes, int depth)
{
    for (const char *next; at < end && depth < DEEPEST_NESTING; at = next) {
        next = skip_item(at, in_quotes, 0);
        const char *inner_end = next - 1 > at ? next - 1 : next;
        if (*at == '\\') {
            expander->escaped_dollar |= at[1] == '$';
            if (at[1] != '\n')
                buffer_add(&expander->result, at + 1, (size_t)(next - at - 1));
        } else if (*at == '\'' && !in_quotes) {
            const char *literal = text_slice(expander->arena, at + 1, (size_t)(inner_end - at - 1));
            expander->escaped_dollar |=
                strchr(literal, '$') && !text_has(literal, "$ORIGIN") && !text_has(literal, "$LIB");
            add(expander, literal);
        } else if (text_starts(at, "$'") && !in_quotes) {
            expand_escapes(expander, at + 2, inner_end);
        } else if (*at == '"') {
            expand(expander, at + 1, inner_end, true, depth + 1);
        } else if (*at == '`' || text_starts(at, "$(")) {
            add(expander, expander->unknown);
        } else if (text_starts(at, "${")) {
            expand_braces(expander, at + 2, inner_end, in_quotes, depth);
        } else if (*at == '$' && name_length(at + 1)) {
            next = at + 1 + name_length(at + 1);
            add(expander,
                environment_get(expander->variables, text_slice(expander->arena, at + 1, name_length(at + 1))));
        } else if (*at == '~' && !in_quotes && strchr("/:", at[1]) && (!expander->result.length || at[-1] == ':')) {
            add(expander, text_or(environment_get(expander->variables, "HOME"), "~"));
        } else {
            buffer_add(&expander->result, at, 1);
        }
    }
}

struct expansion shell_expand(struct arena *arena, const char *word, environment variables, const char *unknown)
{
    struct expander expander = {arena, variables, unknown, {.arena = arena}};
    expand(&expander, word, word + strlen(word), false, 0);
    return (struct expansion){buffer_text(&expander.result), expander.escaped_dollar};
}

strings shell_split(struct arena *arena, const char *text, environment variables)
{
    strings words = {0};
    statements all = shell_statements(arena, text_replace(arena, text_or(text, ""), "\r", ""));
    EACH (statement, all)
        EACH (word, statement->words)
            PUSH(arena, words, shell_expand(arena, *word, variables, "").text);
    return words;
}
