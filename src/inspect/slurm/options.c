/* The table of sbatch's options, and getopt_long's rules for reading them. */
#include "inspect/slurm/options.h"

const struct sbatch_option sbatch_options[] = {
    {"account", 'A', SBATCH_TEXT, "SBATCH_ACCOUNT"},
    {"acctg-freq", 0, SBATCH_TEXT, "SBATCH_ACCTG_FREQ"},
    {"array", 'a', SBATCH_TEXT, "SBATCH_ARRAY_INX"},
    {"batch", 0, SBATCH_TEXT, "SBATCH_BATCH", 1808},
    {"bb", 0, SBATCH_TEXT, "SBATCH_BURST_BUFFER"},
    {"bbf", 0, SBATCH_TEXT},
    {"begin", 'b', SBATCH_TEXT},
    {"chdir", 'D', SBATCH_TEXT, NULL, 1711},
    {"checkpoint", 0, SBATCH_TEXT, NULL, 0, 2002},
    {"checkpoint-dir", 0, SBATCH_TEXT, NULL, 0, 1905},
    {"cluster", 0, SBATCH_TEXT},
    {"cluster-constraint", 0, SBATCH_TEXT, "SBATCH_CLUSTER_CONSTRAINT", 1711},
    {"clusters", 'M', SBATCH_TEXT, "SBATCH_CLUSTERS"},
    {"comment", 0, SBATCH_TEXT},
    {"consolidate-segments", 0, SBATCH_SWITCH, NULL, 2511},
    {"constraint", 'C', SBATCH_TEXT, "SBATCH_CONSTRAINT"},
    {"container", 0, SBATCH_TEXT, "SBATCH_CONTAINER", 2108},
    {"container-id", 0, SBATCH_TEXT, "SBATCH_CONTAINER_ID", 2302},
    {"context", 0, SBATCH_TEXT, NULL, 2108},
    {"contiguous", 0, SBATCH_SWITCH},
    {"core-spec", 'S', SBATCH_COUNT, "SBATCH_CORE_SPEC"},
    {"cores-per-socket", 0, SBATCH_TEXT},
    {"cpu-freq", 0, SBATCH_TEXT, "SBATCH_CPU_FREQ_REQ"},
    {"cpus-per-gpu", 0, SBATCH_COUNT, "SBATCH_CPUS_PER_GPU", 1905},
    {"cpus-per-task", 'c', SBATCH_COUNT},
    {"deadline", 0, SBATCH_TEXT},
    {"delay-boot", 0, SBATCH_TIME, "SBATCH_DELAY_BOOT"},
    {"dependency", 'd', SBATCH_TEXT},
    {"distribution", 'm', SBATCH_TEXT, "SBATCH_DISTRIBUTION"},
    {"error", 'e', SBATCH_TEXT, "SBATCH_ERROR"},
    {"exclude", 'x', SBATCH_TEXT},
    {"exclusive", 0, SBATCH_OPTIONAL, "SBATCH_EXCLUSIVE"},
    {"export", 0, SBATCH_TEXT, "SBATCH_EXPORT"},
    {"export-file", 0, SBATCH_TEXT},
    {"extra", 0, SBATCH_TEXT, NULL, 2302},
    {"extra-node-info", 'B', SBATCH_TEXT},
    {"get-user-env", 0, SBATCH_OPTIONAL, "SBATCH_GET_USER_ENV"},
    {"gid", 0, SBATCH_TEXT},
    {"gpu-bind", 0, SBATCH_TEXT, "SBATCH_GPU_BIND", 1905},
    {"gpu-freq", 0, SBATCH_TEXT, "SBATCH_GPU_FREQ", 1905},
    {"gpus", 'G', SBATCH_TEXT, "SBATCH_GPUS", 1905},
    {"gpus-per-node", 0, SBATCH_TEXT, "SBATCH_GPUS_PER_NODE", 1905},
    {"gpus-per-socket", 0, SBATCH_TEXT, "SBATCH_GPUS_PER_SOCKET", 1905},
    {"gpus-per-task", 0, SBATCH_TEXT, "SBATCH_GPUS_PER_TASK", 1905},
    {"gres", 0, SBATCH_TEXT, "SBATCH_GRES"},
    {"gres-flags", 0, SBATCH_TEXT, "SBATCH_GRES_FLAGS"},
    {"help", 'h', SBATCH_SWITCH},
    {"hint", 0, SBATCH_TEXT, "SBATCH_HINT"},
    {"hold", 'H', SBATCH_SWITCH},
    {"ignore-pbs", 0, SBATCH_SWITCH, "SBATCH_IGNORE_PBS"},
    {"immediate", 'I', SBATCH_SWITCH, NULL, 0, 1808},
    {"input", 'i', SBATCH_TEXT, "SBATCH_INPUT"},
    {"job-name", 'J', SBATCH_TEXT, "SBATCH_JOB_NAME"},
    {"jobid", 0, SBATCH_TEXT, NULL, 0, 1905},
    {"kill-on-invalid-dep", 0, SBATCH_TEXT},
    {"licenses", 'L', SBATCH_TEXT},
    {"mail-type", 0, SBATCH_TEXT},
    {"mail-user", 0, SBATCH_TEXT},
    {"mcs-label", 0, SBATCH_TEXT},
    {"mem", 0, SBATCH_SIZE, "SBATCH_MEM_PER_NODE"},
    {"mem-bind", 0, SBATCH_TEXT, "SBATCH_MEM_BIND"},
    {"mem-per-cpu", 0, SBATCH_SIZE, "SBATCH_MEM_PER_CPU"},
    {"mem-per-gpu", 0, SBATCH_SIZE, "SBATCH_MEM_PER_GPU", 1905},
    {"mem_bind", 0, SBATCH_TEXT, NULL, 0, 1905},
    {"mincpus", 0, SBATCH_COUNT},
    {"network", 0, SBATCH_TEXT, "SBATCH_NETWORK"},
    {"nice", 0, SBATCH_OPTIONAL},
    {"no-kill", 'k', SBATCH_OPTIONAL, "SBATCH_NO_KILL"},
    {"no-requeue", 0, SBATCH_SWITCH, "SBATCH_NO_REQUEUE"},
    {"nodefile", 'F', SBATCH_TEXT},
    {"nodelist", 'w', SBATCH_TEXT},
    {"nodes", 'N', SBATCH_TEXT},
    {"ntasks", 'n', SBATCH_COUNT},
    {"ntasks-per-core", 0, SBATCH_COUNT},
    {"ntasks-per-gpu", 0, SBATCH_COUNT, NULL, 2011},
    {"ntasks-per-node", 0, SBATCH_COUNT},
    {"ntasks-per-socket", 0, SBATCH_COUNT},
    {"ntasks-per-tres", 0, SBATCH_COUNT, NULL, 2011},
    {"oom-kill-step", 0, SBATCH_OPTIONAL, NULL, 2411},
    {"open-mode", 0, SBATCH_TEXT, "SBATCH_OPEN_MODE"},
    {"output", 'o', SBATCH_TEXT, "SBATCH_OUTPUT"},
    {"overcommit", 'O', SBATCH_SWITCH, "SBATCH_OVERCOMMIT"},
    {"oversubscribe", 's', SBATCH_SWITCH},
    {"parsable", 0, SBATCH_SWITCH},
    {"partition", 'p', SBATCH_TEXT, "SBATCH_PARTITION"},
    {"power", 0, SBATCH_TEXT, "SBATCH_POWER", 0, 2405},
    {"prefer", 0, SBATCH_TEXT, NULL, 2205},
    {"priority", 0, SBATCH_TEXT},
    {"profile", 0, SBATCH_TEXT, "SBATCH_PROFILE"},
    {"propagate", 0, SBATCH_OPTIONAL},
    {"qos", 'q', SBATCH_TEXT, "SBATCH_QOS"},
    {"quiet", 'Q', SBATCH_SWITCH},
    {"reboot", 0, SBATCH_SWITCH},
    {"requeue", 0, SBATCH_SWITCH, "SBATCH_REQUEUE"},
    {"reservation", 0, SBATCH_TEXT, "SBATCH_RESERVATION"},
    {"resv-ports", 0, SBATCH_OPTIONAL, NULL, 2405},
    {"segment", 0, SBATCH_TEXT, NULL, 2405},
    {"share", 0, SBATCH_SWITCH, NULL, 0, 1905},
    {"signal", 0, SBATCH_TEXT, "SBATCH_SIGNAL"},
    {"sockets-per-node", 0, SBATCH_TEXT},
    {"spread-job", 0, SBATCH_SWITCH, "SBATCH_SPREAD_JOB"},
    {"spread-segments", 0, SBATCH_SWITCH, NULL, 2511},
    {"stepmgr", 0, SBATCH_SWITCH, NULL, 2405},
    {"switches", 0, SBATCH_TEXT, "SBATCH_REQ_SWITCH"},
    {"tasks", 0, SBATCH_COUNT, NULL, 0, 1905},
    {"tasks-per-node", 0, SBATCH_COUNT},
    {"test-only", 0, SBATCH_SWITCH},
    {"thread-spec", 0, SBATCH_COUNT, "SBATCH_THREAD_SPEC"},
    {"threads-per-core", 0, SBATCH_TEXT, "SBATCH_THREADS_PER_CORE"},
    {"time", 't', SBATCH_TIME, "SBATCH_TIMELIMIT"},
    {"time-min", 0, SBATCH_TIME},
    {"tmp", 0, SBATCH_SIZE},
    {"tres-bind", 0, SBATCH_TEXT, "SBATCH_TRES_BIND", 2311},
    {"tres-per-task", 0, SBATCH_TEXT, "SBATCH_TRES_PER_TASK", 2302},
    {"uid", 0, SBATCH_TEXT},
    {"usage", 0, SBATCH_SWITCH},
    {"use-min-nodes", 0, SBATCH_SWITCH, "SBATCH_USE_MIN_NODES"},
    {"verbose", 'v', SBATCH_SWITCH},
    {"version", 'V', SBATCH_SWITCH},
    {"wait", 'W', SBATCH_SWITCH, "SBATCH_WAIT"},
    {"wait-all-nodes", 0, SBATCH_TEXT, "SBATCH_WAIT_ALL_NODES"},
    {"wckey", 0, SBATCH_TEXT, "SBATCH_WCKEY"},
    {"workdir", 0, SBATCH_TEXT, NULL, 0, 1905},
    {"wrap", 0, SBATCH_TEXT},
    {NULL},
};

static bool is_in(const struct sbatch_option *option, int release)
{
    return !release || (release >= option->since && (!option->until || release < option->until));
}

static const struct sbatch_option *look_up(const char *name, size_t length, int release, bool *is_ambiguous)
{
    const struct sbatch_option *found = NULL;
    int matches = 0;
    for (const struct sbatch_option *option = sbatch_options; option->name; option++) {
        if (strncmp(option->name, name, length) != 0 || !is_in(option, release))
            continue;
        if (!option->name[length])
            return option;
        found = option;
        matches++;
    }
    *is_ambiguous = matches > 1;
    return matches == 1 ? found : NULL;
}

const struct sbatch_option *sbatch_option_named(const char *name, int release)
{
    bool is_ambiguous;
    return look_up(name, strlen(name), release, &is_ambiguous);
}

const struct sbatch_option *sbatch_option_lettered(char letter)
{
    for (const struct sbatch_option *option = sbatch_options; letter && option->name; option++)
        if (option->letter == letter)
            return option;
    return NULL;
}

/* An option that must have a value takes the next word, whatever that is. */
static void take_next(struct sbatch_argument *argument, strings words)
{
    if (argument->value || argument->option->value <= SBATCH_OPTIONAL)
        return;
    if (argument->first + 1 < words.count)
        argument->value = words.items[argument->first + argument->count++];
    else
        argument->mistake = SBATCH_LACKS_VALUE;
}

static struct sbatch_argument read_long(strings words, size_t at, int release)
{
    const char *name = words.items[at] + 2;
    bool is_ambiguous = false;
    struct sbatch_argument argument = {look_up(name, strcspn(name, "="), release, &is_ambiguous), text_after(name, "="),
                                       SBATCH_FINE, at, 1};
    if (!argument.option) {
        argument.mistake = is_ambiguous ? SBATCH_AMBIGUOUS : SBATCH_UNKNOWN;
        /* It may be a plugin's, with its value in the next word. */
        if (!argument.value && at + 1 < words.count && words.items[at + 1][0] != '-')
            argument.value = words.items[at + argument.count++];
    } else if (argument.value && argument.option->value == SBATCH_SWITCH) {
        argument.mistake = SBATCH_TAKES_NO_VALUE;
    } else {
        take_next(&argument, words);
    }
    return argument;
}

static void read_letters(struct arena *arena, strings words, size_t at, sbatch_arguments *all)
{
    for (const char *letter = words.items[at] + 1; *letter; letter++) {
        struct sbatch_argument argument = {sbatch_option_lettered(*letter), NULL, SBATCH_FINE, at, 1};
        bool is_last = !argument.option || argument.option->value != SBATCH_SWITCH;
        if (!argument.option) {
            argument.mistake = SBATCH_UNKNOWN;
        } else if (is_last) {
            argument.value = text_or(letter + 1, NULL);
            take_next(&argument, words);
        }
        PUSH(arena, *all, argument);
        if (is_last)
            return;
    }
}

sbatch_arguments sbatch_arguments_of(struct arena *arena, strings words, int release)
{
    sbatch_arguments all = {0};
    bool has_ended = false;
    for (size_t at = 0; at < words.count;) {
        const char *word = words.items[at];
        if (!has_ended && text_is(word, "--")) {
            has_ended = true;
            at++;
            continue;
        }
        if (has_ended || word[0] != '-' || !word[1])
            PUSH(arena, all, {NULL, word, SBATCH_STRAY, at, 1});
        else if (word[1] == '-')
            PUSH(arena, all, read_long(words, at, release));
        else
            read_letters(arena, words, at, &all);
        at += all.items[all.count - 1].count;
    }
    return all;
}
