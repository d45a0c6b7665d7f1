/* Looks for slurm.conf where SLURM's packages keep it. */
#include "inspect/slurm/configuration.h"

#include "base/file.h"

static const char *configuration_file(const struct slurm *slurm)
{
    static const char *const usual[] = {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf",
                                        "/run/slurm/conf/slurm.conf"};
    const char *named = text_or(environment_get(slurm->variables, "SLURM_CONF"), NULL);
    if (named)
        return file_is_regular(named) ? named : NULL;
    for (size_t i = 0; i < COUNT(usual); i++)
        if (file_is_regular(usual[i]))
            return usual[i];
    return NULL;
}

bool slurm_seems_configured(const struct slurm *slurm)
{
    return slurm_is_installed(slurm) &&
           (configuration_file(slurm) || text_or(environment_get(slurm->variables, "SLURM_CONF_SERVER"), NULL) ||
            file_exists("/run/munge/munge.socket.2"));
}

const char *slurm_configured_name(const struct slurm *slurm)
{
    struct arena *arena = slurm->arena;
    const char *path = configuration_file(slurm), *name = NULL;
    strings lines = text_words(arena, path ? file_read(arena, path, NULL) : NULL, "\n");
    EACH (line, lines) {
        strings words = text_words(arena, text_lower(arena, text_slice(arena, *line, strcspn(*line, "#"))), " \t\r=\"");
        if (words.count == 2 && text_is(words.items[0], "clustername"))
            name = words.items[1];
    }
    return name;
}
