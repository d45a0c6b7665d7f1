/* What keeps an interpreter or an import from working before the loader is ever asked. */
#include "base/file.h"
#include "inspect/program/target.h"

static void check_home(const struct scene *scene, struct target *target, const char *home)
{
    struct arena *arena = scene->arena;
    const struct python *python = target->python;
    if (!text_or(home, NULL) || !python->version.count)
        return;
    const char *prefix = path_absolute(arena, text_slice(arena, home, strcspn(home, ":")));
    const char *version = version_text(arena, python->version);
    bool found = store_match(scene->store, prefix, text_format(arena, "lib*/python%s*/encodings", version)).count ||
                 store_match(scene->store, prefix, "lib*/python*.zip").count;
    EACH (site, python->sites)
        found |= file_exists(path_join(arena, *site, "encodings"));
    if (!found)
        target_add_defect(
            arena, target,
            (struct defect){DEFECT_MISSING, "PYTHONHOME",
                            text_format(arena, "PYTHONHOME is %s, which has no standard library of Python %s; unset it",
                                        home, version),
                            NULL, true});
}

static bool has_usable_twin(const struct scene *scene, const struct python *python, const struct package *package,
                            const char *module)
{
    const char *name = path_name(module);
    const char *stem = text_format(scene->arena, "%.*s.", (int)(name + strcspn(name, ".") - module), module);
    EACH (file, package->files)
        if (text_starts(*file, stem) && python_takes_module(python, path_name(*file)))
            return true;
    return file_exists(text_format(scene->arena, "%spy", stem));
}

static void check_tags(const struct scene *scene, struct target *target, const struct package *package)
{
    struct arena *arena = scene->arena;
    const struct python *python = target->python;
    EACH (file, package->files) {
        const char *name = path_name(*file);
        if (!text_matches(name, "*.cpython-*.so") || python_takes_module(python, name) ||
            has_usable_twin(scene, python, package, *file) || module_import(scene, package, *file) != IMPORT_AT_ONCE)
            continue;
        target_add_defect(
            arena, target,
            (struct defect){DEFECT_DAMAGED, package->name,
                            text_format(arena,
                                        "%s cannot be imported: its %s is for another Python or processor; "
                                        "install it again with this Python %s%s",
                                        package->name, name, version_text(arena, python->version), python->abi_flags)});
        return;
    }
}

static bool is_on_path(const struct scene *scene, const struct python *python, const char *name)
{
    EACH (editable, python->editables)
        if (text_is(editable->name, name))
            return true;
    EACH (site, python->sites)
        if (file_exists(path_join(scene->arena, *site, name)) ||
            file_exists(text_format(scene->arena, "%s/%s.py", *site, name)))
            return true;
    return false;
}

/* Only where berth has seen all that could bring one: a notebook may well install its own. */
static void check_frameworks(const struct scene *scene, struct target *target)
{
    const struct python *python = target->python;
    bool may_come = target->unchecked.count;
    EACH (code, python->code)
        may_come |= text_has(*code, " install ") || text_has(*code, "sys.path");
    EACH (name, python->wanted_frameworks)
        if (!may_come && !is_on_path(scene, python, *name))
            target_add_defect(scene->arena, target,
                              (struct defect){DEFECT_MISSING, *name,
                                              text_format(scene->arena, "the job imports %s, which %s does not have",
                                                          *name, python->executable)});
}

void python_note_defects(const struct scene *scene, struct target *target, const char *home)
{
    check_home(scene, target, home);
    EACH (package, target->python->packages)
        check_tags(scene, target, *package);
    check_frameworks(scene, target);
}
