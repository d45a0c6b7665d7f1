/* Checks a new environment against the machine that it was planned for. */
#include "cli/env_health.h"

#include "base/path.h"
#include "cli/checkup.h"
#include "cli/subject.h"
#include "provision/store/manifest.h"

const struct machine *local_machine(const struct invocation *invocation)
{
    struct check *check = check_begin(invocation->arena, invocation->variables, NULL,
                                      setting_seconds(&invocation->settings, SETTING_PROBE_TIMEOUT));
    check_end(check);
    return check->machine;
}

static enum health blame(const struct invocation *invocation, const struct activation *activation)
{
    struct error shown_already;
    struct check *check = subject_check_in(invocation, activation, (strings){0}, false, &shown_already);
    if (!check)
        return HEALTH_ENVIRONMENT_AT_FAULT;
    enum health health = HEALTH_SOUND;
    EACH (finding, check->report.findings) {
        if ((*finding)->severity != SEVERITY_ERROR || (*finding)->automatic)
            continue;
        bool is_its_own = (*finding)->layer == LAYER_PROGRAM && !(*finding)->cause;
        enum health found = is_its_own ? HEALTH_ENVIRONMENT_AT_FAULT : HEALTH_MACHINE_AT_FAULT;
        health = found > health ? found : health;
    }
    check_end(check);
    return health;
}

enum health examine(const struct invocation *invocation, const struct examinee *examinee, json_t *document)
{
    struct arena *arena = invocation->arena;
    const struct machine *machine = examinee->machine;
    struct invocation planned = *invocation;
    planned.options = (variable_list){0};
    if (!machine->is_local)
        PUSH(arena, planned.options, {"machine", path_join(arena, examinee->folder, MANIFEST_FILE)});
    struct error error;
    environment trial = planned.variables;
    strings modules = modules_load(arena, examinee->modules, &trial, &error) ? examinee->modules : (strings){0};
    struct activation activation;
    if (!activation_of_folder(arena, examinee->folder, modules, &activation, &error)) {
        tell(invocation->output, "%s", error.message);
        return HEALTH_ENVIRONMENT_AT_FAULT;
    }
    activation.name = activation.handle = examinee->name;

    if (!invocation->output->json)
        say(invocation->output, "\n");
    bool passes = checkup_doctor(&planned, &activation, document) == EXIT_FINE;
    enum health health = passes ? HEALTH_SOUND : blame(&planned, &activation);
    if (health != HEALTH_SOUND || !machine->is_local || !machine->gpus.count || option_value(invocation, "no-verify"))
        return health;
    return checkup_verify(&planned, &activation, document) == EXIT_FINE ? HEALTH_SOUND : HEALTH_ENVIRONMENT_AT_FAULT;
}
