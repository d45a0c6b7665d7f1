/* Prints what `run` has decided. */
#include "cli/run_report.h"

#include "base/quote.h"
#include "base/secret.h"
#include "cli/findings.h"
#include "cli/subject.h"

int exit_code_of(enum verdict verdict)
{
    static const int codes[] = {[VERDICT_GO] = EXIT_FINE,
                                [VERDICT_STOP] = EXIT_STOPPED,
                                [VERDICT_WAIT] = EXIT_NO_GPU_FREE,
                                [VERDICT_NOT_FOUND] = EXIT_NOT_FOUND,
                                [VERDICT_NOT_EXECUTABLE] = EXIT_NOT_EXECUTABLE};
    return codes[verdict];
}

void tell_decision(const struct invocation *invocation, const struct decision *decision, strings *told)
{
    struct output *output = invocation->output;
    output->stream = stderr;
    if (decision->verdict == VERDICT_STOP && decision->blockers.findings.count) {
        tell(output, "not starting the job, because it would fail (--force starts it all the same):");
        say_findings(output, &decision->blockers, NULL);
        return;
    }
    EACH (line, decision->lines) {
        if (strings_have(*told, *line))
            continue;
        tell(output, "%s", *line);
        PUSH(invocation->arena, *told, text_copy(invocation->arena, *line));
    }
}

json_t *decision_document(const struct decision *decision, variable_list changes)
{
    json_t *document = document_new(decision->verdict == VERDICT_GO), *changed = json_object(), *gpus = json_array();
    EACH (change, changes)
        json_object_set_new(changed, change->name, json_text(change->value));
    EACH (device, decision->choice.devices)
        json_array_append_new(gpus,
                              json_pack("{si so so}", "index", device->gpu->index, "name", json_text(device->gpu->name),
                                        "uuid", json_text(device->slice ? device->slice->uuid : device->gpu->uuid)));
    json_object_set_new(document, "exit_code", json_integer(exit_code_of(decision->verdict)));
    json_object_set_new(document, "environment", changed);
    json_object_set_new(document, "gpus", gpus);
    json_object_set_new(document, "messages", json_texts(decision->lines));
    return document;
}

void print_dry_run(const struct invocation *invocation, const struct check *check, const struct decision *decision,
                   environment variables)
{
    struct arena *arena = invocation->arena;
    struct output *output = invocation->output;
    variable_list changes = environment_changes(arena, invocation->variables, variables);
    strings command = secrets_hidden_in_command(arena, decision->command), repairs = {0};
    bool goes = decision->verdict == VERDICT_GO;
    if (!output->json) {
        if (!goes) {
            tell_decision(invocation, decision, &(strings){0});
            return;
        }
        EACH (line, decision->lines)
            say(output, "# %s\n", text_replace(arena, *line, "\n", " "));
        EACH (link, check->plan.links)
            say(output, "#   link %s -> %s\n", link->name, text_replace(arena, link->target, "\n", " "));
        EACH (change, changes)
            say(output, change->value ? "export %s=%s\n" : "unset %s%s\n", change->name,
                change->value ? quote_shell(arena, change->value) : "");
        say(output, "%s\n", quote_command(arena, command));
        return;
    }
    json_t *document = decision_document(decision, changes), *linked = json_object();
    EACH (repair, check->plan.repairs)
        strings_add(arena, &repairs, (*repair)->summary);
    EACH (link, check->plan.links)
        json_object_set_new(linked, quote_utf8(arena, link->name), json_text(link->target));
    json_t *rest = json_pack(
        "{so so so so}", "command", json_texts(command), "repairs", json_texts(repairs), "links", linked, "findings",
        findings_json(arena, &check->report, subject_command(invocation, quote_command(arena, command))));
    json_merge(document, rest);
    document_print(output, document, false);
}
