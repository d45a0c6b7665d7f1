/* The NVIDIA kernel module: the one that is loaded, the one on disk, and what could keep it from loading. */
#include "base/file.h"
#include "inspect/machine/machine.h"

#include <stdlib.h>
#include <unistd.h>

#define MODULES "/lib/modules"

static void read_loaded_version(struct arena *arena, struct kernel_module *module)
{
    const char *text = file_read(arena, "/proc/driver/nvidia/version", NULL);
    const char *line = text ? text_slice(arena, text, strcspn(text, "\n")) : NULL;
    strings words = text_words(arena, line, " \t");
    EACH (word, words)
        if (!module->version && version_is_plain(*word, 2, 3))
            module->version = *word;
    module->flavour_known = text_has(line, "Kernel Module");
    module->is_open_flavour = text_has(line, "Open Kernel Module");
    if (!module->version)
        module->version = file_read_value(arena, "/sys/module/nvidia/version");
    module->loaded = text || module->version;
}

static const char *module_file(struct arena *arena, const char *release)
{
    const char *folder = path_join(arena, MODULES, release);
    const char *text = file_read(arena, path_join(arena, folder, "modules.dep"), NULL);
    for (const char *found = text; found && (found = strstr(found, "nvidia")); found++) {
        const char *start = found;
        while (start > text && start[-1] != '\n')
            start--;
        const char *path = text_slice(arena, start, strcspn(start, ":\n"));
        /* Debian calls it nvidia-current, and old Ubuntu nvidia_384. */
        if (text_matches(path_name(path),
                         "nvidia.ko* nvidia-current.ko* nvidia-current-open.ko* nvidia_[0-9]*[0-9].ko* "
                         "nvidia-tesla*[0-9a].ko* nvidia-legacy-*xx.ko*"))
            return path_join(arena, folder, path);
    }
    return NULL;
}

static const char *file_version(struct arena *arena, const char *path)
{
    static const char key[] = "\0version=";
    size_t size;
    const unsigned char *bytes = text_ends(path, ".ko") ? file_map(arena, path, &size) : NULL;
    const char *found = bytes ? memmem(bytes, size, key, sizeof(key) - 1) : NULL;
    if (found) {
        found += sizeof(key) - 1;
        return text_slice(arena, found, strnlen(found, size - (size_t)(found - (const char *)bytes)));
    }
    /* A compressed module does not say, but the sources that DKMS built it from do. */
    strings sources = folder_list(arena, "/usr/src"), versions = {0};
    EACH (source, sources)
        if (text_matches(*source, "nvidia-*") && version_is_plain(strrchr(*source, '-') + 1, 2, 3))
            strings_add(arena, &versions, strrchr(*source, '-') + 1);
    return versions.count == 1 && text_has(path, "dkms") ? versions.items[0] : NULL;
}

static void read_module_rules(struct arena *arena, struct kernel_module *module, const char *folder)
{
    strings names = folder_list(arena, folder);
    EACH (name, names) {
        const char *path = path_join(arena, folder, *name);
        strings lines = text_words(arena, text_ends(*name, ".conf") ? file_read(arena, path, NULL) : NULL, "\r\n");
        EACH (line, lines) {
            strings words = text_words(arena, *line, " \t");
            if (words.count < 2 || !text_is(words.items[1], "nvidia"))
                continue;
            const char *where = text_format(arena, "%s: %s", path, text_trim(arena, *line));
            if (text_is(words.items[0], "blacklist"))
                PUSH(arena, module->blacklisted_by, where);
            else if (words.count == 3 && text_matches(words.items[2], "off */false */true"))
                PUSH(arena, module->disabled_by, where);
        }
    }
}

static void read_obstacles(struct arena *arena, struct kernel_module *module)
{
    strings releases = folder_list(arena, MODULES);
    EACH (release, releases)
        if (!text_is(*release, module->release) && module_file(arena, *release))
            PUSH(arena, module->other_releases, *release);

    read_module_rules(arena, module, "/etc/modprobe.d");
    read_module_rules(arena, module, "/run/modprobe.d");
    read_module_rules(arena, module, "/lib/modprobe.d");
    strings options = text_words(arena, file_read(arena, "/proc/cmdline", NULL), " \n");
    EACH (option, options)
        if (strings_have(text_words(arena, text_after(*option, "blacklist="), ","), "nvidia"))
            strings_add(arena, text_starts(*option, "module_") ? &module->disabled_by : &module->blacklisted_by,
                        text_format(arena, "/proc/cmdline: %s", *option));
    module->secure_boot = read_secure_boot(arena);
}

bool read_secure_boot(struct arena *arena)
{
    strings variables = folder_list(arena, "/sys/firmware/efi/efivars");
    EACH (variable, variables) {
        size_t length = 0; /* four bytes of attributes come before the value */
        const char *value = text_starts(*variable, "SecureBoot-")
                                ? file_read(arena, path_join(arena, "/sys/firmware/efi/efivars", *variable), &length)
                                : NULL;
        if (value && length == 5 && value[4] == 1)
            return true;
    }
    return false;
}

static int character_major(struct arena *arena, const char *name)
{
    strings lines = text_words(arena, file_read(arena, "/proc/devices", NULL), "\n");
    EACH (line, lines) {
        char *rest;
        long number = strtol(*line, &rest, 10);
        if (rest != *line && text_is(text_trim(arena, rest), name))
            return (int)number;
    }
    return UNKNOWN;
}

static bool may_load_modules(struct arena *arena, const struct machine *machine)
{
    struct stat helper;
    if (machine->container)
        return false;
    if (file_status("/usr/bin/nvidia-modprobe", &helper) && (helper.st_mode & S_ISUID))
        return true;
    /* Root in a user namespace may not. */
    return geteuid() == 0 && text_has(file_read(arena, "/proc/self/uid_map", NULL), "4294967295") &&
           module_file(arena, machine->module.release);
}

void read_kernel_module(struct arena *arena, struct machine *machine)
{
    struct kernel_module *module = &machine->module;
    read_loaded_version(arena, module);
    module->uvm_major = character_major(arena, "nvidia-uvm");
    module->uvm_loaded = module->uvm_major != UNKNOWN || file_exists("/sys/module/nvidia_uvm");
    module->uvm_hmm_enabled =
        text_matches(file_read_value(arena, "/sys/module/nvidia_uvm/parameters/uvm_disable_hmm"), "N 0");
    module->suspends = version_parse(file_read_value(arena, "/sys/power/suspend_stats/success")).part[0];

    bool nodes_missing = machine->control_node.failure || machine->uvm_node.failure;
    EACH (gpu, machine->gpus)
        nodes_missing |= gpu->node.failure != 0;
    module->loads_on_demand = nodes_missing && may_load_modules(arena, machine);
    if (!module->loaded) {
        read_module_on_disk(arena, machine);
        read_obstacles(arena, module);
    }
}

void read_module_on_disk(struct arena *arena, struct machine *machine)
{
    machine->module.file = module_file(arena, machine->module.release);
    machine->module.file_version = machine->module.file ? file_version(arena, machine->module.file) : NULL;
}
