/* Sizes and durations, as people type and read them. */
#ifndef BERTH_BASE_UNITS_H
#define BERTH_BASE_UNITS_H

#include "base/text.h"

/* 6G, 6GiB, 6 GB, 1.5g, 512m, or bytes. Every unit is a power of 1024, as it is for SLURM and Docker. */
bool size_parse(const char *text, int64_t *bytes, struct error *error);
/* 60s, 10m, 1.5h, 250ms, 2d, 1h30m, or seconds. */
bool duration_parse(const char *text, double *seconds, struct error *error);
/* "79.6 GiB", or "?" for a negative size. */
const char *size_text(struct arena *arena, int64_t bytes);
/* "45s", "12m", "3h05m", "2d04h". */
const char *duration_text(struct arena *arena, double seconds);

#endif
