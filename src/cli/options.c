/* The command line. A flag is never abbreviated: that would break scripts whenever one is added. */
#include "cli/command.h"

#define PATH_VALUES "FILE DIR FOLDER *PATH* PROFILE MANIFEST ARCHIVE TARGET ENV*"

static const char *placeholder(const struct setting *setting)
{
    switch (setting->type) {
    case TYPE_CHOICE:
    case TYPE_TEXT:
        return setting->words;
    case TYPE_SWITCH:
        return NULL;
    case TYPE_SIZE:
        return "SIZE";
    case TYPE_DURATION:
        return "TIME";
    case TYPE_COUNT:
        return "N";
    case TYPE_DEVICES:
        return "LIST";
    }
    return NULL;
}

static const char *offers(struct arena *arena, const struct setting *setting)
{
    if (setting->type == TYPE_SWITCH)
        return text_format(arena, "on|off|%s", text_or(setting->words, ""));
    return setting->type == TYPE_TEXT ? setting->offers : setting->words;
}

option_list options_of(struct arena *arena, const struct command *command)
{
    option_list all = {0};
    for (const struct option *option = command->options; option && option->name; option++)
        PUSH(arena, all, *option);
    PUSH(arena, all, {"json", NULL, "print one JSON document"});
    PUSH(arena, all, {"help", NULL, "show this help"});
    for (int i = 0; i < SETTING_COUNT; i++) {
        int id = (SETTING_FIRST_OF_SUBMIT + i) % SETTING_COUNT; /* submit's own before those that it hands on */
        if (command->settings & SETTING_BIT(id))
            PUSH(arena, all,
                 {setting_table[id].name, placeholder(&setting_table[id]), setting_table[id].help,
                  offers(arena, &setting_table[id])});
    }
    return all;
}

const struct option *option_named(struct arena *arena, const struct command *command, const char *name)
{
    option_list all = options_of(arena, command);
    EACH (option, all)
        if (text_is(option->name, name))
            return option;
    return NULL;
}

/* A command may have an option of its own by the name of another's setting. */
enum setting_id option_setting(const struct command *command, const char *name)
{
    return command->settings & SETTING_BIT(setting_named(name)) ? setting_named(name) : SETTING_COUNT;
}

bool switch_takes(const struct command *command, const char *name, const char *next)
{
    enum setting_id id = option_setting(command, name);
    return id != SETTING_COUNT && setting_table[id].type == TYPE_SWITCH &&
           (text_matches(next, "on off") || text_is(next, setting_table[id].words));
}

/* The few letters that people know from other programs. A command with a parser of its own has its own letters. */
const char *option_letter(const struct command *command, const char *name)
{
    static const char *const letters[][2] = {{"-h", "help"}, {"-r", "requirement"}, {"-c", "constraint"}};
    for (size_t i = 0; i < COUNT(letters); i++)
        if (text_is(name, letters[i][1]) && (!command->parse || text_is(name, "help")))
            return letters[i][0];
    return NULL;
}

static const char *long_form(struct arena *arena, const struct command *command, option_list all, const char *word)
{
    EACH (known, all)
        if (text_is(option_letter(command, known->name), word))
            return text_format(arena, "--%s", known->name);
    return word;
}

const struct command *member_named(const struct command *group, const char *name)
{
    for (const struct command *const *member = group->members; *member; member++)
        if (text_is(name, member_name(*member)))
            return *member;
    return NULL;
}

/* "--mem" and "-g" are few edits from any short name, and are the start of the one that was meant. */
static const char *meant(strings names, const char *name)
{
    EACH (known, names)
        if (*name && strlen(name) <= 3 && text_starts(*known, name))
            return *known;
    return strings_meant(names, name);
}

/* No shell expands the ~ of --prefix=~/work, and a folder of that name is easy to make and dangerous to remove. */
static const char *with_home(const struct invocation *invocation, const char *path)
{
    const char *home = environment_get(invocation->variables, "HOME");
    return text_starts(home, "/") ? text_format(invocation->arena, "%s%s", home, path + 1) : path;
}

/* Takes the option at words[*at], and its value. */
static bool take_option(const struct command *command, strings words, size_t *at, struct invocation *invocation,
                        struct error *error)
{
    struct arena *arena = invocation->arena;
    option_list all = options_of(arena, command);
    const char *word = long_form(arena, command, all, words.items[*at]), *start = word + strspn(word, "-");
    const char *name = text_slice(arena, start, strcspn(start, "=")), *value = text_after(start, "=");
    const struct option *option = NULL;
    strings names = {0};
    EACH (known, all) {
        PUSH(arena, names, known->name);
        option = start == word + 2 && text_is(known->name, name) ? known : option;
    }
    if (!option) {
        const char *guess = meant(names, name);
        return fail(error, "unknown option '%.*s%s'; %s", (int)(start - word), word, name,
                    guess ? text_format(arena, "did you mean '--%s'?", guess)
                          : text_format(arena, "`berth %s --help` lists the options", command->name));
    }

    enum setting_id id = option_setting(command, name);
    bool has_next = *at + 1 < words.count && !text_starts(words.items[*at + 1], "--");
    if (!value && has_next && (option->value || switch_takes(command, name, words.items[*at + 1])))
        value = words.items[++*at];
    if (option->value && !value)
        return fail(error, "--%s needs a value: --%s %s", name, name, option->value);
    if (text_starts(value, "~/") && (text_matches(option->value, PATH_VALUES) || text_is(name, "env")))
        value = with_home(invocation, value);
    if (id != SETTING_COUNT && setting_table[id].type == TYPE_TEXT)
        PUSH(arena, invocation->options, {option->name, value});
    if (id != SETTING_COUNT)
        return settings_set(arena, &invocation->settings, id,
                            (struct setting_value){value ? value : "on", "flag", text_format(arena, "--%s", name)},
                            error);
    if (!option->value && value)
        return fail(error, "--%s takes no value", name);
    PUSH(arena, invocation->options, {option->name, value ? value : ""});
    return true;
}

bool options_parse(const struct command *command, strings words, struct invocation *invocation, struct error *error)
{
    struct error later;
    bool sound = true;
    for (size_t at = 0; at < words.count; at++) {
        const char *word = words.items[at];
        bool is_option = word[0] == '-' && word[1];
        if (text_is(word, "--") || (!is_option && command->job == JOB_AT_FIRST_OPERAND)) {
            invocation->operands_are_command = command->job != JOB_NOWHERE;
            if (invocation->operands_are_command && invocation->operands.count && sound)
                sound = fail(error, "give either '%s' or a command after --, not both", invocation->operands.items[0]);
            strings_append(invocation->arena, &invocation->operands, strings_from(words, at + is_option));
            break;
        }
        if (is_option)
            sound &= take_option(command, words, &at, invocation, sound ? error : &later);
        else
            PUSH(invocation->arena, invocation->operands, word);
    }
    bool unlimited = command->most_operands == ANY_NUMBER || invocation->operands_are_command;
    if (sound && !unlimited && invocation->operands.count > (size_t)command->most_operands)
        return fail(error, "unexpected argument '%s'%s", invocation->operands.items[command->most_operands],
                    command->job != JOB_NOWHERE
                        ? "; put -- before a whole command"
                        : text_format(invocation->arena, "; `berth %s --help` says what it takes", command->name));
    return sound;
}

strings option_values(const struct invocation *invocation, const char *name)
{
    strings values = {0};
    EACH (option, invocation->options)
        if (text_is(option->name, name))
            PUSH(invocation->arena, values, option->value);
    return values;
}

const char *option_value(const struct invocation *invocation, const char *name)
{
    const char *value = NULL;
    EACH (option, invocation->options)
        value = text_is(option->name, name) ? option->value : value;
    return value;
}

bool option_is_among(const struct invocation *invocation, const char *name, const char *choices, struct error *error)
{
    struct arena *arena = invocation->arena;
    const char *value = option_value(invocation, name);
    strings known = text_words(arena, choices, " ");
    return !value || strings_have(known, value) ||
           fail(error, "--%s: '%s' is not one of %s%s", name, value, strings_join(arena, known, ", "),
                text_guess(arena, known, value, ""));
}
