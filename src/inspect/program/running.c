/* Reads a running process from /proc. */
#include "inspect/program/running.h"

#include "base/file.h"
#include "compat/libraries.h"
#include "inspect/machine/processes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define DELETED " (deleted)"
#define MOST_VARIABLES 65536
#define LONGEST_VARIABLE (1 << 20)

struct mapping {
    const char *path;
    uint64_t start;
};
typedef LIST(struct mapping) mappings;

static const char *entry_of(struct arena *arena, const struct running *running, const char *name)
{
    return text_format(arena, "/proc/%d/%s", running->pid, name);
}

static const char *without_mark(struct arena *arena, const char *path)
{
    return text_ends(path, DELETED) ? text_slice(arena, path, strlen(path) - strlen(DELETED)) : path;
}

static const char *after_fields(const char *line, int count)
{
    while (count--) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return line;
}

/* Returns where each file starts. The loader maps downwards, so from the end is about the order of loading. */
static mappings read_mappings(struct arena *arena, struct running *running, const char *maps)
{
    mappings starts = {0};
    strings lines = text_words(arena, maps, "\n");
    for (size_t i = lines.count; i--;) {
        const char *line = lines.items[i], *path = text_replace(arena, after_fields(line, 5), "\\012", "\n");
        if (*path != '/' || text_starts(path, "/memfd:") || text_starts(path, "/dev/zero"))
            continue;
        if (strtoull(after_fields(line, 2), NULL, 16) == 0)
            PUSH(arena, starts, {path, strtoull(line, NULL, 16)});
        if (text_matches(after_fields(line, 1), "??x*"))
            strings_add(arena, text_ends(path, DELETED) ? &running->replaced : &running->loaded,
                        without_mark(arena, path));
    }
    return starts;
}

static bool read_word(int memory, uint64_t address, uint64_t *word)
{
    return pread(memory, word, sizeof(*word), (off_t)address) == sizeof(*word);
}

static const char *read_string(struct arena *arena, int memory, uint64_t address)
{
    struct buffer text = {.arena = arena};
    while (text.length < LONGEST_VARIABLE) {
        char part[256];
        /* No further than the next multiple, so as never to cross into a page that is not there. */
        size_t wanted = sizeof(part) - (address + text.length) % sizeof(part);
        if (pread(memory, part, wanted, (off_t)(address + text.length)) != (ssize_t)wanted)
            return NULL;
        buffer_add(&text, part, strnlen(part, wanted));
        if (memchr(part, 0, wanted))
            return buffer_text(&text);
    }
    return NULL;
}

/* A program that names `environ` has the variable itself, and otherwise the C library does. 0 where it is not found. */
static uint64_t address_of_environ(struct arena *arena, const struct running *running, mappings starts)
{
    struct store store = {.arena = arena};
    struct symbol name = symbol_named("__environ");
    uint64_t address = 0;
    EACH (mapping, starts) {
        bool is_libc = text_matches(path_name(mapping->path), "libc.so.6 libc-2.*.so");
        if (!is_libc && !text_is(mapping->path, running->program) && !text_starts(path_name(running->program), "ld-"))
            continue;
        const struct elf *elf = store_elf(&store, mapping->path);
        const Elf64_Sym *symbol = elf_find_symbol(elf, &name);
        if (symbol && (!address || !is_libc))
            address = symbol->st_value + (((const Elf64_Ehdr *)elf->bytes)->e_type == ET_DYN ? mapping->start : 0);
    }
    return address;
}

/* /proc/PID/environ never shows a setenv. The memory does, where the system lets one process read another's. */
static bool read_current_variables(struct arena *arena, struct running *running, mappings starts)
{
    int memory = open(entry_of(arena, running, "mem"), O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return false;
    uint64_t address = address_of_environ(arena, running, starts), list = 0, entry = 0;
    environment found = {0};
    bool sound = address && read_word(memory, address, &list);
    while (sound && list && (sound = read_word(memory, list + found.count * sizeof(entry), &entry)) && entry) {
        const char *text = read_string(arena, memory, entry);
        sound = text && found.count < MOST_VARIABLES;
        PUSH(arena, found, text);
    }
    close(memory);
    running->variables = sound ? found : running->variables;
    return sound;
}

/* cuInit opens this node, and keeps it open. */
static bool has_started_cuda(struct arena *arena, const struct running *running)
{
    bool has_driver = false, has_node = false;
    EACH (path, running->loaded)
        has_driver |= text_starts(path_name(*path), "libcuda.so");
    const char *folder = entry_of(arena, running, "fd");
    strings descriptors = has_driver ? folder_list(arena, folder) : (strings){0};
    EACH (name, descriptors)
        has_node |= text_is(file_link_target(arena, path_join(arena, folder, *name)), "/dev/nvidia-uvm");
    return has_node;
}

static bool explain_refusal(struct arena *arena, const struct running *running, struct error *error)
{
    int pid = running->pid;
    const char *user = process_user(arena, pid);
    if (!user)
        return fail(error, "there is no process %d here", pid);
    if (!process_command(arena, pid))
        return fail(error, "process %d has ended, or is part of the kernel", pid);
    if (!text_is(user, user_name(arena, getuid())))
        return fail(error, "process %d belongs to %s, and only that user or root can read it", pid, user);
    return fail(error,
                "process %d cannot be read from here: it has more rights than its user, or berth must be run inside "
                "its container",
                pid);
}

struct running *running_read(struct arena *arena, int pid, environment own, struct error *error)
{
    struct running *running = NEW(arena, struct running);
    running->pid = pid;
    const char *program = file_link_target(arena, entry_of(arena, running, "exe"));
    const char *maps = file_read(arena, entry_of(arena, running, "maps"), NULL);
    if (!program || !maps || !*maps) {
        explain_refusal(arena, running, error);
        return NULL;
    }
    if (pid != getppid() && !process_shares_files(arena, pid)) {
        fail(error, "process %d sees other files than berth does: run berth inside its container", pid);
        return NULL;
    }
    running->program = without_mark(arena, program);
    running->arguments = process_vector(arena, pid, "cmdline");
    running->at_start = process_vector(arena, pid, "environ");
    running->variables = pid == getppid() ? own : running->at_start;
    mappings starts = read_mappings(arena, running, maps);
    running->variables_known = pid == getppid() || read_current_variables(arena, running, starts);
    running->cuda_started = has_started_cuda(arena, running);
    return running;
}

/* The name that it was started by, since that and not the real file says which virtual environment it is. */
static strings command_of(struct arena *arena, const struct running *running, const char *program)
{
    strings words = running->arguments, command = {0};
    const char *name = NULL;
    bool by_loader = text_matches(path_name(running->program), "ld-*.so*");
    if (by_loader) {
        for (words = strings_from(words, 1); words.count > 2 && text_starts(words.items[0], "--");) {
            name = text_is(words.items[0], "--argv0") ? words.items[1] : name;
            words = strings_from(words, text_is(words.items[0], "--inhibit-cache") ? 1 : 2);
        }
    }
    name = name ? name : words.count ? words.items[0] : running->program;
    if (!strchr(name, '/'))
        name = file_find_program(arena, name, environment_get(running->at_start, "PATH"));
    bool is_right = name && (by_loader || file_is_same(name, running->program));
    PUSH(arena, command, program ? program : is_right ? name : running->program);
    strings_append(arena, &command, strings_from(words, 1));
    return command;
}

const struct target *target_of_restart(const struct scene *scene, const struct running *running, const char *program,
                                       strings python_path)
{
    struct arena *arena = scene->arena;
    struct scene *at_start = NEW(arena, struct scene);
    *at_start = *scene;
    at_start->variables = running->at_start;
    EACH (folder, python_path)
        at_start->variables = environment_with_first(arena, at_start->variables, "PYTHONPATH", *folder);
    return target_of_command(at_start, command_of(arena, running, program));
}

static struct map *resident_files(const struct scene *scene, const struct running *running)
{
    struct arena *arena = scene->arena;
    struct map *files = NEW(arena, struct map);
    EACH (path, running->loaded) {
        const char *name = text_or(store_elf(scene->store, *path)->soname, path_name(*path));
        if (!is_glibc_library(name) && !map_get(files, name))
            map_set(arena, files, name, *path);
    }
    /* /proc does not show the other names that a library was given when an earlier repair was taken in. */
    strings folders = text_words(arena, environment_get(running->variables, "LD_LIBRARY_PATH"), ":");
    EACH (folder, folders) {
        strings names = text_matches(*folder, "*/berth*/links/*") ? store_list(scene->store, *folder) : (strings){0};
        EACH (name, names) {
            const char *real = file_real_path(arena, path_join(arena, *folder, *name));
            if (strings_have(running->loaded, real) && !map_get(files, *name))
                map_set(arena, files, *name, real);
        }
    }
    return files;
}

static void keep_variables(struct arena *arena, struct target *target, const char *names, environment from)
{
    strings each = text_words(arena, names, " ");
    EACH (name, each)
        PUSH(arena, target->changes, {*name, environment_get(from, *name), false});
}

const struct target *target_of_running(const struct scene *scene, const struct running *running,
                                       const struct target *restart)
{
    struct arena *arena = scene->arena;
    struct target *target = NEW(arena, struct target);
    *target = *restart;
    target->changes.capacity = target->unchecked.capacity = 0; /* so that growing copies them */
    target->running = running;
    target->resident = resident_files(scene, running);
    target->description = text_format(arena, "process %d: %s", running->pid, restart->description);
    keep_variables(arena, target, "LD_LIBRARY_PATH LD_PRELOAD LD_BIND_NOW GLIBC_TUNABLES", running->at_start);
    if (running->cuda_started)
        keep_variables(arena, target,
                       "CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_DISABLE_PTX_JIT CUDA_DISABLE_JIT "
                       "CUDA_FORCE_PTX_JIT CUDA_FORCE_JIT",
                       running->variables);
    target->is_beyond_repair = !target->python; /* only a Python can take a repair in */
    if (!running->variables_known)
        PUSH(arena, target->unchecked, "the variables that it has set since its start: its memory cannot be read");
    return target;
}
