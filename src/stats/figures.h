/* Figures as the summary writes them: three digits and a unit.
 * But for a count, each is "-" for a negative one, which is unknown. */
#ifndef BERTH_STATS_FIGURES_H
#define BERTH_STATS_FIGURES_H

#include "base/text.h"

/* "4.20 us", "788 ms", "12.4 s", "3h05m". */
const char *seconds_figure(struct arena *arena, double seconds);
/* "168 B", "54.2 MiB". */
const char *bytes_figure(struct arena *arena, double bytes);
/* "30012", and from ten million on "12.3 M". */
const char *count_figure(struct arena *arena, double count);
/* "41%". Only nothing is "0%", and only everything "100%". */
const char *share_figure(struct arena *arena, double share);

#endif
