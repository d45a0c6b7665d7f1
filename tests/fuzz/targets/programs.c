/* The text files that `doctor` follows to a process. */
#include "../fuzz.h"
#include "diagnose/rules.h"
#include "inspect/machine/profile.h"
#include "inspect/program/java.h"
#include "inspect/program/notebook.h"
#include "inspect/program/startup.h"

static struct scene scene_in(struct arena *arena)
{
    struct error error;
    struct store *store = NEW(arena, struct store);
    store->arena = arena;
    struct machine_request request = {.driver = "550.54", .gpus = text_words(arena, "sm_80", " ")};
    return (struct scene){arena, store, machine_from_request(arena, &request, &error), fuzz_variables(arena)};
}

static void read_target(const struct scene *scene, const struct target *target)
{
    fuzz_read(target->description);
    fuzz_read_all(target->unchecked);
    fuzz_read_all(target->secrets);
    fuzz_read_all(target_environment(scene->arena, target, scene->variables));
    EACH (defect, target->defects)
        fuzz_read(defect->summary);
}

void fuzz_startup_file(struct input input)
{
    struct scene scene = scene_in(input.arena);
    struct target *target = target_new(&scene, ".bashrc");
    startup_target(&scene, target, fuzz_file(input, ".bashrc"));
    read_target(&scene, target);
    struct report report = {.arena = input.arena};
    diagnose_startup_file(&(struct facts){&scene, scene.machine, scene.variables, .target = target}, &report);
    fuzz_read_report(&report);
    REQUIRE(target->startup || target->defects.count);
}

void fuzz_python_files(struct input input)
{
#define SITE "venv/lib/python3.11/site-packages/"
    static const char *const files[] = {
        "venv/pyvenv.cfg",
        SITE "extra.pth",
        SITE "__editable___finder.py",
        SITE "torch-2.6.0.dist-info/RECORD",
        SITE "torch-2.6.0.dist-info/METADATA",
        SITE "torch/version.py",
        SITE "torch/__init__.py",
        "train.py",
    };
    struct arena *arena = input.arena;
    struct scene scene = scene_in(arena);
    for (size_t i = 0; i < COUNT(files); i++)
        fuzz_file(fuzz_take_part(&input), files[i]);
    fuzz_file(input, SITE "torch/_C.so");
    struct target *target = target_new(&scene, "python");
    python_describe(&scene, target, fuzz_file(input, "venv/bin/python"), text_words(arena, "python train.py", " "),
                    scene.variables);
    read_target(&scene, target);
    EACH (distribution, target->python->distributions)
        fuzz_read_all(distribution_requirements(&scene, *distribution));
    EACH (package, target->python->packages) {
        fuzz_read((*package)->build_evidence);
        EACH (file, (*package)->files)
            (void)module_import(&scene, *package, *file);
    }
}

void fuzz_java_files(struct input input)
{
    struct scene scene = scene_in(input.arena);
    struct target *project = target_new(&scene, "pom.xml"), *command = target_new(&scene, "java");
    java_from_pom(&scene, project, fuzz_file(fuzz_take_part(&input), "pom.xml"));
    read_target(&scene, project);
    fuzz_file(fuzz_take_part(&input), "options");
    fuzz_file(input, "app.jar");
    java_from_command(&scene, command, text_words(input.arena, "java @options -jar app.jar", " "), scene.variables);
    read_target(&scene, command);
    store_close_members(scene.store);
}

/* The third part is a script, which the kernel may start through its #! line and the wrappers that it names. */
void fuzz_notebook(struct input input)
{
    struct scene scene = scene_in(input.arena);
    struct target *target = target_new(&scene, "work.ipynb");
    fuzz_file(fuzz_take_part(&input), "work.ipynb");
    fuzz_file(fuzz_take_part(&input), ".local/share/jupyter/kernels/work/kernel.json");
    fuzz_file(input, "bin/start");
    kernel_from_notebook(&scene, target, "work.ipynb");
    read_target(&scene, target);
}
