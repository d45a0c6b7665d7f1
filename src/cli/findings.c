/* Prints findings. */
#include "cli/findings.h"

#define MENDED "`berth run` mends this for one command, without root"

struct fix finding_best_fix(struct arena *arena, const struct finding *finding, const char *command)
{
    const struct fix *own = &finding->fix;
    if (!finding->automatic || !command)
        return *own;
    const char *text = MENDED;
    if (!text_starts(own->text, "`berth run`"))
        text = text_format(arena, "%s. For good: %s%s", text, own->text,
                           own->command ? text_format(arena, " (%s)", own->command) : "");
    return (struct fix){text, text_format(arena, "berth run %s", command), false};
}

static const struct finding *root_of(const struct report *report, const struct finding *finding)
{
    for (int depth = 0; depth < LAYER_COUNT && finding->cause && report_twin(report, finding->cause); depth++)
        finding = report_twin(report, finding->cause);
    return finding;
}

static void say_mended_line(struct output *output, const struct script_place *place)
{
    if (!place->mended)
        return;
    if (!*place->mended) {
        say(output, "  mended: without line %d\n", place->line);
        return;
    }
    if (place->mended_before)
        say(output, "  mended, %s above line %d: ", place->text ? "moved" : "added", place->mended_before);
    else
        say(output, "  mended: ");
    say_in(output, STYLE_BOLD, "%s", place->mended);
    say(output, "\n");
}

void say_finding(struct output *output, const struct report *report, const struct finding *finding, const char *command)
{
    static const enum style styles[] = {
        [SEVERITY_NOTE] = STYLE_BOLD, [SEVERITY_WARNING] = STYLE_WARNING, [SEVERITY_ERROR] = STYLE_ERROR};
    say_in(output, styles[finding->severity], "%s:", severity_name(finding->severity));
    say(output, " %s ", finding->summary);
    say_in(output, STYLE_FAINT, "[%s]", fault_kinds[finding->fault].id);
    say(output, "\n");
    const struct script_place *place = &finding->place;
    if (place->text)
        say(output, "  %s%s%d: %s\n", text_or(place->file, "line"), place->file ? ":" : " ", place->line, place->text);
    EACH (line, finding->evidence)
        say(output, "  - %s\n", *line);
    EACH (other, report->findings)
        if (*other != finding && root_of(report, *other) == finding)
            say(output, "  so: %s [%s]\n", (*other)->summary, fault_kinds[(*other)->fault].id);
    struct fix fix = finding_best_fix(output->arena, finding, command);
    bool mended = finding->automatic && command;
    say(output, "  fix: %s\n", mended ? MENDED : fix.text);
    if (fix.command) {
        say_in(output, STYLE_BOLD, "      %s", fix.command);
        say(output, "\n");
    }
    say_mended_line(output, place);
    if (mended && !text_starts(finding->fix.text, "`berth run`"))
        say(output, "  for good: %s\n%s", finding->fix.text,
            finding->fix.command ? text_format(output->arena, "      %s\n", finding->fix.command) : "");
}

void say_findings(struct output *output, const struct report *report, const char *command)
{
    EACH (finding, report->findings) {
        if (root_of(report, *finding) == *finding) {
            say(output, "\n");
            say_finding(output, report, *finding, command);
        }
    }
}

static void add_place(json_t *entry, const struct script_place *place)
{
    json_object_set_new(entry, "line", json_reading(place->line ? place->line : UNKNOWN));
    json_object_set_new(entry, "line_text", json_text(place->text));
    json_object_set_new(entry, "mended_line", json_text(place->mended));
    json_object_set_new(entry, "mended_before", json_reading(place->mended_before ? place->mended_before : UNKNOWN));
}

json_t *findings_json(struct arena *arena, const struct report *report, const char *command)
{
    json_t *list = json_array();
    EACH (entry, report->findings) {
        const struct finding *finding = *entry, *root = root_of(report, finding);
        struct fix fix = finding_best_fix(arena, finding, command);
        json_t *fix_json = json_pack("{so so sb sb}", "text", json_text(fix.text), "command", json_text(fix.command),
                                     "needs_root", fix.needs_root, "automatic", finding->automatic);
        json_array_append_new(list, json_pack("{ss ss so so so so so}", "id", fault_kinds[finding->fault].id,
                                              "severity", severity_name(finding->severity), "subject",
                                              json_text(finding->subject), "summary", json_text(finding->summary),
                                              "evidence", json_texts(finding->evidence), "fix", fix_json, "cause",
                                              json_text(root == finding ? NULL : fault_kinds[root->fault].id)));
        if (finding->place.is_of_script)
            add_place(json_array_get(list, json_array_size(list) - 1), &finding->place);
    }
    return list;
}
