/* What completion offers for a value, and for a line that is being typed.
 *
 * An offer is words between bars, such as "ENV|DIR" or "on|off". FILE, DIR, ENV, FINDING, GPU and their like stand for
 * all of that kind. An option's placeholder is read in the same way, but for other words in capitals, such as N.
 */
#ifndef BERTH_CLI_OFFERS_H
#define BERTH_CLI_OFFERS_H

#include "cli/command.h"

struct offer {
    const char *word, *help;
};

struct offers {
    const char *kept; /* the start of the last word that they follow, such as "--as=" */
    LIST(struct offer) words;
    bool files, folders;
    size_t command; /* not 0: the job's own command line starts at this word */
};

/* The fixed words that the option takes. */
strings option_choices(struct arena *arena, const struct option *option);
/* `words` follow "berth", and the last is the one being typed. The shell drops the offers that do not fit it. */
struct offers offers_for_line(struct arena *arena, environment variables, strings words);

#endif
