/* Splits shell text into statements and words, and expands a word, without running anything. */
#ifndef BERTH_INSPECT_PROGRAM_SHELL_WORDS_H
#define BERTH_INSPECT_PROGRAM_SHELL_WORDS_H

#include "base/environment.h"

struct statement {
    int line;
    strings words;           /* as written, with their quotes */
    const char *start, *end; /* in the text; `end` is at what ends it, such as ";" or "&&" */
};
typedef LIST(struct statement) statements;

/* Comments and here-documents are left out. */
statements shell_statements(struct arena *arena, const char *text);
/* Where in a statement's word a redirection's < or > stands, or NULL. */
const char *shell_redirection(const char *word);

struct expansion {
    const char *text;
    bool escaped_dollar;
};
/* The right-hand side of an assignment. `unknown` takes the place of a command's output. */
struct expansion shell_expand(struct arena *arena, const char *word, environment variables, const char *unknown);
/* The words of a list of options, without their quotes, as `env -S` and Java's launcher read one. NULL has none. */
strings shell_split(struct arena *arena, const char *text, environment variables);

#endif
