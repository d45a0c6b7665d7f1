/* Whether a card is as fast as it should be, and if not, why. These read nothing but their arguments.
 *
 * Each takes a check that has passed, adds its figures and words, and may turn it into a warning with a cause.
 */
#ifndef BERTH_VERIFY_JUDGE_H
#define BERTH_VERIFY_JUDGE_H

#include "runtime/device.h"
#include "verify/report.h"

void judge_compute(const struct readings *readings, struct verify_check *check);
/* `bytes_per_second` counts both reading and writing. The device must give its memory clock and bus width. */
void judge_memory_speed(const struct device *device, double bytes_per_second, const struct readings *readings,
                        struct verify_check *check);
/* `bytes_per_second` is that of the slower direction. */
void judge_link_speed(double bytes_per_second, const struct readings *readings, struct verify_check *check);

#endif
