/* The logs of a job, read as they grow. */
#ifndef BERTH_LAUNCH_SLURM_FOLLOW_LOGS_H
#define BERTH_LAUNCH_SLURM_FOLLOW_LOGS_H

#include "base/map.h"
#include "inspect/slurm/script.h"
#include "launch/slurm/follow_tasks.h"

#include <time.h>

enum log_stream {
    LOG_OUTPUT,
    LOG_ERROR,
    LOG_STREAMS
};

struct log {
    const char *path;
    const char *label; /* for each line, where the file is one task's of many; or NULL */
    enum log_stream stream;
    bool is_shared; /* by the tasks of an array */
    bool was_found;
    int64_t offset, run_offset; /* up to which it has been shown, and at which the last run began */
    /* While it has this time and `offset` for its size, it is an earlier run's. */
    bool is_stale;
    struct timespec stale_time;
};

struct logs {
    struct arena *arena;
    const char *patterns[LOG_STREAMS]; /* NULL for the usual name, and for errors that go with the output */
    bool appends;
    struct map by_path;
    void (*show)(void *listener, enum log_stream stream, const char *bytes, size_t length);
    void *listener;
};

/* Notes what the files that the job may write to hold now. The caller fills in `show`. */
struct logs logs_before(struct arena *arena, const struct batch_request *request);
/* NULL for a stream with no file of its own, or whose name is not known yet. */
struct log *log_of(struct logs *logs, const struct task *task, enum log_stream stream);
/* Shows what is new. A labelled line waits for its end, unless this `is_last`. */
void log_show(const struct logs *logs, struct log *log, bool is_last);
/* What it holds now is an earlier run's. */
void log_mark_stale(struct log *log);
/* The last few pages of the last run. */
const char *log_end(struct arena *arena, const struct log *log);

#endif
