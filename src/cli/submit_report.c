/* What `submit` says of a job, to a person and to a script. */
#include "cli/submit_report.h"

#include "base/path.h"
#include "base/quote.h"
#include "base/secret.h"
#include "cli/findings.h"
#include "cli/submit_logs.h"

#include <stdlib.h>

/* The job's script as it may be shown. */
static const char *shown_script(const struct submit *submit)
{
    struct arena *arena = submit->invocation->arena;
    struct job_script script = submit->order.script;
    script.command = secrets_hidden_in_command(arena, script.command);
    EACH (word, script.command) /* before quoting can break a secret up */
        *word = secrets_hidden(arena, *word, submit->invocation->output->secrets);
    const char *text = submit->order.path ? submit->submission.text : job_script_text(arena, &script);
    return secrets_hidden(arena, text, submit->invocation->output->secrets);
}

json_t *submit_document(const struct submit *submit, bool ok)
{
    struct arena *arena = submit->invocation->arena;
    json_t *document = document_new(ok);
    json_t *rest =
        json_pack("{sn sb so so so so so so}", "job", "queued", false, "script", json_text(shown_script(submit)),
                  "options", json_texts(submit->submission.options), "arguments",
                  json_texts(secrets_hidden_in_command(arena, submit->submission.arguments)), "messages",
                  json_texts(submit->order.notes), "findings", findings_json(arena, &submit->checked.report, NULL),
                  "unchecked", json_texts(submit->checked.unchecked));
    json_merge(document, rest);
    return document;
}

int submit_give_up(const struct submit *submit, const char *why, bool in_doubt)
{
    json_t *document = submit_document(submit, false);
    json_object_set_new(document, "error", json_text(why));
    if (in_doubt)
        json_object_set_new(document, "queued", json_null());
    tell(submit->invocation->output, "%s", why);
    return document_finish(submit->invocation->output, document);
}

int submit_print_check(const struct submit *submit)
{
    struct output *output = submit->invocation->output;
    const struct report *report = &submit->checked.report;
    size_t errors = 0;
    EACH (finding, report->findings)
        errors += (*finding)->severity == SEVERITY_ERROR;
    if (output->json)
        return document_finish(output, submit_document(submit, !errors));
    say_findings(output, report, NULL);
    say(output, "%s", report->findings.count ? "\n" : "");
    EACH (line, submit->checked.unchecked)
        say_in(output, STYLE_FAINT, "not checked: %s\n", *line);
    if (errors)
        say_in(output, STYLE_ERROR, "%zu error%s: this job would not run as it is meant to.\n", errors, plural(errors));
    else
        say_in(output, STYLE_GOOD, "No errors found.\n");
    return errors ? EXIT_FAULT : EXIT_FINE;
}

void submit_tell_findings(const struct submit *submit)
{
    struct output *output = submit->invocation->output;
    struct report shown = {.arena = output->arena};
    EACH (finding, submit->checked.report.findings)
        if ((*finding)->severity != SEVERITY_NOTE && !output->json)
            PUSH(output->arena, shown.findings, *finding);
    output->stream = stderr;
    say_findings(output, &shown, NULL);
    say(output, "%s", shown.findings.count ? "\n" : "");
    output->stream = stdout;
}

void submit_print_script(const struct submit *submit)
{
    struct output *output = submit->invocation->output;
    const char *shown = shown_script(submit);
    EACH (folder, submit->new_folders)
        tell(output, "the folder %s would be made for the log", *folder);
    if (submit->submission.options.count)
        tell(output, "sbatch would also get %s", quote_command(output->arena, submit->submission.options));
    if (output->json)
        return;
    say_file(output, shown);
    if (!text_is(shown, submit->submission.text))
        tell(output, "*** stands for a secret, which the job would get whole");
}

json_t *submit_announce(const struct submit *submit, const struct receipt *receipt, const char *whole_name)
{
    const struct invocation *invocation = submit->invocation;
    struct output *output = invocation->output;
    const char *name =
        text_or(batch_value(submit->submission.request, "job-name"), path_name(text_or(submit->order.path, "")));
    const char *log = logs_path(&submit->slurm, submit->submission.request, name, receipt->job);
    strings remarks = text_words(output->arena, receipt->remarks, "\n");
    EACH (line, remarks)
        tell(output, "%s", *line);
    if (receipt->kind == RECEIPT_FOUND)
        tell(output, "sbatch did not name the job, but it is in the queue");
    if (receipt->kind == RECEIPT_FOUND_EARLIER)
        tell(output, "the last try did queue this job, so it was not sent again");
    const char *news = text_format(output->arena, "queued job %s (%s); its log is %s", receipt->job, name, log);
    if (!output->json && option_value(invocation, "parsable"))
        say(output, "%s\n", whole_name);
    else if (submit->waits)
        tell(output, "%s", news);
    else if (!output->json)
        say(output, "%s\n", news);
    json_t *document = submit_document(submit, true);
    json_t *rest = json_pack("{sI sb so so so}", "job", (json_int_t)strtoll(receipt->job, NULL, 10), "queued", true,
                             "name", json_text(name), "cluster", json_text(receipt->cluster), "log", json_text(log));
    json_merge(document, rest);
    return document;
}
