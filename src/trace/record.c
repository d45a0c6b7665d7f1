/* Reads a record, for the command and for the process that takes a slot over. The job can write to the file, so nothing
 * in it is believed. */
#include "trace/record.h"

#include <string.h>

#define IS_ENDED(text) (memchr((text), 0, sizeof(text)) != NULL)

struct cursor {
    const char *at;
    size_t left;
};

static const void *take(struct cursor *cursor, uint64_t count, uint64_t most, size_t size)
{
    if (count > most || count * size > cursor->left)
        return NULL;
    const char *taken = cursor->at;
    cursor->at += count * size;
    cursor->left -= count * size;
    return taken;
}

static bool parse_gpu(struct cursor *cursor, uint32_t name_bytes, struct trace_gpu *gpu)
{
    const struct trace_figures *figures = gpu->figures = take(cursor, 1, 1, sizeof(*figures));
    if (!figures || !IS_ENDED(figures->name))
        return false;
    gpu->kernels = take(cursor, figures->kernel_count, TRACE_MOST_KERNELS, sizeof(*gpu->kernels));
    gpu->spans = take(cursor, figures->span_count, TRACE_MOST_SPANS, sizeof(*gpu->spans));
    gpu->levels = take(cursor, figures->level_count, TRACE_MOST_LEVELS, sizeof(*gpu->levels));
    bool sound = gpu->kernels && gpu->spans && gpu->levels;
    for (size_t i = 0; sound && i < figures->kernel_count; i++)
        sound = gpu->kernels[i].name < name_bytes;
    for (size_t i = 0; sound && i < figures->span_count; i++) {
        const struct trace_span *span = &gpu->spans[i];
        sound = span->start < span->end && span->busy <= span->end - span->start && (!i || span[-1].end <= span->start);
    }
    for (size_t i = 1; sound && i < figures->level_count; i++)
        sound = gpu->levels[i - 1].time <= gpu->levels[i].time;
    return sound;
}

bool trace_record_parse(const void *bytes, size_t size, struct trace_record *record)
{
    struct cursor cursor = {bytes, size};
    const struct trace_header *header = record->header = take(&cursor, 1, 1, sizeof(*header));
    if (!header || memcmp(header->magic, TRACE_MAGIC, sizeof(header->magic)) != 0 || header->format != TRACE_FORMAT ||
        header->gpu_count > TRACE_MOST_GPUS || header->name_bytes % 8 || !IS_ENDED(header->cupti_path))
        return false;
    record->names = take(&cursor, header->name_bytes, TRACE_MOST_NAME_BYTES, 1);
    bool sound = record->names && (!header->name_bytes || !record->names[header->name_bytes - 1]);
    for (size_t i = 0; sound && i < TRACE_TROUBLE_COUNT; i++)
        sound = IS_ENDED(header->troubles[i].text);
    for (size_t i = 0; sound && i < header->gpu_count; i++)
        sound = parse_gpu(&cursor, header->name_bytes, &record->gpus[i]);
    return sound && !cursor.left;
}
