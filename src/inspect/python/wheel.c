/* A wheel before it is installed: it is read as if it lay in the site folder of the python3 on PATH. */
#include "base/path.h"
#include "base/platform.h"
#include "inspect/machine/machine.h"
#include "inspect/program/target.h"

static void add_defect(const struct scene *scene, struct target *target, int kind, const char *what)
{
    target_add_defect(scene->arena, target,
                      (struct defect){kind, path_name(target->name),
                                      text_format(scene->arena, "%s %s", target->name, what), NULL, true});
}

static struct version glibc_of_tag(const char *tag)
{
    const char *minor = text_after(tag, "manylinux_2_");
    if (minor)
        return VERSION(2, version_parse(minor).part[0]);
    return text_starts(tag, "manylinux2014") ? VERSION(2, 17) : (struct version){0};
}

/* pip takes a wheel if any one of its platform tags fits. */
static bool check_platform(const struct scene *scene, struct target *target, const char *tags)
{
    strings each = text_words(scene->arena, tags, ".");
    bool fits_processor = false, fits_glibc = false;
    EACH (tag, each) {
        bool ours = text_is(*tag, "any") || (text_matches(*tag, "manylinux* linux*") && text_ends(*tag, PROCESSOR));
        fits_processor |= ours;
        fits_glibc |= ours && !version_below(scene->machine->glibc, glibc_of_tag(*tag));
    }
    if (!fits_processor)
        add_defect(scene, target, DEFECT_DAMAGED,
                   text_format(scene->arena, "is for %s, and this machine is Linux with glibc on " PROCESSOR, tags));
    else if (!fits_glibc)
        add_defect(scene, target, DEFECT_GLIBC,
                   text_format(scene->arena, "is for %s, and the machine has glibc %s: pip will refuse it", tags,
                               version_text(scene->arena, scene->machine->glibc)));
    return fits_processor;
}

/* The environment counts only where the wheel could be installed in it. */
static const struct python *host_python(const struct scene *scene, struct target *target, const char *python_tag,
                                        const char *abi_tag)
{
    const struct target *host = target_by_default(scene);
    if (!host || !host->python)
        return NULL;
    const char *own = text_format(scene->arena, "cp%d%d", host->python->version.part[0], host->python->version.part[1]);
    bool from_older = text_starts(python_tag, "cp3") &&
                      version_parse(python_tag + strlen("cp3")).part[0] <= host->python->version.part[1];
    bool is_stable = text_starts(abi_tag, "abi3");
    bool fits_version = text_is(python_tag, own) || (is_stable && from_older) ||
                        ((is_stable || text_is(abi_tag, "none")) && !text_starts(python_tag, "cp"));
    bool fits_threads =
        text_matches(abi_tag, "none abi3.abi3t") || text_ends(abi_tag, "t") == text_is(host->python->abi_flags, "t");
    if (fits_version && fits_threads)
        return host->python;
    PUSH(scene->arena, target->unchecked,
         text_format(scene->arena, "how it fits an environment: it is for %s, and %s is %s%s",
                     fits_version ? abi_tag : python_tag, host->path, own, host->python->abi_flags));
    return NULL;
}

void python_from_wheel(const struct scene *scene, struct target *target, const char *path)
{
    struct arena *arena = scene->arena;
    const char *name = path_name(path);
    strings tags = text_split(arena, text_slice(arena, name, strlen(name) - strlen(".whl")), "-");
    bool tagged = tags.count >= 5;
    const struct python *host = host_python(scene, target, tagged ? tags.items[tags.count - 3] : "",
                                            tagged ? tags.items[tags.count - 2] : "none");
    struct mount mount =
        *store_mount(scene->store, path, host && host->sites.count ? host->sites.items[host->sites.count - 1] : NULL);
    if (mount.archive->trouble || !store_match(scene->store, mount.folder, "*.dist-info").count) {
        add_defect(scene, target, DEFECT_DAMAGED,
                   text_or(mount.archive->trouble, "is not a wheel: it has no .dist-info folder"));
        return;
    }
    if (tagged && !check_platform(scene, target, tags.items[tags.count - 1]))
        return;

    struct python *python = NEW(arena, struct python);
    *python = (struct python){.executable = host ? host->executable : "python3",
                              .prefix = host ? host->prefix : NULL,
                              .abi_flags = "",
                              .has_focus = true,
                              .is_wheel = true};
    PUSH(arena, python->sites, mount.folder);
    if (host)
        strings_append(arena, &python->sites, host->sites);
    python_read_packages(scene, python);
    if (mount.archive->trouble) {
        add_defect(scene, target, DEFECT_DAMAGED, mount.archive->trouble);
        return;
    }
    python->requirements = distribution_requirements(scene, python->distributions.items[0]);
    EACH (requirement, python->requirements)
        if (text_matches(*requirement, "torch* tensorflow* nvidia* cuda-*"))
            strings_add(arena, &target->unchecked,
                        "the libraries that pip would install with it, where they are not here yet");
    target->python = python;
    target->prefix = python->prefix;
    target->description = text_format(arena, "%s, a wheel", name);
}
