/* Runs other programs from an argument vector, and keeps the list of them that --dry-run prints. */
#ifndef BERTH_PROVISION_INSTALL_RUNNER_H
#define BERTH_PROVISION_INSTALL_RUNNER_H

#include "base/environment.h"

#define SECONDS_FOR_QUESTION 120

enum news {
    NEWS_STEP,     /* what berth does next, or has to say */
    NEWS_COMMAND,  /* a command that starts, quoted for a shell */
    NEWS_LINE,     /* a line that it printed */
    NEWS_PROGRESS, /* for a terminal alone; it replaces the last of its kind, and "" clears it */
};

/* cli/output.h makes one, whose `show` hides secrets. */
struct runner {
    struct arena *arena;
    environment variables;
    bool is_dry;     /* steps are recorded and not run */
    double patience; /* the seconds for which a step may neither print nor compute; 0 for any */
    void (*show)(void *listener, enum news news, const char *text);
    void *listener;
    strings commands; /* every step so far but the questions, each a line for a shell, with no secret */
};

struct step {
    strings words;           /* the first is sought on the runner's PATH */
    variable_list variables; /* on top of the runner's; the place for anything secret */
    variable_list routine;   /* the same for every step of its kind, and not worth showing */
    const char *folder;      /* to start in, or NULL */
    /* It changes nothing: it runs in a dry run too, and is neither shown nor recorded. */
    bool is_question;
    bool captures;     /* stdout is kept, and not shown; so it is for a question */
    bool keeps_input;  /* it may ask at the terminal, as sudo does; otherwise stdin is /dev/null */
    double time_limit; /* in seconds, after which it is killed; 0 for none */

    /* Filled in by the run. */
    bool timed_out, stalled, found_disk_full;
    size_t output_length;
    int status;         /* the exit code, 128 + a signal, or 127 where it did not start */
    const char *output; /* the captured stdout, or "" */
    strings last_lines; /* of the rest that it printed */
};

/* Waits for the step, and fails unless it exits with 0. The child dies with berth. */
bool runner_run(struct runner *runner, struct step *step, struct error *error);
/* The stdout of a question, or NULL. It has a time limit. */
const char *runner_ask(struct runner *runner, strings words, struct error *error);
/* Says what happens next. Silent in a dry run. */
PRINTF(2, 3) void runner_say(struct runner *runner, const char *format, ...);

/* From here on SIGINT, SIGTERM, SIGHUP and SIGPIPE end the running step and fail every later one, so that the caller
 * can tidy up. */
void runner_catch_signals(void);
/* The signal that was caught, or 0. */
int runner_interruption(void);

#endif
