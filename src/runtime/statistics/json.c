/* The statistics as JSON, and each of its numbers by name. The keys are a promise: they may only grow. */
#include "base/arena.h"
#include "base/utf8.h"
#include "runtime/statistics/report.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(sizeof(size_t) == sizeof(uint64_t), "every count is read as 64 bits");

#define FIGURE(group, key, member)                        \
    {                                                     \
        group, key, offsetof(struct report, member),      \
            _Generic(((struct report *)0)->member, double \
                     : true, default                      \
                     : false)                             \
    }
#define HEAP(group, kind)                                                                                           \
    FIGURE(group, "allocations", heaps[kind].takes), FIGURE(group, "frees", heaps[kind].gives),                     \
        FIGURE(group, "allocated_bytes", heaps[kind].bytes_taken), FIGURE(group, "used_bytes", heaps[kind].used),   \
        FIGURE(group, "peak_used_bytes", heaps[kind].peak_used), FIGURE(group, "held_bytes", heaps[kind].held),     \
        FIGURE(group, "peak_held_bytes", heaps[kind].peak_held), FIGURE(group, "cached_bytes", heaps[kind].cached), \
        FIGURE(group, "largest_cached_bytes", heaps[kind].largest_cached),                                          \
        FIGURE(group, "driver_allocations", heaps[kind].driver_takes),                                              \
        FIGURE(group, "driver_frees", heaps[kind].driver_gives),                                                    \
        FIGURE(group, "driver_seconds", heaps[kind].driver_seconds)
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define TRAFFIC(group, member)                                                              \
    FIGURE(group, "count", store.member.count), FIGURE(group, "bytes", store.member.bytes), \
        FIGURE(group, "seconds", store.member.seconds)

static const struct figure {
    const char *group, *key;
    size_t offset;
    bool is_real;
} figures[] = {
    FIGURE("time", "elapsed_seconds", elapsed_seconds),
    FIGURE("time", "compile_seconds", compile_seconds),
    FIGURE("time", "execution_seconds", execution_seconds),
    FIGURE("kernels", "run", runs),
    FIGURE("kernels", "compiled", kernels.compiled),
    FIGURE("kernels", "reused", kernels.reused),
    FIGURE("kernels", "dropped", kernels.dropped),
    FIGURE("kernels", "kept", kernels.kept),
    FIGURE("kernels", "in_graphs", kernels.in_graphs),
    HEAP("memory", MEMORY_DEVICE),
    HEAP("pinned", MEMORY_PINNED),
    TRAFFIC("to_device", transfers[TO_DEVICE]),
    TRAFFIC("to_host", transfers[TO_HOST]),
    TRAFFIC("from_contexts", transfers[ACROSS]),
    TRAFFIC("evictions", evictions),
    FIGURE("evictions", "returned", store.returns.count),
    FIGURE("evictions", "returned_bytes", store.returns.bytes),
    FIGURE("waits", "count", store.waits.count),
    FIGURE("waits", "seconds", store.waits.seconds),
};

static double value_of(const struct report *report, const struct figure *figure)
{
    const void *member = (const char *)report + figure->offset;
    return figure->is_real ? *(const double *)member : (double)*(const uint64_t *)member;
}

bool report_number(const struct report *report, const char *name, double *number)
{
    for (const struct figure *figure = figures; figure < figures + COUNT(figures); figure++) {
        size_t length = strlen(figure->group);
        if (strncmp(name, figure->group, length) == 0 && name[length] == '.' &&
            strcmp(name + length + 1, figure->key) == 0) {
            *number = value_of(report, figure);
            return true;
        }
    }
    return false;
}

/* The library does without Jansson, so that a program links nothing but libberth. */
static void write_string(FILE *to, const char *key, const char *text)
{
    fprintf(to, "\"%s\": %s", key, text ? "\"" : "null");
    for (size_t left = text ? strlen(text) : 0; left;) {
        uint32_t code;
        size_t size = utf8_read(text, left, &code);
        if (!size || code < ' ' || code == '"' || code == '\\')
            fprintf(to, "\\u%04x", size ? code : 0xFFFD);
        else
            fwrite(text, 1, size, to);
        text += size ? size : 1;
        left -= size ? size : 1;
    }
    fputs(text ? "\"" : "", to);
}

static void write_total(FILE *to, const struct operator_total *total)
{
    fprintf(to, ", \"count\": %" PRIu64 ", \"seconds\": %.9f}", total->count, total->seconds);
}

static void write_operators(const struct report *report, FILE *to, const char *key, bool layers_only, size_t most)
{
    fprintf(to, ",\n \"%s\": [", key);
    for (size_t i = 0, written = 0; i < report->operator_count && written < most; i++) {
        const struct operator_total *total = &report->operators[i];
        if (layers_only && !is_layer(total))
            continue;
        fputs(written++ ? ",\n  {" : "\n  {", to);
        write_string(to, "name", total->name);
        fputs(", ", to);
        write_string(to, "family", family_names[total->family]);
        fputs(", ", to);
        write_string(to, "route", total->route);
        write_total(to, total);
    }
    fputs("]", to);
}

void report_write_json(const struct report *report, FILE *to)
{
    const struct context *context = report->context;
    fputs("{\"schema\": 1, ", to);
    write_string(to, "place", context->device->place);
    fputs(", ", to);
    write_string(to, "device", context->device->name);
    fprintf(to, ", \"timed\": %s", context->options.stats ? "true" : "false");
    for (size_t i = 0; i < COUNT(figures); i++) {
        const struct figure *figure = &figures[i];
        if (i == 0 || strcmp(figure->group, figure[-1].group) != 0)
            fprintf(to, "%s,\n \"%s\": {", i ? "}" : "", figure->group);
        else
            fputs(", ", to);
        fprintf(to, "\"%s\": %.*f", figure->key, figure->is_real ? 9 : 0, value_of(report, figure));
    }
    fputs("}", to);
    write_operators(report, to, "operators", false, (size_t)context->options.stats_top);
    if (context->options.stats_detail) {
        fputs(",\n \"families\": [", to);
        for (int family = 0; family < FAMILY_COUNT; family++) {
            fputs(family ? ",\n  {" : "\n  {", to);
            write_string(to, "name", family_names[family]);
            write_total(to, &report->families[family]);
        }
        fputs("]", to);
        write_operators(report, to, "layers", true, SIZE_MAX);
    }
    fputs("}\n", to);
}
