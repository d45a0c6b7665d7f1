/* Splits PTX into tokens, and reads its literals and type names. */
#include "parser.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct word source_line(const char *text, int line)
{
    for (; line > 1 && strchr(text, '\n'); line--)
        text = strchr(text, '\n') + 1;
    text += strspn(text, " \t");
    return (struct word){text, (int)strcspn(text, "\n")};
}

void refuse(struct parser *parser, const char *format, ...)
{
    char reason[PTX_MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    struct word line = source_line(parser->module->text, parser->line);
    snprintf(parser->message, PTX_MESSAGE_SIZE, "line %d: %s: %.*s", parser->line, reason, line.length, line.start);
    if (!parser->result)
        parser->result = PTX_INVALID;
    longjmp(parser->refused, 1);
}

void *grow(struct parser *parser, void *array, int count, size_t size)
{
    if (count & (count - 1))
        return array;
    void *larger = realloc(array, (count ? 2 * (size_t)count : 1) * size);
    if (!larger) {
        parser->result = PTX_OUT_OF_MEMORY;
        refuse(parser, "out of memory");
    }
    return larger;
}

bool word_is(struct word word, const char *text)
{
    return (!word.length || *word.start == *text) && strncmp(word.start, text, (size_t)word.length) == 0 &&
           text[word.length] == '\0';
}

bool is_listed(const char *list, struct word word)
{
    while (*list) {
        size_t length = strcspn(list, " ");
        if (length == (size_t)word.length && memcmp(list, word.start, length) == 0)
            return true;
        list += length + (list[length] == ' ');
    }
    return false;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\n");
        else if (at[0] == '/' && at[1] == '*' && strstr(at + 2, "*/"))
            at = strstr(at + 2, "*/") + 2;
        else
            return at;
    }
}

static const char *token_end(const char *start)
{
    const char *at = start;
    if (*at == '"' && strchr(at + 1, '"'))
        return strchr(at + 1, '"') + 1;
    bool decimal = isdigit((unsigned char)at[0]) && !(at[0] == '0' && isalpha((unsigned char)at[1]));
    for (;; at++) {
        bool exponent_sign = decimal && (*at == '-' || *at == '+') && tolower((unsigned char)at[-1]) == 'e';
        if (at[0] == ':' && at[1] == ':')
            at++;
        else if (!isalnum((unsigned char)*at) && !(*at && strchr("_$%.", *at)) && !exponent_sign)
            return at == start && *at ? at + 1 : at;
    }
}

struct word take(struct parser *parser)
{
    struct word taken = parser->token;
    if (taken.start && !taken.length)
        refuse(parser, "the text ends too soon");
    /* The line is that of the token last taken, which is what a refusal is about. */
    for (; taken.start && parser->at < taken.start; parser->at++)
        parser->line += *parser->at == '\n';
    const char *start = skip_blanks(parser->at + taken.length);
    parser->token = (struct word){start, (int)(token_end(start) - start)};
    return taken;
}

bool take_if(struct parser *parser, const char *text)
{
    bool found = word_is(parser->token, text);
    if (found)
        take(parser);
    return found;
}

void expect(struct parser *parser, const char *text)
{
    struct word found = take(parser);
    if (!word_is(found, text))
        refuse(parser, "'%.*s' where '%s' should be", found.length, found.start, text);
}

bool at_number(const struct parser *parser)
{
    return isdigit((unsigned char)*parser->token.start) || *parser->token.start == '-';
}

uint64_t take_number(struct parser *parser, struct type type)
{
    bool negative = take_if(parser, "-");
    struct word word = take(parser);
    int prefix = word.start[0] == '0' ? tolower((unsigned char)word.start[1]) : 0;
    char *end = NULL;
    uint64_t bits = 0;
    struct type written = {IEEE, prefix == 'f' ? 32 : 64};
    if (prefix == 'f' || prefix == 'd') {
        bits = strtoull(word.start + 2, &end, 16);
        if (word.length != 2 + written.bits / 4)
            end = NULL;
    } else if (prefix != 'x' && strcspn(word.start, ".eE") < (size_t)word.length) {
        bits = narrow(written, strtod(word.start, &end), NEAREST);
    } else {
        written.kind = SIGNED;
        bits = prefix == 'b' ? strtoull(word.start + 2, &end, 2) : strtoull(word.start, &end, 0);
        end += *end == 'U';
    }
    if (end != word.start + word.length)
        refuse(parser, "'%.*s' is not a number", word.length, word.start);
    if (written.kind == SIGNED)
        return negative ? -bits : bits;
    bits ^= (uint64_t)negative << (written.bits - 1);
    return type.kind == IEEE && type.bits != written.bits ? narrow(type, widen(written, bits), NEAREST) : bits;
}

int64_t take_integer(struct parser *parser)
{
    return (int64_t)take_number(parser, (struct type){SIGNED, 64});
}

bool find_type(struct word name, struct type *type)
{
    static const struct {
        const char *name;
        struct type type;
    } types[] = {
        {"b8", {BITS, 8}},     {"b16", {BITS, 16}},           {"b32", {BITS, 32}},     {"b64", {BITS, 64}},
        {"u8", {UNSIGNED, 8}}, {"u16", {UNSIGNED, 16}},       {"u32", {UNSIGNED, 32}}, {"u64", {UNSIGNED, 64}},
        {"s8", {SIGNED, 8}},   {"s16", {SIGNED, 16}},         {"s32", {SIGNED, 32}},   {"s64", {SIGNED, 64}},
        {"f16", {IEEE, 16}},   {"f32", {IEEE, 32}},           {"f64", {IEEE, 64}},     {"f16x2", {IEEE, 16, true}},
        {"bf16", {BRAIN, 16}}, {"bf16x2", {BRAIN, 16, true}}, {"tf32", {TENSOR, 32}},  {"pred", {PREDICATE, 1}},
    };
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (word_is(name, types[i].name)) {
            *type = types[i].type;
            return true;
        }
    }
    return false;
}
