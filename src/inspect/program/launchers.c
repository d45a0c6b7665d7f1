/* Reads the number of cards from a launcher's command line. */
#include "inspect/program/launchers.h"

#include "base/path.h"
#include "inspect/python/python.h"

#define ALL_CARDS (-1)
#define MOST_NAMED 100000

static const struct launcher {
    const char *names;
    const char *flags;
    const char *variable;
    int otherwise;
} launchers[] = {
    {"torchrun torch.distributed.run torch.distributed.launch", "--nproc[-_]per[-_]node --nproc", "PET_NPROC_PER_NODE"},
    {"accelerate accelerate-launch accelerate.commands.launch", "--num[-_]processes", NULL, ALL_CARDS},
    {"deepspeed deepspeed.launcher.runner", "--num[-_]gpus --num[-_]accelerators", NULL, ALL_CARDS},
    {"mpirun mpiexec mpirun.* mpiexec.* horovodrun", "-n -np --np --num-proc", NULL, ALL_CARDS},
};

/* What follows the job's script is the script's own. */
static const char *value_of_flag(struct arena *arena, strings arguments, const char *flags)
{
    for (size_t i = 0; i < arguments.count && !(i && text_ends(arguments.items[i], ".py")); i++) {
        const char *word = arguments.items[i], *value = text_after(word, "=");
        if (text_matches(text_slice(arena, word, strcspn(word, "=")), flags))
            return value || i + 1 == arguments.count ? value : arguments.items[i + 1];
    }
    return NULL;
}

static int count_in(const char *value, int otherwise)
{
    long long count;
    if (!value)
        return otherwise;
    return text_to_integer(value, &count) && count > 0 && count < MOST_NAMED ? (int)count : ALL_CARDS;
}

static int cards_named(struct arena *arena, const struct launcher *launcher, strings arguments, environment variables)
{
    const char *value = value_of_flag(arena, arguments, launcher->flags);
    value = value || !launcher->variable ? value : environment_get(variables, launcher->variable);
    return count_in(value, launcher->otherwise);
}

/* Its sizes are those of the whole service, of which this process may be one node's part, or one replica. */
static int vllm_cards(struct arena *arena, strings arguments)
{
    const char *tensor = value_of_flag(arena, arguments, "--tensor[-_]parallel[-_]size -tp"),
               *pipeline = value_of_flag(arena, arguments, "--pipeline[-_]parallel[-_]size -pp"),
               *replicas = value_of_flag(arena, arguments, "--data[-_]parallel[-_]size -dp"),
               *local = value_of_flag(arena, arguments, "--data[-_]parallel[-_]size[-_]local -dpl");
    int nodes = count_in(value_of_flag(arena, arguments, "--nnodes -n"), 1);
    if (nodes == 1 && value_of_flag(arena, arguments, "--data[-_]parallel[-_]rank -dpn"))
        replicas = NULL;
    else if (nodes == 1 && local)
        replicas = text_is(local, "0") ? NULL : local;
    if (!tensor && !pipeline && !replicas)
        return 0;
    int factors[] = {count_in(tensor, 1), count_in(pipeline, 1), count_in(replicas, 1)};
    long long cards = 1;
    for (size_t i = 0; i < COUNT(factors); i++) {
        if (factors[i] == ALL_CARDS || nodes == ALL_CARDS)
            return ALL_CARDS;
        cards *= factors[i];
    }
    cards = (cards + nodes - 1) / nodes;
    return cards < MOST_NAMED ? (int)cards : ALL_CARDS;
}

int launcher_gpus(struct arena *arena, strings words, environment variables)
{
    const char *name = words.items[0];
    strings arguments = strings_from(words, 1);
    if (text_starts(path_name(name), "python")) {
        struct python_flags flags = python_flags_of(words);
        name = text_or(flags.module, text_or(flags.script, ""));
        arguments = flags.arguments;
    }
    if (text_matches(path_name(name), "vllm vllm.entrypoints.*"))
        return vllm_cards(arena, arguments);
    for (size_t i = 0; i < COUNT(launchers); i++)
        if (text_matches(path_name(name), launchers[i].names))
            return cards_named(arena, &launchers[i], arguments, variables);
    return 0;
}
