/* A summary as text, as JSON, and with its events as a timeline. See docs/stats.md and docs/json.md. */
#ifndef BERTH_STATS_PRESENT_H
#define BERTH_STATS_PRESENT_H

#include "base/json.h"
#include "stats/summary.h"

#include <stdio.h>

struct presentation {
    size_t top;
    bool detail;
    bool may_list_fewer;       /* to stay on one screen */
    const char *cupti_command; /* that installs a fitting CUPTI; may be NULL */
};

struct summary_line {
    enum {
        LINE_PLAIN,
        LINE_HEADING,
        LINE_CONCLUSION
    } kind;
    const char *text;
};
typedef LIST(struct summary_line) summary_lines;

/* Within 80 columns, but for a command, which must be pasted whole. */
summary_lines summary_text(struct arena *arena, const struct summary *summary, const struct presentation *how);
/* Adds the summary's keys to `document`. */
void summary_json(const struct summary *summary, const struct presentation *how, json_t *document);
/* Writes event after event, in the Trace Event Format. The caller looks at the stream for errors. */
void timeline_write(FILE *stream, const struct summary *summary, const struct stats_session *session,
                    trace_records records);

#endif
