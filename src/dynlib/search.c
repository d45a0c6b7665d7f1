/* The places where libraries are installed, as tables of shell patterns. */
#include "dynlib/search.h"

#include "dynlib/dynlib.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_OFFERS = 64
};

/* Folders under a prefix. CUDA 13's wheels share nvidia/cu13/lib; older ones have a folder each. */
#define WHEELS(site) site "/nvidia/*/lib", site "/torch/lib"
static const char *const python_folders[] = {
    WHEELS("lib*/python3*/site-packages"),
    WHEELS("local/lib/python3*/dist-packages"),
    WHEELS("lib/python3*/dist-packages"),
    "lib",
    "targets/*/lib",
    NULL,
};
static const char *const user_folders[] = {WHEELS("lib*/python3*/site-packages"), NULL};
static const char *const home_folders[] = {WHEELS(".local/lib*/python3*/site-packages"), NULL};
/* The last is where NVIDIA's HPC SDK keeps cuBLAS, seen from its compilers. */
static const char *const toolkit_folders[] = {
    "lib64", "lib", "targets/*/lib", "extras/CUPTI/lib64", "../math_libs/lib64", NULL};
static const char *const local_folders[] = {"cuda/lib64", "cuda*/lib64", "cuda*/extras/CUPTI/lib64", NULL};

/* A prefix is named by a variable, or lies above a program's folder, or is fixed. */
static const struct place {
    const char *variable, *program, *prefix;
    const char *const *folders;
} places[] = {
    {.variable = "VIRTUAL_ENV", .folders = python_folders}, {.variable = "CONDA_PREFIX", .folders = python_folders},
    {.program = "python3", .folders = python_folders},      {.variable = "PYTHONUSERBASE", .folders = user_folders},
    {.variable = "HOME", .folders = home_folders},          {.variable = "CUDA_HOME", .folders = toolkit_folders},
    {.variable = "CUDA_PATH", .folders = toolkit_folders},  {.program = "nvcc", .folders = toolkit_folders},
    {.prefix = "/usr/local", .folders = local_folders},
};

struct search {
    const char *name;
    bool (*take)(const char *way, void *user);
    void *user;
    struct {
        dev_t device;
        ino_t inode;
    } offered[MOST_OFFERS];
    size_t offered_count;
};

/* The first `length` bytes of `folder` stand for themselves. Where it returns true, `found` must be freed. */
static bool expand(const char *folder, size_t length, const char *pattern, glob_t *found)
{
    char whole[2 * PATH_MAX];
    if (length >= PATH_MAX)
        return false;
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        if (strchr("*?[\\", folder[i]))
            whole[used++] = '\\';
        whole[used++] = folder[i];
    }
    if ((size_t)snprintf(whole + used, sizeof(whole) - used, "/%s", pattern) >= sizeof(whole) - used)
        return false;
    *found = (glob_t){0};
    if (glob(whole, 0, NULL, found) == 0)
        return true;
    globfree(found);
    return false;
}

static bool offer(struct search *search, const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return false;
    for (size_t i = 0; i < search->offered_count; i++)
        if (search->offered[i].device == file.st_dev && search->offered[i].inode == file.st_ino)
            return false;
    if (search->offered_count == MOST_OFFERS)
        return false;
    search->offered[search->offered_count].device = file.st_dev;
    search->offered[search->offered_count++].inode = file.st_ino;
    return search->take(path, search->user);
}

static bool search_prefix(struct search *search, const char *prefix, size_t length, const char *const *folders)
{
    bool taken = false;
    for (; *folders && !taken; folders++) {
        char pattern[PATH_MAX];
        glob_t found;
        if ((size_t)snprintf(pattern, sizeof(pattern), "%s/%s", *folders, search->name) >= sizeof(pattern) ||
            !expand(prefix, length, pattern, &found))
            continue;
        /* Backwards, since of cuda-12.4 and cuda-12.8 the later is the better. */
        for (size_t i = found.gl_pathc; i > 0 && !taken; i--)
            taken = offer(search, found.gl_pathv[i - 1]);
        globfree(&found);
    }
    return taken;
}

static bool find_program(const char *program, char path[PATH_MAX])
{
    for (const char *entry = secure_getenv("PATH"); entry && *entry;) {
        size_t length = strcspn(entry, ":");
        if (*entry == '/' && length < PATH_MAX &&
            snprintf(path, PATH_MAX, "%.*s/%s", (int)length, entry, program) < PATH_MAX && access(path, X_OK) == 0)
            return true;
        entry += length + (entry[length] == ':');
    }
    return false;
}

/* Searches PREFIX, given PREFIX/bin/PROGRAM. */
static bool search_above(struct search *search, const char *program, const char *const *folders)
{
    const char *end = strrchr(program, '/');
    while (end > program && end[-1] == '/')
        end--;
    end = memrchr(program, '/', (size_t)(end - program));
    return end && search_prefix(search, program, (size_t)(end - program), folders);
}

static bool search_place(struct search *search, const struct place *place)
{
    if (place->program) {
        /* A virtual environment's python3 is a link to another prefix's, and either may hold the library. */
        char path[PATH_MAX], real[PATH_MAX];
        return find_program(place->program, path) &&
               (search_above(search, path, place->folders) ||
                (realpath(path, real) && search_above(search, real, place->folders)));
    }
    const char *prefix = place->variable ? secure_getenv(place->variable) : place->prefix;
    return prefix && *prefix == '/' && search_prefix(search, prefix, strlen(prefix), place->folders);
}

bool dynlib_search(const char *name, bool (*take)(const char *way, void *user), void *user)
{
    struct search search = {.name = name, .take = take, .user = user};
    bool taken = take(name, user);
    for (size_t i = 0; i < sizeof(places) / sizeof(places[0]) && !taken; i++)
        taken = search_place(&search, &places[i]);
    return taken;
}

bool dynlib_search_environment_of(const char *program, const char *name, bool (*take)(const char *way, void *user),
                                  void *user)
{
    struct search search = {.name = name, .take = take, .user = user};
    return *program == '/' && search_above(&search, program, python_folders);
}

void dynlib_load_beside(const char *way, const char *pattern)
{
    const char *slash = strrchr(way, '/');
    glob_t found;
    if (!slash || !expand(way, (size_t)(slash - way), pattern, &found))
        return;
    /* One may need another that sorts after it, so go round until no more load. */
    size_t loaded = 0, before;
    do {
        struct error ignored;
        before = loaded;
        loaded = 0;
        for (size_t i = 0; i < found.gl_pathc; i++)
            loaded += dynlib_open(found.gl_pathv[i], NULL, 0, NULL, &ignored);
    } while (loaded > before && loaded < found.gl_pathc);
    globfree(&found);
}
