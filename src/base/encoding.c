/* Decodes UTF-8, Latin-1 and UTF-16. glibc's iconv would load modules, which a broken machine may lack. */
#include "base/encoding.h"

#include "base/utf8.h"

enum encoding encoding_of(const char *bytes, size_t length)
{
    bool has_two = length >= ENCODING_LONGEST;
    if ((length >= 2 && memcmp(bytes, "\xff\xfe", 2) == 0) ||
        (has_two && bytes[0] && !bytes[1] && bytes[2] && !bytes[3]))
        return ENCODING_UTF16_LITTLE;
    if ((length >= 2 && memcmp(bytes, "\xfe\xff", 2) == 0) ||
        (has_two && !bytes[0] && bytes[1] && !bytes[2] && bytes[3]))
        return ENCODING_UTF16_BIG;
    return ENCODING_NARROW;
}

const char *encoding_wide_name(const char *bytes, size_t length)
{
    static const char *const names[] = {[ENCODING_UTF16_LITTLE] = "UTF-16LE", [ENCODING_UTF16_BIG] = "UTF-16BE"};
    enum encoding encoding = encoding_of(bytes, length);
    return encoding != ENCODING_NARROW && bytes[0] && bytes[1] ? "UTF-16" : names[encoding];
}

static uint32_t unit_at(enum encoding encoding, const char *bytes)
{
    bool is_little = encoding == ENCODING_UTF16_LITTLE;
    return (uint32_t)(unsigned char)bytes[is_little] << 8 | (unsigned char)bytes[!is_little];
}

size_t encoding_read(enum encoding encoding, const char *bytes, size_t available, uint32_t *code)
{
    /* A Linux tool may have added a last newline, of one byte, to a file in UTF-16. */
    if (encoding == ENCODING_NARROW || available == 1) {
        size_t size = utf8_read(bytes, available, code);
        *code = size ? *code : (unsigned char)*bytes;
        return size ? size : 1;
    }
    *code = unit_at(encoding, bytes);
    if ((*code & 0xfc00) == 0xd800 && available >= 4 && (unit_at(encoding, bytes + 2) & 0xfc00) == 0xdc00) {
        *code = 0x10000 + ((*code & 0x3ff) << 10 | (unit_at(encoding, bytes + 2) & 0x3ff));
        return 4;
    }
    *code = (*code & 0xf800) == 0xd800 ? 0xfffd : *code;
    return 2;
}

static char *decode(struct arena *arena, const char *bytes, size_t length, bool keeps_bytes)
{
    enum encoding encoding = encoding_of(bytes, length);
    char *text = arena_alloc(arena, 2 * length + 1, 1), *out = text;
    uint32_t code, previous = 0;
    for (size_t at = 0, size; at < length; at += size, previous = code) {
        size = encoding_read(encoding, bytes + at, length - at, &code);
        if (keeps_bytes && size == 1 && code >= 0x80)
            *out++ = bytes[at];
        else if (code != 0xfeff && !(code == '\n' && previous == '\r'))
            out += utf8_write(out, code == '\r' ? '\n' : code ? code : 0x7f);
    }
    arena_fence(text, (size_t)(out - text) + 1, 2 * length + 1);
    return text;
}

char *text_decode(struct arena *arena, const char *bytes, size_t length)
{
    return decode(arena, bytes, length, false);
}

char *text_decode_script(struct arena *arena, const char *bytes, size_t length)
{
    return decode(arena, bytes, length, true);
}

strings text_typed_lines(struct arena *arena, const char *text)
{
    return text_split(arena, text_has(text, NO_BREAK_SPACE) ? text_replace(arena, text, NO_BREAK_SPACE, " ") : text,
                      "\n");
}
