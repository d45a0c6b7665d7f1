/* Finds the command, and sees that its output arrived. */
#include "base/quote.h"
#include "base/signals.h"
#include "cli/entry.h"
#include "cli/help.h"

#include <fcntl.h>
#include <unistd.h>

const struct command command_berth = {
    .name = "",
    .question = "get a GPU job running on any Linux machine",
    .description = "berth gets a GPU job running on any Linux machine.",
    .examples = "  berth doctor                      # what is wrong with this machine?\n"
                "  berth run -- python train.py      # mend it, take a free GPU, and run\n"
                "  berth run --help                  # more about one command\n",
    .options = (const struct option[]){{"version", NULL, "print the release"}, {NULL}},
    .members = (const struct command *const[]){&command_run, &command_doctor, &command_explain, &command_verify,
                                               &command_status, &command_machine, &command_env, &command_driver,
                                               &command_submit, &command_config, &command_completion, NULL},
};

static int run_command(const struct command *command, strings words, struct invocation *invocation);

static int run_member(const struct command *group, strings words, struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    strings names = {0}, rest = {0};
    const char *name = NULL;
    EACH (word, words) {
        if (name || text_matches(*word, "help --help -h --json"))
            PUSH(arena, rest, !name && text_is(*word, "help") ? "--help" : *word);
        else
            name = *word;
    }
    for (const struct command *const *member = group->members; *member; member++) {
        if (text_is(member_name(*member), name))
            return run_command(*member, rest, invocation);
        PUSH(arena, names, member_name(*member));
    }
    if (!name && (strings_have(rest, "--help") || strings_have(rest, "-h"))) {
        help_print(group, invocation);
        return EXIT_FINE;
    }
    if (!name || *name == '-')
        return refuse(invocation->output, EXIT_USAGE, "`berth %s` must be followed by one of: %s", group->name,
                      strings_join(arena, names, ", "));
    const char *meant = strings_meant(names, name);
    return refuse(invocation->output, EXIT_USAGE, "unknown command '%s %s'; %s", group->name, name,
                  meant ? text_format(arena, "did you mean '%s %s'?", group->name, meant)
                        : text_format(arena, "`berth %s` has %s", group->name, strings_join(arena, names, ", ")));
}

static int run_command(const struct command *command, strings words, struct invocation *invocation)
{
    if (command->members)
        return run_member(command, words, invocation);
    struct error settings_error, error;
    /* A mistake in a file of settings must not break every new shell, and the Tab key. */
    bool settings_sound =
        settings_load(invocation->arena, invocation->variables, &invocation->settings, &settings_error) ||
        command == &command_completion;
    bool sound = (command->parse ? command->parse : options_parse)(command, words, invocation, &error);
    invocation->output->json = option_value(invocation, "json");
    if (invocation->output->ascii && !invocation->output->json)
        quote_keep_to_ascii();
    if (option_value(invocation, "help")) {
        help_print(command, invocation);
        return EXIT_FINE;
    }
    if (!sound || !settings_sound)
        return refuse(invocation->output, EXIT_USAGE, "%s", sound ? settings_error.message : error.message);
    return command->run(invocation);
}

static int dispatch(strings words, struct invocation *invocation)
{
    struct arena *arena = invocation->arena;
    struct output *output = invocation->output;
    output->json = strings_have(words, "--json");
    /* `help` and --json may stand before the command's name. */
    size_t first = 0;
    while (first < words.count && text_matches(words.items[first], "help --json"))
        first++;
    if (first && first < words.count && !text_matches(words.items[first], "--help -h")) {
        const char *name = words.items[first];
        for (size_t i = first; i > 0; i--)
            words.items[i] = text_is(words.items[i - 1], "help") ? "--help" : "--json";
        words.items[0] = name;
    }
    if (!words.count || text_matches(words.items[0], "help --help -h") ||
        (first && words.count > 1 && text_is(words.items[0], "--json"))) {
        output->stream = words.count ? stdout : stderr;
        help_print(&command_berth, invocation);
        return words.count ? EXIT_FINE : EXIT_USAGE;
    }
    if (text_matches(words.items[0], "--version version")) {
        json_t *document = document_new(true);
        json_object_set_new(document, "version", json_text(BERTH_VERSION));
        if (!output->json)
            say(output, "berth " BERTH_VERSION "\n");
        return document_finish(output, document);
    }
    strings names = text_words(arena, "--help --version", " ");
    for (const struct command *const *command = command_berth.members; *command; command++) {
        if (text_is((*command)->name, words.items[0]))
            return run_command(*command, strings_from(words, 1), invocation);
        PUSH(arena, names, (*command)->name);
    }
    return refuse(output, EXIT_USAGE, "unknown command '%s'%s", words.items[0],
                  text_guess(arena, names, words.items[0], "; `berth --help` lists the commands"));
}

/* With a standard stream closed, the next file opened would take its number, and be written to. */
static void reserve_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0)
            open("/dev/null", O_RDWR | O_CLOEXEC);
}

int main(int count, char **arguments)
{
    entry_restore();
    reserve_closed_streams();
    signal_survive(SIGXFSZ);
    struct arena arena = {0};
    struct invocation invocation = {.arena = &arena, .variables = environment_own(&arena), .raw_arguments = arguments};
    invocation.output = output_new(&arena, invocation.variables);
    strings words = {0};
    for (int i = 1; i < count; i++)
        PUSH(&arena, words, arguments[i]);

    int code = dispatch(words, &invocation);
    if (!output_finish(invocation.output) && code == EXIT_FINE)
        code = EXIT_FAULT;
    arena_free(&arena);
    return code;
}
