/* Reads the machine, and asks the driver. repairs.c has the loop. */
#include "check/check.h"

#include "base/path.h"

static const struct scene *bare_scene(struct check *check)
{
    struct scene *scene = NEW(check->arena, struct scene);
    *scene = (struct scene){check->arena, &check->store, check->machine, check->variables};
    return scene;
}

/* The cards must be readable on a broken machine too, so the host's own NVML beats the one that the loader finds. */
static strings best_nvml(const struct check *check, const struct scene *scene)
{
    const char *own = driver_install_file(check->installs.host, "libnvidia-ml.so.1");
    strings files = {0};
    if (own) {
        PUSH(check->arena, files, own);
        return files;
    }
    struct driver_view view = driver_view_of(scene);
    return view.nvml.kind == DRIVER_FILE_REAL ? view.nvml_files : files;
}

strings check_nvml_files(const struct check *check)
{
    return best_nvml(check, check_scene(check));
}

static void read_local_machine(struct check *check)
{
    struct probe survey = survey_start_early(check->arena, check->variables);
    struct machine *machine = check->machine = machine_read(check->arena, check->variables, check->time_limit);
    if (!machine->gpus.count) {
        survey_confirm(check->arena, survey, (strings){0});
        return;
    }
    /* Where the loader's own choice is right, the survey can run while the disk is searched. */
    struct driver_view view = driver_view_of(bare_scene(check));
    bool answers = machine->nvml.end != CALL_HUNG;
    bool found_right =
        answers && view.nvml.kind == DRIVER_FILE_REAL && text_is(view.nvml.version, machine->module.version);
    if (found_right)
        survey = survey_confirm(check->arena, survey, view.nvml_files);
    check->installs = driver_installs_find(bare_scene(check), NULL);
    strings nvml = found_right ? view.nvml_files : best_nvml(check, bare_scene(check));
    if (!found_right)
        survey = survey_confirm(check->arena, survey, answers ? nvml : (strings){0});
    bool asleep = machine->platform == PLATFORM_NATIVE && (!machine->module.loaded || machine->control_node.failure);
    survey_finish(check->arena, &survey, machine, check->time_limit);
    if (asleep && machine->nvml.end == CALL_SUCCEEDED) {
        /* The first user loads the module and makes the nodes, and that was the survey. */
        machine = check->machine = machine_read(check->arena, check->variables, check->time_limit);
        survey = survey_start(check->arena, nvml);
        survey_finish(check->arena, &survey, machine, check->time_limit);
    }
    if (machine->nvml.end != CALL_SUCCEEDED && machine->module.loaded)
        read_module_on_disk(check->arena, machine);

    const struct driver_install *host = check->installs.host;
    if (host && host->libcuda.cuda.count && text_is(host->version, machine->driver_version))
        machine->level = driver_level(machine->level.driver, host->libcuda.cuda);
}

struct check *check_begin(struct arena *arena, environment variables, struct machine *described, double time_limit)
{
    struct check *check = NEW(arena, struct check);
    *check = (struct check){
        .arena = arena, .store = {arena}, .variables = variables, .time_limit = time_limit, .machine = described};
    if (!described)
        read_local_machine(check);
    return check;
}

const struct scene *check_scene(const struct check *check)
{
    return check->repaired.facts ? check->repaired.facts->scene : bare_scene((struct check *)check);
}

strings check_cuda_files(const struct check *check, bool with_compilers)
{
    const struct facts *facts = check->repaired.facts;
    const struct library *libcuda = facts->driver.libcuda.library;
    EACH (component, facts->program.components)
        if ((*component)->kind == COMPONENT_PROGRAM && (*component)->libcuda && (*component)->libcuda->path)
            libcuda = (*component)->libcuda;
    strings files = {0};
    EACH (compiler, facts->driver.compilers)
        if (with_compilers)
            strings_append(check->arena, &files, files_to_pin(facts->scene, compiler->library));
    strings own = files_to_pin(facts->scene, libcuda);
    strings_append(check->arena, &files, own);
    return own.count ? files : own;
}

void check_start_probe(struct check *check)
{
    strings files =
        check->machine->is_local && check->machine->gpus.count ? check_cuda_files(check, false) : (strings){0};
    /* A driver that hung once would only hang again. */
    if (!files.count || check->machine->nvml.end == CALL_HUNG ||
        text_is(check->probe.library, files.items[files.count - 1]))
        return;
    if (check->probe.library)
        child_stop(&check->probe.child, 1);
    check->probe = cuda_probe_start(check->arena, files, check->repaired.facts->variables);
}

void check_finish_probe(struct check *check)
{
    check_start_probe(check);
    if (!check->probe.library)
        return;
    check->cuda = probe_finish(check->arena, &check->probe, check->time_limit);
    struct report *left = &check->repaired.report;
    diagnose_cuda_call(check->repaired.facts, &check->cuda, left);
    EACH (finding, left->findings) {
        struct finding *twin = report_twin(&check->report, *finding);
        if (!twin) {
            PUSH(check->arena, check->report.findings, *finding);
        } else if ((*finding)->layer < LAYER_PROGRAM) {
            twin->severity = (*finding)->severity;
            twin->evidence = (*finding)->evidence;
        }
    }
    report_sort(left);
    report_sort(&check->report);
}

void check_forget_files(struct check *check)
{
    store_close_members(&check->store);
    check->store = (struct store){.arena = check->arena};
}

void check_end(struct check *check)
{
    store_close_members(&check->store);
}
