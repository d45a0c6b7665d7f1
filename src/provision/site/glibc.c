/* A Python installation that runs under another glibc: links to the real one, and a script for its interpreter. A venv
 * made from it links to the script, and so does every venv made from that one. */
#include "base/file.h"
#include "base/platform.h"
#include "inspect/loader/configuration.h"
#include "inspect/loader/search.h"
#include "inspect/python/private_glibc.h"
#include "inspect/python/python.h"
#include "provision/site/links.h"
#include "provision/site/site.h"

#include <stdio.h>

#define LIBRARY_FOLDERS "lib64 lib usr/lib64 lib/" PROCESSOR "-linux-gnu usr/lib/" PROCESSOR "-linux-gnu usr/lib ."

static const char *library_folder(struct arena *arena, const char *root)
{
    const char *prefixes[] = {root, path_join(arena, root, PROCESSOR "-conda-linux-gnu/sysroot")};
    strings names = text_words(arena, LIBRARY_FOLDERS, " ");
    for (size_t i = 0; i < COUNT(prefixes); i++)
        EACH (name, names)
            if (file_is_regular(text_format(arena, "%s/%s/libc.so.6", prefixes[i], *name)))
                return file_real_path(arena, path_join(arena, prefixes[i], *name));
    return NULL;
}

bool site_glibc_read(struct arena *arena, const char *folder, struct site_glibc *glibc, struct error *error)
{
    const char *root = file_real_path(arena, folder);
    if (!root)
        return fail(error, "the glibc %s: %m", folder);
    const char *found = library_folder(arena, root);
    if (!found)
        return fail(error, "%s is not a glibc: it has no libc.so.6, nor one in lib or lib64", folder);
    if (strpbrk(found, ":;$\n"))
        return fail(error, "a loader cannot search %s, whose name has a colon, semicolon, dollar sign or line break",
                    found);
    *glibc = (struct site_glibc){found, path_join(arena, found, path_name(USUAL_LOADER)), glibc_release(arena, found)};
    const struct elf *loader = store_elf(&(struct store){.arena = arena}, glibc->loader);
    if (loader->state == ELF_ABSENT)
        return fail(error, "the glibc in %s has no loader for " PROCESSOR ", %s", found, path_name(USUAL_LOADER));
    if (loader->state != ELF_SOUND)
        return fail(error, "%s %s", glibc->loader, loader->trouble);
    if (!file_is_program(glibc->loader))
        return fail(error, "%s is not executable, or lies on a noexec mount", glibc->loader);
    if (!glibc->version.count)
        return fail(error, "%s/libc.so.6 does not name a release of glibc", found);
    if (!memmem(loader->bytes, loader->size, "--argv0", strlen("--argv0")))
        return fail(error,
                    "the loader of glibc %s in %s has no --argv0, so Python's children would leave it; use glibc 2.33 "
                    "or newer, or 2.28 from conda-forge's sysroot package",
                    version_text(arena, glibc->version), found);
    return true;
}

/* A glibc that was built with its own --prefix knows neither the system's cache nor its folders. */
static const char *system_folders(struct store *store, const struct site_glibc *glibc)
{
    const struct system_loader *usual = system_loader(store, NULL);
    if (text_is(system_loader(store, glibc->loader)->cache_path, usual->cache_path))
        return "";
    strings folders = {0}, known = configured_folders(store);
    strings_append(store->arena, &known, usual->folders);
    EACH (folder, known)
        if (!strpbrk(*folder, ":;$"))
            strings_add(store->arena, &folders, *folder);
    return strings_join(store->arena, folders, ":");
}

static bool interpreter_fits(struct arena *arena, const struct site_glibc *glibc, const struct elf *python,
                             struct error *error)
{
    if (python->state != ELF_SOUND || !python->interpreter || !is_python_name(path_name(python->path)))
        return fail(error, "%s is not a dynamically linked Python, and so cannot run under another glibc",
                    python->path);
    struct version needed = {0};
    EACH (need, python->version_needs) {
        struct version version = version_parse(text_starts(need->name, "GLIBC_") ? text_after(need->name, "_") : NULL);
        needed = version_compare(version, needed) > 0 ? version : needed;
    }
    return !version_below(glibc->version, needed) ||
           fail(error, "%s needs glibc %s, and the one in %s is %s", python->path, version_text(arena, needed),
                glibc->folder, version_text(arena, glibc->version));
}

static bool write_script(const char *path, const char *script, struct error *error)
{
    FILE *file = fopen(path, "wxe");
    if (!file)
        return fail(error, "cannot write %s: %m", path);
    bool written = fputs(script, file) >= 0 && fchmod(fileno(file), 0755) == 0;
    return (fclose(file) == 0 && written) || fail(error, "cannot write %s: %m", path);
}

static bool link_installation(struct arena *arena, const char *real, const char *destination, struct error *error)
{
    const char *prefix = path_folder(arena, path_folder(arena, real)), *programs = path_join(arena, destination, "bin");
    if (!links_folder(destination, error) || !links_folder(programs, error))
        return false;
    strings parts = text_words(arena, "include lib lib64 share", " "), names = text_words(arena, "python python3", " ");
    EACH (part, parts)
        if (file_is_folder(path_join(arena, prefix, *part)) &&
            !links_one(path_join(arena, prefix, *part), path_join(arena, destination, *part), error))
            return false;
    EACH (name, names)
        if (!text_is(*name, path_name(real)) && !links_one(path_name(real), path_join(arena, programs, *name), error))
            return false;
    return true;
}

const char *site_glibc_python(struct arena *arena, const struct site_glibc *glibc, const char *python,
                              const char *destination, struct error *error)
{
    struct store store = {.arena = arena};
    const char *real = text_or(file_real_path(arena, python), python);
    /* The Python of another such environment. */
    const struct private_glibc *other = private_glibc_of_script(arena, real, file_read_start(arena, real, 256, NULL));
    real = other ? other->program : real;
    struct private_glibc script = {glibc->loader, real, glibc->folder, system_folders(&store, glibc)};
    const char *interpreter = text_format(arena, "%s/bin/%s", destination, path_name(real));
    return interpreter_fits(arena, glibc, store_elf(&store, real), error) &&
                   link_installation(arena, real, destination, error) &&
                   write_script(interpreter, private_glibc_script(arena, &script), error)
               ? interpreter
               : NULL;
}

bool site_glibc_adopt(struct arena *arena, const struct site_glibc *glibc, const char *prefix, struct error *error)
{
    struct store store = {.arena = arena};
    const char *root = file_real_path(arena, prefix),
               *interpreter = file_real_path(arena, path_join(arena, prefix, "bin/python"));
    if (!root || !interpreter || !path_inside(interpreter, root))
        return fail(error, "%s has no Python of its own to put under another glibc", prefix);
    /* At the same depth, so that its $ORIGIN/../lib holds. */
    const char *folder = path_join(arena, root, "libexec"), *moved = path_join(arena, folder, path_name(interpreter));
    if (!interpreter_fits(arena, glibc, store_elf(&store, interpreter), error) ||
        (!file_is_folder(folder) && !links_folder(folder, error)))
        return false;
    if (rename(interpreter, moved) != 0)
        return fail(error, "cannot move %s: %m", interpreter);
    struct private_glibc script = {glibc->loader, moved, glibc->folder, system_folders(&store, glibc)};
    return write_script(interpreter, private_glibc_script(arena, &script), error);
}
