/* Quoting for shells, terminals and JSON. */
#include "base/quote.h"

#include "base/utf8.h"

const char *quote_shell(struct arena *arena, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
    if (*word && !word[strspn(word, plain)])
        return word;
    return text_format(arena, "'%s'", text_replace(arena, word, "'", "'\\''"));
}

const char *quote_command(struct arena *arena, strings words)
{
    strings quoted = {0};
    EACH (word, words)
        PUSH(arena, quoted, quote_shell(arena, *word));
    return strings_join(arena, quoted, " ");
}

static const char *in_quotes(struct arena *arena, const char *word, char quote, const char *special)
{
    struct buffer quoted = {.arena = arena};
    buffer_add(&quoted, &quote, 1);
    for (; *word; word++)
        buffer_format(&quoted, "%s%c", strchr(special, *word) ? "\\" : "", *word);
    buffer_add(&quoted, &quote, 1);
    return buffer_text(&quoted);
}

const char *quote_fish(struct arena *arena, const char *word)
{
    return in_quotes(arena, word, '\'', "\\'");
}

const char *quote_tcl(struct arena *arena, const char *word)
{
    return in_quotes(arena, word, '"', "\\\"$[]{}");
}

static bool steers_terminal(uint32_t code)
{
    bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return (code < ' ' && code != '\n') || (code >= 0x7f && code < 0xa0) || reorders;
}

const char *quote_terminal(struct arena *arena, const char *text, bool ascii)
{
    struct buffer safe = {.arena = arena};
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t code;
        size_t size = utf8_read(text, (size_t)(end - text), &code);
        if (!size || steers_terminal(code) || (ascii && size > 1)) {
            buffer_format(&safe, "\\x%02x", (unsigned char)*text++);
        } else {
            buffer_add(&safe, text, size);
            text += size;
        }
    }
    return buffer_text(&safe);
}

const char *quote_bash(struct arena *arena, const char *word)
{
    if (!strchr(word, '\n') && text_is(quote_terminal(arena, word, false), word))
        return quote_shell(arena, word);
    const char *escaped = quote_terminal(arena, in_quotes(arena, word, '\'', "\\'"), false);
    return text_format(arena, "$%s", text_replace(arena, escaped, "\n", "\\n"));
}

const char *quote_directive(struct arena *arena, const char *word)
{
    return quote_shell(arena, word) == word ? word : in_quotes(arena, word, '"', "\\\"");
}

const char *quote_utf8(struct arena *arena, const char *text)
{
    struct buffer valid = {.arena = arena};
    for (const char *end = text + strlen(text); text < end;) {
        uint32_t code;
        size_t size = utf8_read(text, (size_t)(end - text), &code);
        buffer_add(&valid, size ? text : "\xef\xbf\xbd", size ? size : 3);
        text += size ? size : 1;
    }
    return buffer_text(&valid);
}
