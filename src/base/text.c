/* Strings in arenas. */
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

char *text_slice(struct arena *arena, const char *text, size_t length)
{
    return memcpy(arena_alloc(arena, length + 1, 1), text, length);
}

char *text_copy(struct arena *arena, const char *text)
{
    return text ? text_slice(arena, text, strlen(text)) : NULL;
}

char *text_vformat(struct arena *arena, const char *format, va_list arguments)
{
    char small[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(small, sizeof(small), format, again);
    va_end(again);
    if (length < (int)sizeof(small))
        return text_slice(arena, small, length < 0 ? 0 : (size_t)length);
    char *text = arena_alloc(arena, (size_t)length + 1, 1);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    return text;
}

char *text_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(arena, format, arguments);
    va_end(arguments);
    return text;
}

char *text_trim(struct arena *arena, const char *text)
{
    if (!text)
        return NULL;
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    return text_slice(arena, text, length);
}

char *text_lower(struct arena *arena, const char *text)
{
    char *lower = text_copy(arena, text);
    for (char *letter = lower; letter && *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    return lower;
}

char *text_replace(struct arena *arena, const char *text, const char *old, const char *replacement)
{
    struct buffer result = {.arena = arena};
    for (const char *found; (found = strstr(text, old)); text = found + strlen(old)) {
        buffer_add(&result, text, (size_t)(found - text));
        buffer_add(&result, replacement, strlen(replacement));
    }
    buffer_add(&result, text, strlen(text));
    return result.bytes;
}

bool text_is(const char *text, const char *other)
{
    return text && other && strcmp(text, other) == 0;
}

bool text_starts(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
    return text && strlen(text) >= strlen(suffix) && strcmp(text + strlen(text) - strlen(suffix), suffix) == 0;
}

bool text_has(const char *text, const char *part)
{
    return text && strstr(text, part);
}

bool text_matches(const char *text, const char *patterns)
{
    while (text && *patterns) {
        size_t length = strcspn(patterns, " "), literal = strcspn(patterns, " *?[\\");
        if (strncmp(text, patterns, literal) == 0) {
            char *pattern = strndup(patterns, length);
            bool matches = pattern && fnmatch(pattern, text, 0) == 0;
            free(pattern);
            if (matches)
                return true;
        }
        patterns += length + (patterns[length] == ' ');
    }
    return false;
}

const char *text_after(const char *text, const char *marker)
{
    const char *found = text ? strstr(text, marker) : NULL;
    return found ? found + strlen(marker) : NULL;
}

bool text_to_integer(const char *text, long long *value)
{
    if (!text || !isdigit((unsigned char)text[*text == '-']))
        return false;
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return !errno && !*end;
}

uint64_t text_hash(const char *text, uint64_t seed)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325U; /* FNV-1a, with the terminator, so that hashes can be chained */
    do
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3U;
    while (*text++);
    return hash;
}

static strings split(struct arena *arena, const char *text, const char *separators, bool keep_empty)
{
    strings parts = {0};
    for (char *rest = text_copy(arena, text), *part; (part = strsep(&rest, separators));)
        if (keep_empty || *part)
            PUSH(arena, parts,
                 ARENA_IS_CHECKED ? text_copy(arena, part) : part); /* so that each has an end of its own */
    return parts;
}

strings text_split(struct arena *arena, const char *text, const char *separators)
{
    return split(arena, text, separators, true);
}

strings text_words(struct arena *arena, const char *text, const char *separators)
{
    return split(arena, text, separators, false);
}

strings strings_until_null(struct arena *arena, const char *const *words)
{
    strings list = {0};
    for (; *words; words++)
        PUSH(arena, list, *words);
    return list;
}

char *strings_join(struct arena *arena, strings list, const char *separator)
{
    struct buffer joined = {.arena = arena};
    buffer_add(&joined, "", 0);
    for (size_t i = 0; i < list.count; i++) {
        if (i)
            buffer_add(&joined, separator, strlen(separator));
        buffer_add(&joined, list.items[i], strlen(list.items[i]));
    }
    return joined.bytes;
}

bool strings_have(strings list, const char *text)
{
    EACH (item, list)
        if (text_is(text, *item))
            return true;
    return false;
}

void strings_add(struct arena *arena, strings *list, const char *text)
{
    if (!strings_have(*list, text))
        PUSH(arena, *list, text);
}

void strings_append(struct arena *arena, strings *list, strings more)
{
    EACH (item, more)
        PUSH(arena, *list, *item);
}

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void strings_sort(strings list)
{
    if (list.count)
        qsort((void *)list.items, list.count, sizeof(*list.items), compare_strings);
}

strings strings_from(strings list, size_t first)
{
    return first < list.count ? (strings){list.items + first, list.count - first, 0} : (strings){0};
}

char **strings_vector(struct arena *arena, strings list)
{
    char **vector = arena_alloc(arena, list.count + 1, sizeof(*vector));
    for (size_t i = 0; i < list.count; i++)
        vector[i] = text_copy(arena, list.items[i]);
    return vector;
}

/* Edits, a swap of neighbours counting as one, over the first 63 letters and without regard to case. */
static size_t edit_distance(const char *left, const char *right)
{
    enum {
        LONGEST = 63
    };
    unsigned char cost[LONGEST + 1][LONGEST + 1];
    size_t rows = strnlen(left, LONGEST), columns = strnlen(right, LONGEST);
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j) {
                best = cost[i - 1][j - 1] + (strncasecmp(left + i - 1, right + j - 1, 1) != 0);
                if (cost[i - 1][j] < best)
                    best = cost[i - 1][j] + 1U;
                if (cost[i][j - 1] < best)
                    best = cost[i][j - 1] + 1U;
                if (i > 1 && j > 1 && left[i - 1] == right[j - 2] && left[i - 2] == right[j - 1] &&
                    cost[i - 2][j - 2] < best)
                    best = cost[i - 2][j - 2] + 1U;
            }
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[rows][columns];
}

const char *strings_nearest(strings choices, const char *word)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;
    EACH (choice, choices) {
        size_t distance = 2 * edit_distance(word, *choice);
        /* A word that is cut short, or has a part too many as "num-gpus" has, is nearer than two slips. */
        bool is_end = text_ends(word, *choice) && distance && strchr("-_", word[strlen(word) - strlen(*choice) - 1]);
        if (distance > 3 && (is_end || (strlen(word) > 3 && text_starts(*choice, word))))
            distance = 3;
        if (distance < least) {
            least = distance;
            nearest = *choice;
        }
    }
    return nearest;
}

const char *strings_meant(strings choices, const char *word)
{
    const char *nearest = strings_nearest(choices, word);
    if (!nearest)
        return NULL;
    bool word_is_longer = strlen(word) > strlen(nearest);
    const char *longer = word_is_longer ? word : nearest, *shorter = word_is_longer ? nearest : word;
    bool is_part = strlen(shorter) >= 3 && text_has(longer, shorter);
    return is_part || 5 * edit_distance(word, nearest) <= 2 * strlen(longer) ? nearest : NULL;
}

const char *text_guess(struct arena *arena, strings choices, const char *word, const char *otherwise)
{
    const char *meant = strings_meant(choices, word);
    return meant ? text_format(arena, "; did you mean '%s'?", meant) : otherwise;
}

void buffer_add(struct buffer *buffer, const char *bytes, size_t length)
{
    if (buffer->length + length >= buffer->capacity) {
        buffer->capacity = 2 * buffer->capacity + length + 32;
        char *larger = arena_alloc(buffer->arena, buffer->capacity, 1);
        if (buffer->length)
            memcpy(larger, buffer->bytes, buffer->length);
        buffer->bytes = larger;
        arena_fence(larger, buffer->length, buffer->capacity);
    }
    arena_unfence(buffer->bytes + buffer->length, length + 1);
    memcpy(buffer->bytes + buffer->length, bytes, length);
    buffer->length += length;
    buffer->bytes[buffer->length] = '\0';
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = text_vformat(buffer->arena, format, arguments);
    va_end(arguments);
    buffer_add(buffer, text, strlen(text));
}

const char *buffer_text(const struct buffer *buffer)
{
    return buffer->bytes ? buffer->bytes : "";
}
