/* Sweeps over the moments at which something begins or ends. */
#include "stats/overlap.h"

#include <stdlib.h>

/* What rounding leaves of a sum that should be back at zero. */
#define NEARLY_IDLE 1e-12

static void add_block(struct arena *arena, steps *to, double start, double end, double height)
{
    if (end <= start)
        return;
    PUSH(arena, *to, {start, height});
    PUSH(arena, *to, {end, -height});
}

void steps_add_spans(struct arena *arena, steps *to, const struct trace_gpu *gpu, double origin)
{
    for (const struct trace_span *span = gpu->spans; span < gpu->spans + gpu->figures->span_count; span++)
        add_block(arena, to, (double)span->start - origin, (double)span->end - origin,
                  share_of((double)span->busy, (double)(span->end - span->start)));
}

void steps_add_levels(struct arena *arena, steps *to, const struct trace_gpu *gpu, double origin, uint64_t written)
{
    size_t count = gpu->figures->level_count;
    for (size_t i = 0; i < count; i++)
        add_block(arena, to, (double)gpu->levels[i].time - origin,
                  (double)(i + 1 < count ? gpu->levels[i + 1].time : written) - origin, (double)gpu->levels[i].bytes);
}

/* At one moment, what ends comes first. */
static int compare_steps(const void *left, const void *right)
{
    const struct step *one = left, *other = right;
    if (one->time != other->time)
        return one->time < other->time ? -1 : 1;
    return (one->rise > other->rise) - (one->rise < other->rise);
}

static void sort_steps(steps list)
{
    if (list.count)
        qsort(list.items, list.count, sizeof(*list.items), compare_steps);
}

double steps_peak(steps levels)
{
    double level = 0, peak = 0;
    sort_steps(levels);
    EACH (step, levels) {
        level += step->rise;
        peak = level > peak ? level : peak;
    }
    return peak;
}

struct progress {
    double time, work;
};

/* Goes on until that time, or until that much work is done, whichever comes first. */
static struct progress sweep(steps spans, double time, double work)
{
    struct progress done = {0};
    double level = 0;
    EACH (step, spans) {
        double load = level < NEARLY_IDLE ? 0 : level < 1 ? level : 1, until = step->time < time ? step->time : time;
        double more = load * (until - done.time);
        if (more > 0 && done.work + more >= work)
            return (struct progress){done.time + (work - done.work) / load, work};
        done = (struct progress){until, done.work + more};
        level += step->rise;
    }
    return done;
}

double steps_busy_seconds(steps spans, struct phase *phase)
{
    const double no_end = 0x1p80;
    sort_steps(spans);
    double work = sweep(spans, no_end, no_end).work;
    if (work <= 0)
        return 0;
    struct progress from = sweep(spans, no_end, 0.1 * work), to = sweep(spans, no_end, 0.9 * work);
    double part = (to.time - from.time) / PHASE_PARTS, before = from.work;
    *phase = (struct phase){1e-9 * (to.time - from.time), 1e-9 * (to.work - from.work)};
    for (int i = 0; i < PHASE_PARTS; i++) {
        double after = sweep(spans, from.time + (i + 1) * part, no_end).work;
        phase->parts[i] = share_of(after - before, part);
        before = after;
    }
    return 1e-9 * work;
}
