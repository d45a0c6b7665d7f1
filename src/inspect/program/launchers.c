/* Reads the number of cards from a launcher's command line. */
#include "inspect/program/launchers.h"

#include "base/path.h"
#include "inspect/python/python.h"

#define ALL_CARDS (-1)
#define MOST_NAMED 100000

static const struct launcher {
    const char *names;
    const char *flags; /* commas part those whose numbers multiply */
    const char *variable;
    int otherwise;
} launchers[] = {
    {"torchrun torch.distributed.run torch.distributed.launch", "--nproc[-_]per[-_]node --nproc", "PET_NPROC_PER_NODE"},
    {"accelerate accelerate-launch accelerate.commands.launch", "--num[-_]processes", NULL, ALL_CARDS},
    {"deepspeed deepspeed.launcher.runner", "--num[-_]gpus --num[-_]accelerators", NULL, ALL_CARDS},
    {"mpirun mpiexec mpirun.* mpiexec.* horovodrun", "-n -np --np --num-proc", NULL, ALL_CARDS},
    {"vllm vllm.entrypoints.*",
     "--tensor[-_]parallel[-_]size -tp,--pipeline[-_]parallel[-_]size -pp,--data[-_]parallel[-_]size -dp"},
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

static int cards_named(struct arena *arena, const struct launcher *launcher, strings arguments, environment variables)
{
    strings factors = text_words(arena, launcher->flags, ",");
    long long cards = 0, count;
    EACH (flags, factors) {
        const char *value = value_of_flag(arena, arguments, *flags);
        value = value || !launcher->variable ? value : environment_get(variables, launcher->variable);
        if (!value)
            continue;
        if (!text_to_integer(value, &count) || count <= 0 || count >= MOST_NAMED)
            return ALL_CARDS;
        cards = cards ? cards * count : count;
    }
    return !cards ? launcher->otherwise : cards < MOST_NAMED ? (int)cards : ALL_CARDS;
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
    for (size_t i = 0; i < COUNT(launchers); i++)
        if (text_matches(path_name(name), launchers[i].names))
            return cards_named(arena, &launchers[i], arguments, variables);
    return 0;
}
