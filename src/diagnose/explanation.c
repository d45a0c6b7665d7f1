/* One error line has many causes, and a log has many lines. */
#include "diagnose/explanation.h"

#include "base/encoding.h"

#include <ctype.h>
#include <stdlib.h>

#define LONGEST_LINE 4096
#define CLUE_LENGTH 4 /* every pattern has this many letters before its first "*" */
#define CLUE_HASH_BITS 13
#define PIECE_HASH_BITS 17

bool message_is_harmless(const struct message *message)
{
    return !cell(message->row, "faults");
}

void explanation_add_cause(struct explanation *explanation, enum fault fault, double weight)
{
    EACH (cause, explanation->causes) {
        if (cause->fault == fault) {
            cause->weight += weight;
            return;
        }
    }
    PUSH(explanation->arena, explanation->causes, {fault, NULL, weight});
}

static void add_message(struct explanation *explanation, const struct row *row, const char *line)
{
    EACH (message, explanation->messages) {
        if (message->row == row) {
            message->count++;
            return;
        }
    }
    PUSH(explanation->arena, explanation->messages,
         {row, text_trim(explanation->arena, text_slice(explanation->arena, line, strnlen(line, LONGEST_LINE))), 1});
    /* A message with few causes says more of each, and a row lists its commonest first. */
    strings ids = text_words(explanation->arena, cell(row, "faults"), " ");
    for (size_t i = 0; i < ids.count; i++)
        explanation_add_cause(explanation, fault_named(ids.items[i]), 1.0 / (double)(ids.count + i));
}

/* memmem prepares a table at each call, which takes longer than searching a line. */
static const char *find_part(const char *line, const char *part, size_t size)
{
    for (; size && (line = strchr(line, *part)); line++)
        if (strncmp(line, part, size) == 0)
            break;
    return line;
}

/* Where the match starts, or NULL. Alternatives are separated by " | ", and "*" stands for anything. The table is in
 * lower case. */
static const char *match_in(const char *line, const char *patterns)
{
    for (const char *at = line, *start = NULL; patterns && *patterns;) {
        size_t length = strcspn(patterns, "*|");
        bool last = patterns[length] != '*';
        size_t size = length - (patterns[length] == '|');
        at = at ? find_part(at, patterns, size) : NULL;
        start = start ? start : at;
        if (at && last)
            return start;
        start = last ? NULL : start;
        at = last ? line : at ? at + size : NULL;
        patterns += length + (patterns[length] == '|' ? 2 : patterns[length] == '*');
    }
    return NULL;
}

size_t message_place(struct arena *arena, const struct message *message, const char *line)
{
    const char *lower = text_lower(arena, line), *start = match_in(lower, cell(message->row, "text"));
    return start ? (size_t)(start - lower) : 0;
}

static const struct row *row_of_code(long code)
{
    EACH (row, table_messages)
        if (cell(row, "code") && cell_version(row, "code").part[0] == code)
            return row;
    return NULL;
}

/* "CUDA error 222", "error code 35", "cudaGetDeviceCount returned 803". */
static const struct row *row_of_number_in(const char *line)
{
    static const char *const markers[] = {"error ",    "error: ", "error=",   "error code ", "error code: ",
                                          "returned ", "error (", "failed: ", "err=",        "code="};
    if (!strstr(line, "cuda") && !strstr(line, "cuinit"))
        return NULL;
    for (size_t i = 0; i < COUNT(markers); i++) {
        for (const char *number = line; (number = text_after(number, markers[i]));) {
            const char *end = number + strspn(number, "0123456789");
            /* After a logger's ERROR comes a date, a time or a progress bar. */
            bool whole = end > number && *number != '0' && !isalpha((unsigned char)*end) &&
                         !text_matches(end, "[-.:/][0-9]* %*");
            if (whole && row_of_code(strtol(number, NULL, 10)))
                return row_of_code(strtol(number, NULL, 10));
        }
    }
    return NULL;
}

/* How long the terminal's code is that starts here, or 0. syslog, JSON and `cat -v` spell the escape out. */
static size_t code_length(const char *line)
{
    static const char *const escapes[] = {"\033", "#033", "\\033", "\\u001b", "\\u001B", "\\x1b", "^["};
    for (size_t i = 0; strchr("\033#\\^", *line) && i < COUNT(escapes); i++) {
        if (!text_starts(line, escapes[i]))
            continue;
        const char *end = line + strlen(escapes[i]);
        if (*end == '[')
            end += 1 + strspn(end + 1, "0123456789;:?");
        else if (*end == '(')
            end++;
        else if (*end == ']' && *line == '\033') /* a link or a title, up to a bell or a two-byte ending */
            end += strcspn(end, "\a\033") + (end[strcspn(end, "\a\033")] == '\033');
        else
            return 0;
        return (size_t)(end - line) + (*end != '\0');
    }
    return 0;
}

/* Without a terminal's codes, a web page's curly apostrophes, or any space but single plain ones. */
static void copy_plain(char *plain, char *lower, const char *line)
{
    size_t length = 0;
    while (*line && length < LONGEST_LINE) {
        if (isalnum((unsigned char)*line)) {
            plain[length++] = *line++;
            continue;
        }
        size_t code = code_length(line),
               space = *line == ' ' || *line == '\t' ? 1 : 2 * text_starts(line, NO_BREAK_SPACE);
        if (code) {
            line += code;
        } else if (space) {
            if (length && plain[length - 1] != ' ')
                plain[length++] = ' ';
            line += space;
        } else if (text_starts(line, "\xe2\x80\x98") || text_starts(line, "\xe2\x80\x99")) {
            plain[length++] = '\'';
            line += 3;
        } else {
            plain[length++] = *line++;
        }
    }
    plain[length] = lower[length] = '\0';
    for (size_t i = 0; i < length; i++)
        lower[i] = (char)tolower((unsigned char)plain[i]);
}

static size_t hash_of_clue(const char *text, int bits)
{
    uint32_t clue;
    memcpy(&clue, text, CLUE_LENGTH);
    return clue * 0x9e3779b1U >> (32 - bits);
}

static uint64_t bit_of_row(const struct row *row)
{
    return (uint64_t)1 << (row - table_messages.items) % 64;
}

/* A pattern's clue is its last letters before any "*". Only the rows whose clues a line has are tried against it. */
static uint64_t likely_rows(const char *line)
{
    static uint64_t rows_of_clues[1 << CLUE_HASH_BITS];
    static bool is_ready;
    for (size_t i = 0; !is_ready && i < table_messages.count; i++) {
        const struct row *row = &table_messages.items[i];
        for (const char *pattern = cell(row, "text"); pattern; pattern = text_after(pattern, " | ")) {
            const char *end = pattern + strcspn(pattern, "*|");
            rows_of_clues[hash_of_clue(end - (*end == '|') - CLUE_LENGTH, CLUE_HASH_BITS)] |= bit_of_row(row);
        }
    }
    is_ready = true;
    uint64_t rows = 0;
    for (size_t at = 0, length = strlen(line); at + CLUE_LENGTH <= length; at++)
        rows |= rows_of_clues[hash_of_clue(line + at, CLUE_HASH_BITS)];
    return rows;
}

static const struct row *row_of_words_in(const char *line)
{
    uint64_t likely = likely_rows(line);
    for (size_t i = 0; likely && i < table_messages.count; i++) {
        const struct row *row = &table_messages.items[i];
        if ((likely & bit_of_row(row)) && match_in(line, cell(row, "text")))
            return row;
    }
    return NULL;
}

/* Whether some pattern may run across this place in the text. That spares most pairs of lines a search. */
static bool may_run_across(const char *text, size_t place)
{
    static bool is_piece[1 << PIECE_HASH_BITS], is_ready;
    for (size_t i = 0; !is_ready && i < table_messages.count; i++)
        for (const char *at = cell(&table_messages.items[i], "text"); at && strlen(at) >= CLUE_LENGTH; at++)
            is_piece[hash_of_clue(at, PIECE_HASH_BITS)] = true;
    is_ready = true;
    for (size_t back = 1; back < CLUE_LENGTH && back <= place; back++)
        if (strnlen(text + place - back, CLUE_LENGTH) == CLUE_LENGTH &&
            is_piece[hash_of_clue(text + place - back, PIECE_HASH_BITS)])
            return true;
    return false;
}

/* Takes two lines as one. A terminal breaks a line anywhere, and a logger at a space, which it drops. */
static bool read_wrapped(struct explanation *explanation, const char *plain, const char *lower)
{
    char joined[2 * WIDEST_WRAP + 2], *seam = stpcpy(joined, explanation->before.lower);
    for (const char *const *joint = (const char *const[]){"", " ", NULL}; *joint; joint++) {
        stpcpy(stpcpy(seam, *joint), lower);
        const struct row *row = may_run_across(joined, (size_t)(seam - joined)) ? row_of_words_in(joined) : NULL;
        if (!row)
            continue;
        /* The break must lie within the pattern's words: a "*" would join lines that have nothing in common. */
        stpcpy(stpcpy(seam, "\n"), lower);
        if (match_in(joined, cell(row, "text")))
            continue;
        stpcpy(stpcpy(stpcpy(joined, explanation->before.plain), *joint), plain);
        add_message(explanation, row, joined);
        return true;
    }
    return false;
}

bool explanation_read_line(struct explanation *explanation, const char *line)
{
    char plain[LONGEST_LINE + 1], lower[LONGEST_LINE + 1];
    copy_plain(plain, lower, line);
    const struct row *row = row_of_words_in(lower);
    row = row ? row : row_of_number_in(lower);
    if (row)
        add_message(explanation, row, plain);
    bool may_be_part = !row && strlen(plain) <= WIDEST_WRAP;
    bool ends_message = may_be_part && *explanation->before.plain && read_wrapped(explanation, plain, lower);
    stpcpy(explanation->before.plain, may_be_part && !ends_message ? plain : "");
    stpcpy(explanation->before.lower, may_be_part && !ends_message ? lower : "");
    return row || ends_message;
}

bool explanation_read_number(struct explanation *explanation, const char *text)
{
    strings words = text_words(explanation->arena, text_lower(explanation->arena, text), " :=()#");
    long long code;
    for (size_t i = 0; i + 1 < words.count; i++)
        if (!text_matches(words.items[i], "cuda error code cudaerror status"))
            return false;
    if (!words.count || !text_to_integer(words.items[words.count - 1], &code) || !row_of_code(code))
        return false;
    add_message(explanation, row_of_code(code), text);
    return true;
}

static int likelier_first(const void *left_pointer, const void *right_pointer)
{
    const struct cause *left = left_pointer, *right = right_pointer;
    return left->weight != right->weight ? (left->weight < right->weight ? 1 : -1)
                                         : (int)left->fault - (int)right->fault;
}

void explanation_rank(struct explanation *explanation, const struct report *report)
{
    EACH (cause, explanation->causes) {
        const struct finding *finding = cause->finding = report_find(report, cause->fault, SEVERITY_NOTE);
        /* What is seen here beats any guess. A root cause beats its consequence, and no GPU at all beats every other
         * note. */
        if (finding)
            cause->weight +=
                1000.0 * (finding->severity + 1 + (cause->fault == FAULT_NO_GPU)) - 100.0 * (finding->cause != NULL);
    }
    if (explanation->causes.count)
        qsort(explanation->causes.items, explanation->causes.count, sizeof(struct cause), likelier_first);
}
