/* Other people's text, made safe for the place where it goes. */
#ifndef BERTH_BASE_QUOTE_H
#define BERTH_BASE_QUOTE_H

#include "base/environment.h"

/* One word for bash or zsh, on one line. What a terminal cannot show is written as in $'\xNN', so it can be pasted. */
const char *quote_shell(struct arena *arena, const char *word);
const char *quote_command(struct arena *arena, strings words);
/* The same for a path, which no command may take for an option. */
const char *quote_path(struct arena *arena, const char *path);
/* From now on quote_shell and quote_fish count all beyond ASCII as what a terminal cannot show. */
void quote_keep_to_ascii(void);
/* One word of a file that any POSIX shell may read. Its bytes stay as they are, so it is not for a terminal. */
const char *quote_posix(struct arena *arena, const char *word);
/* One word of an #SBATCH line. No line end can be written there. */
const char *quote_directive(struct arena *arena, const char *word);
const char *quote_fish(struct arena *arena, const char *word);
const char *quote_tcl(struct arena *arena, const char *word);
/* Control codes other than a newline, and bytes that are not UTF-8, become \xNN; with `ascii`, so does all beyond it.
 */
const char *quote_terminal(struct arena *arena, const char *text, bool ascii);
/* Whether it is one line of UTF-8 with no control code. */
bool text_is_printable(const char *text);
/* Bytes that are not UTF-8 become U+FFFD. */
const char *quote_utf8(struct arena *arena, const char *text);

#endif
