/* Demangles with GCC's own demangler, from libsupc++, and finds the name in what that gives. */
#include "stats/demangle.h"

#include <ctype.h>
#include <stdlib.h>

char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);

/* The demangler refuses a symbol of over 1024 characters, and CUTLASS's are longer. This spells out its identifiers
 * alone, as name<identifier, identifier...>, which is all that a short name is made of. */
static const char *outline(struct arena *arena, const char *symbol)
{
    struct buffer text = {.arena = arena};
    bool in_arguments = false;
    for (const char *at = symbol + 2; *at;) {
        if (text_starts(at, "Li") || text_starts(at, "Lb") || text_starts(at, "Lm") || text_starts(at, "Ll")) {
            at += strcspn(at, "E");
        } else if ((*at == 'S' || *at == 'T') && !islower((unsigned char)at[1])) {
            at += 1 + strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        } else if (isdigit((unsigned char)*at)) {
            char *word;
            size_t length = strtoul(at, &word, 10);
            if (strnlen(word, length) < length)
                break;
            at = word + length;
            bool is_scope = isdigit((unsigned char)*at);
            buffer_format(&text, "%.*s%s", (int)length, word, is_scope ? "::" : in_arguments ? ", " : "<");
            in_arguments |= !is_scope;
        } else {
            at++;
        }
    }
    return in_arguments ? text_format(arena, "%s...>", buffer_text(&text)) : NULL;
}

/* Where the bracket at `open` is closed, or the text's end. */
static const char *closing(const char *open)
{
    int round = 0, others = 0;
    for (const char *at = open; *at; at++) {
        round += (*at == '(') - (*at == ')');
        if (!round) /* inside round brackets < may be a comparison */
            others += (*at == '<' || *at == '{') - (*at == '>' || *at == '}');
        if (!round && others <= 0)
            return at;
    }
    return open + strlen(open);
}

static void take_apart(struct arena *arena, const char *text, struct signature *signature)
{
    for (const char *at = text; *at;) {
        size_t length = strcspn(at, " :<(");
        if (length) {
            signature->name = text_slice(arena, at, length);
            signature->arguments = NULL;
            at += length;
        } else if (*at == '(') {
            return;
        } else if (*at == '<') {
            const char *end = closing(at);
            signature->arguments = text_trim(arena, text_slice(arena, at + 1, (size_t)(end - at) - 1));
            at = end + (*end != 0);
        } else if (text_starts(at, "::")) {
            PUSH(arena, signature->scopes, signature->name);
            at += 2;
        } else { /* all so far was the type that it returns */
            signature->scopes.count = 0;
            at++;
        }
    }
}

struct signature signature_of(struct arena *arena, const char *symbol)
{
    struct signature signature = {.full = symbol, .name = symbol};
    if (!text_starts(symbol, "_Z"))
        return signature;
    int status;
    char *demangled = __cxa_demangle(symbol, NULL, NULL, &status);
    const char *text = demangled ? signature.full = text_copy(arena, demangled) : outline(arena, symbol);
    free(demangled);
    if (text)
        take_apart(arena, text_replace(arena, text, "(anonymous namespace)::", ""), &signature);
    return signature;
}
