/* The statistics for a person, in one screen. */
#include "runtime/statistics/report.h"
#include "runtime/words.h"

#include <inttypes.h>

static struct words time_words(double seconds)
{
    struct words words;
    if (seconds >= 1)
        snprintf(words.text, sizeof(words.text), "%.2f s", seconds);
    else if (seconds >= 1e-3)
        snprintf(words.text, sizeof(words.text), "%.1f ms", seconds * 1e3);
    else
        snprintf(words.text, sizeof(words.text), "%.0f us", seconds * 1e6);
    return words;
}
#define TIME_TEXT(seconds) (time_words(seconds).text)

static void write_traffic(FILE *to, const char *title, const struct traffic *traffic)
{
    fprintf(to, "  %-14s%" PRIu64, title, traffic->count);
    if (traffic->count)
        fprintf(to, ", %s in %s", SIZE_TEXT(traffic->bytes), TIME_TEXT(traffic->seconds));
    fputc('\n', to);
}

static void write_row(FILE *to, const struct report *report, const char *name, const struct operator_total *total)
{
    double share = report->execution_seconds > 0 ? 100 * total->seconds / report->execution_seconds : 0;
    fprintf(to, "  %10s %4.0f%% %9" PRIu64 "  %s", TIME_TEXT(total->seconds), share, total->count, name);
    if (total->route)
        fprintf(to, " (%s)", total->route);
    fputc('\n', to);
}

static void write_heading(FILE *to, const char *what)
{
    fprintf(to, "  %10s %5s %9s  %s\n", "time", "share", "count", what);
}

static void write_heap(FILE *to, const char *title, const struct heap_counts *heap)
{
    fprintf(to, "  %-14s%" PRIu64 " from the system and %" PRIu64 " back, in %s; %s cached now\n", title,
            heap->driver_takes, heap->driver_gives, TIME_TEXT(heap->driver_seconds), SIZE_TEXT(heap->cached));
}

static void write_detail(const struct report *report, FILE *to)
{
    bool on_gpu = report->context->device->is_gpu;
    fprintf(to, "%s detail\n", on_gpu ? "GPU" : "CPU");
    write_heap(to, "memory", &report->heaps[MEMORY_DEVICE]);
    if (on_gpu) {
        write_heap(to, "pinned", &report->heaps[MEMORY_PINNED]);
        fprintf(to, "  %-14s%" PRIu64 " reused, %" PRIu64 " dropped, %" PRIu64 " kept\n", "kernels",
                report->kernels.reused, report->kernels.dropped, report->kernels.kept);
        fprintf(to, "  %-14s%" PRIu64 ", for %s\n", "waits", report->store.waits.count,
                TIME_TEXT(report->store.waits.seconds));
    }
    write_heading(to, "family");
    for (int family = 0; family < FAMILY_COUNT; family++)
        if (report->families[family].count)
            write_row(to, report, family_names[family], &report->families[family]);
    if (!report->families[FAMILY_CONVOLUTION].count && !report->families[FAMILY_POOLING].count) {
        fputs("DNN detail: no convolution or pooling ran\n", to);
        return;
    }
    fputs("DNN detail\n", to);
    write_heading(to, "layer");
    for (size_t i = 0; i < report->operator_count; i++)
        if (is_layer(&report->operators[i]))
            write_row(to, report, report->operators[i].name, &report->operators[i]);
}

void report_write_text(const struct report *report, FILE *to)
{
    const struct context *context = report->context;
    const struct heap_counts *memory = &report->heaps[MEMORY_DEVICE];
    const struct store_counts *store = &report->store;
    fprintf(to, "berth statistics for %s (%s)\n", context->device->place, context->device->name);
    fprintf(to, "  %-14s%s\n", "elapsed", TIME_TEXT(report->elapsed_seconds));
    fprintf(to, "  %-14s%s, %" PRIu64 " kernel%s\n", "compile", TIME_TEXT(report->compile_seconds),
            report->kernels.compiled, report->kernels.compiled == 1 ? "" : "s");
    fprintf(to, "  %-14s%s, %" PRIu64 " operator%s\n", "execution",
            context->options.stats ? TIME_TEXT(report->execution_seconds) : "not timed while stats is off",
            report->runs, report->runs == 1 ? "" : "s");
    fprintf(to, "  %-14s%" PRIu64 ", %s in all\n", "allocations", memory->takes, SIZE_TEXT(memory->bytes_taken));
    fprintf(to, "  %-14s%s used, %s held\n", "peak memory", SIZE_TEXT(memory->peak_used), SIZE_TEXT(memory->peak_held));
    write_traffic(to, "transfers in", &store->transfers[TO_DEVICE]);
    write_traffic(to, "transfers out", &store->transfers[TO_HOST]);
    if (store->transfers[ACROSS].count)
        write_traffic(to, "from contexts", &store->transfers[ACROSS]);
    write_traffic(to, "evictions", &store->evictions);
    if (report->operator_count && context->options.stats_top)
        write_heading(to, "heaviest operators");
    for (size_t i = 0; i < report->operator_count && i < (size_t)context->options.stats_top; i++)
        write_row(to, report, report->operators[i].name, &report->operators[i]);
    if (context->options.stats_detail)
        write_detail(report, to);
}
