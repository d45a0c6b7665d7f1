/* The help as JSON: the tables from which the man pages and the references are made, and the promises checked. */
#include "cli/help.h"
#include "cli/offers.h"
#include "diagnose/faults.h"
#include "stats/summary.h"

static json_t *option_json(struct arena *arena, const struct command *command, const struct option *option)
{
    return json_pack("{ss so so so sb ss}", "name", option->name, "letter",
                     json_text(option_letter(command, option->name)), "value", json_text(option->value), "choices",
                     json_texts(option_choices(arena, option)), "setting",
                     option_setting(command, option->name) != SETTING_COUNT, "help", option->help);
}

static json_t *sections_json(struct arena *arena, const struct command *command)
{
    json_t *list = json_array();
    help_sections sections = help_sections_of(arena, command);
    EACH (section, sections) {
        json_t *options = json_array();
        EACH (option, section->options)
            json_array_append_new(options, option_json(arena, command, option));
        json_array_append_new(
            list, json_pack("{ss sb so}", "heading", section->heading, "brief", section->is_brief, "options", options));
    }
    return list;
}

static void add_commands(struct arena *arena, json_t *list, const struct command *command)
{
    json_array_append_new(list, json_pack("{ss ss ss ss ss so}", "name", command->name, "question", command->question,
                                          "usage", help_usage(arena, command), "description", command->description,
                                          "examples", command->examples, "sections", sections_json(arena, command)));
    for (const struct command *const *member = command->members; member && *member; member++)
        add_commands(arena, list, *member);
}

static json_t *settings_json(struct arena *arena)
{
    json_t *list = json_array();
    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        const struct setting *setting = &setting_table[id];
        const char *reader = id >= SETTING_FIRST_OF_SUBMIT ? "submit" : setting->for_job ? "job" : "berth";
        json_array_append_new(list, json_pack("{ss ss ss ss ss so}", "name", setting->name, "variable",
                                              setting_variable(arena, id), "default", setting->fallback, "for", reader,
                                              "help", setting->help, "more", json_text(setting->more)));
    }
    return list;
}

static json_t *findings_table(void)
{
    static const char *const layers[LAYER_COUNT] = {
        [LAYER_HARDWARE] = "Hardware",
        [LAYER_MODULE] = "Kernel module",
        [LAYER_NODES] = "Device nodes",
        [LAYER_CONTAINER] = "Container or job",
        [LAYER_LIBRARIES] = "The driver's libraries",
        [LAYER_VARIABLES] = "Variables and limits",
        [LAYER_PROBE] = "Live probe",
        [LAYER_PROGRAM] = "The program",
    };
    json_t *list = json_array();
    for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
        for (const struct fault_kind *kind = fault_kinds; kind < fault_kinds + FAULT_COUNT; kind++)
            if (kind->layer == layer)
                json_array_append_new(list, json_pack("{ss ss ss ss}", "id", kind->id, "heading", layers[layer],
                                                      "meaning", kind->meaning, "advice", kind->advice));
    return list;
}

static json_t *conclusions_table(void)
{
    json_t *list = json_array();
    struct conclusion kind;
    for (size_t i = 0; conclusion_kind(i, &kind); i++)
        json_array_append_new(list,
                              json_pack("{ss ss ss}", "id", kind.id, "meaning", kind.summary, "advice", kind.advice));
    return list;
}

static json_t *exit_codes_table(void)
{
    json_t *list = json_array();
#define X(name, code, meaning) json_array_append_new(list, json_pack("{si ss}", "code", code, "meaning", meaning));
    EXIT_CODES(X)
#undef X
    return list;
}

json_t *help_document(struct arena *arena, const struct command *command)
{
    json_t *document = document_new(true), *commands = json_array();
    add_commands(arena, commands, command);
    json_object_set_new(document, "commands", commands);
    if (command == &command_berth) {
        json_object_set_new(document, "settings", settings_json(arena));
        json_object_set_new(document, "findings", findings_table());
        json_object_set_new(document, "conclusions", conclusions_table());
        json_object_set_new(document, "exit_codes", exit_codes_table());
    }
    return document;
}
