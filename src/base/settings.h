/* The settings. A flag beats a variable, which beats the user's file, which beats the site's. */
#ifndef BERTH_BASE_SETTINGS_H
#define BERTH_BASE_SETTINGS_H

#include "base/environment.h"

enum setting_id {
    SETTING_BACKEND,
    SETTING_PROBE_TIMEOUT,
    SETTING_LEASE_GRACE,
    SETTING_STALL_TIMEOUT,
    SETTING_DEVICES,
    SETTING_MAX_GPUS,
    SETTING_PRECISION,
    SETTING_DEVICE_LIMIT,
    SETTING_DEVICE_CACHE,
    SETTING_DEVICE_CACHE_BLOCK,
    SETTING_HOST_CACHE,
    SETTING_HOST_CACHE_BLOCK,
    SETTING_CODEGEN,
    SETTING_LOG_PLACEMENT,
    SETTING_STATS,
    SETTING_STATS_TOP,
    SETTING_STATS_DETAIL,
    SETTING_CONTEXTS,
    SETTING_THREADS,
    SETTING_TF32,
    SETTING_VENDOR_LIBRARIES,
    SETTING_KERNEL_CACHE,
    SETTING_GRAPHS,
    /* From here on they are the defaults of `submit`, of which `run` and libberth know nothing. */
    SETTING_PARTITION,
    SETTING_ACCOUNT,
    SETTING_QOS,
    SETTING_CONSTRAINT,
    SETTING_TIME,
    SETTING_GPUS,
    SETTING_GPU_TYPE,
    SETTING_GPU_REQUEST,
    SETTING_CPUS,
    SETTING_MEM,
    SETTING_MEM_PER_CPU,
    SETTING_MAIL_USER,
    SETTING_MAIL_TYPE,
    SETTING_OUTPUT,
    SETTING_ERROR,
    SETTING_MODULE,
    SETTING_SBATCH,
    SETTING_SUBMIT_TIMEOUT,
    SETTING_SLURM_TIMEOUT,
    SETTING_COUNT,
};
#define SETTING_FIRST_OF_SUBMIT SETTING_PARTITION

enum setting_type {
    TYPE_CHOICE,
    TYPE_SWITCH,
    TYPE_SIZE,
    TYPE_DURATION,
    TYPE_COUNT,
    TYPE_DEVICES,
    TYPE_TEXT, /* whoever uses it checks it; empty is unset */
};

struct setting {
    const char *name; /* the flag and the INI key; in capitals after BERTH_, the variable */
    enum setting_type type;
    /* The choices, or the words taken beside a number or on and off, with '|' between; or a text's placeholder. */
    const char *words;
    const char *fallback;
    bool for_job; /* `run` hands it on */
    const char *help;
    const char *more;   /* what only the references say, in sentences; or NULL */
    const char *offers; /* what completion offers for a text, where its placeholder does not say it */
};
extern const struct setting setting_table[SETTING_COUNT];

struct settings {
    struct setting_value {
        const char *text;
        const char *source; /* "default", "site", "user", "variable" or "flag" */
        const char *origin; /* the file and line, the variable or the flag; NULL for a default */
    } values[SETTING_COUNT];
    const char *site_file, *user_file;
};

/* Reads the defaults, both files and the variables. */
bool settings_load(struct arena *arena, environment from, struct settings *settings, struct error *error);
void settings_default(struct settings *settings);
/* This and setting_find know only the settings before `end`. */
bool settings_take_variables(struct arena *arena, environment from, enum setting_id end, struct settings *settings,
                             struct error *error);
bool settings_set(struct arena *arena, struct settings *settings, enum setting_id id, struct setting_value value,
                  struct error *error);
/* SETTING_COUNT where there is none of that name. */
enum setting_id setting_named(const char *name);
/* The same for a key as a person typed it at `origin`, in any case and with _ for -. */
bool setting_find(struct arena *arena, const char *key, const char *origin, enum setting_id end, enum setting_id *id,
                  struct error *error);
const char *setting_variable(struct arena *arena, enum setting_id id);
bool setting_is(const struct settings *settings, enum setting_id id, const char *word);
double setting_seconds(const struct settings *settings, enum setting_id id);
/* Adds the job's settings that were given anywhere. */
environment settings_hand_on(struct arena *arena, const struct settings *settings, environment to);

#endif
