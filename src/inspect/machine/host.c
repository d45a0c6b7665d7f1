/* The system around the cards: its distribution, its container, and the limits on this process. */
#include "base/file.h"
#include "inspect/machine/machine.h"

#include <gnu/libc-version.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

environment read_os_release(struct arena *arena)
{
    const char *text = file_read(arena, "/etc/os-release", NULL);
    strings lines = text_words(arena, text ? text : file_read(arena, "/usr/lib/os-release", NULL), "\r\n");
    environment release = {0};
    EACH (line, lines) {
        const char *value = text_or(text_after(*line, "="), "");
        value = text_replace(arena, value, *value == '\'' ? "'" : "\"", "");
        if (*value)
            PUSH(arena, release, text_format(arena, "%.*s=%s", (int)strcspn(*line, "="), *line, value));
    }
    return release;
}

static const char *container_kind(struct arena *arena, environment variables)
{
    if (file_exists("/.singularity.d") || environment_get(variables, "APPTAINER_CONTAINER") ||
        environment_get(variables, "SINGULARITY_CONTAINER"))
        return "apptainer";
    const char *groups = file_read(arena, "/proc/1/cgroup", NULL), *named = environment_get(variables, "container");
    if (environment_get(variables, "KUBERNETES_SERVICE_HOST") || text_has(groups, "kubepods"))
        return "kubernetes";
    if (file_exists("/run/.containerenv"))
        return "podman";
    if (file_exists("/.dockerenv") || text_has(groups, "/docker/") || text_has(groups, "/docker-"))
        return "docker";
    return text_has(groups, "/lxc") ? "lxc" : text_or(named, NULL);
}

static enum platform platform_kind(struct arena *arena)
{
    if (file_exists("/dev/dxg") || text_has(text_lower(arena, file_read(arena, "/proc/version", NULL)), "-microsoft-"))
        return PLATFORM_WSL;
    bool tegra = file_exists("/dev/nvgpu") || file_exists("/dev/nvhost-gpu");
    return tegra ? PLATFORM_TEGRA : PLATFORM_NATIVE;
}

static bool dev_is_tmpfs(struct arena *arena)
{
    strings mounts = text_words(arena, file_read(arena, "/proc/self/mountinfo", NULL), "\n");
    bool tmpfs = false;
    EACH (mount, mounts) {
        strings fields = text_has(*mount, " /dev ") ? text_words(arena, *mount, " ") : (strings){0};
        if (fields.count > 4 && text_is(fields.items[4], "/dev"))
            tmpfs = text_has(*mount, " - tmpfs ");
    }
    return tmpfs;
}

void read_host(struct arena *arena, struct machine *machine, environment variables)
{
    struct utsname names;
    uname(&names);
    machine->hostname = text_copy(arena, names.nodename);
    machine->processor = text_copy(arena, names.machine);
    machine->module.release = text_copy(arena, names.release);
    machine->glibc = version_parse(gnu_get_libc_version());

    environment release = read_os_release(arena);
    machine->system = environment_get(release, "PRETTY_NAME");
    machine->distribution = text_trim(arena, text_format(arena, "%s %s", text_or(environment_get(release, "ID"), ""),
                                                         text_or(environment_get(release, "ID_LIKE"), "")));
    machine->container = container_kind(arena, variables);
    machine->platform = platform_kind(arena);
    machine->has_private_dev = !machine->container && !file_exists("/dev/nvidiactl") && dev_is_tmpfs(arena);

    struct statvfs shm;
    struct rlimit limit;
    machine->shm_size =
        statvfs("/dev/shm", &shm) == 0 && shm.f_blocks ? (int64_t)(shm.f_blocks * shm.f_frsize) : UNKNOWN;
    machine->address_limit =
        getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur <= INT64_MAX ? (int64_t)limit.rlim_cur : UNKNOWN;
    machine->memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
}
