/* Tells what kind of thing `doctor NAME` names. */
#include "base/file.h"
#include "base/quote.h"
#include "inspect/program/java.h"
#include "inspect/program/loading.h"
#include "inspect/program/notebook.h"
#include "inspect/program/startup.h"

#include <errno.h>

#define STARTUP_FILES \
    "*bashrc *bash_profile *bash_login *bash_aliases *profile *zshrc *zshenv *zprofile *kshrc .envrc activate"

static strings words_of(struct arena *arena, const char *first, const char *second)
{
    strings words = {0};
    PUSH(arena, words, first);
    if (second)
        PUSH(arena, words, second);
    return words;
}

static void follow(const struct scene *scene, struct target *target, const char *program, const char *argument)
{
    strings words = words_of(scene->arena, program, argument);
    target->run_as = quote_command(scene->arena, words);
    target_follow(scene, target, words);
}

static void refuse(struct target *target, const char *trouble)
{
    target->failure = ENOENT;
    target->trouble = trouble;
}

static void from_folder(const struct scene *scene, struct target *target, const char *folder)
{
    struct arena *arena = scene->arena;
    static const char *const interpreters[] = {"bin/python", "bin/python3", ".venv/bin/python", "venv/bin/python"};
    for (size_t i = 0; i < COUNT(interpreters); i++) {
        const char *python = path_join(arena, folder, interpreters[i]);
        if (file_is_program(python)) {
            follow(scene, target, python, NULL);
            return;
        }
        if (file_link_target(arena, python)) {
            target_add_defect(
                arena, target,
                (struct defect){
                    DEFECT_MISSING, folder,
                    text_format(arena, "%s links to an interpreter that is gone: make the environment again", python),
                    NULL, true});
            return;
        }
    }
    if (file_exists(path_join(arena, folder, "pom.xml")))
        java_from_pom(scene, target, path_join(arena, folder, "pom.xml"));
    else if (file_exists(path_join(arena, folder, "kernel.json")))
        kernel_from_folder(scene, target, folder);
    else
        refuse(target,
               text_format(arena, "%s is a folder, but not a Python environment: it has no bin/python", folder));
}

/* An extension module alone would seem to lack all that its interpreter and its framework bring. */
static void from_library(const struct scene *scene, struct target *target, const char *path)
{
    struct arena *arena = scene->arena;
    const char *absolute = path_absolute(arena, path), *site = strstr(absolute, "/lib/python");
    const struct elf *elf = store_elf(scene->store, path);
    bool in_site = site && text_has(site, "-packages/");
    const char *own = in_site ? text_format(arena, "%.*s/bin/python", (int)(site - absolute), absolute) : NULL;
    if (elf->state == ELF_SOUND && (file_is_program(own) || is_python_module(arena, elf, path_name(path)))) {
        struct target *host = target_new(scene, target->name);
        target_follow(scene, host, words_of(arena, file_is_program(own) ? own : "python3", NULL));
        if (host->python && python_takes_module(host->python, path_name(path))) {
            *target = *host;
            target->description = text_format(arena, "%s, in %s", path, host->path);
            python_focus_on_file(scene, target->python, absolute);
            return;
        }
    }
    target->is_library = true;
    target->path = absolute;
}

static void from_binary(const struct scene *scene, struct target *target, const char *path)
{
    const struct elf *elf = store_elf(scene->store, path);
    if (elf->state == ELF_SOUND && !elf->is_program && elf->is_dynamic) {
        from_library(scene, target, path);
    } else if (elf->state == ELF_SOUND && file_is_program(path)) {
        follow(scene, target, path, NULL);
    } else {
        target->path = path;
        if (elf->state == ELF_SOUND && !elf->on_noexec_mount)
            target_add_defect(scene->arena, target,
                              (struct defect){DEFECT_DAMAGED, path_name(path),
                                              text_format(scene->arena, "%s is not executable", path),
                                              text_format(scene->arena, "chmod +x %s", quote_path(scene->arena, path)),
                                              true});
    }
}

static void from_file(const struct scene *scene, struct target *target, const char *path)
{
    struct arena *arena = scene->arena;
    size_t length = 0;
    const char *name = text_lower(arena, path_name(path)), *head = file_read_start(arena, path, 256, &length);
    bool is_text = head && length && (strlen(head) == length || encoding_wide_name(head, length)) && *head != ELFMAG0;
    bool is_script = text_starts(head, "#!") || text_starts(head, BYTE_ORDER_MARK "#!") ||
                     (is_text && !is_library_name(name) && !text_ends(name, ".py"));
    bool is_sourced = (text_matches(name, STARTUP_FILES) && (is_text || !length)) ||
                      (text_ends(name, ".sh") && is_text && !text_starts(head, "#!") && !file_is_program(path));
    if (!head)
        refuse(target, text_format(arena, "cannot read %s: %s", path,
                                   errno == EINVAL ? "not a regular file" : strerror(errno)));
    else if (text_ends(name, ".whl"))
        python_from_wheel(scene, target, path);
    else if (text_matches(name, "*.jar *.war"))
        java_from_jar(scene, target, path);
    else if (text_matches(name, "*pom.xml *.pom"))
        java_from_pom(scene, target, path);
    else if (text_ends(name, ".ipynb"))
        kernel_from_notebook(scene, target, path);
    else if (text_is(name, "kernel.json"))
        kernel_from_folder(scene, target, path_folder(arena, path));
    else if (text_matches(name, "*cshrc .login config.fish"))
        refuse(target,
               text_format(arena, "%s is for csh or fish, and berth reads only start-up files in sh's syntax", path));
    else if (is_sourced)
        startup_target(scene, target, path);
    else if (is_script && file_is_program(path))
        follow(scene, target, path, NULL);
    else if (text_ends(name, ".py") ||
             (text_starts(head, "#!") && text_has(text_slice(arena, head, strcspn(head, "\n")), "python")))
        follow(scene, target, "python3", path);
    else if (text_starts(head, "#!"))
        follow(scene, target, "sh", path);
    else
        from_binary(scene, target, path);
}

const struct target *target_of_name(const struct scene *scene, const char *name)
{
    struct arena *arena = scene->arena;
    struct target *target = target_new(scene, name);
    const char *path = strchr(name, '/') ? name : text_format(arena, "./%s", name);
    bool on_path = !strchr(name, '/') && file_find_program(arena, name, environment_get(scene->variables, "PATH"));
    if (*name && file_is_folder(path) && !on_path)
        from_folder(scene, target, path);
    else if (*name && file_exists(path) && !file_is_folder(path))
        from_file(scene, target, path);
    else if (on_path)
        follow(scene, target, name, NULL);
    else if (store_elf(scene->store, path)->state == ELF_LOOP)
        target->path = path;
    else if (strchr(name, '/') || !kernel_from_name(scene, target, name)) {
        strings kernels = kernel_names(scene);
        refuse(target, strchr(name, '/')
                           ? text_format(arena, "%s: %s", name,
                                         file_link_target(arena, name) ? "is a link to a file that does not exist"
                                                                       : strerror(ENOENT))
                           : text_format(arena, "'%s' is not a file, a program on PATH or a Jupyter kernel%s", name,
                                         kernels.count ? text_format(arena, "; the nearest kernel is '%s'",
                                                                     strings_nearest(kernels, name))
                                                       : ""));
    }
    return target;
}
