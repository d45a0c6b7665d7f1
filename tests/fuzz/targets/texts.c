/* What people type, and the small files that they save. */
#include "../fuzz.h"
#include "base/file.h"
#include "base/quote.h"
#include "base/secret.h"
#include "base/settings.h"
#include "base/units.h"
#include "compat/mask.h"
#include "diagnose/explanation.h"
#include "inspect/machine/profile.h"
#include "inspect/program/shell_words.h"
#include "inspect/slurm/script.h"
#include "inspect/slurm/values.h"
#include "provision/solver/marker.h"
#include "provision/solver/requirement.h"

static void use_specifier(struct arena *arena, const char *text)
{
    struct specifier specifier, other;
    struct package_version version = {VERSION(2, 6)};
    if (!specifier_parse(arena, text, &specifier))
        return;
    specifier_parse(arena, ">=2,!=2.5.*,<3", &other);
    REQUIRE(specifiers_meet(&specifier, &other) == specifiers_meet(&other, &specifier));
    REQUIRE(!specifier_allows(&specifier, version) || specifiers_meet(&specifier, &other));
}

void fuzz_requirements(struct input input)
{
    struct arena *arena = input.arena;
    struct requirements all = {0};
    struct error error;
    const char *path = fuzz_file(fuzz_take_part(&input), "requirements.txt");
    fuzz_file(fuzz_take_part(&input), "more.txt");
    if (!requirements_read(arena, &all, path, false, fuzz_variables(arena), &error) ||
        (input.size && !requirements_add(arena, &all, fuzz_text(input), &error)))
        REQUIRE(*error.message);
    fuzz_read_all(all.options);
    EACH (wanted, all.wanted) {
        fuzz_read(requirement_line(arena, wanted));
        use_specifier(arena, wanted->specifier);
        (void)marker_pythons(arena, wanted->marker, NULL);
    }
}

/* Sizes, durations, versions, masks, and SLURM's values. What is written back must be read as the same. */
void fuzz_values(struct input input)
{
    struct arena *arena = input.arena;
    const char *text = fuzz_text(input);
    struct error error;
    int64_t number, again;
    double seconds;
    if (size_parse(text, &number, &error))
        REQUIRE(number >= 0 && *size_text(arena, number));
    if (duration_parse(text, &seconds, &error))
        REQUIRE(seconds >= 0 && *duration_text(arena, seconds));
    if (slurm_minutes(text, &number))
        REQUIRE(slurm_minutes(slurm_minutes_text(arena, number), &again) && (again == number || number >> 44));
    if (slurm_megabytes(text, &number))
        REQUIRE(slurm_megabytes(slurm_megabytes_text(arena, number), &again) && again == number);
    REQUIRE(!slurm_node_range(text, &number, &again) || number <= again);
    REQUIRE(!slurm_array_end(text, &number) || number >= 0);
    REQUIRE(gres_count(slurm_gres(arena, text), "gpu", NULL) >= 0);
    strings hosts;
    if (slurm_hosts(arena, text, &hosts))
        fuzz_read_all(hosts);
    fuzz_read(batch_log_path(arena, text, &(struct log_names){"17", "job", "ada", "16", "1", NULL}));

    struct version version = version_parse(text);
    REQUIRE(!version.count || version_compare(version, version_parse(version_text(arena, version))) == 0);
    (void)driver_level(version, (struct version){0});
    (void)sm_of_name(arena, text);
    struct package_version package;
    REQUIRE(!package_version_parse(text, &package, NULL) || package_version_compare(package, package) == 0);
    use_specifier(arena, text);
    struct mask mask = mask_parse(arena, text, text_words(arena, "GPU-0a1b GPU-0a2c MIG-3d", " "), 2);
    EACH (chosen, mask.chosen)
        REQUIRE(*chosen < 3);
}

void fuzz_shell_words(struct input input)
{
    struct arena *arena = input.arena;
    const char *text = fuzz_text(input);
    environment variables = fuzz_variables(arena);
    fuzz_read_all(shell_split(arena, text, variables));
    fuzz_read(shell_expand(arena, text, variables, "?").text);
    /* Quoted, any text is one word that expands to itself. */
    statements all = shell_statements(arena, (input.size % 2 ? quote_shell : quote_posix)(arena, text));
    REQUIRE(all.count == 1 && all.items[0].words.count == 1);
    REQUIRE(text_is(shell_expand(arena, all.items[0].words.items[0], variables, "?").text, text));
    const char *quoted[] = {quote_directive(arena, text), quote_fish(arena, text), quote_tcl(arena, text)};
    fuzz_read_all((strings){quoted, COUNT(quoted)});
}

/* A log for `explain`, and all that stands between such text and the terminal. */
void fuzz_log(struct input input)
{
    struct arena *arena = input.arena;
    struct explanation explanation = {.arena = arena};
    const char *text = text_decode(arena, (const char *)input.bytes, input.size);
    strings lines = text_words(arena, fuzz_text(input), "\r\n");
    explanation_read_number(&explanation, text);
    EACH (line, lines)
        explanation_read_line(&explanation, *line);
    explanation_rank(&explanation, &(struct report){.arena = arena});
    EACH (message, explanation.messages)
        REQUIRE(message_place(arena, message, message->line) <= strlen(message->line));
    fuzz_read_all(secrets_hidden_in_command(arena, lines));
    const char *hidden = secrets_hidden(arena, fuzz_text(input), secrets_in(arena, lines));
    REQUIRE(!strpbrk(quote_terminal(arena, hidden, input.size % 2), "\033\a\r"));
    json_t *value = json_text(text);
    REQUIRE(value);
    json_decref(value);
}

void fuzz_settings(struct input input)
{
    struct arena *arena = input.arena;
    struct settings settings;
    struct error error;
    fuzz_file(input, ".config/berth/config.ini");
    if (!settings_load(arena, fuzz_variables(arena), &settings, &error)) {
        REQUIRE(text_has(error.message, "config.ini"));
        return;
    }
    REQUIRE(setting_seconds(&settings, SETTING_PROBE_TIMEOUT) >= 0);
    /* What a file may say, a job's variables may say too. */
    environment handed_on = settings_hand_on(arena, &settings, (environment){0});
    REQUIRE(settings_take_variables(arena, handed_on, SETTING_COUNT, &settings, &error));
}

void fuzz_profile(struct input input)
{
    struct arena *arena = input.arena;
    struct error error;
    struct machine_request request = {.profile = fuzz_file(input, "profile.json")};
    const struct machine *machine = machine_from_request(arena, &request, &error);
    if (!machine) {
        REQUIRE(text_has(error.message, "profile.json"));
        return;
    }
    json_t *written = profile_write(arena, machine);
    REQUIRE(written && json_dump_file(written, request.profile, 0) == 0);
    json_decref(written);
    const struct machine *again = machine_from_request(arena, &request, &error);
    REQUIRE(again && again->gpus.count == machine->gpus.count);
}
