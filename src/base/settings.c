/* The table of settings, and checking their values. */
#include "base/settings.h"

#include "base/units.h"

#include <ctype.h>

const struct setting setting_table[SETTING_COUNT] = {
    [SETTING_BACKEND] = {"backend", TYPE_CHOICE, "auto|gpu|cpu", "auto", true,
                         "where to compute; auto takes the CPU only on a machine with no NVIDIA GPU",
                         "It holds for `run`, `verify` and libberth."},
    [SETTING_PROBE_TIMEOUT] = {"probe-timeout", TYPE_DURATION, NULL, "10s", false,
                               "how long the driver may stay silent before it counts as hung",
                               "`verify` allows three times that."},
    [SETTING_LEASE_GRACE] = {"lease-grace", TYPE_DURATION, NULL, "60s", false,
                             "how long processes that a job leaves behind keep its lease without using the card"},
    [SETTING_STALL_TIMEOUT] = {"stall-timeout", TYPE_DURATION, NULL, "10m", false,
                               "how long an installer may neither print nor compute before it counts as hung"},
    [SETTING_DEVICES] = {"devices", TYPE_DEVICES, "all", "all", true,
                         "which of its visible GPUs a libberth program uses, such as 0,2-3"},
    [SETTING_MAX_GPUS] = {"max-gpus", TYPE_COUNT, "-1", "-1", true, "the most GPUs that one process takes; -1 is all"},
    [SETTING_PRECISION] = {"precision", TYPE_CHOICE, "half|single|double", "single", true, "the default type"},
    [SETTING_DEVICE_LIMIT] = {"device-limit", TYPE_SIZE, "none", "none", true, "the most memory to hold on each GPU"},
    [SETTING_DEVICE_CACHE] = {"device-cache", TYPE_SIZE, "none", "1G", true, "the most idle memory kept on each GPU"},
    [SETTING_DEVICE_CACHE_BLOCK] = {"device-cache-block", TYPE_SIZE, "none", "1G", true,
                                    "the largest idle block kept on a GPU"},
    [SETTING_HOST_CACHE] = {"host-cache", TYPE_SIZE, "none", "1G", true, "the most idle pinned memory kept"},
    [SETTING_HOST_CACHE_BLOCK] = {"host-cache-block", TYPE_SIZE, "none", "256M", true,
                                  "the largest idle pinned block kept"},
    [SETTING_CODEGEN] = {"codegen", TYPE_SWITCH, NULL, "on", true, "fuse chains of operators into one kernel",
                         "Off, each runs by itself, at once."},
    [SETTING_LOG_PLACEMENT] = {"log-placement", TYPE_SWITCH, NULL, "off", true, "print where each operator ran"},
    [SETTING_STATS] = {"stats", TYPE_SWITCH, NULL, "off", true, "print where the job's time went, at its end",
                       "`run` measures any job. libberth times the operators, and prints the statistics when a "
                       "context is released."},
    [SETTING_STATS_TOP] = {"stats-top", TYPE_COUNT, "0", "10", true,
                           "how many kernels or operators the statistics list"},
    [SETTING_STATS_DETAIL] = {"stats-detail", TYPE_SWITCH, NULL, "off", true, "add the break-downs to the statistics",
                              "It implies `stats`."},
    [SETTING_CONTEXTS] = {"contexts", TYPE_COUNT, NULL, "1", true, "how many contexts share each GPU, or the CPU"},
    [SETTING_THREADS] = {"threads", TYPE_COUNT, "all", "all", true, "how many threads compute on the CPU",
                         "Up to 8 of them copy to and from a GPU. `all` is what the affinity mask, the cgroup and "
                         "`OMP_NUM_THREADS` or SLURM allow."},
    [SETTING_TF32] = {"tf32", TYPE_SWITCH, NULL, "off", true, "let f32 products and convolutions round to TF32"},
    [SETTING_VENDOR_LIBRARIES] = {"vendor-libraries", TYPE_SWITCH, "always", "on", true,
                                  "use cuBLAS, cuDNN and OpenBLAS where they are found; always: even if slower"},
    [SETTING_KERNEL_CACHE] = {"kernel-cache", TYPE_COUNT, NULL, "256", true,
                              "the most generated kernels that a context keeps"},
    [SETTING_GRAPHS] = {"graphs", TYPE_SWITCH, NULL, "on", true, "send brief operators to a GPU together, as graphs"},
    [SETTING_PARTITION] = {"partition", TYPE_TEXT, "NAME", "", false, "the SLURM partition, or several with commas"},
    [SETTING_ACCOUNT] = {"account", TYPE_TEXT, "NAME", "", false, "the account that a job is charged to"},
    [SETTING_QOS] = {"qos", TYPE_TEXT, "NAME", "", false, "a job's quality of service"},
    [SETTING_CONSTRAINT] = {"constraint", TYPE_TEXT, "FEATURES", "", false,
                            "the features that a job's nodes must have"},
    [SETTING_TIME] = {"time", TYPE_TEXT, "TIME", "", false,
                      "a job's time limit: 2h, 1d, or as sbatch has it: 90, 1:30:00, 2-12"},
    [SETTING_GPUS] = {"gpus", TYPE_TEXT, "N", "", false,
                      "a job's GPUs on each node; otherwise as many as its launcher names, or one"},
    [SETTING_GPU_TYPE] = {"gpu-type", TYPE_TEXT, "TYPE", "", false, "the type of a job's GPUs, such as A100",
                          .offers = "GPU"},
    [SETTING_GPU_REQUEST] = {"gpu-request", TYPE_CHOICE, "auto|gres|gpus|constraint", "auto", false,
                             "how the cluster wants GPUs to be asked for"},
    [SETTING_CPUS] = {"cpus", TYPE_TEXT, "N", "", false, "the CPUs for each task of a job"},
    [SETTING_MEM] = {"mem", TYPE_TEXT, "SIZE", "", false, "a job's memory on each node"},
    [SETTING_MEM_PER_CPU] = {"mem-per-cpu", TYPE_TEXT, "SIZE", "", false,
                             "a job's memory for each CPU, in place of that for each node"},
    [SETTING_MAIL_USER] = {"mail-user", TYPE_TEXT, "ADDRESS", "", false, "who gets mail about a job"},
    [SETTING_MAIL_TYPE] = {"mail-type", TYPE_TEXT, "EVENTS", "", false,
                           "when that mail is sent, such as BEGIN,END,FAIL or ALL",
                           .offers = "BEGIN|END|FAIL|REQUEUE|TIME_LIMIT|ALL|NONE"},
    [SETTING_OUTPUT] = {"output", TYPE_TEXT, "FILE", "", false, "a job's log; %j is its number and %x its name"},
    [SETTING_ERROR] = {"error", TYPE_TEXT, "FILE", "", false, "a log of its own for a job's errors"},
    [SETTING_MODULE] = {"module", TYPE_TEXT, "NAMES", "", false, "modules that a job loads; may repeat",
                        "In a file or a variable, put spaces between them."},
    [SETTING_SBATCH] = {"sbatch", TYPE_TEXT, "OPTIONS", "", false,
                        "more options for sbatch, such as a plugin's; may repeat",
                        "Those on the command line are added to the others."},
    [SETTING_SUBMIT_TIMEOUT] = {"submit-timeout", TYPE_DURATION, NULL, "30s", false,
                                "how long sbatch may take to queue a job"},
    [SETTING_SLURM_TIMEOUT] = {"slurm-timeout", TYPE_DURATION, NULL, "5s", false,
                               "how long the controller may take to answer a question"},
};

enum setting_id setting_named(const char *name)
{
    int id = 0;
    while (id < SETTING_COUNT && !text_is(name, setting_table[id].name))
        id++;
    return (enum setting_id)id;
}

bool setting_find(struct arena *arena, const char *key, const char *origin, enum setting_id end, enum setting_id *id,
                  struct error *error)
{
    const char *name = text_replace(arena, text_lower(arena, key), "_", "-");
    *id = setting_named(name);
    if (*id < end)
        return true;
    strings names = {0};
    for (size_t i = 0; i < end; i++)
        PUSH(arena, names, setting_table[i].name);
    return fail(error, "%s: unknown key '%s'%s", origin, key,
                text_guess(arena, names, name, "; `man 5 berth-config` lists the keys"));
}

const char *setting_variable(struct arena *arena, enum setting_id id)
{
    char *name = text_format(arena, "BERTH_%s", setting_table[id].name);
    for (char *letter = name; *letter; letter++)
        *letter = (char)(*letter == '-' ? '_' : toupper((unsigned char)*letter));
    return name;
}

static bool is_device_list(struct arena *arena, const char *text)
{
    strings entries = text_split(arena, text, ",");
    EACH (entry, entries) {
        strings ends = text_split(arena, text_trim(arena, *entry), "-");
        long long first, last;
        if (ends.count > 2 || !text_to_integer(ends.items[0], &first) ||
            !text_to_integer(ends.items[ends.count - 1], &last) || first > last)
            return false;
    }
    return true;
}

/* Checks a value, and gives words their one spelling. */
static bool check_value(struct arena *arena, const struct setting *setting, const char **text, struct error *error)
{
    const char *lower = text_lower(arena, *text);
    strings words = text_words(arena, setting->words, "|");
    if (strings_have(words, lower)) {
        *text = lower;
        return true;
    }
    int64_t bytes;
    double seconds;
    long long count;
    switch (setting->type) {
    case TYPE_CHOICE:
        return fail(error, "'%s' is not one of %s%s", *text, strings_join(arena, words, ", "),
                    text_guess(arena, words, lower, ""));
    case TYPE_SWITCH:
        if (!text_matches(lower, "on off true false yes no 1 0"))
            return fail(error, "'%s' is neither on nor off", *text);
        *text = text_matches(lower, "on true yes 1") ? "on" : "off";
        return true;
    case TYPE_SIZE:
        return size_parse(*text, &bytes, error);
    case TYPE_DURATION:
        return duration_parse(*text, &seconds, error);
    case TYPE_COUNT:
        if (text_to_integer(*text, &count) && count > 0 && count <= INT32_MAX)
            return true;
        return setting->words ? fail(error, "'%s' is neither %s nor a whole number above 0", *text, setting->words)
                              : fail(error, "'%s' is not a whole number above 0", *text);
    case TYPE_DEVICES:
        return is_device_list(arena, *text) || fail(error, "'%s' is neither all nor a list such as 0,2-3", *text);
    case TYPE_TEXT:
        break;
    }
    return true;
}

bool settings_set(struct arena *arena, struct settings *settings, enum setting_id id, struct setting_value value,
                  struct error *error)
{
    if (setting_table[id].type != TYPE_TEXT) {
        value.text = text_trim(arena, value.text);
        if (!check_value(arena, &setting_table[id], &value.text, error))
            return fail(error, "%s: %s", value.origin, error->message);
    }
    settings->values[id] = value;
    return true;
}

void settings_default(struct settings *settings)
{
    for (size_t id = 0; id < SETTING_COUNT; id++)
        settings->values[id] = (struct setting_value){setting_table[id].fallback, "default", NULL};
}

bool settings_take_variables(struct arena *arena, environment from, enum setting_id end, struct settings *settings,
                             struct error *error)
{
    for (enum setting_id id = 0; id < end; id++) {
        const char *name = setting_variable(arena, id), *text = environment_get(from, name);
        if (text && *text && !settings_set(arena, settings, id, (struct setting_value){text, "variable", name}, error))
            return false;
    }
    return true;
}

bool setting_is(const struct settings *settings, enum setting_id id, const char *word)
{
    return text_is(settings->values[id].text, word);
}

double setting_seconds(const struct settings *settings, enum setting_id id)
{
    double seconds = 0;
    struct error unused;
    duration_parse(settings->values[id].text, &seconds, &unused);
    return seconds;
}

environment settings_hand_on(struct arena *arena, const struct settings *settings, environment to)
{
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        if (setting_table[id].for_job && settings->values[id].origin)
            to = environment_with(arena, to, setting_variable(arena, id), settings->values[id].text);
    return to;
}
