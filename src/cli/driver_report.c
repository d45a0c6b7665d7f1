/* Prints driver plans. */
#include "cli/driver_report.h"

#include "base/quote.h"

static json_t *command_value(strings command)
{
    return command.count ? json_texts(command) : json_null();
}

static json_t *advice_value(advice_list list)
{
    json_t *array = json_array();
    EACH (advice, list)
        json_array_append_new(
            array, json_pack("{so so}", "text", json_text(advice->text), "command", command_value(advice->command)));
    return array;
}

static json_t *steps_value(const struct driver_plan *plan)
{
    static const char *const phases[] = {"prepare", "remove", "install", "configure"};
    json_t *array = json_array();
    EACH (step, plan->steps) {
        json_t *file = step->path
                           ? json_pack("{so so}", "path", json_text(step->path), "text", json_text(step->content))
                           : json_null();
        json_array_append_new(array, json_pack("{ss so so so so}", "phase", phases[step->phase], "text",
                                               json_text(step->text), "command", command_value(step->command),
                                               "simulation", command_value(step->simulation), "file", file));
    }
    return array;
}

json_t *driver_document(const struct driver_plan *plan, bool ok)
{
    static const char *const verdicts[] = {
        [DRIVER_FITS] = "fits",       [DRIVER_REBOOT] = "reboot", [DRIVER_REBUILD] = "rebuild",
        [DRIVER_INSTALL] = "install", [DRIVER_MANUAL] = "manual", [DRIVER_UNAVAILABLE] = "unavailable",
        [DRIVER_HOSTS] = "elsewhere", [DRIVER_NO_GPU] = "no-gpu",
    };
    const struct host *host = plan->host;
    const struct family *family = plan->system.family;
    json_t *gpus = json_array(), *document = document_new(ok);
    for (size_t i = 0; i < host->cards.count; i++) {
        const struct host_card *card = &host->cards.items[i];
        json_array_append_new(gpus, json_pack("{so so sb}", "name", json_text(card->name), "sm",
                                              json_reading(card->sm ? card->sm : UNKNOWN), "driven", plan->driven[i]));
    }
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"verdict", json_text(verdicts[plan->verdict])},
        {"summary", json_text(plan->summary)},
        {"system", json_pack("{so so so so sb}", "id", json_text(host->id), "family",
                             json_text(family ? family->name : NULL), "release", json_text(plan->system.release),
                             "kernel", json_text(host->kernel), "secure_boot", host->secure_boot)},
        {"gpus", gpus},
        {"loaded", json_text(plan->machine->driver_version)},
        {"branch", json_reading(plan->offer.branch ? plan->offer.branch : UNKNOWN)},
        {"or_newer", json_boolean(plan->offer.or_newer)},
        {"flavour", json_text(flavour_name(plan->offer.flavour))},
        {"source", json_text(cell(plan->offer.row, "from"))},
        {"reasons", json_texts(plan->reasons)},
        {"notes", json_texts(plan->notes)},
        {"remove", json_texts(plan->remove)},
        {"install", json_texts(plan->install)},
        {"steps", steps_value(plan)},
        {"by_hand", advice_value(plan->by_hand)},
        {"reboot", json_boolean(plan->reboot)},
        {"checks", advice_value(plan->checks)},
    };
    for (size_t i = 0; i < COUNT(members); i++)
        json_object_set_new(document, members[i].key, members[i].value);
    return document;
}

/* As a line that root can paste. */
static const char *step_line(struct arena *arena, const struct driver_step *step)
{
    if (!step->path)
        return quote_command(arena, step->command);
    return text_format(arena, "printf '%%s\\n' %s >> %s", quote_command(arena, text_words(arena, step->content, "\n")),
                       quote_shell(arena, step->path));
}

static void print_steps(struct output *output, const struct driver_plan *plan, const char *heading, size_t first,
                        size_t end)
{
    if (first < end)
        say_in(output, STYLE_BOLD, "\n%s\n", heading);
    for (size_t i = first; i < end; i++) {
        const struct driver_step *step = &plan->steps.items[i];
        if (i == first || !text_is(step->text, step[-1].text))
            say_in(output, STYLE_FAINT, "  # %s\n", step->text);
        say(output, "  %s\n", step_line(output->arena, step));
    }
}

void driver_print_plan(struct output *output, const struct driver_plan *plan)
{
    enum style style = plan->verdict == DRIVER_FITS          ? STYLE_GOOD
                       : plan->verdict == DRIVER_UNAVAILABLE ? STYLE_ERROR
                                                             : STYLE_BOLD;
    say_in(output, style, "%s\n", plan->summary);
    EACH (reason, plan->reasons)
        say(output, "  - %s\n", *reason);
    EACH (note, plan->notes) {
        say_in(output, STYLE_WARNING, "note: ");
        say(output, "%s\n", *note);
    }
    print_steps(output, plan, "steps, as root:", 0, plan->steps.count);
}

void driver_print_sequel(struct output *output, const struct driver_plan *plan)
{
    if (plan->by_hand.count)
        say_in(output, STYLE_BOLD, "\nby hand:\n");
    EACH (advice, plan->by_hand) {
        say(output, "  # %s\n", advice->text);
        if (advice->command.count)
            say(output, "  %s\n", quote_command(output->arena, advice->command));
    }
    if (plan->checks.count)
        say_in(output, STYLE_BOLD, "\n%s\n",
               plan->reboot ? "then reboot, which berth never does, and check:" : "no reboot is needed; to check:");
    int width = 0;
    EACH (check, plan->checks) {
        int length = (int)strlen(quote_command(output->arena, check->command));
        width = length > width ? length : width;
    }
    EACH (check, plan->checks)
        say(output, "  %-*s  # %s\n", width, quote_command(output->arena, check->command), check->text);
}

void driver_print_failure(struct output *output, const struct driver_plan *plan, const struct driver_progress *progress)
{
    print_steps(output, plan, "done:", 0, progress->done);
    print_steps(output, plan, "not done:", progress->done, plan->steps.count);
    say_in(output, STYLE_ERROR, "\nstopped %s \"%s\": %s\n", progress->was_rehearsal ? "in the rehearsal of" : "at",
           progress->failed->text, progress->error.message);
    say(output, "%s\nonce the cause is mended, `berth driver install` plans again from what it finds\n",
        progress->state);
}
