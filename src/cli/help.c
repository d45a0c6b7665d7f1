/* The help as text, in sections, and no wider than the terminal. */
#include "cli/help.h"

#include <sys/ioctl.h>

#define WIDEST 120
#define NARROWEST 60
#define FLAG_COLUMN 26

static bool is_in_a_section(struct arena *arena, const struct section *sections, const char *name)
{
    for (; sections->heading; sections++)
        if (strings_have(text_words(arena, sections->names, " "), name))
            return true;
    return false;
}

static help_sections plain_sections(struct arena *arena, const struct command *command, option_list all)
{
    struct help_section own = {"options"}, settings = {"settings (`berth config` shows them all)"};
    EACH (option, all) {
        struct help_section *section = option_setting(command, option->name) == SETTING_COUNT ? &own : &settings;
        PUSH(arena, section->options, *option);
    }
    help_sections sections = {0};
    PUSH(arena, sections, own);
    if (settings.options.count)
        PUSH(arena, sections, settings);
    return sections;
}

help_sections help_sections_of(struct arena *arena, const struct command *command)
{
    option_list all = options_of(arena, command);
    if (!command->sections)
        return plain_sections(arena, command, all);
    help_sections sections = {0};
    for (const struct section *section = command->sections; section->heading; section++) {
        struct help_section filled = {section->heading, .is_brief = section->is_brief};
        strings names = text_words(arena, section->names, " ");
        EACH (name, names)
            EACH (option, all)
                if (text_is(option->name, *name))
                    PUSH(arena, filled.options, *option);
        EACH (option, all)
            if (!section->names && !is_in_a_section(arena, command->sections, option->name))
                PUSH(arena, filled.options, *option);
        PUSH(arena, sections, filled);
    }
    return sections;
}

const char *help_usage(struct arena *arena, const struct command *command)
{
    return text_format(arena, "berth %s%s%s", command->name, *command->name ? " " : "",
                       command->members ? "COMMAND [options]" : command->usage);
}

static size_t page_width(const struct output *output)
{
    struct winsize size;
    if (ioctl(fileno(output->stream), TIOCGWINSZ, &size) != 0 || !size.ws_col || size.ws_col > WIDEST)
        return WIDEST;
    return size.ws_col < NARROWEST ? NARROWEST : size.ws_col;
}

/* Prints `lead`, and the words of `text` in a column that starts at `indent`. */
static void say_wrapped(struct output *output, const char *lead, size_t indent, const char *text)
{
    size_t width = page_width(output), column = strlen(lead);
    strings words = text_words(output->arena, text, " \n");
    say(output, "%s", lead);
    EACH (word, words) {
        bool is_first = word == words.items;
        if (is_first ? column && column >= indent : column + 1 + strlen(*word) > width) {
            say(output, "\n");
            column = 0;
        }
        size_t gap = is_first || !column ? indent - column : 1;
        say(output, "%*s%s", (int)gap, "", *word);
        column += gap + strlen(*word);
    }
    say(output, "\n");
}

static void say_heading(struct output *output, const char *heading)
{
    say(output, "\n");
    say_in(output, STYLE_BOLD, "%s:", heading);
    say(output, "\n");
}

static void say_section(struct output *output, const struct help_section *section)
{
    struct arena *arena = output->arena;
    strings flags = {0};
    say_heading(output, section->heading);
    EACH (option, section->options) {
        const char *flag =
            text_format(arena, "  --%s%s%s", option->name, option->value ? " " : "", text_or(option->value, ""));
        if (section->is_brief)
            PUSH(arena, flags, text_format(arena, "--%s", option->name));
        else
            say_wrapped(output, flag, FLAG_COLUMN, option->help);
    }
    if (section->is_brief)
        say_wrapped(output, "", 2, strings_join(arena, flags, " "));
}

static void say_members(struct output *output, const struct command *group)
{
    size_t longest = 0;
    for (const struct command *const *member = group->members; *member; member++)
        longest = strlen(member_name(*member)) > longest ? strlen(member_name(*member)) : longest;
    say_heading(output, "commands");
    for (const struct command *const *member = group->members; *member; member++)
        say_wrapped(output, text_format(output->arena, "  %s", member_name(*member)), longest + 4, (*member)->question);
}

void help_print(const struct command *command, struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct output *output = invocation->output;
    if (output->json) {
        document_print(output, help_document(arena, command), false);
        return;
    }
    say(output, "usage: %s\n\n", help_usage(arena, command));
    if (page_width(output) < WIDEST)
        say_wrapped(output, "", 0, command->description);
    else
        say(output, "%s\n", command->description);
    if (command->members) {
        say_members(output, command);
    } else {
        help_sections sections = help_sections_of(arena, command);
        EACH (section, sections)
            say_section(output, section);
    }
    say_heading(output, "examples");
    say(output, "%s", command->examples);
}
