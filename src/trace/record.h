/* What a job's traced processes leave in its folder. Format 1, in the machine's own byte order.
 *
 * slot    a number that one process holds while it lives. A later process takes a free slot over and adds to its
 *         record, so the folder grows with the processes that run at once, and not with all that ever ran.
 * record  the file record-SLOT, replaced whole about twice a second: a trace_header, the names, and for each GPU a
 *         trace_figures followed by its kernels, spans and levels
 * events  the file events-SLOT, for a timeline only: as many trace_event as the header counts
 *
 * Times are nanoseconds of CLOCK_MONOTONIC, which is clock_seconds() times 1e9, and so agree between processes.
 *
 * A slot is held by a lock that a mapping keeps, and not a descriptor. A process that cannot write removes the folder's
 * file `intact`, so that the loss is known.
 */
#ifndef BERTH_TRACE_RECORD_H
#define BERTH_TRACE_RECORD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What the command tells the injected library. */
#define TRACE_FOLDER_VARIABLE "BERTH_TRACE_FOLDER"
#define TRACE_CUPTI_VARIABLE "BERTH_TRACE_CUPTI"   /* paths to try, the best first, between colons */
#define TRACE_DETAIL_VARIABLE "BERTH_TRACE_DETAIL" /* set: time allocations and synchronisation */
#define TRACE_EVENTS_VARIABLE "BERTH_TRACE_EVENTS" /* how many events the whole job may keep */

/* An empty file that the command makes, and a process removes when it cannot write: that takes no room on the disk. */
#define TRACE_INTACT_FILE "intact"

#define TRACE_MAGIC "berthrec"
#define TRACE_NO_NAME UINT32_MAX

enum {
    TRACE_FORMAT = 1,
    TRACE_MOST_SLOTS = 1024,
    TRACE_MOST_GPUS = 64,
    TRACE_MOST_KERNELS = 8192, /* names on one GPU */
    TRACE_MOST_NAME_BYTES = 4 << 20,
    TRACE_LONGEST_NAME = 16383, /* a longer one is cut */
    TRACE_MOST_SPANS = 4096,
    TRACE_MOST_LEVELS = 1024,
    TRACE_BRIEF_NANOSECONDS = 10000,
};

/* Why a process was not measured, or not to its end. */
enum trace_trouble {
    TRACE_NO_CUPTI,       /* none was found that starts with this driver */
    TRACE_UNKNOWN_CUPTI,  /* the one that the process uses has records whose layout is not known */
    TRACE_CUPTI_FAILED,   /* the one that the process uses refused */
    TRACE_OTHER_PROFILER, /* one was there first, or came later: the figures then end where it began */
    TRACE_TROUBLE_COUNT
};

enum trace_direction {
    TRACE_TO_DEVICE,
    TRACE_TO_HOST,
    TRACE_ON_DEVICE,
    TRACE_BETWEEN_DEVICES, /* counted once, on the GPU that made the copy */
    TRACE_DIRECTION_COUNT
};

/* Calls that the CPU waits in. Their times are the calling threads', and they are counted only in detail. */
enum trace_call {
    TRACE_ALLOCATE,
    TRACE_FREE,
    TRACE_PIN, /* allocating or registering pinned host memory */
    TRACE_SYNCHRONIZE,
    TRACE_CALL_COUNT
};

struct trace_sum {
    uint64_t count, nanoseconds, bytes;
};

struct trace_kernel {
    uint64_t name; /* where in the names it starts. It is as the driver gives it: mangled, and any bytes but NUL. */
    uint64_t count, nanoseconds;
};

/* The GPU ran a kernel, a copy or a memset, on any stream, for `busy` of the time from `start` to `end`. Spans are in
 * order and do not overlap. `busy` is the whole span until there are too many, when those with the least between them
 * are joined. To unite several records, take each span's work as spread evenly, and let no moment be over full. */
struct trace_span {
    uint64_t start, end, busy;
};

/* From `time` until the next level, at most `bytes` were allocated. They are in order, and neighbours are joined at the
 * higher when there are too many. The last holds until the header's `written`. The peak of several records is the
 * highest sum of their levels. */
struct trace_level {
    uint64_t time, bytes;
};

struct trace_figures {
    uint8_t uuid[16];      /* the card's, or its MIG slice's; zeros where the driver would not say */
    char name[96];         /* "NVIDIA H100 80GB HBM3" */
    uint64_t first_kernel; /* when it started; 0 where none ran */
    struct trace_sum kernels;
    struct trace_sum brief_kernels;   /* of those: shorter than TRACE_BRIEF_NANOSECONDS */
    struct trace_sum graph_kernels;   /* of those: launched by a CUDA graph */
    struct trace_sum unnamed_kernels; /* of those: in no trace_kernel, for want of room */
    struct trace_sum copies[TRACE_DIRECTION_COUNT];
    struct trace_sum pageable_copies[TRACE_DIRECTION_COUNT]; /* of those: from or to pageable memory */
    struct trace_sum memsets;
    struct trace_sum calls[TRACE_CALL_COUNT];
    uint64_t peak_bytes; /* that one process had allocated; a context's own memory is not in it */
    uint64_t kernel_count, span_count, level_count;
};

struct trace_header {
    char magic[8];
    uint32_t format, slot;
    uint32_t gpu_count, name_bytes;
    uint32_t cupti_version; /* its API version; 0 where none started */
    uint32_t padding;
    uint64_t written;
    uint64_t processes; /* that started the driver */
    uint64_t finished;  /* of those: wrote all that they had. The rest were killed, still run, or met a full disk. */
    uint64_t dropped;   /* kernels, copies and memsets that CUPTI lost, or gave no time for */
    uint64_t event_count, events_left_out;
    struct {
        uint64_t processes;
        char text[248]; /* the first one's reason, as a clause: "no CUPTI that fits the driver was found" */
    } troubles[TRACE_TROUBLE_COUNT];
    char cupti_path[512];
};

enum trace_event_kind {
    TRACE_KERNEL,
    TRACE_COPY,
    TRACE_MEMSET,
    TRACE_CALL /* only in detail */
};

/* In no particular order. */
struct trace_event {
    uint64_t start, end, bytes;
    uint32_t process;
    uint32_t stream; /* for a call, the thread */
    uint32_t name;   /* a kernel's, in the record's names; or TRACE_NO_NAME */
    uint8_t gpu;     /* in the record's GPUs */
    uint8_t kind;
    uint8_t which; /* a copy's trace_direction, or a call's trace_call */
    uint8_t is_pageable;
};

/* A record as it is read. A GPU is in it once a process has made a context there. */
struct trace_record {
    const struct trace_header *header;
    const char *names;
    struct trace_gpu {
        const struct trace_figures *figures;
        const struct trace_kernel *kernels;
        const struct trace_span *spans;
        const struct trace_level *levels;
    } gpus[TRACE_MOST_GPUS];
};

/* Points `record` into the bytes, which must be aligned to 8. False unless they are a whole record of this format,
 * with every count in bounds, every text ended, and the spans in order. */
bool trace_record_parse(const void *bytes, size_t size, struct trace_record *record);

#endif
