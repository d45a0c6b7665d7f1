/* A job's statistics, added up over its processes: for each GPU, and for all of them. Nothing here reads a file.
 *
 * Times are seconds, and moments are counted from the job's start. Counts are doubles, which no record can overflow.
 */
#ifndef BERTH_STATS_SUMMARY_H
#define BERTH_STATS_SUMMARY_H

#include "base/map.h"
#include "stats/cards.h"
#include "stats/names.h"
#include "stats/session.h"

#define PHASE_PARTS 10

struct total {
    double count, seconds, bytes;
};

struct kernel_total {
    const char *symbol;
    struct kernel_name name;
    const char *label; /* its short name, with a number where another kernel has the same */
};

struct kernel_share {
    const struct kernel_total *kernel;
    struct total total;
};

/* The time in which a GPU did the middle four fifths of its work, which leaves out starting up and winding down. */
struct phase {
    double seconds, busy_seconds;
    double parts[PHASE_PARTS]; /* how busy it was in each equal part, from 0 to 1 */
};

struct usage {
    const struct job_card *card;                   /* NULL for all the GPUs together */
    bool has_context, worked;                      /* the second: it ran a kernel, a copy or a memset */
    double first_kernel, busy_seconds, peak_bytes; /* UNKNOWN where there is none */
    struct phase phase;
    struct total kernels, brief_kernels, graph_kernels, unnamed_kernels, memsets;
    struct total copies[TRACE_DIRECTION_COUNT], pageable_copies[TRACE_DIRECTION_COUNT];
    struct total calls[TRACE_CALL_COUNT], families[FAMILY_COUNT];
    LIST(struct kernel_share) heaviest; /* every named kernel, the heaviest first */
};

enum source {
    SOURCE_CUPTI,
    SOURCE_NVML, /* only has_context, worked, first_kernel, busy_seconds and peak_bytes are filled in */
    SOURCE_NONE,
};

struct conclusion {
    const char *id, *summary, *evidence, *advice; /* the last may be NULL */
    LIST(const struct job_card *) cards;
};

struct summary {
    double started, elapsed; /* the first by clock_seconds */
    bool failed;
    enum source source;
    const char *why_not;   /* unless the source is CUPTI, a clause */
    bool stood_down;       /* for another profiler */
    bool lacks_cupti;      /* and installing one would help */
    bool misses_processes; /* CUPTI did not measure them all, so what seems idle may not have been */
    double processes, unfinished, dropped, events_left_out;
    strings notes; /* what the figures leave out */

    LIST(struct usage) gpus; /* those that were leased or used */
    struct usage all;
    struct map kernels; /* from a symbol to its kernel_total */
    job_cards cards;
    LIST(struct conclusion) conclusions;
};

struct measurements {
    double started, ended;
    job_cards cards;
    const struct stats_session *session; /* only its state and why_not are read */
    trace_records records;
    size_t unreadable;
    bool failed; /* its exit code is not 0 */
};

struct summary *summary_of(struct arena *arena, const struct measurements *measurements);

/* The parts of summary_of. */
void add_up_records(struct arena *arena, struct summary *summary, trace_records records);
void draw_conclusions(struct arena *arena, struct summary *summary);
/* Gives each kind of conclusion in turn, without evidence. Returns false after the last. */
bool conclusion_kind(size_t index, struct conclusion *conclusion);

/* The card that a record's figures are of, or NULL where this machine shows none such. */
const struct job_card *card_of_figures(struct arena *arena, job_cards cards, const struct trace_figures *figures);

static inline double share_of(double part, double whole)
{
    return whole <= 0 ? 0 : part < whole ? part / whole : 1;
}

#endif
