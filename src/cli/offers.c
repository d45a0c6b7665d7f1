/* Reads a line that is being typed against the tables of commands. It starts no child, and never waits. */
#include "cli/offers.h"

#include "compat/table.h"
#include "diagnose/faults.h"
#include "inspect/slurm/options.h"
#include "provision/store/store.h"

struct line {
    struct arena *arena;
    environment variables;
    const struct command *command;
    struct offers offers;
};

static void offer_files(struct line *line)
{
    line->offers.files = true;
}

static void offer_folders(struct line *line)
{
    line->offers.folders = true;
}

static void offer_environments(struct line *line)
{
    place_list places = store_places(line->arena, line->variables);
    EACH (place, places)
        PUSH(line->arena, line->offers.words, {place->name, "environment"});
}

static void offer_findings(struct line *line)
{
    for (size_t i = 0; i < FAULT_COUNT; i++)
        PUSH(line->arena, line->offers.words, {fault_kinds[i].id, fault_kinds[i].meaning});
}

static void offer_gpus(struct line *line)
{
    EACH (row, table_gpu_names) {
        strings names = text_words(line->arena, cell(row, "names"), ",");
        EACH (name, names)
            PUSH(line->arena, line->offers.words, {*name, text_format(line->arena, "sm_%s", cell(row, "sm"))});
    }
}

static const struct kind {
    const char *names;
    void (*offer)(struct line *line);
} kinds[] = {
    {"FILE PATH PROFILE MANIFEST ARCHIVE TARGET", offer_files},
    {"DIR FOLDER", offer_folders},
    {"ENV", offer_environments},
    {"FINDING", offer_findings},
    {"GPU", offer_gpus},
};

static const struct kind *kind_named(const char *name)
{
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (text_matches(name, kinds[i].names))
            return &kinds[i];
    return NULL;
}

static strings parts_of(struct arena *arena, const struct option *option)
{
    return text_words(arena, text_or(option->offers, option->value), "|");
}

strings option_choices(struct arena *arena, const struct option *option)
{
    strings parts = parts_of(arena, option), choices = {0};
    EACH (part, parts)
        if (!kind_named(*part) && (option->offers || text_is(*part, text_lower(arena, *part))))
            PUSH(arena, choices, *part);
    return choices;
}

static void offer_values(struct line *line, const struct option *option)
{
    strings parts = parts_of(line->arena, option), choices = option_choices(line->arena, option);
    EACH (choice, choices)
        PUSH(line->arena, line->offers.words, {*choice, ""});
    EACH (part, parts)
        if (kind_named(*part))
            kind_named(*part)->offer(line);
}

/* sbatch's hundred options would bury berth's, so they appear only where none of those fits. */
static void offer_options(struct line *line, const char *typed)
{
    option_list all = options_of(line->arena, line->command);
    bool fits = false;
    EACH (option, all) {
        const char *flag = text_format(line->arena, "--%s", option->name);
        PUSH(line->arena, line->offers.words, {flag, option->help});
        fits |= text_starts(flag, typed);
    }
    for (const struct sbatch_option *theirs = sbatch_options; theirs->name; theirs++)
        if (line->command == &command_submit && !fits && !theirs->until)
            PUSH(line->arena, line->offers.words, {text_format(line->arena, "--%s", theirs->name), "for sbatch"});
}

/* The option that a word such as --env or -r names. One of sbatch's alone offers nothing; an unknown one is a switch.
 */
static struct option option_in(const struct line *line, const char *word)
{
    option_list all = options_of(line->arena, line->command);
    const struct sbatch_option *theirs = NULL;
    const char *name = word[1] == '-' ? word + 2 : "";
    if (line->command == &command_submit)
        theirs = *name ? sbatch_option_named(name, 0) : word[2] ? NULL : sbatch_option_lettered(word[1]);
    if (theirs && !*name)
        name = theirs->name;
    EACH (option, all)
        if (text_is(option->name, name) || text_is(option_letter(line->command, option->name), word))
            return *option;
    return (struct option){name, theirs && theirs->value > SBATCH_OPTIONAL ? "VALUE" : NULL};
}

static void offer_operand(struct line *line, size_t earlier, const char *typed)
{
    const char *operands = line->command->operands;
    if (operands && (!earlier || text_ends(operands, "...")))
        offer_values(line, &(struct option){.offers = text_replace(line->arena, operands, "...", "")});
    else if (!*typed)
        offer_options(line, typed);
}

static void offer_arguments(struct line *line, strings words, size_t at)
{
    const struct command *command = line->command;
    size_t last = words.count - 1, operands = 0;
    const char *typed = words.items[last];
    for (; at < last; at++) {
        const char *word = words.items[at];
        bool is_option = word[0] == '-' && word[1];
        if (text_is(word, "--") || (!is_option && command->job == JOB_AT_FIRST_OPERAND)) {
            if (!operands && command->job != JOB_NOWHERE)
                line->offers.command = at + is_option;
            else if (command->operands)
                offer_operand(line, operands, "-");
            return;
        }
        struct option option = is_option ? option_in(line, word) : (struct option){.name = ""};
        if (option.value && at + 1 == last && !text_starts(typed, "--")) {
            offer_values(line, &option);
            return;
        }
        const char *next = at + 1 < last ? words.items[at + 1] : "--";
        at += option.value ? !text_starts(next, "--") : switch_takes(command, option.name, next);
        operands += !is_option;
    }
    if (text_starts(typed, "--") && strchr(typed, '=')) {
        size_t length = strcspn(typed, "=");
        struct option option = option_in(line, text_slice(line->arena, typed, length));
        line->offers.kept = text_slice(line->arena, typed, length + 1);
        offer_values(line, &option);
    } else if (*typed == '-') {
        offer_options(line, typed);
    } else if (command->job == JOB_AT_FIRST_OPERAND) {
        line->offers.command = last;
    } else {
        offer_operand(line, operands, typed);
    }
}

static void offer_members(struct line *line, const char *typed)
{
    if (*typed == '-') {
        offer_options(line, typed);
        return;
    }
    for (const struct command *const *member = line->command->members; *member; member++)
        PUSH(line->arena, line->offers.words, {member_name(*member), (*member)->question});
}

struct offers offers_for_line(struct arena *arena, environment variables, strings words)
{
    struct line line = {arena, variables, &command_berth, {.kept = ""}};
    size_t at = 0;
    for (; line.command && line.command->members && at + 1 < words.count; at++)
        if (!text_matches(words.items[at], "help --help -h --json"))
            line.command = member_named(line.command, words.items[at]);
    if (line.command && line.command->members)
        offer_members(&line, words.items[at]);
    else if (line.command)
        offer_arguments(&line, words, at);
    return line.offers;
}
