/* The lines that set a job up: module, source, and the activation of an environment. */
#include "base/file.h"
#include "inspect/program/wrappers.h"
#include "inspect/slurm/paths.h"
#include "inspect/slurm/walk.h"

#define DEEPEST_SOURCE 3
#define LARGEST_SOURCE 65536
#define MOST_SOURCED 100
/* The shell that submits has read these, and the job inherits what they export. */
#define STARTUP_FILES                                                                                      \
    "*/.bashrc */.bash_profile */.profile */.zshrc /etc/profile /etc/bash*rc /etc/profile.d/* */init/*sh " \
    "*/init/profile "                                                                                      \
    "*/modules.sh */lmod.sh"

/* A module of the same package, as a rule in another version. Lmod's own search takes seconds. */
static const char *nearest_module(const struct walk *walk, const char *name)
{
    struct arena *arena = walk->arena;
    strings roots = text_words(arena, environment_get(walk->exported, "MODULEPATH"), ":"), packages = {0}, found = {0};
    EACH (root, roots)
        strings_append(arena, &packages, folder_list(arena, *root));
    const char *package = name_most_like(arena, packages, text_slice(arena, name, strcspn(name, "/")));
    if (!package || !strchr(name, '/'))
        return package && !text_is(package, name) ? text_replace(arena, package, ".lua", "") : NULL;
    EACH (root, roots) {
        strings versions = folder_list(arena, path_join(arena, *root, package));
        EACH (version, versions)
            if (**version != '.' && !text_is(*version, "default"))
                PUSH(arena, found, path_join(arena, package, text_replace(arena, *version, ".lua", "")));
    }
    return strings_have(found, name) ? NULL : strings_nearest(found, name);
}

static bool do_modules(struct walk *walk, strings words, struct error *error)
{
    environment changed = walk->exported;
    if (!walk->start->tools->modules_do(walk->arena, walk->modules_program, words, &changed, error))
        return false;
    walk_adopt(walk, changed);
    return true;
}

/* The first sentence of what the module system said, without its preamble. */
static const char *gist_of(struct arena *arena, const char *message)
{
    const char *gist = text_or(text_after(message, "following error: "), message), *end = strstr(gist, " Please check");
    return end ? text_slice(arena, gist, (size_t)(end - gist)) : gist;
}

static struct gap module_gap(struct walk *walk, size_t word)
{
    struct gap gap = walk_gap(walk, GAP_MODULE, word);
    bool is_path_known = !text_has(environment_get(walk->exported, "MODULEPATH"), WALK_UNKNOWN);
    gap.doubt = text_or(gap.doubt, is_path_known ? walk->modules_doubt : "MODULEPATH is known only when the job runs");
    return gap;
}

static void report_module(struct walk *walk, struct gap gap, const struct error *error)
{
    gap.detail = text_copy(walk->arena, gist_of(walk->arena, error->message));
    gap.nearest = nearest_module(walk, gap.name);
    PUSH(walk->arena, walk->body->gaps, gap);
    if (!walk->doubt)
        walk->doubt = text_format(walk->arena, "the module of line %d does not load", gap.line);
}

/* All at once, since each call takes a tenth of a second; one by one only to find the one that fails. */
void walk_load_modules(struct walk *walk)
{
    struct error error;
    if (!walk->loads.count)
        return;
    strings all = text_words(walk->arena, "load", " ");
    EACH (load, walk->loads)
        PUSH(walk->arena, all, load->name);
    if (!do_modules(walk, all, &error)) {
        EACH (load, walk->loads) {
            const char *one[] = {"load", load->name};
            if (walk->loads.count == 1 || !do_modules(walk, (strings){one, 2, 2}, &error))
                report_module(walk, *load, &error);
        }
    }
    walk->loads.count = 0;
}

static bool find_module_system(struct walk *walk)
{
    const struct body_tools *tools = walk->start->tools;
    if (!walk->modules_program) {
        environment changed = walk->exported;
        walk->modules_program = text_or(tools ? tools->modules_program(walk->arena, &changed) : NULL, "");
        walk_adopt(walk, changed);
        if (tools && !*walk->modules_program)
            walk_add_gap(walk, GAP_MODULE_SYSTEM, walk->words.count - 1);
        else if (tools && !walk->has_module_function)
            walk_add_gap(walk, GAP_FUNCTION, 0);
    }
    return *walk->modules_program;
}

static void follow_module(struct walk *walk)
{
    size_t at = 1;
    while (at < walk->words.count && text_matches(walk->words.items[at], "--* -[qsf]"))
        at++;
    const char *verb = at < walk->words.count ? walk->words.items[at] : "list";
    bool changes = text_matches(verb, "purge reset restore unload rm del swap switch use unuse try-load try-add");
    bool is_short = text_is(walk->words.items[0], "ml") && !changes &&
                    !text_matches(verb, "load add list av* spider show whatis help save");
    if (!changes && !is_short && !text_matches(verb, "load add"))
        return;
    struct error error;
    bool is_clear = is_known(strings_join(walk->arena, walk->words, " "));
    if (!find_module_system(walk) || !is_clear) {
        walk_lose_track(walk, "its modules");
        walk->modules_doubt = walk->doubt;
    } else if (!changes) {
        for (size_t i = at + !is_short; i < walk->words.count; i++)
            if (walk->words.items[i][0] != '-')
                PUSH(walk->arena, walk->loads, module_gap(walk, i));
        if (walk->is_conditional)
            walk_load_modules(walk);
    } else if (!text_is(verb, "purge") || text_or(environment_get(walk->exported, "LOADEDMODULES"), NULL)) {
        if (!do_modules(walk, strings_from(walk->words, 1), &error) && text_matches(verb, "swap switch"))
            report_module(walk, module_gap(walk, walk->words.count - 1), &error);
    }
}

static void activate_conda(struct walk *walk, size_t word)
{
    struct arena *arena = walk->arena;
    const char *name = word < walk->words.count ? walk->words.items[word] : "base";
    const char *conda = text_or(walk->conda, environment_get(walk->exported, "CONDA_EXE"));
    conda = text_or(conda, file_find_program(arena, "conda", text_or(environment_get(walk->exported, "PATH"), "")));
    name = strchr(name, '/') ? walk_path(walk, name) : name;
    struct store store = {arena};
    struct scene scene = {arena, &store, NULL, walk->exported};
    environment changed;
    if (is_known(name) && conda_activated(&scene, conda, name, &changed)) {
        walk_adopt(walk, changed);
        return;
    }
    if (is_known(name) && word < walk->words.count) {
        struct gap *gap = walk_add_gap(walk, GAP_ENVIRONMENT, word);
        gap->detail = "it is in none of the usual folders, nor in ~/.conda/environments.txt";
        gap->doubt = "conda may be set up to look elsewhere";
    }
    walk_lose_track(walk, "its conda environment");
}

static void follow_source(struct walk *walk)
{
    struct arena *arena = walk->arena;
    const char *name = walk->words.items[1], *path = walk_path(walk, name);
    if (text_is(name, "activate") && !file_is_regular(text_or(path, ""))) {
        activate_conda(walk, 2);
        return;
    }
    if (path && !strchr(name, '/') && !file_exists(path))
        path = text_or(file_find_program(arena, name, text_or(environment_get(walk->exported, "PATH"), "")), path);
    walk->has_module_function |= !text_matches(path, "*/bin/activate */conda.sh");
    const char *above = path ? path_tidy(arena, path_folder(arena, path_folder(arena, path))) : NULL;
    bool is_followed = file_is_regular(path) && file_size(path) <= LARGEST_SOURCE && walk->depth < DEEPEST_SOURCE &&
                       walk->files_sourced < MOST_SOURCED;
    const char *text = is_followed ? file_read(arena, path, NULL) : NULL;
    if (path && !file_exists(path)) {
        walk->is_tolerated |= text_matches(path, STARTUP_FILES);
        walk_add_missing_path(walk, GAP_FILE, 1);
        if (!text_matches(path, STARTUP_FILES))
            walk_lose_track(walk, "the file that it reads");
        walk->modules_doubt = text_matches(path, "*/bin/activate") ? walk->modules_doubt : walk->doubt;
    } else if (text_ends(path, "/bin/activate") && file_is_folder(path_join(arena, above, "conda-meta"))) {
        walk->conda = path;
        activate_conda(walk, 2);
    } else if (text_ends(path, "/bin/activate")) {
        environment changed = environment_with_first(arena, walk->exported, "PATH", path_join(arena, above, "bin"));
        changed = environment_with(arena, environment_with(arena, changed, "VIRTUAL_ENV", above), "PYTHONHOME", NULL);
        walk_adopt(walk, changed);
    } else if (text_matches(path, "*/etc/profile.d/conda.sh */etc/profile.d/mamba.sh")) {
        walk->conda = path_join(arena, path_folder(arena, above), "bin/conda");
    } else if (text_matches(path, STARTUP_FILES)) {
        return;
    } else if (text) {
        walk->files_sourced++;
        walk->depth++;
        walk_text(walk, text);
        walk->depth--;
        walk->has_ended = false;
    } else {
        walk_lose_track(walk, "the file that it reads");
        walk->modules_doubt = walk->doubt;
    }
}

bool walk_setup(struct walk *walk)
{
    const char *name = walk->words.items[0], *verb = walk->words.count > 1 ? walk->words.items[1] : NULL;
    walk->has_conda_function |= text_matches(name, "module ml source . eval");
    if (text_matches(name, "module ml")) {
        follow_module(walk);
    } else if (text_matches(name, "source .") && verb) {
        follow_source(walk);
    } else if (text_matches(name, "conda mamba micromamba") && text_is(verb, "activate")) {
        if (!walk->has_conda_function && text_is(name, "conda"))
            walk_add_gap(walk, GAP_CONDA_FUNCTION, 0);
        walk->has_conda_function = true;
        activate_conda(walk, walk->words.count > 2 ? walk->words.count - 1 : 2);
    } else if (text_is(name, "eval") && verb && text_matches(walk->written.items[1], "*conda*hook* *mamba*hook*")) {
        return true;
    } else if (text_matches(name, "eval deactivate spack workon pyenv") ||
               (text_matches(name, "conda mamba micromamba") && text_is(verb, "deactivate"))) {
        walk_lose_track(walk, text_format(walk->arena, "what %s does to the variables", name));
        walk->modules_doubt = walk->doubt;
        walk->may_have_files = walk->has_module_function = true;
    } else {
        return false;
    }
    return true;
}
