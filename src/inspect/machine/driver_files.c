/* Tells a real libcuda from a stub, and finds the driver where the loader does not look. */
#include "inspect/machine/driver_files.h"

#include "base/file.h"
#include "compat/libraries.h"
#include "inspect/loader/configuration.h"
#include "inspect/loader/search.h"
#include "inspect/machine/machine.h"

#include <jansson.h>

#define SMALLEST_REAL (1 << 20)
#define WSL_FOLDER "/usr/lib/wsl"

/* Under "/". */
static const char *const usual_folders[] = {
    "usr/lib/wsl/lib",
    "usr/local/nvidia/lib64",
    "usr/local/nvidia/lib",
    "usr/lib64-nvidia",
    ".singularity.d/libs",
    "run/opengl-driver/lib",
    "cm/local/apps/cuda*/libs/current/lib64",
    "usr/lib/*-linux-gnu/nvidia/*",
    "usr/lib/*-linux-gnu/nvidia",
    "usr/lib/*-linux-gnu/tegra",
    "usr/lib/nvidia*",
    "usr/lib64/nvidia",
    "usr/lib64",
    "run/nvidia/driver/usr/lib64",
    "run/nvidia/driver/usr/lib/*-linux-gnu",
    "home/kubernetes/bin/nvidia/lib64",
    "var/lib/nvidia/lib64",
    "var/lib/snapd/lib/gl",
    "usr/local/cuda*/compat",
    "usr/local/cuda*/compat/lib.real",
};

/* 580.95.05 of libcuda.so.580.95.05. A plain ".1" or ".1.1" is no driver version. */
static const char *version_in_name(const char *name)
{
    const char *version = text_after(path_name(name), ".so.");
    return version_is_plain(version, 2, 3) && version_parse(version).part[0] >= 100 ? version : NULL;
}

static bool only_returns_stub_error(const struct elf *elf)
{
    struct symbol start = symbol_named("cuInit");
    const Elf64_Sym *entry = elf_find_symbol(elf, &start);
    size_t available = 0;
    const unsigned char *code = entry ? elf_at_address(elf, entry->st_value, &available) : NULL;
#if defined(__x86_64__)
    static const unsigned char result[] = {0xb8, 34, 0, 0, 0}; /* mov eax, 34 */
#else
    static const unsigned char result[] = {0x40, 0x04, 0x80, 0x52}; /* mov w0, 34 */
#endif
    return code && entry->st_size <= 24 && entry->st_size <= available &&
           memmem(code, entry->st_size, result, sizeof(result));
}

static void read_note(struct arena *arena, const struct elf *elf, struct driver_file *file)
{
    const Elf64_Shdr *section = elf_section(elf, ".note.cuda.fwd_compatibility");
    const char *note = section ? elf_bytes(elf, section->sh_offset, section->sh_size, 1) : NULL;
    const char *start = note ? memmem(note, section->sh_size, "{\"", 2) : NULL;
    json_t *claims =
        start ? json_loadb(start, section->sh_size - (size_t)(start - note), JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    const json_t *branches = json_object_get(claims, "driver"), *brands = json_object_get(claims, "device");
    file->cuda = version_parse(json_string_value(json_object_get(claims, "CUDA version")));
    for (size_t i = 0; i < json_array_size(branches); i++)
        PUSH(arena, file->branches, (int)json_integer_value(json_array_get(branches, i)));
    for (size_t i = 0; i < json_array_size(brands); i++)
        PUSH(arena, file->brands, (int)json_integer_value(json_array_get(brands, i)));
    json_decref(claims);
}

/* A container runtime may mount or copy each name as a file of its own. The twin with the long name has the version. */
static const char *version_of_twin(struct store *store, const char *path, size_t size)
{
    const char *pattern = text_format(store->arena, "lib%s.so.*", library_stem(store->arena, path_name(path)));
    strings twins = store_match(store, path_folder(store->arena, path), pattern);
    EACH (twin, twins)
        if (version_in_name(*twin) && store_size(store, *twin) == (int64_t)size)
            return version_in_name(*twin);
    return NULL;
}

static struct driver_file describe(const struct scene *scene, const char *path)
{
    struct arena *arena = scene->arena;
    const struct elf *elf = store_elf(scene->store, path);
    struct driver_file file = {.kind = DRIVER_FILE_REAL, .real_path = text_or(file_real_path(arena, path), path)};
    file.version = version_in_name(file.real_path);
    file.in_compat_folder = text_has(path_folder(arena, file.real_path), "compat");
    file.from_windows = text_starts(file.real_path, WSL_FOLDER) || text_starts(path, WSL_FOLDER);
    if (elf->state == ELF_UNMAPPED)
        return file;
    if (elf->state != ELF_SOUND) {
        file.kind = DRIVER_FILE_BROKEN;
        return file;
    }
    if (!file.version)
        file.version = version_of_twin(scene->store, file.real_path, elf->size);
    file.is_small = elf->size < SMALLEST_REAL;
    if (file.is_small && (text_has(file.real_path, "/stubs/") || only_returns_stub_error(elf) ||
                          (!file.version && !elf->needed.count && !file.from_windows)))
        file.kind = DRIVER_FILE_STUB;
    read_note(arena, elf, &file);
    return file;
}

struct driver_file driver_file_of(const struct scene *scene, const struct library *library)
{
    struct driver_file file = {.kind = library && library->path ? DRIVER_FILE_REAL : DRIVER_FILE_NONE};
    if (library && library->elf)
        file = describe(scene, scene_resolve(scene, library->path));
    file.library = library;
    return file;
}

const char *driver_install_file(const struct driver_install *install, const char *name)
{
    if (install)
        EACH (link, install->links)
            if (text_is(link->name, name))
                return link->target;
    return NULL;
}

static void add_name(struct arena *arena, struct driver_install *install, const char *name, const char *path)
{
    if (name && !strchr(name, '/') && !driver_install_file(install, name))
        PUSH(arena, install->links, {name, path});
}

static void add_file(const struct scene *scene, struct driver_install *install, const char *path)
{
    const struct elf *elf = store_elf(scene->store, path);
    const char *name = path_name(path), *stem = library_stem(scene->arena, name);
    if (elf->state != ELF_SOUND)
        return;
    add_name(scene->arena, install,
             text_starts(elf->soname, text_format(scene->arena, "lib%s.so", stem)) ? elf->soname : NULL, path);
    add_name(scene->arena, install, name, path);
    if (text_matches(stem, "cuda nvidia-ml")) {
        add_name(scene->arena, install, text_format(scene->arena, "lib%s.so.1", stem), path);
        add_name(scene->arena, install, text_format(scene->arena, "lib%s.so", stem), path);
    }
}

static const char *program_beside(struct arena *arena, const char *folder)
{
    static const char *const places[] = {"nvidia-smi", "../bin/nvidia-smi", "bin/nvidia-smi"};
    for (size_t i = 0; i < COUNT(places); i++) {
        const char *path = path_join(arena, folder, places[i]);
        if (file_is_program(path))
            return text_or(file_real_path(arena, path), path);
    }
    return NULL;
}

/* The installation that `anchor`, a libcuda or an NVML in `folder`, belongs to. One version may be spread over folders.
 */
static void add_install(const struct scene *scene, struct driver_installs *installs, const char *folder, strings names,
                        const char *anchor)
{
    struct arena *arena = scene->arena;
    struct driver_file file = describe(scene, path_join(arena, folder, anchor));
    if (file.kind != DRIVER_FILE_REAL || (!file.version && file.is_small && !file.from_windows))
        return;
    struct driver_install *install = NULL;
    EACH (known, installs->all)
        if (file.version ? text_is(known->version, file.version) : !known->version && text_is(known->folder, folder))
            install = known;
    if (!install) {
        PUSH(arena, installs->all, {.version = file.version, .folder = folder});
        install = &installs->all.items[installs->all.count - 1];
    }
    if (text_starts(anchor, "libcuda.") && install->libcuda.kind == DRIVER_FILE_NONE) {
        install->libcuda = file;
        install->folder = folder;
    }
    if (driver_install_file(install, anchor))
        return;
    strings_append(arena, &install->names, names);
    add_file(scene, install, path_join(arena, folder, anchor));
    install->program = install->program ? install->program : program_beside(arena, folder);
    /* The files that carry the version come first, so that a short name cannot bring in another version's. */
    EACH (name, names)
        if (text_is(version_in_name(*name), file.version))
            add_file(scene, install, path_join(arena, folder, *name));
    EACH (name, names) {
        if (version_in_name(*name) || driver_install_file(install, *name))
            continue;
        struct driver_file other = describe(scene, path_join(arena, folder, *name));
        if (other.kind == DRIVER_FILE_REAL && (!other.version || text_is(other.version, file.version)))
            add_file(scene, install, path_join(arena, folder, *name));
    }
}

static strings candidate_folders(const struct scene *scene, const char *environment_prefix)
{
    struct arena *arena = scene->arena;
    const struct system_loader *system = system_loader(scene->store, NULL);
    strings folders = {0};
    for (size_t i = 0; i < COUNT(usual_folders); i++)
        strings_append(arena, &folders, store_match(scene->store, "/", usual_folders[i]));
    EACH (entry, system->cache.entries)
        if (text_starts(entry->name, "libcuda.so") || text_starts(entry->name, "libnvidia-ml.so"))
            PUSH(arena, folders, path_folder(arena, entry->path));
    strings_append(arena, &folders, system->folders);
    strings_append(arena, &folders, configured_folders(scene->store));
    strings_append(arena, &folders, text_words(arena, environment_get(scene->variables, "LD_LIBRARY_PATH"), ":;"));

    const char *program =
        file_real_path(arena, file_find_program(arena, "nvidia-smi", environment_get(scene->variables, "PATH")));
    const char *roots[] = {environment_prefix, environment_get(scene->variables, "CONDA_PREFIX"),
                           environment_get(scene->variables, "CUDA_HOME"),
                           environment_get(scene->variables, "CUDA_PATH")};
    if (program && !text_starts(program, "/usr/bin/"))
        strings_append(arena, &folders, store_match(scene->store, path_folder(arena, program), "../lib*"));
    for (size_t i = 0; i < COUNT(roots); i++) {
        if (text_starts(roots[i], "/")) {
            PUSH(arena, folders, path_join(arena, roots[i], "compat"));
            PUSH(arena, folders, path_join(arena, roots[i], "cuda-compat"));
        }
    }
    return folders;
}

static const struct driver_install *choose_host(const struct machine *machine, const struct driver_installs *installs)
{
    const struct driver_install *likely = NULL;
    EACH (install, installs->all) {
        if (machine->platform == PLATFORM_WSL ? text_starts(install->folder, WSL_FOLDER)
                                              : text_is(install->version, machine->module.version))
            return install;
        bool may_match = !install->version || !machine->module.version;
        if (!likely && may_match && !install->libcuda.in_compat_folder && machine->platform != PLATFORM_WSL)
            likely = install;
    }
    return likely;
}

struct driver_installs driver_installs_find(const struct scene *scene, const char *environment_prefix)
{
    struct arena *arena = scene->arena;
    struct driver_installs installs = {0};
    strings folders = candidate_folders(scene, environment_prefix), seen = {0};
    EACH (candidate, folders) {
        const char *folder = store_has_folder(scene->store, *candidate) ? file_real_path(arena, *candidate) : NULL;
        /* A folder of berth's own links, inherited from an outer run, is no installation. */
        if (!folder || strings_have(seen, folder) || text_matches(folder, "*/berth*/links/*"))
            continue;
        PUSH(arena, seen, folder);
        strings all = store_list(scene->store, folder), names = {0};
        EACH (name, all)
            if ((strstr(*name, "nv") || strstr(*name, "cuda") || strstr(*name, "dxcore")) && is_driver_library(*name))
                PUSH(arena, names, *name);
        /* Backwards, so that the long names come first. */
        for (size_t i = names.count; i--;)
            if (text_matches(names.items[i], "libcuda.so.* libnvidia-ml.so.*"))
                add_install(scene, &installs, folder, names, names.items[i]);
    }
    installs.host = choose_host(scene->machine, &installs);
    return installs;
}
