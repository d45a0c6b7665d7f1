/* Quoting for shells, terminals and JSON. */
#include "base/quote.h"

#include "base/utf8.h"

static bool keeps_to_ascii;

void quote_keep_to_ascii(void)
{
    keeps_to_ascii = true;
}

const char *quote_posix(struct arena *arena, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_@%+=:,./-";
    if (*word && *word != '=' && !word[strspn(word, plain)]) /* to zsh, =ls is the path of ls */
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

const char *quote_tcl(struct arena *arena, const char *word)
{
    return in_quotes(arena, word, '"', "\\\"$[]{}");
}

static bool steers_terminal(uint32_t code)
{
    bool reorders = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return (code < ' ' && code != '\n') || (code >= 0x7f && code < 0xa0) || reorders;
}

/* The bytes of the first character, or 0 where it is a newline or cannot be shown. */
static size_t printable_size(const char *text, bool ascii)
{
    uint32_t code;
    size_t size = utf8_read(text, strnlen(text, 4), &code);
    return !size || code == '\n' || steers_terminal(code) || (ascii && size > 1) ? 0 : size;
}

static size_t printable_length(const char *text, bool ascii)
{
    size_t length = 0;
    for (size_t size; (size = printable_size(text + length, ascii));)
        length += size;
    return length;
}

bool text_is_printable(const char *text)
{
    return !text[printable_length(text, false)];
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

const char *quote_shell(struct arena *arena, const char *word)
{
    if (!word[printable_length(word, keeps_to_ascii)])
        return quote_posix(arena, word);
    const char *escaped = quote_terminal(arena, in_quotes(arena, word, '\'', "\\'"), keeps_to_ascii);
    return text_format(arena, "$%s", text_replace(arena, escaped, "\n", "\\n"));
}

const char *quote_path(struct arena *arena, const char *path)
{
    return quote_shell(arena, *path == '-' ? text_format(arena, "./%s", path) : path);
}

const char *quote_fish(struct arena *arena, const char *word)
{
    struct buffer quoted = {.arena = arena};
    for (;;) {
        size_t length = printable_length(word, keeps_to_ascii);
        if (length || (!*word && !quoted.length))
            buffer_format(&quoted, "%s", in_quotes(arena, text_slice(arena, word, length), '\'', "\\'"));
        if (!word[length])
            return buffer_text(&quoted);
        buffer_format(&quoted, "\\X%02x", (unsigned char)word[length]);
        word += length + 1;
    }
}

const char *quote_directive(struct arena *arena, const char *word)
{
    return quote_posix(arena, word) == word ? word : in_quotes(arena, word, '"', "\\\"");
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
