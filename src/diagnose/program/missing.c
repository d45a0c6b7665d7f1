/* Rules about a library that the loader does not find: it is elsewhere, it is nowhere, or it is the driver's. */
#include "base/path.h"
#include "base/quote.h"
#include "compat/libraries.h"
#include "diagnose/program/trouble.h"
#include "inspect/program/java.h"

#define REST_OF_PATH "${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"

static void report_not_searched(struct trouble *trouble)
{
    const struct copy *copy = trouble->problem->copy;
    environment variables = trouble->facts->variables;
    bool bare = text_ends(trouble->name, ".so") && !text_is(path_name(copy->path), trouble->name);
    struct finding *found = trouble_finding(trouble, bare ? FAULT_UNVERSIONED_SO_MISSING : FAULT_LIB_NOT_ON_PATH);
    const char *folder = path_folder(trouble->arena, copy->path);
    trouble_summary(trouble, found,
                    text_format(trouble->arena,
                                bare ? "it asks for %s, and only the versioned name exists"
                                     : "%s is installed, but not where the loader looks",
                                trouble->name));
    trouble_evidence(found, "%s needs %s, which is at %s", trouble->user, trouble->name, copy->path);
    trouble_repair_with_copy(trouble, found);
    if (!trouble->is_first) {
        /* NVIDIA's wheels for CUDA 12 have a folder each. */
        const char *entry = quote_shell(trouble->arena, folder);
        if (!bare && path_loader_obstacle(folder))
            suggest_plain_folder(found, folder, "LD_LIBRARY_PATH", path_loader_obstacle(folder));
        else if (!bare && found->fix.command && !text_has(found->fix.command, entry))
            found->fix.command = text_replace(trouble->arena, found->fix.command, REST_OF_PATH,
                                              text_format(trouble->arena, ":%s" REST_OF_PATH, entry));
        return;
    }
    finding_fix(found, bare ? "give it the bare name too" : "put its folder on LD_LIBRARY_PATH");
    if (bare)
        finding_command(found, "ln -s %s %s", quote_path(trouble->arena, path_name(copy->path)),
                        quote_path(trouble->arena, path_join(trouble->arena, folder, trouble->name)));
    else if (path_loader_obstacle(folder))
        suggest_plain_folder(found, folder, "LD_LIBRARY_PATH", path_loader_obstacle(folder));
    else
        finding_command(found, "export LD_LIBRARY_PATH=%s" REST_OF_PATH, quote_shell(trouble->arena, folder));

    bool in_job = environment_get(variables, "SLURM_JOB_ID");
    bool in_notebook = trouble->facts->target->is_kernel || environment_get(variables, "JPY_PARENT_PID") ||
                       environment_get(variables, "JUPYTERHUB_USER");
    if (copy->startup_file && !in_job && !in_notebook)
        trouble_evidence(found, "%s names that folder, but this process does not have it", copy->startup_file);
    if (!copy->startup_file || (!in_job && !in_notebook))
        return;
    struct finding *cause = trouble_finding(trouble, FAULT_ENV_NOT_INHERITED);
    found->cause = cause;
    finding_summary(cause, "%s works in a shell and not here: the %s does not get the shell's LD_LIBRARY_PATH",
                    trouble->component->name, in_notebook ? "kernel" : "job");
    trouble_evidence(cause, "%s puts %s on it, and %s is there", copy->startup_file, folder, trouble->name);
    if (in_notebook)
        suggest_kernel_path(cause, folder);
    else
        cause->fix = (struct fix){"set it in the batch script", found->fix.command};
}

static void suggest_cuda_library(const struct trouble *trouble, struct finding *found)
{
    const struct facts *facts = trouble->facts;
    const struct component *component = trouble->component;
    const char *unused;
    struct version cuda = library_cuda(trouble->arena, trouble->name),
                   own = component_cuda(trouble->arena, component, &unused);
    const char *wheel = library_wheel(trouble->arena, trouble->name,
                                      own.count || !component->base ? own : component->base->package->cuda);
    struct version base = component->base ? component->base->package->cuda : (struct version){0};
    if (base.count && cuda.count && base.part[0] != cuda.part[0]) {
        finding_fix(found,
                    "%s is built for CUDA %d and %s for CUDA %d: install its wheel for CUDA %d, or build it here",
                    component->name, cuda.part[0], component->base->name, base.part[0], base.part[0]);
        suggest_build_for_base(facts, component, found);
    } else if (trouble->problem->module) {
        finding_fix(found, "load the module that has it");
        finding_command(found, "module load %s", quote_shell(trouble->arena, trouble->problem->module));
    } else if (component->package && component->package->framework && text_is(component->name, "numba")) {
        bool takes_13 =
            own.count ? own.part[0] >= 13 : driver_runs(facts->machine->level, VERSION(13, 0)) == ANSWER_YES;
        finding_fix(found, "install numba-cuda with its CUDA libraries");
        finding_command(found, "%s", addition_command(facts, takes_13 ? "numba-cuda[cu13]" : "numba-cuda[cu12]"));
    } else if (facts->target->java && facts->target->java->cuda_backend) {
        struct version installed = trouble->problem->relatives.count
                                       ? library_cuda(trouble->arena, path_name(trouble->problem->relatives.items[0]))
                                       : (struct version){0};
        finding_fix(found, "install CUDA %s, or name the nd4j-cuda back end for %s",
                    version_text(trouble->arena, facts->target->java->backend_cuda),
                    installed.count ? text_format(trouble->arena, "CUDA %s, which is installed",
                                                  version_text(trouble->arena, installed))
                                    : "a CUDA that is installed");
    } else if (wheel) {
        if (trouble->is_first) {
            finding_fix(
                found,
                facts->target->python
                    ? "install it from NVIDIA's wheel"
                    : "install it from NVIDIA's wheel, in an active virtual environment: `berth run` finds it there");
            finding_command(found, "%s", addition_command(facts, wheel));
        } else if ((text_has(found->fix.command, " install ") || text_starts(found->fix.command, ENV_ADD)) &&
                   !text_has(found->fix.command, wheel)) {
            finding_command(found, "%s %s", found->fix.command, quote_shell(trouble->arena, wheel));
        }
    } else if (cuda.count && trouble->is_first) {
        finding_fix(found,
                    "install CUDA %s's libraries, or build the program with the CUDA that you have; never link one "
                    "version under another's name",
                    version_text(trouble->arena, cuda));
        if (!version_below(cuda, VERSION(9, 2)))
            finding_command(found, "conda install -c conda-forge cudatoolkit=%s", version_text(trouble->arena, cuda));
    }
}

static void report_absent(struct trouble *trouble)
{
    const struct problem *problem = trouble->problem;
    bool cuda = is_cuda_library(trouble->name), is_loader = text_is(problem->library->via, "the program's loader");
    struct finding *found = trouble_finding(trouble, problem->passed_over ? FAULT_FILE_DAMAGED
                                                     : cuda               ? FAULT_CUDA_LIB_VERSION_ABSENT
                                                                          : FAULT_LIBRARY_MISSING);
    if (problem->passed_over) {
        trouble_summary(trouble, found,
                        text_format(trouble->arena, "the only %s %s", trouble->name, problem->passed_over_trouble));
        trouble_evidence(found, "%s needs it, and the loader passes over %s", trouble->user, problem->passed_over);
        return;
    }
    trouble_summary(trouble, found,
                    text_format(trouble->arena, is_loader ? "its loader, %s, does not exist" : "%s is not installed",
                                is_loader ? problem->library->sought.items[0] : trouble->name));
    trouble_evidence(found, "%s needs %s, which is %s", trouble->user, trouble->name,
                     problem->library->route == ROUTE_PRELOAD
                         ? "to be preloaded, and is not there"
                         : text_format(trouble->arena, "in none of the %zu places that the loader tries",
                                       problem->library->sought.count));
    if (problem->relatives.count)
        trouble_evidence(found, "other versions will not do: %s",
                         strings_join(trouble->arena, problem->relatives, ", "));
    if (cuda) {
        suggest_cuda_library(trouble, found);
    } else if (trouble->component->package && framework_of_library(trouble->name)) {
        finding_fix(found, "install %s, in the release that this was built for", framework_of_library(trouble->name));
    } else if (trouble->is_first && !is_loader) {
        const char *find_file = package_commands_of(trouble->facts->machine)->find_file;
        finding_fix(found, "install the package that has it%s", find_file ? "; this finds its name" : "");
        if (find_file)
            finding_command(found, "%s %s", find_file, quote_shell(trouble->arena, trouble->name));
    }
}

static void report_driver_missing(struct trouble *trouble)
{
    const struct facts *facts = trouble->facts;
    const struct driver_install *host = facts->installs->host;
    bool has_gpu = facts->machine->gpus.count;
    struct finding *root = report_blocker(trouble->report, LAYER_LIBRARIES), *found;
    if (has_gpu && text_ends(trouble->name, ".so") && driver_install_file(host, trouble->name)) {
        found = trouble_finding(trouble, FAULT_UNVERSIONED_SO_MISSING);
        trouble_summary(
            trouble, found,
            text_format(trouble->arena, "it asks for %s, and only the versioned name is found", trouble->name));
        trouble_evidence(found, "the driver's file is %s", driver_install_file(host, trouble->name));
        finding_fix(found, "give it the bare name too");
        finding_command(found, "sudo ln -s %s.1 %s && sudo ldconfig", trouble->name,
                        quote_shell(trouble->arena, path_join(trouble->arena, host->folder, trouble->name)));
        finding_repair(found, "giving %s the driver's %s", trouble->component->name, trouble->name);
        PUSH(trouble->arena, found->repair->links,
             {trouble->name, text_or(facts->driver.libcuda.real_path, driver_install_file(host, trouble->name))});
        if (!text_is(trouble->name, "libcuda.so") || root)
            found->repair->links.items[0].target = driver_install_file(host, trouble->name);
        /* The linker does not read LD_LIBRARY_PATH. */
        finding_edit(found, EDIT_FIRST, "LIBRARY_PATH", LINK_FOLDER);
        return;
    }
    /* What is only opened later follows from the machine's own finding, or from there being no GPU. */
    if (trouble->problem->need != NEED_START || (!has_gpu && trouble->component->kind == COMPONENT_PACKAGE))
        return;
    bool installed = driver_install_file(host, trouble->name);
    found = trouble_finding(trouble, !has_gpu    ? FAULT_DRIVER_NOT_INSTALLED
                                     : installed ? FAULT_DRIVER_LIB_NOT_ON_PATH
                                                 : FAULT_DRIVER_LIBS_INCOMPLETE);
    found->cause = root;
    trouble_summary(trouble, found,
                    text_format(trouble->arena, "it is linked to the driver's %s, which is not found", trouble->name));
    trouble_evidence(found, "%s lists %s as needed", trouble->user, trouble->name);
    if (installed)
        repair_with_driver(facts, found, host);
    if (!has_gpu)
        finding_fix(
            found,
            "run it on a machine with a GPU; to check it for one from here, add --driver and --gpu, or --machine");
}

void report_missing(struct trouble *trouble)
{
    if (is_driver_library(trouble->name))
        report_driver_missing(trouble);
    else if (trouble->problem->copy)
        report_not_searched(trouble);
    else
        report_absent(trouble);
}
