/* berth completion */
#include "cli/offers.h"

/* Users keep copies of the scripts, so an answer's format is a promise. It has a line for each thing to offer, with
 * tabs between the fields, and a script skips the lines that it does not know:
 *
 *     kept TEXT         the offers follow this start of the last word
 *     word TEXT HELP
 *     files
 *     folders
 *     command N         the job's own command line starts after N words
 */
#define ANSWER_FORMAT "1"

extern const unsigned char completion_for_bash[], completion_for_zsh[], completion_for_fish[];
extern const size_t completion_for_bash_size, completion_for_zsh_size, completion_for_fish_size;

static const struct {
    const char *shell;
    const unsigned char *bytes;
    const size_t *size;
} scripts[] = {
    {"bash", completion_for_bash, &completion_for_bash_size},
    {"zsh", completion_for_zsh, &completion_for_zsh_size},
    {"fish", completion_for_fish, &completion_for_fish_size},
};

static int print(struct output *output, const char *text)
{
    if (output->json) {
        json_t *document = document_new(true);
        json_object_set_new(document, "text", json_text(text));
        document_print(output, document, false);
    } else {
        say_file(output, text);
    }
    return EXIT_FINE;
}

static int answer(struct invocation *invocation, const char *format)
{
    if (!text_is(format, ANSWER_FORMAT))
        return refuse(invocation->output, EXIT_USAGE,
                      "--offers: format %s is not one that this berth writes (" ANSWER_FORMAT ")", format);
    if (!invocation->operands.count)
        PUSH(invocation->arena, invocation->operands, "");
    struct offers offers = offers_for_line(invocation->arena, invocation->variables, invocation->operands);
    struct buffer text = {.arena = invocation->arena};
    if (*offers.kept && !strpbrk(offers.kept, "\t\n"))
        buffer_format(&text, "kept\t%s\n", offers.kept);
    EACH (offer, offers.words)
        if (!strpbrk(offer->word, "\t\n"))
            buffer_format(&text, "word\t%s\t%s\n", offer->word, offer->help);
    if (offers.files || offers.folders)
        buffer_format(&text, "%s\n", offers.files ? "files" : "folders");
    if (offers.command)
        buffer_format(&text, "command\t%zu\n", offers.command);
    return print(invocation->output, buffer_text(&text));
}

static int run(struct invocation *invocation)
{
    if (option_value(invocation, "offers"))
        return answer(invocation, option_value(invocation, "offers"));
    const char *shell = invocation->operands.count == 1 ? invocation->operands.items[0] : NULL;
    for (size_t i = 0; i < COUNT(scripts); i++)
        if (text_is(shell, scripts[i].shell))
            return print(invocation->output,
                         text_slice(invocation->arena, (const char *)scripts[i].bytes, *scripts[i].size));
    return refuse(invocation->output, EXIT_USAGE, "`berth completion` must be followed by one of: bash, zsh, fish");
}

const struct command command_completion = {
    .name = "completion",
    .question = "let the Tab key complete berth's command lines",
    .usage = "[options] bash|zsh|fish",
    .description = "Prints the script that makes a shell complete commands, flags, their values, finding ids,\n"
                   "environments and the job's own command line. The script asks berth each time, so a saved copy\n"
                   "stays right after an upgrade.",
    .examples = "  eval \"$(berth completion bash)\"    # in ~/.bashrc\n"
                "  eval \"$(berth completion zsh)\"     # in ~/.zshrc, after compinit\n"
                "  berth completion fish | source     # in ~/.config/fish/config.fish\n",
    .options =
        (const struct option[]){{"offers", "FORMAT", "for the scripts: print what may end the words after --"}, {NULL}},
    .operands = "bash|zsh|fish",
    .most_operands = ANY_NUMBER,
    .run = run,
};
