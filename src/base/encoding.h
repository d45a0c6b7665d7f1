/* The one place where the bytes that an editor, a shell or a spreadsheet saved become text. */
#ifndef BERTH_BASE_ENCODING_H
#define BERTH_BASE_ENCODING_H

#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
/* No character takes more bytes than this, and no more are needed to tell the encoding. */
#define ENCODING_LONGEST 4

enum encoding {
    ENCODING_NARROW, /* UTF-8, with Latin-1 for each byte that is not */
    ENCODING_UTF16_LITTLE,
    ENCODING_UTF16_BIG,
};

/* UTF-16 shows by its byte-order mark, or by the NULs between its first letters. */
enum encoding encoding_of(const char *bytes, size_t length);
/* For iconv, or NULL where the text is not UTF-16. */
const char *encoding_wide_name(const char *bytes, size_t length);
/* Reads one character, and returns how many bytes it took: at least one of the `available`. */
size_t encoding_read(enum encoding encoding, const char *bytes, size_t available, uint32_t *code);

/* UTF-8 with plain line ends and no byte-order mark. A NUL becomes DEL. */
char *text_decode(struct arena *arena, const char *bytes, size_t length);
/* The same, but bytes that are not UTF-8 stay, since to a shell they are a file's name as they are. */
char *text_decode_script(struct arena *arena, const char *bytes, size_t length);
/* The lines of what a person typed, or pasted from a web page: a no-break space counts as a space. NULL has none. */
strings text_typed_lines(struct arena *arena, const char *text);

#endif
