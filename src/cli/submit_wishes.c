/* Gathers a job's options from the files, the variables and the flags, and puts their values as sbatch wants them. */
#include "base/quote.h"
#include "base/units.h"
#include "cli/submit_order.h"
#include "inspect/program/shell_words.h"
#include "inspect/slurm/options.h"

#define MOST_NODES 100000
#define MEGABYTE ((int64_t)1 << 20)
#define MEMORY_OPTIONS "mem mem-per-cpu mem-per-gpu"

/* In the order of the script. berth's --gpus is not sbatch's, which counts for the whole job. */
static const char *const names[] = {"job-name",    "partition", "account",  "qos",           "constraint",
                                    "time",        "nodes",     "ntasks",   "cpus-per-task", "mem",
                                    "mem-per-cpu", "own-gpus",  "gpu-type", "array",         "dependency",
                                    "chdir",       "output",    "error",    "mail-user",     "mail-type"};

const struct job_wish *wish_among(job_wishes wishes, const char *patterns)
{
    const struct job_wish *strongest = NULL;
    EACH (wish, wishes)
        if (text_matches(wish->name, patterns) && (!strongest || wish->weight >= strongest->weight))
            strongest = wish;
    return strongest;
}

const char *wish_value(job_wishes wishes, const char *name)
{
    const struct job_wish *wish = wish_among(wishes, name);
    return wish ? wish->value : NULL;
}

void wish_put(struct arena *arena, job_wishes *wishes, struct job_wish wish)
{
    EACH (other, *wishes) {
        if (text_is(other->name, wish.name)) {
            *other = wish.weight >= other->weight ? wish : *other;
            return;
        }
    }
    PUSH(arena, *wishes, wish);
}

static void drop_if(job_wishes *wishes, const char *patterns, bool only_empty)
{
    size_t kept = 0;
    EACH (wish, *wishes)
        if (!text_matches(wish->name, patterns) || (only_empty && !text_is(wish->value, "")))
            wishes->items[kept++] = *wish;
    wishes->count = kept;
}

void wishes_drop(job_wishes *wishes, const char *patterns)
{
    drop_if(wishes, patterns, false);
}

static struct job_wish wish_of_setting(struct arena *arena, const char *name, const struct setting_value *value,
                                       enum setting_id id)
{
    static const char *const sources[] = {
        [WEIGHT_SITE] = "site", [WEIGHT_USER] = "user", [WEIGHT_VARIABLE] = "variable", [WEIGHT_FLAG] = "flag"};
    struct job_wish wish = {name, value->text, WEIGHT_DEFAULT, value->origin};
    for (size_t i = 0; i < COUNT(sources); i++)
        wish.weight = sources[i] && text_is(value->source, sources[i]) ? (enum weight)i : wish.weight;
    if (wish.weight == WEIGHT_SITE || wish.weight == WEIGHT_USER)
        wish.origin = text_format(arena, "%s: %s", value->origin, setting_table[id].name);
    return wish;
}

/* An option that berth does not know may be a plugin's, so it is left to the check and to sbatch. */
static bool take_words(struct arena *arena, strings words, struct job_wish from, job_wishes *wishes,
                       struct error *error)
{
    sbatch_arguments arguments = sbatch_arguments_of(arena, words, 0);
    EACH (argument, arguments) {
        const char *word = words.items[argument->first];
        struct job_wish wish = {NULL, argument->value, from.weight, from.origin};
        if (argument->mistake == SBATCH_FINE) {
            wish.name = argument->option->name;
        } else if (argument->mistake == SBATCH_UNKNOWN && text_starts(word, "--")) {
            wish.name = text_slice(arena, word + 2, strcspn(word + 2, "="));
            wish.value = text_after(word, "=");
        }
        if (!text_or(wish.name, NULL) || text_is(wish.name, "own-gpus") ||
            quote_directive(arena, wish.name) != wish.name)
            return fail(error, "%s: '%s' is not an option of sbatch's; write --name or --name=value", from.origin,
                        word);
        if (text_matches(wish.name, "wrap wait test-only help usage version"))
            return fail(error,
                        "%s: sbatch's --%s cannot be passed on; `berth submit --help` has what berth does instead",
                        from.origin, wish.name);
        wish_put(arena, wishes, wish);
    }
    return true;
}

static bool take_passed(const struct invocation *invocation, job_wishes *wishes, struct error *error)
{
    struct arena *arena = invocation->arena;
    EACH (option, invocation->options) {
        bool is_list = text_is(option->name, "sbatch");
        if (!is_list && !text_is(option->name, PASSED_OPTION))
            continue;
        struct job_wish from = {.weight = WEIGHT_FLAG};
        from.origin = is_list ? "--sbatch" : text_slice(arena, option->value, strcspn(option->value, "="));
        strings words =
            is_list ? shell_split(arena, option->value, invocation->variables) : WORDS(arena, option->value);
        if (!take_words(arena, words, from, wishes, error))
            return false;
    }
    return true;
}

/* --sbatch adds to the setting, which the flag has by now replaced. */
static bool take_defaults(const struct invocation *invocation, job_wishes *wishes, struct error *error)
{
    struct arena *arena = invocation->arena;
    struct settings settings;
    if (!settings_load(arena, invocation->variables, &settings, error))
        return false;
    struct job_wish from = wish_of_setting(arena, NULL, &settings.values[SETTING_SBATCH], SETTING_SBATCH);
    for (const struct sbatch_option *option = sbatch_options; option->name; option++) {
        const char *value = text_starts(option->variable, "SBATCH_") && option->value > SBATCH_OPTIONAL
                                ? environment_get(invocation->variables, option->variable)
                                : NULL;
        if (text_or(value, NULL))
            wish_put(arena, wishes, (struct job_wish){option->name, value, WEIGHT_SBATCH_VARIABLE, option->variable});
    }
    return take_words(arena, shell_split(arena, from.value, invocation->variables), from, wishes, error);
}

static bool is_count(const char *text)
{
    long long count;
    return text_to_integer(text, &count) && count > 0 && count <= INT32_MAX;
}

/* A bare number is minutes or megabytes, as it is for sbatch. */
static bool respell(struct arena *arena, const char *home, struct job_wish *wish, struct error *error)
{
    /* No shell expands the ~ of --output=~/log or of a settings file, and SLURM would take it for a folder's name. */
    if (home && text_matches(wish->name, "output error input chdir") && text_matches(wish->value, "~ ~/*"))
        wish->value = text_format(arena, "%s%s", home, wish->value + 1);
    const char *value = wish->value;
    int64_t amount;
    double seconds;
    if (!text_is_printable(value))
        return fail(error, "%s: a batch script's directive cannot hold a line end, a control code or broken UTF-8",
                    wish->origin);
    if (text_is(wish->name, "time") && !slurm_minutes(value, &amount)) {
        if (!text_matches(value, "*[A-Za-z]*") || !duration_parse(value, &seconds, error))
            return fail(error, "%s: '%s' is not a time such as 90m, 2h, 1:30:00 or 2-12", wish->origin, value);
        wish->value = slurm_minutes_text(arena, ((int64_t)seconds + 59) / 60 + (seconds < 1));
    } else if (text_matches(wish->name, MEMORY_OPTIONS) && !slurm_megabytes(value, &amount)) {
        if (!size_parse(value, &amount, error))
            return fail(error, "%s: %s", wish->origin, error->message);
        wish->value = slurm_megabytes_text(arena, amount / MEGABYTE + (amount % MEGABYTE != 0));
    } else if (text_matches(wish->name, "ntasks cpus-per-task") && !is_count(value)) {
        return fail(error, "%s: '%s' is not a whole number above 0", wish->origin, value);
    } else if (text_is(wish->name, "dependency") && text_matches(value, "[0-9]*")) {
        wish->value = text_format(arena, "afterok:%s", text_replace(arena, value, ",", ":"));
    }
    return true;
}

/* sbatch takes only one of them. */
static bool keep_strongest(struct arena *arena, job_wishes *wishes, const char *rivals, struct error *error)
{
    const struct job_wish *found = wish_among(*wishes, rivals);
    if (!found)
        return true;
    struct job_wish strongest = *found;
    strings others = text_words(arena, rivals, " ");
    EACH (name, others) {
        const struct job_wish *other = text_is(*name, strongest.name) ? NULL : wish_among(*wishes, *name);
        if (other && other->weight == strongest.weight)
            return fail(error, "%s and %s cannot both be given", other->origin, strongest.origin);
        if (other)
            wishes_drop(wishes, *name);
    }
    return true;
}

bool wishes_read(const struct invocation *invocation, bool flags_only, job_wishes *wishes, struct error *error)
{
    struct arena *arena = invocation->arena;
    *wishes = (job_wishes){0};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *own = text_is(names[i], "own-gpus") ? "gpus" : submit_own_name(names[i]);
        const char *given = option_value(invocation, own);
        enum setting_id id = setting_named(own);
        struct job_wish wish = {names[i], "", WEIGHT_DEFAULT}; /* holds its place */
        if (given)
            wish = (struct job_wish){names[i], given, WEIGHT_FLAG, text_format(arena, "--%s", own)};
        else if (id != SETTING_COUNT && !flags_only)
            wish = wish_of_setting(arena, names[i], &invocation->settings.values[id], id);
        PUSH(arena, *wishes, wish);
    }
    if ((!flags_only && !take_defaults(invocation, wishes, error)) || !take_passed(invocation, wishes, error))
        return false;
    drop_if(wishes, "*", true);
    EACH (wish, *wishes)
        if (wish->value && !respell(arena, environment_get(invocation->variables, "HOME"), wish, error))
            return false;
    return keep_strongest(arena, wishes, MEMORY_OPTIONS, error) &&
           keep_strongest(arena, wishes, "cpus-per-task cpus-per-gpu", error);
}

/* "2", or a range such as "2-4". */
bool wishes_nodes(struct arena *arena, job_wishes wishes, struct spread *spread, struct error *error)
{
    const struct job_wish *wish = wish_among(wishes, "nodes");
    strings ends = text_split(arena, wish ? wish->value : "1", "-");
    long long least, most;
    if (wish && (ends.count > 2 || !text_to_integer(ends.items[0], &least) ||
                 !text_to_integer(ends.items[ends.count - 1], &most) || least < 1 || most < least || most > MOST_NODES))
        return fail(error, "%s: '%s' is not a number of nodes such as 2 or 2-4", wish->origin, wish->value);
    spread->least_nodes = wish ? (int)least : 1;
    spread->most_nodes = wish ? (int)most : 1;
    return true;
}
