/* Rules about the driver's libraries, as the loader would find them. */
#include "compat/libraries.h"
#include "base/path.h"
#include "base/quote.h"
#include "compat/gpu_code.h"
#include "diagnose/rules.h"

static void report_skew(const struct facts *facts, const char *version, const char *path, struct report *report)
{
    const struct kernel_module *module = &facts->machine->module;
    struct finding *found = report_error(report, FAULT_DRIVER_VERSION_SKEW, "nvidia");
    finding_summary(found, "the loaded kernel module is %s, and the driver's libraries are %s", module->version,
                    version);
    finding_evidence(found, "/proc/driver/nvidia/version says %s", module->version);
    finding_evidence(found, "the library on disk is %s", path);
    if (module->file_version)
        finding_evidence(found, "the module on disk, %s, is %s", module->file, module->file_version);
    if (facts->machine->container) {
        finding_fix(found, "take the driver out of the image, so that the host's is mounted; if the host's was just "
                           "upgraded, reboot the host");
    } else if (module->file_version && !text_is(module->file_version, version)) {
        finding_fix(found, "a reboot will not help, as the module on disk does not match either: reinstall the "
                           "driver's packages in one version");
        const char *reinstall = package_commands_of(facts->machine)->reinstall_driver;
        if (reinstall)
            finding_command(found, "%s", reinstall);
        found->fix.needs_root = true;
    } else {
        finding_fix(
            found,
            module->file_version
                ? "reboot: the driver was upgraded, and the new module is on disk"
                : "the driver was probably upgraded: reboot, if `modinfo -F version nvidia` gives the new version");
        finding_command(found, "sudo reboot");
    }
}

static struct finding *report_not_searched(const struct facts *facts, const struct driver_install *install,
                                           const struct library *library, enum severity severity, struct report *report)
{
    const char *path = driver_install_file(install, library->name);
    const char *folder = quote_shell(report->arena, path_folder(report->arena, path));
    struct finding *found = report_add(report, severity, FAULT_DRIVER_LIB_NOT_ON_PATH, library->name);
    found->library = library->name;
    finding_summary(found, "the driver's %s is installed, but the loader does not find it", library->name);
    finding_evidence(found, "it is %s", path);
    finding_evidence(found, "LD_LIBRARY_PATH, the loader's cache and the system's folders have no %s", library->name);
    if (!strings_have(install->names, library->name))
        finding_evidence(found, "that folder has no link named %s", library->name);
    finding_fix(found, "have ldconfig learn of that folder, and make its links");
    finding_command(found, "echo %s | sudo tee -a /etc/ld.so.conf.d/nvidia.conf && sudo ldconfig", folder);
    if (strpbrk(path_folder(report->arena, path), "#=\n"))
        suggest_plain_folder(found, path_folder(report->arena, path), "ld.so.conf", "#, = or a line break");
    repair_with_driver(facts, found, install);
    found->repair->preload = NULL;
    return found;
}

static struct finding *report_incomplete(const struct facts *facts, const char *name, enum severity severity,
                                         struct report *report)
{
    struct finding *found = report_add(report, severity, FAULT_DRIVER_LIBS_INCOMPLETE, name);
    const char *capabilities = environment_get(facts->variables, "NVIDIA_DRIVER_CAPABILITIES");
    found->library = name;
    finding_summary(found, "the driver's %s is not %s", name,
                    facts->machine->container ? "in this container" : "installed");
    finding_evidence(found, "it is in none of the folders where drivers lie");
    if (!facts->machine->container) {
        finding_fix(found, "install the rest of the driver's packages, in the version of its kernel module");
        found->fix.needs_root = true;
        if (text_starts(name, "libcuda."))
            suggest_driver_plan(found);
        return found;
    }
    finding_evidence(found, "NVIDIA_DRIVER_CAPABILITIES is %s", text_or(capabilities, "not set"));
    if (text_matches(name, "libcuda.* libnvidia-ml.*")) {
        finding_fix(found, "start the container again, with the compute libraries");
        finding_command(found, text_is(facts->machine->container, "apptainer")
                                   ? "apptainer exec --nv ..."
                                   : "docker run --gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility ...");
    } else {
        finding_fix(found, "upgrade the host's NVIDIA Container Toolkit, and write its list of files again");
        finding_command(found, "sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml  # on the host");
    }
    return found;
}

/* Another version's files, where the module's own are nowhere. A compat package is no driver. */
static const struct driver_install *stray_install(const struct facts *facts)
{
    EACH (install, facts->installs->all)
        if (!facts->installs->host && install->version && facts->machine->module.version &&
            (driver_install_file(install, "libnvidia-ml.so.1") ||
             (!install->libcuda.in_compat_folder && !facts->machine->container)))
            return install;
    return NULL;
}

static struct finding *check_libcuda(const struct facts *facts, struct report *report)
{
    const struct driver_file *file = &facts->driver.libcuda;
    const struct driver_install *host = facts->installs->host;
    const char *objection = libcuda_objection(facts, file);
    struct finding *found = NULL;
    if (objection) {
        displace_driver_file(facts, file, objection, found = report_error(report, FAULT_WRONG_LIBCUDA, "libcuda.so.1"));
    } else if (file->kind == DRIVER_FILE_NONE && driver_install_file(host, "libcuda.so.1")) {
        found = report_not_searched(facts, host, file->library, SEVERITY_ERROR, report);
    } else if (file->kind == DRIVER_FILE_NONE) {
        const struct finding *beneath = report_blocker(report, LAYER_CONTAINER);
        if (beneath && beneath->fault != FAULT_KERNEL_MODULE_NOT_LOADED)
            return NULL; /* a container without the GPU has no libraries either, and that is no second fault */
        found = report_incomplete(facts, "libcuda.so.1", SEVERITY_ERROR, report);
        if (host)
            finding_evidence(found, "NVML is in %s, so nvidia-smi works and CUDA does not", host->folder);
    }
    return found;
}

/* What libcuda lists as needed: for old drivers, a loader of its own version. */
static void check_dependencies(const struct facts *facts, struct report *report)
{
    EACH (problem, facts->driver.component->problems) {
        const struct library *library = problem->library;
        if (problem->need != NEED_GPU || !problem->user || is_glibc_library(problem->user->name))
            continue;
        if (problem->kind == PROBLEM_MISSING && driver_install_file(facts->installs->host, library->name)) {
            report_not_searched(facts, facts->installs->host, library, SEVERITY_ERROR, report);
        } else if (problem->kind == PROBLEM_MISSING) {
            report_incomplete(facts, library->name, SEVERITY_ERROR, report);
        } else if (problem->kind == PROBLEM_VERSION && is_glibc_library(library->name) && !library->system_twin) {
            struct finding *found = report_error(report, FAULT_GLIBC_TOO_OLD, problem->user->name);
            found->layer = LAYER_LIBRARIES;
            finding_summary(found, "the driver's %s needs %s, which this system lacks", problem->user->name,
                            problem->version);
            finding_evidence(found, "it is %s", problem->user->path);
            finding_fix(found, "use an image as new as the host's system");
        }
    }
}

static struct finding *check_nvml(const struct facts *facts, struct report *report)
{
    const struct driver_file *file = &facts->driver.nvml;
    const struct driver_install *host = facts->installs->host;
    const char *module = facts->machine->module.version;
    bool have_right = driver_install_file(host, "libnvidia-ml.so.1");
    if (file->kind == DRIVER_FILE_NONE && have_right)
        return report_not_searched(facts, host, file->library, SEVERITY_WARNING, report);
    if (file->kind == DRIVER_FILE_NONE) {
        if (facts->driver.libcuda.kind != DRIVER_FILE_REAL || facts->machine->platform == PLATFORM_TEGRA)
            return NULL;
        struct finding *found = report_incomplete(facts, "libnvidia-ml.so.1", SEVERITY_WARNING, report);
        finding_evidence(found, "without it nvidia-smi and NCCL fail, and berth cannot see which cards are busy");
        return found;
    }
    bool other_version = file->version && module && !text_is(file->version, module);
    bool native = facts->machine->platform == PLATFORM_WSL && !file->from_windows && have_right;
    if (file->kind == DRIVER_FILE_REAL && !other_version && !native)
        return NULL;
    if (other_version && !have_right) {
        report_skew(facts, file->version, file->real_path, report);
        return NULL;
    }
    struct finding *found = report_warning(report, FAULT_WRONG_LIBCUDA, "libnvidia-ml.so.1");
    displace_driver_file(facts, file,
                         file->kind == DRIVER_FILE_REAL ? "is not the running driver's, so nvidia-smi and NCCL fail"
                                                        : libcuda_objection(facts, file),
                         found);
    return found;
}

static struct finding *check_bare_name(const struct facts *facts, struct report *report)
{
    const struct driver_file *file = &facts->driver.bare_libcuda;
    const char *objection = libcuda_objection(facts, file);
    if (!objection || text_is(file->real_path, facts->driver.libcuda.real_path))
        return NULL;
    struct finding *found = report_warning(report, FAULT_WRONG_LIBCUDA, "libcuda.so");
    displace_driver_file(facts, file, objection, found);
    finding_evidence(found, "most programs ask for libcuda.so.1, but Numba, Warp and cuDNN 8 ask for this name");
    return found;
}

/* Only programs from before CUDA 12 are known to need more of the driver's compilers than the first. */
static bool has_old_ptx(const struct facts *facts)
{
    EACH (component, facts->program.components)
        EACH (library, (*component)->libraries)
            if ((*library)->code)
                EACH (set, (*library)->code->sets)
                    EACH (image, set->images)
                        if (image->is_ptx && image->ptx_major < 8)
                            return true;
    return false;
}

static void check_compilers(const struct facts *facts, struct report *report)
{
    const struct driver_file *libcuda = &facts->driver.libcuda;
    const struct driver_install *own = facts->installs->host;
    EACH (install, facts->installs->all)
        own = text_is(install->version, libcuda->version) ? install : own;
    EACH (file, facts->driver.compilers) {
        const char *name = file->library->name;
        bool essential = file == facts->driver.compilers.items;
        bool other_version = file->version && libcuda->version && !text_is(file->version, libcuda->version);
        if (file->kind == DRIVER_FILE_REAL && !other_version)
            continue;
        /* A compat package need not have every part. */
        if (!essential && !driver_install_file(own, name) && own != facts->installs->host)
            continue;
        struct finding *found =
            driver_install_file(own, name)
                ? report_not_searched(facts, own, file->library, SEVERITY_WARNING, report)
                : report_incomplete(facts, name, essential || has_old_ptx(facts) ? SEVERITY_WARNING : SEVERITY_NOTE,
                                    report);
        if (file->kind != DRIVER_FILE_NONE)
            finding_evidence(found, "%s is found in its place, and is not of version %s", file->real_path,
                             text_or(libcuda->version, "?"));
        finding_evidence(found, "libcuda opens it to compile %s; without it that gives error 221",
                         essential ? "PTX" : "some programs' PTX");
    }
}

static void fold_under(struct finding *finding, const struct finding *cause)
{
    if (finding && cause)
        finding->cause = cause;
}

void diagnose_driver_libraries(const struct facts *facts, struct report *report)
{
    if (!facts->machine->gpus.count)
        return;
    const struct driver_install *stray = stray_install(facts);
    if (stray) {
        report_skew(facts, stray->version, text_or(stray->libcuda.real_path, stray->links.items[0].target), report);
        return;
    }
    struct finding *root = check_libcuda(facts, report);
    fold_under(check_nvml(facts, report), root);
    fold_under(check_bare_name(facts, report), root);
    if (!root) {
        check_dependencies(facts, report);
        check_compilers(facts, report);
    }
}
