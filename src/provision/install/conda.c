/* Drives micromamba, mamba or conda. They read the user's own .condarc and proxy variables, so no address or password
 * of theirs passes through berth. */
#include "provision/install/conda.h"

#include "provision/install/caches.h"
#include "provision/store/tree.h"

/* Programs that are built against a newer one do not start on the many clusters that have this. */
#define NEWEST_SYSROOT VERSION(2, 28)
#define OLDEST_SYSROOT VERSION(2, 17)

static const char *find_one(struct arena *arena, environment variables, const char *name)
{
    const char *found = file_find_program(arena, name, environment_get(variables, "PATH"));
    /* In a shell that has been set up for them they are functions, and these name the programs. */
    strings others = WORDS(arena, text_or(environment_get(variables, "MAMBA_EXE"), ""),
                           text_or(environment_get(variables, "CONDA_EXE"), ""));
    const char *home = environment_get(variables, "HOME");
    strings usual =
        text_words(arena, text_starts(home, "/") ? ".local miniforge3 mambaforge miniconda3 anaconda3" : "", " ");
    EACH (folder, usual)
        PUSH(arena, others, text_format(arena, "%s/%s/bin/%s", home, *folder, name));
    EACH (path, others)
        if (!found && text_is(path_name(*path), name) && file_is_program(*path))
            found = *path;
    return found ? path_absolute(arena, found) : NULL;
}

bool conda_find(struct arena *arena, environment variables, const char *name, struct installer *installer)
{
    static const char *const names[] = {"micromamba", "mamba", "conda"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *program = !name || text_is(name, names[i]) ? find_one(arena, variables, names[i]) : NULL;
        if (program) {
            *installer = (struct installer){names[i], program};
            return true;
        }
    }
    return false;
}

/* Whether the user's settings name a channel by its address or folder, as those of a site with a mirror do. */
static bool has_own_channels(const struct conda_job *job)
{
    struct arena *arena = job->runner->arena;
    const char *program = job->installer.program, *answer = NULL;
    struct error unused;
    if (!text_is(job->installer.name, "conda"))
        answer = runner_ask(job->runner, WORDS(arena, program, "config", "list", "channels", "--json"), &unused);
    /* Before its second release, mamba spoke as conda does. */
    if (!answer)
        answer = runner_ask(job->runner, WORDS(arena, program, "config", "--show", "channels", "--json"), &unused);
    json_t *settings = answer ? json_loads(answer, 0, NULL) : NULL, *channels = json_object_get(settings, "channels");
    bool found = false;
    for (size_t i = 0; i < json_array_size(channels); i++) {
        const char *name = json_string_value(json_array_get(channels, i));
        found |= text_matches(name, "*://* /*") && !text_matches(name, "*://*.anaconda.com/* *://conda.anaconda.org/*");
    }
    json_decref(settings);
    return found;
}

static const char *specification_of(strings specifications, const char *names, struct arena *arena)
{
    EACH (specification, specifications)
        if (text_matches(text_slice(arena, *specification, strcspn(*specification, "=<>!~ [")), names))
            return *specification;
    return NULL;
}

/* nvcc's package brings a gcc that it accepts, but under a long name alone, and with the newest glibc's headers. */
static strings with_compiler(const struct conda_job *job)
{
    struct arena *arena = job->runner->arena;
    strings all = {0};
    strings_append(arena, &all, job->specifications);
    if (!specification_of(all, "cuda-nvcc cuda-compiler cuda-toolkit", arena) ||
        specification_of(all, "sysroot_" CONDA_PLATFORM, arena))
        return all;
    bool is_old = job->target && version_below(job->target->glibc, NEWEST_SYSROOT);
    if (!specification_of(all, "gxx", arena))
        PUSH(arena, all, "gxx");
    PUSH(arena, all,
         text_format(arena, "sysroot_" CONDA_PLATFORM "=%s",
                     version_text(arena, is_old ? OLDEST_SYSROOT : NEWEST_SYSROOT)));
    return all;
}

/* The machine to solve for, which need not be this one. */
static variable_list described_machine(const struct conda_job *job)
{
    struct arena *arena = job->runner->arena;
    variable_list variables = {0};
    const struct build_target *target = job->target;
    const char *pin = specification_of(job->specifications, "cuda-version cudatoolkit", arena);
    struct version cuda = target && target->level.cuda.count ? target->level.cuda : version_parse(text_after(pin, "="));
    if (target && target->cpu_only && !pin)
        PUSH(arena, variables, {"CONDA_OVERRIDE_CUDA", ""});
    else if (cuda.count)
        PUSH(arena, variables, {"CONDA_OVERRIDE_CUDA", version_text(arena, cuda)});
    if (target && target->glibc.count)
        PUSH(arena, variables, {"CONDA_OVERRIDE_GLIBC", version_text(arena, target->glibc)});
    return variables;
}

static struct step creation(const struct conda_job *job)
{
    struct arena *arena = job->runner->arena;
    struct step step = {WORDS(arena, job->installer.program, "create", "--yes", "--prefix", job->folder),
                        described_machine(job)};
    /* `conda env list` would otherwise keep every folder that an environment has ever had. */
    PUSH(arena, step.variables, {"CONDA_REGISTER_ENVS", "false"});
    /* Links into the package cache would break when that is cleaned. */
    PUSH(arena, step.variables, {"CONDA_ALLOW_SOFTLINKS", "false"});
    if (text_is(job->installer.name, "conda"))
        strings_append(arena, &step.words, WORDS(arena, "--quiet", "--no-default-packages"));
    /* By its name, conda-forge follows channel_alias, custom_channels and mirrored_channels. Other named channels are
     * left out, since their builds of a framework do not mix with its. */
    if (job->transfer == TRANSFER_OFFLINE)
        conda_bundle_use(job, &step);
    else if (!has_own_channels(job))
        strings_append(arena, &step.words, WORDS(arena, "--override-channels", "--channel", "conda-forge"));
    strings_append(arena, &step.words, with_compiler(job));
    return step;
}

bool conda_create(const struct conda_job *job, struct error *error)
{
    struct arena *arena = job->runner->arena;
    if (job->transfer == TRANSFER_OFFLINE && !conda_bundle_check(job, error))
        return false;
    struct step step = creation(job);
    /* The user's cache may have a package unpacked, without its archive. A bundle's packages are kept out of it. */
    const char *cache = job->transfer == TRANSFER_ONLINE ? NULL : text_format(arena, "%s.packages", job->folder);
    if (cache)
        PUSH(arena, step.variables, {"CONDA_PKGS_DIRS", cache});
    /* mamba notes each environment in the home whatever it is told, and fails where it cannot. */
    const char *home = job->runner->is_dry || text_is(job->installer.name, "conda")
                           ? NULL
                           : stand_in_home(arena, job->runner->variables);
    if (home)
        PUSH(arena, step.variables, {"HOME", home});
    bool done = runner_run(job->runner, &step, error);
    if (job->runner->is_dry)
        return done;
    done =
        done && conda_check_choice(job, error) && (job->transfer != TRANSFER_DOWNLOAD || conda_bundle_fill(job, error));
    struct error unused;
    if (cache)
        tree_remove(cache, &unused);
    return done;
}
