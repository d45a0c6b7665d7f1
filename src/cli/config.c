/* berth config */
#include "base/file.h"
#include "cli/command.h"

/* berth reads these, or sets them for a job, though they are no settings. */
#define OTHER_VARIABLES \
    "BERTH_LEASE BERTH_ACTIVE_ENV BERTH_TORCH_INDEX BERTH_WARN_SIGNAL BERTH_NOTICE BERTH_TRACE_* BERTH_TEST_*"

static void print_json(const struct invocation *invocation)
{
    const struct settings *settings = &invocation->settings;
    json_t *document = document_new(true), *list = json_array();
    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        const struct setting_value *value = &settings->values[id];
        json_array_append_new(list,
                              json_pack("{ss so ss so ss ss ss}", "name", setting_table[id].name, "value",
                                        json_text(value->text), "source", value->source, "origin",
                                        json_text(value->origin), "variable", setting_variable(invocation->arena, id),
                                        "default", setting_table[id].fallback, "help", setting_table[id].help));
    }
    json_object_set_new(document, "settings", list);
    json_object_set_new(
        document, "files",
        json_pack("{so so}", "site", json_text(settings->site_file), "user", json_text(settings->user_file)));
    document_print(invocation->output, document, false);
}

/* Other programs may have BERTH_ variables too, so only this command speaks of one that it does not know. */
static void warn_of_unknown_variables(const struct invocation *invocation)
{
    strings known = {0};
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        PUSH(invocation->arena, known, text_after(setting_variable(invocation->arena, id), "BERTH_"));
    EACH (entry, invocation->variables) {
        const char *name = text_slice(invocation->arena, *entry, strcspn(*entry, "="));
        const char *key = text_starts(name, "BERTH_") ? name + strlen("BERTH_") : NULL;
        if (!key || strings_have(known, key) || text_matches(name, OTHER_VARIABLES))
            continue;
        const char *meant = strings_meant(known, key);
        tell(invocation->output, "%s is not a setting, and is ignored%s", name,
             meant ? text_format(invocation->arena, "; did you mean BERTH_%s?", meant) : "");
    }
}

static int run(struct invocation *invocation)
{
    const struct settings *settings = &invocation->settings;
    warn_of_unknown_variables(invocation);
    if (invocation->output->json) {
        print_json(invocation);
        return EXIT_FINE;
    }
    rows table = {0};
    PUSH(invocation->arena, table, ROW(invocation->arena, "SETTING", "VALUE", "FROM"));
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        PUSH(invocation->arena, table,
             ROW(invocation->arena, setting_table[id].name, text_or(settings->values[id].text, "-"),
                 text_or(settings->values[id].origin, "default")));
    say_table(invocation->output, table);
    say(invocation->output, "\nA flag beats a BERTH_* variable, which beats these files in turn:\n");
    const char *files[] = {settings->user_file, settings->site_file};
    for (size_t i = 0; i < COUNT(files); i++)
        if (files[i])
            say(invocation->output, "  %s%s\n", files[i], file_exists(files[i]) ? "" : " (not there)");
    return EXIT_FINE;
}

const struct command command_config = {
    .name = "config",
    .question = "which settings hold, and where did each come from?",
    .usage = "[options]",
    .description =
        "Shows each setting's value and its source. To change one, give its flag, set its BERTH_* variable,\n"
        "or write `key = value` in ~/.config/berth/config.ini.",
    .examples = "  berth config\n  BERTH_DEVICE_LIMIT=6G berth config --json\n",
    .settings = ALL_SETTINGS,
    .run = run,
};
