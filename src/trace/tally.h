/* The figures of this process, on top of those of its slot. Every function may be called from any thread.
 *
 * A device is the driver's number for a GPU in this process. The tally's lock is the innermost, and neither the driver
 * nor a file is touched under it.
 */
#ifndef BERTH_TRACE_TALLY_H
#define BERTH_TRACE_TALLY_H

#include "trace/record.h"

#include <time.h>

static inline uint64_t trace_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* The caller frees both blocks. */
struct snapshot {
    struct trace_header *record;
    size_t size;
    struct trace_event *events; /* since the last snapshot */
    size_t event_count;
};

/* `earlier` is the slot's record, or NULL. Up to `most_events` are kept between snapshots. */
void tally_begin(const struct trace_record *earlier, uint64_t most_events);
void tally_cupti(uint32_t version, const char *path);
void tally_trouble(enum trace_trouble trouble, const char *text);
void tally_finish(void);

/* Brings the device into the record. The calls below do that too. */
void tally_device(uint32_t device);
/* Takes the event without its process, name and GPU. `name` and `in_graph` are a kernel's. */
void tally_event(uint32_t device, struct trace_event event, const char *name, bool in_graph);
void tally_memory(uint32_t device, int64_t change);
void tally_dropped(uint64_t count);

bool tally_has_changed(void);
/* False for want of memory. The header's slot and count of events are left to the writer, who adds to those left out.
 */
bool tally_snapshot(struct snapshot *snapshot);

#endif
