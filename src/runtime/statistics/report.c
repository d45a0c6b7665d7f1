/* Gathers the statistics, and the calls that give them out. */
#include "runtime/statistics/report.h"

#include "base/clock.h"

#include <locale.h>
#include <math.h>
#include <string.h>

const char *const family_names[FAMILY_COUNT] = {
    [FAMILY_ELEMENTWISE] = "element-wise", [FAMILY_REDUCTION] = "reduction",     [FAMILY_ROWS] = "row program",
    [FAMILY_PRODUCT] = "matrix product",   [FAMILY_CONVOLUTION] = "convolution", [FAMILY_POOLING] = "pooling",
    [FAMILY_USER] = "user kernel",
};

static struct report gather(const struct context *context)
{
    const struct tally *tally = &context->tally;
    const struct store *store = &context->store;
    struct report report = {
        .context = context,
        .elapsed_seconds = clock_seconds() - tally->started,
        .compile_seconds = context->device->kernels.compile_seconds + tally->loading_seconds,
        .runs = tally->runs,
        .kernels = context->device->kernels,
        .heaps = {heap_counts(store->heaps[MEMORY_DEVICE]), heap_counts(store->heaps[MEMORY_PINNED])},
        .store = store->counts,
    };
    for (size_t i = 0; i < tally->total_count; i++) {
        const struct operator_total *total = &tally->totals[i];
        report.execution_seconds += total->seconds;
        report.families[total->family].count += total->count;
        report.families[total->family].seconds += total->seconds;
    }
    return report;
}

static int heaviest_first(const void *left, const void *right)
{
    const struct operator_total *a = left, *b = right;
    return a->seconds != b->seconds ? (a->seconds < b->seconds) - (a->seconds > b->seconds) : strcmp(a->name, b->name);
}

/* NULL where memory runs out. */
static char *write_report(const struct context *context, berth_format format)
{
    struct report report = gather(context);
    report.operator_count = context->tally.total_count;
    report.operators = calloc(report.operator_count + 1, sizeof(*report.operators));
    /* JSON has no decimal comma, whatever the program's locale. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    char *text = NULL;
    size_t size;
    FILE *to = report.operators && plain ? open_memstream(&text, &size) : NULL;
    if (to) {
        if (report.operator_count)
            memcpy(report.operators, context->tally.totals, report.operator_count * sizeof(*report.operators));
        qsort(report.operators, report.operator_count, sizeof(*report.operators), heaviest_first);
        locale_t former = uselocale(plain);
        (format == BERTH_JSON ? report_write_json : report_write_text)(&report, to);
        uselocale(former);
        bool failed = ferror(to);
        if (fclose(to) != 0 || failed) {
            free(text);
            text = NULL;
        }
    }
    if (plain)
        freelocale(plain);
    free(report.operators);
    return text;
}

void report_print(struct context *context)
{
    /* After a fault, the times that could be read are still worth having. */
    tally_collect(context);
    char *text = write_report(context, BERTH_TEXT);
    fputs(text ? text : "berth: no memory for the statistics\n", stderr);
    free(text);
}

char *berth_statistics(berth_context context, berth_format format)
{
    struct call call = call_begin_at(__func__, context.id, HANDLE_CONTEXT);
    char *text = NULL;
    if (CALL_NEEDS(&call, format == BERTH_TEXT || format == BERTH_JSON, "there is no format %d", (int)format) &&
        CALL_DO(&call, tally_collect(call.context)) && !(text = write_report(call.context, format)))
        call.status = NO_HOST_MEMORY("the statistics");
    call_end(&call);
    return text;
}

double berth_statistic(berth_context context, const char *name)
{
    struct call call = call_begin_at(__func__, context.id, HANDLE_CONTEXT);
    double number = NAN;
    if (CALL_NEEDS(&call, name, "the name is NULL") && CALL_DO(&call, tally_collect(call.context))) {
        struct report report = gather(call.context);
        CALL_NEEDS(&call, report_number(&report, name, &number), "the statistics have no number named '%s'", name);
    }
    call_end(&call);
    return number;
}
