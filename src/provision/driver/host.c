/* Reads the system that a driver would be installed on. */
#include "provision/driver/host.h"

#include "base/file.h"

#define SYSTEM_PATH "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/bin"

void host_read_release(struct arena *arena, struct host *host)
{
    environment release = read_os_release(arena);
    host->id = environment_get(release, "ID");
    host->like = environment_get(release, "ID_LIKE");
    host->release = environment_get(release, "VERSION_ID");
    host->codename =
        text_or(environment_get(release, "UBUNTU_CODENAME"),
                text_or(environment_get(release, "DEBIAN_CODENAME"), environment_get(release, "VERSION_CODENAME")));
}

struct host *host_of_machine(struct arena *arena, const struct machine *machine)
{
    struct host *host = NEW(arena, struct host);
    host->kernel = machine->module.release;
    host->is_tegra = machine->platform == PLATFORM_TEGRA;
    host->nvswitches = machine->nvswitches;
    host->fabric_manager_runs = machine->fabric_manager_runs;
    EACH (gpu, machine->gpus) {
        PUSH(arena, host->cards, {gpu->name, gpu->owner, gpu->sm, gpu->pci_id, gpu->answers});
        host->has_nouveau |= text_matches(gpu->owner, "nouveau nova* Nova*");
    }
    return host;
}

static strings programs_present(struct arena *arena, const char *names)
{
    strings present = {0}, wanted = text_words(arena, names, " ");
    EACH (name, wanted)
        if (file_find_program(arena, *name, SYSTEM_PATH))
            PUSH(arena, present, *name);
    return present;
}

static bool has_desktop(struct arena *arena)
{
    return file_exists("/etc/systemd/system/display-manager.service") ||
           folder_list(arena, "/usr/share/xsessions").count || folder_list(arena, "/usr/share/wayland-sessions").count;
}

/* Of the libcuda that goes with the loaded module, or else of another that is the system's. */
static const char *library_version(const struct machine *machine, const struct driver_installs *installs)
{
    if (installs->host && installs->host->libcuda.kind != DRIVER_FILE_NONE)
        return text_or(installs->host->version, machine->driver_version);
    EACH (install, installs->all)
        if (install->libcuda.kind != DRIVER_FILE_NONE && !install->libcuda.in_compat_folder)
            return install->version;
    return NULL;
}

struct host *host_read(struct runner *runner, struct machine *machine, const struct driver_installs *installs)
{
    struct arena *arena = runner->arena;
    struct host *host = host_of_machine(arena, machine);
    host->inspected = true;
    host_read_release(arena, host);
    if (!host->cards.count || machine->container || machine->platform != PLATFORM_NATIVE)
        return host;

    const char *modules = path_join(arena, "/lib/modules", host->kernel);
    strings tools = programs_present(arena, "update-initramfs mkinitcpio dracut");
    host->initramfs_tool = tools.count ? tools.items[0] : NULL;
    host->kernel_package = file_read_value(arena, path_join(arena, modules, "pkgbase"));
    host->has_headers = file_exists(path_join(arena, modules, "build/Makefile"));
    host->is_image = file_exists("/run/ostree-booted");
    host->is_desktop = has_desktop(arena);
    host->secure_boot = read_secure_boot(arena);
    host->engines = programs_present(arena, "docker podman");
    host->has_container_toolkit = programs_present(arena, "nvidia-ctk nvidia-container-cli").count;

    read_module_on_disk(arena, machine);
    host->has_nouveau |= file_exists("/sys/module/nouveau");
    host->has_runfile = file_is_program(RUNFILE_UNINSTALLER);
    host->has_module = machine->module.file;
    host->module_version = machine->module.file_version;
    host->module_forbidden_by = machine->module.disabled_by;
    host->library_version = library_version(machine, installs);
    host_read_packages(runner, host);
    host_read_repositories(arena, host);
    return host;
}
