/* Whether a copy of libcuda or NVML will work on this machine, and how the host's takes the place of one that will not.
 */
#include "base/path.h"
#include "base/quote.h"
#include "diagnose/rules.h"
#include "dynlib/nvml.h"

static bool brand_refuses_compat(int brand)
{
    return brand == NVML_BRAND_NVS || brand == NVML_BRAND_GRID || brand == NVML_BRAND_GEFORCE ||
           brand == NVML_BRAND_TITAN || brand == NVML_BRAND_GEFORCE_RTX || brand == NVML_BRAND_TITAN_RTX;
}

static bool takes_compat(const struct driver_file *file, const struct gpu *gpu)
{
    if (gpu->brand <= 0)
        return !text_matches(gpu->name, "*GeForce* *TITAN* *GTX* RTX?[2-5]0[5-9]0* *NVS*");
    EACH (brand, file->brands)
        if (*brand == gpu->brand)
            return true;
    return !file->brands.count && !brand_refuses_compat(gpu->brand);
}

static const char *compat_objection(const struct facts *facts, const struct driver_file *file)
{
    struct arena *arena = facts->scene->arena;
    const char *module = facts->machine->driver_version;
    if (version_below(version_parse(file->version), version_parse(module)))
        return text_format(arena, "is version %s, older than the kernel module's %s (error 803)", file->version,
                           module);
    bool listed = !file->branches.count;
    EACH (branch, file->branches)
        listed |= *branch == version_parse(module).part[0];
    if (!listed)
        return text_format(arena, "is compat version %s, which does not accept a driver of branch %d (error 803)",
                           file->version, version_parse(module).part[0]);
    EACH (device, facts->visibility.devices)
        if (!takes_compat(file, device->gpu))
            return text_format(
                arena, "is compat version %s, which works only on data-centre cards and not on the %s (error 804)",
                file->version, device->gpu->name);
    return NULL;
}

const char *libcuda_objection(const struct facts *facts, const struct driver_file *file)
{
    const struct machine *machine = facts->machine;
    const struct driver_install *host = facts->installs->host;
    if (file->kind == DRIVER_FILE_STUB)
        return "is a stub, meant only for linking (error 34)";
    if (file->kind == DRIVER_FILE_BROKEN)
        return file->library->elf->trouble;
    if (file->kind == DRIVER_FILE_NONE || !file->real_path || file->from_windows)
        return NULL;
    if (machine->platform == PLATFORM_WSL)
        return host && !file->in_compat_folder
                   ? "is a native Linux driver, which cannot reach the GPU under WSL2 (error 100)"
                   : NULL;
    if (!file->version)
        return file->is_small && host && host->version ? "has no version and is too small for a driver: it is a stub"
                                                       : NULL;
    if (!machine->driver_version ||
        version_compare(version_parse(file->version), version_parse(machine->driver_version)) == 0)
        return NULL;
    return compat_objection(facts, file);
}

void repair_with_driver(const struct facts *facts, struct finding *finding, const struct driver_install *install)
{
    const char *version = install->version ? text_format(finding->arena, " %s", install->version) : "";
    finding_repair(finding, "using driver%s from %s", version, install->folder)->preload = "libcuda.so.1";
    finding_links(finding, install->links);
    if (install->program && !facts->driver.program)
        PUSH(finding->arena, finding->repair->links, {"bin/nvidia-smi", install->program});
}

static void show_winner(struct finding *found, const struct driver_file *file)
{
    const struct library *library = file->library;
    bool linked = !text_is(library->path, file->real_path);
    finding_evidence(found, "%s loads from %s%s%s, through %s", library->name, library->path, linked ? " -> " : "",
                     linked ? file->real_path : "", library->via);
}

void displace_driver_file(const struct facts *facts, const struct driver_file *file, const char *objection,
                          struct finding *found)
{
    const struct library *library = file->library;
    const struct driver_install *host = facts->installs->host;
    const char *folder = path_folder(found->arena, library->path), *right = driver_install_file(host, library->name);
    found->library = library->name;
    finding_summary(found, "the %s that loads first %s", library->name, objection);
    show_winner(found, file);
    if (right) {
        finding_evidence(found, "the driver's own is %s", right);
        repair_with_driver(facts, found, host);
        found->repair->preload = library->name;
        found->repair->summary = text_format(found->arena, "%s, in place of %s", found->repair->summary, library->path);
    }
    if (!right && file->kind == DRIVER_FILE_BROKEN) {
        finding_fix(found, facts->machine->container
                               ? "the host's own was not mounted over it: start the container again with the GPU"
                               : "it is the only one: install the driver's libraries again");
    } else if (library->route == ROUTE_LIBRARY_PATH) {
        finding_fix(found, "take %s off LD_LIBRARY_PATH", folder);
        finding_command(found, "%s", command_without_entry(facts, "LD_LIBRARY_PATH", folder));
    } else if (library->route == ROUTE_PRELOAD) {
        finding_fix(found, "take it out of LD_PRELOAD");
        finding_command(found, "%s", command_without_entry(facts, "LD_PRELOAD", library->name));
        finding_repair(found, "not preloading %s", library->name);
        finding_edit(found, EDIT_DROP, "LD_PRELOAD", library->name);
        found->library = "libcuda.so.1";
    } else if (library->route == ROUTE_RPATH || library->route == ROUTE_RUNPATH) {
        finding_fix(found, "link it again without %s in its search path", folder);
    } else {
        finding_fix(found, right ? "move that copy aside, or uninstall the package that brought it"
                                 : "put the host's own libcuda there, or upgrade the host's driver");
        if (right)
            finding_command(found, "sudo mv %s /var/tmp/ && sudo ldconfig", quote_shell(found->arena, file->real_path));
    }
}
