/* Turns CUPTI's records of kernels, copies and memsets into events.
 *
 * CUPTI returns a buffer only when all its work has ended, so each is sized for about 0.1 s of the GPU's time.
 */
#include "trace/measure.h"
#include "trace/tally.h"

#include <stdlib.h>

enum {
    RECORD_BYTES = 320, /* more than any takes */
    FEWEST_RECORDS = 2,
    MOST_RECORDS = 1024,
    /* A kill loses about this much of a full queue. */
    BUFFER_NANOSECONDS = 100000000,
    MOST_BYTES_LENT = 256 << 20,
    CLOCK_SLACK_NANOSECONDS = 1000000,
};

/* The plain kind of kernel record would make the kernels run one at a time. */
static const int kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                            CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};

static atomic_size_t buffer_records = 16, bytes_lent;
static _Atomic uint64_t clock_offset;

/* CUPTI's clock is the wall clock, which can be set. The offset otherwise stays, so that spans keep their order. */
static void compare_clocks(void)
{
    for (int tries = 0; tries < 8; tries++) {
        uint64_t theirs = 0, before = trace_now();
        if (cupti.cuptiGetTimestamp(&theirs) != 0)
            return;
        uint64_t after = trace_now(), offset = before + (after - before) / 2 - theirs;
        bool is_sharp = after - before < CLOCK_SLACK_NANOSECONDS / 50;
        if ((is_sharp || !clock_offset) && llabs((int64_t)(offset - clock_offset)) > CLOCK_SLACK_NANOSECONDS)
            clock_offset = offset;
        if (is_sharp)
            return;
    }
}

static void lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *most_records = buffer_records;
    *size = (*most_records + 2) * RECORD_BYTES;
    *buffer = bytes_lent < MOST_BYTES_LENT ? malloc(*size) : NULL;
    *size = *buffer ? *size : 0;
    bytes_lent += *size;
}

static uint8_t direction_of(const struct cupti_copy *copy)
{
    switch (copy->direction) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return TRACE_TO_DEVICE;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return TRACE_TO_HOST;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return TRACE_BETWEEN_DEVICES;
    default:
        return TRACE_ON_DEVICE;
    }
}

/* Returns how long the work took. */
static uint64_t tally_record(const void *record)
{
    const struct cupti_kernel *kernel = record;
    const struct cupti_copy *copy = record;
    uint32_t kind = *(const uint32_t *)record;
    bool is_kernel = kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    bool is_copy = kind == CUPTI_ACTIVITY_KIND_MEMCPY || kind == CUPTI_ACTIVITY_KIND_MEMCPY2;
    struct trace_event event;
    if (is_kernel)
        event = (struct trace_event){kernel->start, kernel->end, .stream = kernel->stream, .kind = TRACE_KERNEL};
    else if (kind == CUPTI_ACTIVITY_KIND_MEMSET)
        event = (struct trace_event){copy->start, copy->end, copy->bytes, .stream = copy->stream, .kind = TRACE_MEMSET};
    else if (is_copy && copy->direction != CUPTI_ACTIVITY_MEMCPY_KIND_HTOH)
        event = (struct trace_event){copy->start,
                                     copy->end,
                                     copy->bytes,
                                     .stream = copy->stream,
                                     .kind = TRACE_COPY,
                                     .which = direction_of(copy),
                                     .is_pageable = copy->from == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE ||
                                                    copy->to == CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE};
    else
        return 0;
    if (!event.start || event.end < event.start) {
        tally_dropped(1);
        return 0;
    }
    uint64_t offset = clock_offset;
    event.start += offset;
    event.end += offset;
    tally_event(is_kernel ? kernel->device : copy->device, event, is_kernel ? kernel->name : NULL,
                is_kernel && kernel->graph_node);
    return event.end - event.start;
}

static void take_buffer(cuda_context context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream;
    uint64_t count = 0, nanoseconds = 0;
    int result = CUPTI_ERROR_MAX_LIMIT_REACHED;
    for (void *record = NULL; used && !is_forked && !(result = cupti.cuptiActivityGetNextRecord(buffer, used, &record));
         count++)
        nanoseconds += tally_record(record);
    tally_dropped(result != CUPTI_ERROR_MAX_LIMIT_REACHED);
    if (nanoseconds) {
        /* It grows by steps, since a few short kernels say little of the next. */
        uint64_t fitting = BUFFER_NANOSECONDS * count / nanoseconds, most = 2 * buffer_records;
        most = most < MOST_RECORDS ? most : MOST_RECORDS;
        buffer_records = fitting < FEWEST_RECORDS ? FEWEST_RECORDS : fitting < most ? fitting : most;
    }
    bytes_lent -= size;
    free(buffer);
}

static int flush(uint32_t flags)
{
    size_t dropped = 0;
    int result = cupti.cuptiActivityFlushAll(flags);
    if (cupti.cuptiActivityGetNumDroppedRecords(NULL, 0, &dropped) == 0)
        tally_dropped(dropped);
    return result;
}

static void disable(size_t count)
{
    for (size_t i = 0; i < count; i++)
        cupti.cuptiActivityDisable(kinds[i]);
}

int activity_start(void)
{
    int result = cupti.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer);
    for (size_t i = 0; result == 0 && i < sizeof(kinds) / sizeof(kinds[0]); i++)
        if ((result = cupti.cuptiActivityEnable(kinds[i])))
            disable(i);
    if (result == 0)
        compare_clocks();
    return result;
}

void activity_flush(void)
{
    compare_clocks();
    flush(0);
}

void activity_stop(void)
{
    flush(0);
    disable(sizeof(kinds) / sizeof(kinds[0]));
    if (flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0 && bytes_lent)
        tally_trouble(TRACE_CUPTI_FAILED, "CUPTI did not hand over its last records");
}
