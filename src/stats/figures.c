/* Rounding, and units. */
#include "stats/figures.h"

#include "base/units.h"

static const char *scaled(struct arena *arena, double value, double step, const char *const *units)
{
    bool is_whole = step == 1024 && value < 999.5;
    for (; value >= 999.5 && units[1]; units++)
        value /= step;
    return text_format(arena, "%.*f %s", is_whole || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2, value, *units);
}

const char *seconds_figure(struct arena *arena, double seconds)
{
    if (seconds <= 0)
        return seconds < 0 ? "-" : "0 s";
    if (seconds >= 3600)
        return duration_text(arena, seconds < 1e10 ? seconds : 1e10);
    return scaled(arena, 1e6 * seconds, 1000, (const char *const[]){"us", "ms", "s", NULL});
}

const char *bytes_figure(struct arena *arena, double bytes)
{
    return bytes < 0 ? "-"
                     : scaled(arena, bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL});
}

const char *count_figure(struct arena *arena, double count)
{
    return count < 1e7 ? text_format(arena, "%.0f", count)
                       : scaled(arena, count / 1e6, 1000, (const char *const[]){"M", "G", "T", NULL});
}

const char *share_figure(struct arena *arena, double share)
{
    if (share < 0)
        return "-";
    if (share > 0 && share < 0.01)
        return "<1%";
    return text_format(arena, "%.0f%%", share > 0.99 && share < 1 ? 99 : 100 * share);
}
