/* The measuring of one job: its folder, the library that the driver injects into it, and the records that come back.
 * Nothing here prints, and nothing fails in a way that should stop the job. */
#ifndef BERTH_STATS_SESSION_H
#define BERTH_STATS_SESSION_H

#include "check/check.h"
#include "trace/record.h"

/* For a timeline. Processes that reach it at the same moment may each pass it by half a second's worth. */
#define STATS_MOST_EVENTS 1000000

struct stats_request {
    strings command;
    bool detail;          /* allocations and synchronisation */
    uint64_t most_events; /* 0 for no timeline */
};

enum stats_state {
    STATS_INJECTED,
    STATS_OTHER_PROFILER, /* around this run, as its command, or an outer `run --stats` */
    STATS_UNAVAILABLE,    /* there is nowhere to write, or nowhere to load the library from */
};

struct stats_session {
    enum stats_state state;
    const char *why_not; /* unless injected, a clause: "the job runs under nsys" */
    /* The best CUPTI that was found beforehand, or NULL. The library is injected either way, since a script may enter
     * an environment that has one: only the records tell how each process fared. */
    const char *cupti;
    const char *cupti_advice; /* a command that installs one that fits: "pip install 'nvidia-cuda-cupti==13.0.*'" */

    struct arena *arena;
    const char *folder, *library_folder;
    int descriptors[3];
};

typedef LIST(struct trace_record) trace_records;

/* Never NULL. Adds to the job's `variables` if it is injected. The session and the additions live in `arena`, and
 * `check` is not needed afterwards. */
struct stats_session *stats_session_begin(struct arena *arena, const struct check *check,
                                          const struct stats_request *request, environment *variables);
/* The records so far, in the session's arena. Once injected, there is none only where no process started the driver,
 * or where `unreadable` counts the slots whose record is missing or damaged, as on a full disk. */
trace_records stats_session_records(const struct stats_session *session, size_t *unreadable);
/* A record's events, in `arena`. Each one's GPU, name, kind and `which` are in bounds, and it ends after it starts. */
const struct trace_event *stats_session_events(const struct stats_session *session, struct arena *arena,
                                               const struct trace_record *record, size_t *count);
/* Removes the folder. A process that outlives the job then stops measuring. Records stay valid. */
void stats_session_end(struct stats_session *session);

#endif
