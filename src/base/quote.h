/* Other people's text, made safe for the place where it goes. */
#ifndef BERTH_BASE_QUOTE_H
#define BERTH_BASE_QUOTE_H

#include "base/environment.h"

/* One word for a POSIX shell. */
const char *quote_shell(struct arena *arena, const char *word);
const char *quote_command(struct arena *arena, strings words);
/* The same for bash, on one line and in UTF-8 whatever it holds. */
const char *quote_bash(struct arena *arena, const char *word);
/* One word of an #SBATCH line. No line end can be written there. */
const char *quote_directive(struct arena *arena, const char *word);
const char *quote_fish(struct arena *arena, const char *word);
const char *quote_tcl(struct arena *arena, const char *word);
/* Control codes other than a newline, and bytes that are not UTF-8, become \xNN; with `ascii`, so does all beyond it.
 */
const char *quote_terminal(struct arena *arena, const char *text, bool ascii);
/* Bytes that are not UTF-8 become U+FFFD. */
const char *quote_utf8(struct arena *arena, const char *text);

#endif
