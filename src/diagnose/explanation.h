/* Matches error text against data/messages.tsv, and ranks its possible causes by a report on this machine. */
#ifndef BERTH_DIAGNOSE_EXPLANATION_H
#define BERTH_DIAGNOSE_EXPLANATION_H

#include "compat/table.h"
#include "diagnose/report.h"

/* In bytes. A longer line was not broken by a terminal or a logger. */
#define WIDEST_WRAP 400

struct message {
    const struct row *row;
    const char *line; /* the first that matched */
    size_t count;
};

struct cause {
    enum fault fault;
    const struct finding *finding; /* where this machine shows it; or NULL */
    double weight;
};

struct explanation {
    struct arena *arena;
    LIST(struct message) messages;
    LIST(struct cause) causes; /* the likeliest first, once ranked */
    struct {
        char plain[WIDEST_WRAP + 1], lower[WIDEST_WRAP + 1];
    } before; /* the last line, if it may be the first half of a message */
};

/* Takes a log's next line. Returns whether it is a known message, or the end of one that was wrapped. */
bool explanation_read_line(struct explanation *explanation, const char *line);
/* Takes "222", "error 222" and the like. Returns whether the text is that, and the number known. */
bool explanation_read_number(struct explanation *explanation, const char *text);
void explanation_add_cause(struct explanation *explanation, enum fault fault, double weight);
void explanation_rank(struct explanation *explanation, const struct report *report);
/* Where in `line` the words that tell the message start; 0 if it has none. */
size_t message_place(struct arena *arena, const struct message *message, const char *line);
bool message_is_harmless(const struct message *message);

#endif
