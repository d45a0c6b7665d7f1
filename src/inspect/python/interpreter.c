/* Works out an interpreter's prefix and sys.path as its own start-up would, and what the job imports. */
#include "base/file.h"
#include "base/limit.h"
#include "inspect/program/target.h"

#include <ctype.h>

#define LONGEST_SCRIPT (1 << 20)
#define MOST_SCRIPTS 32
#define LARGEST_PATH_FILE MEBIBYTES(1)
#define FRAMEWORKS "torch tensorflow jax cupy onnxruntime numba triton"

bool is_python_name(const char *name)
{
    return text_matches(name, "python python[23] python[23].[0-9] python[23].[0-9][0-9mt] python3.[0-9][0-9]t");
}

struct python_flags python_flags_of(strings words)
{
    struct python_flags flags = {0};
    for (size_t i = 1; i < words.count; i++) {
        const char *word = words.items[i];
        if (*word != '-' || !word[1]) {
            flags.script = *word == '-' ? NULL : word;
            flags.arguments = strings_from(words, i + 1);
            break;
        }
        for (const char *letter = word + 1; *letter && word[1] != '-'; letter++) {
            flags.no_variables |= *letter == 'E' || *letter == 'I';
            flags.no_user_site |= *letter == 's' || *letter == 'I';
            flags.no_script_folder |= *letter == 'P' || *letter == 'I';
            flags.no_site |= *letter == 'S';
            if (!strchr("cmWX", *letter))
                continue;
            const char *value = letter[1] ? letter + 1 : ++i < words.count ? words.items[i] : "";
            if (*letter == 'W' || *letter == 'X')
                break;
            *(*letter == 'c' ? &flags.code : &flags.module) = value;
            flags.arguments = strings_from(words, i + 1);
            return flags;
        }
    }
    return flags;
}

static const char *setting_of(struct arena *arena, const char *text, const char *key)
{
    strings lines = text_words(arena, text, "\r\n");
    EACH (line, lines)
        if (strchr(*line, '=') && text_is(text_trim(arena, text_slice(arena, *line, strcspn(*line, "="))), key))
            return text_trim(arena, text_after(*line, "="));
    return NULL;
}

static struct version minor_release(const char *text)
{
    struct version version = version_parse(text);
    return version.count >= 2 ? VERSION(version.part[0], version.part[1]) : (struct version){0};
}

/* A free-threaded build is installed as python3.13 too, so its name need not say it. */
static bool is_free_threaded(const struct elf *elf)
{
    EACH (needed, elf->needed)
        if (text_matches(*needed, "libpython3.*t.so* libpython3.*td.so*"))
            return true;
    struct symbol only_there = symbol_named("_Py_MergeZeroLocalRefcount");
    return elf_find_symbol(elf, &only_there);
}

static void find_version(const struct scene *scene, struct python *python, const char *real, const char *venv)
{
    struct arena *arena = scene->arena;
    const char *named = text_after(path_name(real), "python");
    EACH (needed, store_elf(scene->store, real)->needed)
        named =
            text_starts(*needed, "libpython") && !minor_release(named).count ? *needed + strlen("libpython") : named;
    if (!is_python_name(path_name(real)) || !minor_release(named).count)
        named = text_or(setting_of(arena, venv, "version"), setting_of(arena, venv, "version_info"));
    strings folders = store_match(scene->store, python->prefix, "lib/python[23].*");
    for (size_t i = 0; !minor_release(named).count && i < folders.count; i++)
        named = path_name(folders.items[folders.count - 1 - i]) + strlen("python");
    python->version = minor_release(named);
    bool is_named_so = named && named[strspn(named, "0123456789.")] == 't';
    python->abi_flags = is_named_so || is_free_threaded(store_elf(scene->store, real)) ? "t" : "";
}

struct path_builder {
    const struct scene *scene;
    struct target *target;
    struct python *python;
    struct map real_folders;
};

static bool add_folder(struct path_builder *builder, const char *folder)
{
    struct arena *arena = builder->scene->arena;
    const char *real = store_has_folder(builder->scene->store, folder) ? file_real_path(arena, folder) : NULL;
    if (!real || map_get(&builder->real_folders, real))
        return false;
    map_set(arena, &builder->real_folders, real, real);
    PUSH(arena, builder->python->sites, path_absolute(arena, folder));
    return true;
}

/* setuptools writes MAPPING = {'name': '/folder', ...} into the finder of an editable install. */
static void read_editable_finder(struct path_builder *builder, const char *site, const char *line)
{
    struct arena *arena = builder->scene->arena;
    const char *name = line + strlen("import "),
               *path = text_format(arena, "%s/%.*s.py", site, (int)strcspn(name, "; "), name);
    const char *mapping = text_after(text_after(store_text(builder->scene->store, path), "\nMAPPING"), "{");
    strings parts = text_split(arena, mapping ? text_slice(arena, mapping, strcspn(mapping, "}")) : NULL, "'\"");
    for (size_t i = 1; i + 2 < parts.count; i += 4)
        PUSH(arena, builder->python->editables, {parts.items[i], parts.items[i + 2]});
    if (!mapping)
        PUSH(arena, builder->target->unchecked, text_format(arena, "the editable install that %s finds", path));
}

static void add_site(struct path_builder *builder, const char *site)
{
    struct arena *arena = builder->scene->arena;
    if (!add_folder(builder, site))
        return;
    strings names = store_list(builder->scene->store, site);
    EACH (name, names) {
        if (!text_ends(*name, ".pth") || **name == '.')
            continue;
        struct error error;
        const char *path = path_join(arena, site, *name);
        if (!within_size(path, file_size(path), LARGEST_PATH_FILE, &error)) {
            PUSH(arena, builder->target->unchecked,
                 text_format(arena, "the folders in a .pth file: %s", error.message));
            continue;
        }
        strings lines = text_words(arena, file_read_text(arena, path, &error), "\n");
        EACH (line, lines) {
            if (text_matches(*line, "import?_*editable*"))
                read_editable_finder(builder, site, *line);
            else if (!text_starts(*line, "import ") && !text_starts(*line, "import\t") && **line != '#')
                add_folder(builder, path_join(arena, site, text_trim(arena, *line)));
        }
    }
}

static void add_sites_of(struct path_builder *builder, const char *prefix, const char *name)
{
    struct arena *arena = builder->scene->arena;
    bool system = text_is(prefix, "/usr");
    if (system) { /* Debian's and Red Hat's places for what pip installs */
        add_site(builder, text_format(arena, "/usr/local/lib/%s/dist-packages", name));
        add_site(builder, text_format(arena, "/usr/lib/python%d/dist-packages", builder->python->version.part[0]));
        if (!file_exists("/etc/debian_version"))
            add_sites_of(builder, "/usr/local", name);
    }
    add_site(builder, text_format(arena, "%s/lib/%s/site-packages", prefix, name));
    add_site(builder, text_format(arena, "%s/lib64/%s/site-packages", prefix, name));
}

static void find_sites(struct path_builder *builder, const struct python_flags *flags, const char *venv,
                       environment variables)
{
    struct arena *arena = builder->scene->arena;
    struct python *python = builder->python;
    const char *name = text_format(arena, "python%s%s", version_text(arena, python->version), python->abi_flags);
    strings extra = text_words(arena, environment_get(variables, "PYTHONPATH"), ":");
    EACH (folder, extra)
        add_folder(builder, *folder);
    strings builtin =
        store_match(builder->scene->store, python->base_prefix, text_format(arena, "lib*/%s/lib-dynload", name));
    python->builtin_folder = builtin.count ? builtin.items[0] : NULL;
    if (flags->no_site)
        return;
    if (venv)
        add_sites_of(builder, python->prefix, name);
    if (venv && !text_is(text_lower(arena, setting_of(arena, venv, "include-system-site-packages")), "true"))
        return;
    const char *user = environment_folder(arena, variables, "PYTHONUSERBASE", ".local");
    if (user && !flags->no_user_site && !text_or(environment_get(variables, "PYTHONNOUSERSITE"), NULL))
        add_site(builder, text_format(arena, "%s/lib/%s/site-packages", user, name));
    add_sites_of(builder, python->base_prefix, name);
}

static void note_script(const struct scene *scene, struct python *python, const char *path, const char *folder)
{
    size_t length = 0;
    if (python->scripts.count >= MOST_SCRIPTS || strings_have(python->scripts, path))
        return;
    const char *code = file_read_start(scene->arena, path, LONGEST_SCRIPT, &length);
    if (!code)
        return;
    PUSH(scene->arena, python->scripts, path);
    python_note_imports(scene, python, text_decode(scene->arena, code, length), folder);
}

/* `start` begins with a module's dotted name. */
static void note_import(const struct scene *scene, struct python *python, const char *start, const char *folder)
{
    struct arena *arena = scene->arena;
    size_t length = 0;
    while (isalnum((unsigned char)start[length]) || start[length] == '_' || start[length] == '.')
        length++;
    const char *dotted = text_slice(arena, start, length), *name = text_slice(arena, dotted, strcspn(dotted, "."));
    if (*name && folder) {
        /* A training script often leaves its imports to its own modules. */
        const char *path = path_join(arena, folder, text_replace(arena, dotted, ".", "/"));
        python_add_folder_package(scene, python, folder, name);
        note_script(scene, python, text_format(arena, "%s/%s/__init__.py", folder, name), folder);
        note_script(scene, python, text_format(arena, "%s.py", path), folder);
    }
    EACH (package, python->packages)
        if (strings_have((*package)->tops, name))
            strings_add(arena, &python->imported_packages, (*package)->name);
    if (text_matches(name, FRAMEWORKS) && !python_package(python, name) &&
        !(folder &&
          (file_exists(path_join(arena, folder, name)) || file_exists(text_format(arena, "%s/%s.py", folder, name)))))
        strings_add(arena, &python->wanted_frameworks, name);
}

/* Only imports at the left margin are sure to run. */
void python_note_imports(const struct scene *scene, struct python *python, const char *code, const char *folder)
{
    strings lines = text_words(scene->arena, code, "\r\n");
    if (code)
        PUSH(scene->arena, python->code, code);
    EACH (line, lines) {
        strings parts = text_matches(*line, "import?* from?*") ? text_words(scene->arena, *line, ";") : (strings){0};
        EACH (part, parts) {
            const char *statement = *part + strspn(*part, " ");
            strings names =
                text_words(scene->arena, text_starts(statement, "import ") ? statement + strlen("import ") : NULL, ",");
            if (text_starts(statement, "from "))
                PUSH(scene->arena, names, statement + strlen("from "));
            EACH (name, names)
                note_import(scene, python, *name + strspn(*name, " "), folder);
        }
    }
}

static void note_job(const struct scene *scene, struct target *target, const struct python_flags *flags, strings words)
{
    struct arena *arena = scene->arena;
    struct python *python = target->python;
    const char *here = flags->no_script_folder ? NULL : path_absolute(arena, ".");
    if (flags->module) {
        note_import(scene, python, flags->module, here);
        note_import(scene, python, text_format(arena, "%s.__main__", flags->module), here);
    }
    python_note_imports(scene, python, flags->code, here);
    if (flags->script && !file_exists(flags->script))
        PUSH(arena, target->unchecked, text_format(arena, "%s, which does not exist", flags->script));
    /* A launcher such as torchrun is given the job's own script further on. */
    bool launches = target->launcher_gpus || text_matches(path_name(text_or(flags->script, text_or(flags->module, ""))),
                                                          "torchrun torch.distributed.*");
    EACH (word, words) {
        if (*word != flags->script && !(launches && text_ends(*word, ".py")))
            continue;
        const char *real = file_real_path(arena, *word);
        if (real)
            note_script(scene, python, real, here ? path_folder(arena, real) : NULL);
    }
}

void python_describe(const struct scene *scene, struct target *target, const char *path, strings words,
                     environment variables)
{
    struct arena *arena = scene->arena;
    struct python *python = target->python = NEW(arena, struct python);
    struct python_flags flags = python_flags_of(words);
    environment seen = {0};
    EACH (entry, variables) /* the site module reads PYTHONUSERBASE itself, whatever the flags */
        if (!flags.no_variables || !text_starts(*entry, "PYTHON") || text_starts(*entry, "PYTHONUSERBASE="))
            PUSH(arena, seen, *entry);

    python->executable = path_absolute(arena, path);
    const char *real = text_or(file_real_path(arena, path), path), *beside = path_folder(arena, python->executable);
    python->prefix = path_tidy(arena, path_join(arena, beside, ".."));
    const char *venv = store_text(scene->store, path_join(arena, python->prefix, "pyvenv.cfg")),
               *home = setting_of(arena, venv, "home");
    /* A venv's interpreter is a link to its base's, or else a copy, and then `home` says where that is. */
    const char *base = home && path_inside(real, text_or(file_real_path(arena, python->prefix), python->prefix))
                           ? home
                           : path_folder(arena, real);
    python->base_prefix = text_or(environment_get(seen, "PYTHONHOME"), path_folder(arena, base));
    python->prefix = venv ? python->prefix : python->base_prefix;
    python->is_conda = store_has_folder(scene->store, path_join(arena, python->prefix, "conda-meta"));
    python->made_by_uv = setting_of(arena, venv, "uv");
    python->own = own_environment_at(arena, variables, python->prefix);
    find_version(scene, python, real, venv);
    find_sites(&(struct path_builder){scene, target, python}, &flags, venv, seen);
    python_read_packages(scene, python);
    note_job(scene, target, &flags, words);
    python_note_defects(scene, target, environment_get(seen, "PYTHONHOME"));

    target->prefix = text_is(python->prefix, "/usr") ? target->prefix : python->prefix;
    target->description =
        text_format(arena, "%s (Python %s, %zu package%s)", target->description, version_text(arena, python->version),
                    python->distributions.count, plural(python->distributions.count));
}
