/* berth run --stats */
#include "cli/run_stats.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

#include <errno.h>
#include <unistd.h>

struct run_stats {
    const struct invocation *invocation;
    double started;
};

bool run_stats_prepare(const struct invocation *invocation, struct run_stats **stats, struct error *error)
{
    static const char *const flags[] = {"stats-json", "trace"};
    bool wanted = setting_is(&invocation->settings, SETTING_STATS, "on") ||
                  setting_is(&invocation->settings, SETTING_STATS_DETAIL, "on");
    for (size_t i = 0; i < COUNT(flags); i++) {
        const char *path = option_value(invocation, flags[i]);
        if (path && access(file_exists(path) ? path : path_folder(invocation->arena, path), W_OK) != 0)
            return fail(error, "--%s: cannot write %s: %s", flags[i], path, strerror(errno));
        wanted |= path != NULL;
    }
    *stats = wanted ? NEW(invocation->arena, struct run_stats) : NULL;
    if (wanted)
        (*stats)->invocation = invocation;
    return true;
}

environment run_stats_begin(struct run_stats *stats, const struct check *check, const struct decision *decision,
                            environment variables)
{
    (void)check, (void)decision;
    if (stats)
        stats->started = clock_seconds();
    return variables;
}

void run_stats_end(struct run_stats *stats, const struct job_end *end)
{
    if (stats && end->started)
        tell(stats->invocation->output, "elapsed %s",
             duration_text(stats->invocation->arena, clock_seconds() - stats->started));
}
