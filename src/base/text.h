/* Strings in arenas: making, testing, splitting and joining them. */
#ifndef BERTH_BASE_TEXT_H
#define BERTH_BASE_TEXT_H

#include "base/arena.h"
#include "base/error.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

typedef LIST(const char *) strings;

char *text_copy(struct arena *arena, const char *text);
char *text_slice(struct arena *arena, const char *text, size_t length);
PRINTF(2, 3) char *text_format(struct arena *arena, const char *format, ...);
PRINTF(2, 0) char *text_vformat(struct arena *arena, const char *format, va_list arguments);
char *text_trim(struct arena *arena, const char *text);
char *text_lower(struct arena *arena, const char *text);
char *text_replace(struct arena *arena, const char *text, const char *old, const char *replacement);

/* These take NULL for `text`, which matches nothing. */
bool text_is(const char *text, const char *other);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);
bool text_has(const char *text, const char *part);
/* Whether `text` fits one of the shell patterns, which are separated by spaces. */
bool text_matches(const char *text, const char *patterns);
/* What follows the first `marker`, or NULL. */
const char *text_after(const char *text, const char *marker);
/* A whole decimal number with an optional minus sign, and nothing else. */
bool text_to_integer(const char *text, long long *value);
uint64_t text_hash(const char *text, uint64_t seed);

static inline const char *text_or(const char *text, const char *otherwise)
{
    return text && *text ? text : otherwise;
}

static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* Splits at any of the separators. `text_split` keeps empty parts and `text_words` drops them. NULL has no parts. */
strings text_split(struct arena *arena, const char *text, const char *separators);
strings text_words(struct arena *arena, const char *text, const char *separators);
/* WORDS(arena, "uv", "venv", folder). The list stops at the first NULL. */
#define WORDS(arena, ...) strings_until_null((arena), (const char *const[]){__VA_ARGS__, NULL})
strings strings_until_null(struct arena *arena, const char *const *words);
char *strings_join(struct arena *arena, strings list, const char *separator);
bool strings_have(strings list, const char *text);
/* Appends unless the list has it. */
void strings_add(struct arena *arena, strings *list, const char *text);
void strings_append(struct arena *arena, strings *list, strings more);
void strings_sort(strings list);
/* The items from `first` on. */
strings strings_from(strings list, size_t first);
/* The list as an argument or environment vector, with NULL at its end. */
char **strings_vector(struct arena *arena, strings list);
/* The choice that the fewest edits turn `word` into, however many; NULL for no choices. A guess wants the next. */
const char *strings_nearest(strings choices, const char *word);
/* The nearest choice if `word` could be a slip for it, and otherwise NULL: "delete" is no slip for "create". */
const char *strings_meant(strings choices, const char *word);
/* The end of a refusal: "; did you mean 'CHOICE'?", or `otherwise` where none is near. */
const char *text_guess(struct arena *arena, strings choices, const char *word, const char *otherwise);

/* Text that grows. Start from {.arena = arena}. */
struct buffer {
    struct arena *arena;
    char *bytes;
    size_t length, capacity;
};
void buffer_add(struct buffer *buffer, const char *bytes, size_t length);
PRINTF(2, 3) void buffer_format(struct buffer *buffer, const char *format, ...);
const char *buffer_text(const struct buffer *buffer);

#endif
