/* Runs each operator between two events, and reads their times later, so that timing does not hold up the queue. */
#include "runtime/statistics/tally.h"

#include "base/clock.h"
#include "runtime/pool/context.h"
#include "runtime/words.h"

#include <stdio.h>
#include <string.h>

/* Queuing takes microseconds. Longer than this, the host was compiling or loading. */
#define SLOW_QUEUING_SECONDS 5e-4

/* A ring: `count` of them are in flight, from `oldest` on. */
struct timings {
    struct timing {
        struct event *start, *stop;
        size_t total;
    } ring[TIMINGS_IN_FLIGHT];
    size_t oldest, count;
};

bool tally_wants_names(const struct context *context)
{
    return context->options.stats || context->options.log_placement;
}

static berth_status collect_oldest(struct tally *tally, struct device *device)
{
    struct timings *timings = tally->timings;
    const struct timing *timing = &timings->ring[timings->oldest];
    timings->oldest = (timings->oldest + 1) % TIMINGS_IN_FLIGHT;
    timings->count--;
    double seconds = 0;
    TRY(device->backend->event_wait(device, timing->stop));
    TRY(device->backend->event_seconds(device, timing->start, timing->stop, &seconds));
    tally->totals[timing->total].seconds += seconds;
    return BERTH_OK;
}

berth_status tally_collect(struct context *context)
{
    while (context->tally.timings && context->tally.timings->count)
        TRY(collect_oldest(&context->tally, context->device));
    return BERTH_OK;
}

static berth_status next_timing(struct tally *tally, struct device *device, struct timing **next)
{
    if (!tally->timings && !(tally->timings = calloc(1, sizeof(*tally->timings))))
        return NO_HOST_MEMORY("the statistics");
    if (!tally->totals && !(tally->totals = calloc(OPERATORS_LISTED + FAMILY_COUNT, sizeof(*tally->totals))))
        return NO_HOST_MEMORY("the statistics");
    struct timings *timings = tally->timings;
    if (timings->count == TIMINGS_IN_FLIGHT)
        TRY(collect_oldest(tally, device));
    struct timing *timing = *next = &timings->ring[(timings->oldest + timings->count) % TIMINGS_IN_FLIGHT];
    if (!timing->start)
        TRY(device->backend->event_new(device, true, &timing->start));
    return timing->stop ? BERTH_OK : device->backend->event_new(device, true, &timing->stop);
}

static size_t find_total(struct tally *tally, const char *name, enum family family, const char *route)
{
    for (size_t i = 0; i < tally->total_count; i++) {
        const struct operator_total *total = &tally->totals[i];
        if (total->family == family && total->route == route && strncmp(total->name, name, OPERATOR_NAME_SIZE - 1) == 0)
            return i;
    }
    static const char others[] = "(others)";
    if (tally->total_count >= OPERATORS_LISTED && name != others)
        return find_total(tally, others, family, NULL);
    struct operator_total *total = &tally->totals[tally->total_count];
    *total = (struct operator_total){.family = family, .route = route};
    snprintf(total->name, sizeof(total->name), "%s", name);
    return tally->total_count++;
}

static berth_status run_timed(struct context *context, const struct operator_run *run)
{
    struct tally *tally = &context->tally;
    struct device *device = context->device;
    struct timing *timing = NULL;
    TRY(next_timing(tally, device, &timing));
    struct kernel_counts before = device->kernels;
    TRY(device->backend->event_record(device, timing->start));
    double started = clock_seconds();
    TRY(run->queue(device, run->job));
    double queuing = clock_seconds() - started;
    timing->total = find_total(tally, run->name, run->family, device->route);

    /* The card's clock ran while the host compiled. Our operators give the same when run twice, so time a second run.
     */
    bool is_first = !tally->totals[timing->total].count || device->kernels.compiled != before.compiled;
    if (device->is_gpu && is_first && queuing > SLOW_QUEUING_SECONDS && run->family != FAMILY_USER) {
        struct kernel_counts after = device->kernels;
        tally->loading_seconds += queuing - (after.compile_seconds - before.compile_seconds);
        TRY(device->backend->event_record(device, timing->start));
        TRY(run->queue(device, run->job));
        device->kernels.reused = after.reused;
    }
    TRY(device->backend->event_record(device, timing->stop));
    tally->totals[timing->total].count++;
    tally->timings->count++;
    return BERTH_OK;
}

berth_status tally_run(struct context *context, const struct operator_run *run)
{
    struct device *device = context->device;
    device->route = NULL;
    TRY(context->options.stats ? run_timed(context, run) : run->queue(device, run->job));
    context->tally.runs++;
    if (context->options.log_placement)
        fprintf(stderr, "berth: %s%s%s on %s%s%s%s\n", run->name, run->shape ? " -> " : "",
                run->shape ? shape_words(run->type, run->shape).text : "", device->place, device->route ? " (" : "",
                device->route ? device->route : "", device->route ? ")" : "");
    return BERTH_OK;
}

void tally_restart(struct context *context)
{
    struct tally *tally = &context->tally;
    *tally = (struct tally){clock_seconds(), .timings = tally->timings, .totals = tally->totals};
    if (tally->timings)
        tally->timings->count = 0;
    context->device->kernels = (struct kernel_counts){.kept = context->device->kernels.kept};
    context->store.counts = (struct store_counts){0};
    heap_restart_counts(context->store.heaps[MEMORY_DEVICE]);
    heap_restart_counts(context->store.heaps[MEMORY_PINNED]);
}

void tally_close(struct tally *tally, struct device *device)
{
    for (size_t i = 0; tally->timings && i < TIMINGS_IN_FLIGHT; i++) {
        const struct timing *timing = &tally->timings->ring[i];
        if (timing->start)
            device->backend->event_free(device, timing->start);
        if (timing->stop)
            device->backend->event_free(device, timing->stop);
    }
    free(tally->timings);
    free(tally->totals);
    *tally = (struct tally){0};
}
