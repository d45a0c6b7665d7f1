/* Everything that berth prints goes through here, which hides secrets and keeps control codes from the terminal. */
#ifndef BERTH_CLI_OUTPUT_H
#define BERTH_CLI_OUTPUT_H

#include "base/environment.h"
#include "base/json.h"

#include <stdio.h>

struct runner;

struct output {
    struct arena *arena;
    FILE *stream; /* that `say` writes to */
    bool json, ascii;
    bool may_colour;
    bool is_in_line; /* a log has left a line open where stderr goes */
    strings secrets;
};

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_FAINT,
    STYLE_GOOD,
    STYLE_WARNING,
    STYLE_ERROR
};

struct output *output_new(struct arena *arena, environment variables);
PRINTF(2, 3) void say(struct output *output, const char *format, ...);
PRINTF(3, 4) void say_in(struct output *output, enum style style, const char *format, ...);
/* A file's text, which the caller has kept free of secrets. Only a terminal gets it changed. */
void say_file(struct output *output, const char *text);
/* A piece of the user's own job's log, unchanged, as `run` leaves a job its streams. */
void say_log(struct output *output, FILE *stream, const char *bytes, size_t length);
/* A line on stderr, after "berth: ". */
PRINTF(2, 3) void tell(struct output *output, const char *format, ...);
/* Says why a command fails, as a line or as its JSON document. Returns `code`. */
PRINTF(3, 4) int refuse(struct output *output, int code, const char *format, ...);

/* Returns whether all that was printed on stdout so far has arrived. */
bool output_flush(void);
/* The same at the end, when it also says why not. */
bool output_finish(struct output *output);

/* A runner whose commands, and what they print, are shown on stderr. */
struct runner *output_runner(struct output *output, environment variables, bool is_dry);

/* {"schema": 1, "ok": ...} */
json_t *document_new(bool ok);
/* Prints the document and frees it. */
void document_print(struct output *output, json_t *document, bool on_one_line);
/* The same, but it prints only under --json. Returns the exit code that the document's "ok" stands for. */
int document_finish(struct output *output, json_t *document);
/* Into a file, and frees it too. */
void document_write(struct output *output, json_t *document, FILE *file);

/* Prints rows of cells, each column as wide as it needs to be. The first has the headings, and none has more cells
 * than it. A row of one cell is a line of its own. */
typedef LIST(strings) rows;
void say_table(struct output *output, rows table);
#define ROW WORDS

#endif
