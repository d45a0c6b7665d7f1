/* Finds CUPTI for a job, and recognises other profilers. */
#include "stats/session_tools.h"

#include "base/file.h"
#include "dynlib/cupti.h"
#include "inspect/program/nearby.h"
#include "inspect/program/shell_words.h"
#include "trace/record.h"

enum {
    FIRST_WITHOUT_SUFFIX = 13, /* in its wheel's name */
    MOST_COPIES = 8,
    LONGEST_SCRIPT = 256 << 10,
};

/* Each brings its own injection, or takes CUPTI's one subscription. */
#define NSIGHT_COMPUTE "ncu nv-nsight-cu-cli"
#define PROFILERS NSIGHT_COMPUTE " nsys nvprof compute-sanitizer cuda-memcheck cuda-gdb"
#define SHELLS "sh bash dash ksh zsh"

static int driver_major(const struct machine *machine)
{
    return machine->level.cuda.count ? machine->level.cuda.part[0] : CUPTI_NEWEST_MAJOR;
}

static void add_copies(const struct scene *scene, const char *folder, int major, strings *copies)
{
    strings paths = store_match(scene->store, folder, text_format(scene->arena, "libcupti*.so.%d*", major));
    EACH (path, paths) {
        bool is_wanted = copies->count < MOST_COPIES && **path == '/' && !strchr(*path, ':') &&
                         store_elf(scene->store, *path)->state == ELF_SOUND;
        EACH (known, *copies)
            is_wanted &= !file_is_same(*known, *path);
        if (is_wanted)
            PUSH(scene->arena, *copies, *path);
    }
}

strings cupti_copies(const struct scene *scene, const struct target *target)
{
    struct arena *arena = scene->arena;
    /* The framework's own comes first whatever its release, since it will be loaded beside any other. */
    strings own = {0}, copies = {0};
    if (target->python) {
        strings_append(arena, &own, target->python->library_folders);
        EACH (site, target->python->sites)
            PUSH(arena, own, path_join(arena, *site, "torch/lib"));
    }
    strings others = text_words(arena, environment_get(scene->variables, "LD_LIBRARY_PATH"), ":");
    strings_append(arena, &others, nearby_of(scene, target).folders);
    const strings groups[] = {own, others};
    for (size_t group = 0; group < COUNT(groups); group++)
        for (int major = driver_major(scene->machine); major >= CUPTI_OLDEST_MAJOR; major--)
            EACH (folder, groups[group])
                add_copies(scene, *folder, major, &copies);
    return copies;
}

const char *cupti_advice(struct arena *arena, const struct machine *machine, const struct target *target)
{
    int major = driver_major(machine), minor = machine->level.cuda.part[1];
    if (major < CUPTI_OLDEST_MAJOR)
        return "berth driver plan";
    if (version_below(VERSION(CUPTI_NEWEST_MAJOR, CUPTI_NEWEST_MINOR), machine->level.cuda)) {
        major = CUPTI_NEWEST_MAJOR;
        minor = CUPTI_NEWEST_MINOR;
    }
    if (target->python && target->python->is_conda && major > CUPTI_OLDEST_MAJOR)
        return text_format(arena, "conda install -c conda-forge 'cuda-cupti=%d.%d'", major, minor);
    if (major < FIRST_WITHOUT_SUFFIX)
        return text_format(arena, "pip install 'nvidia-cuda-cupti-cu%d<%d.%d'", major, major, minor + 1);
    return text_format(arena, "pip install 'nvidia-cuda-cupti==%d.%d.*'", major, minor);
}

static const char *program_named(struct arena *arena, environment variables, const char *name)
{
    if (strchr(name, '/'))
        return file_is_program(name) ? name : NULL;
    return file_find_program(arena, name, environment_get(variables, "PATH"));
}

/* The shell text that the command gives with -c, or the script that it is or names. */
static const char *shell_text(struct arena *arena, environment variables, strings command)
{
    for (size_t i = 1; i + 1 < command.count; i++)
        if (text_matches(path_name(command.items[i - 1]), SHELLS) && text_matches(command.items[i], "-*c"))
            return command.items[i + 1];
    for (size_t i = 1; i < command.count; i++)
        if (text_matches(path_name(command.items[i - 1]), SHELLS))
            return file_read_start(arena, command.items[i], LONGEST_SCRIPT, &(size_t){0});
    const char *path = program_named(arena, variables, command.items[0]);
    const char *text = path ? file_read_start(arena, path, LONGEST_SCRIPT, &(size_t){0}) : NULL;
    strings first_line = text_words(
        arena, text && text_starts(text, "#!") ? text_slice(arena, text, strcspn(text, "\n")) : NULL, " /\r");
    EACH (word, first_line)
        if (text_matches(*word, SHELLS))
            return text;
    return NULL;
}

/* The others replace our variable, but ncu refuses to run beside it. */
static bool script_runs_ncu(struct arena *arena, environment variables, strings command)
{
    statements all = shell_statements(arena, text_or(shell_text(arena, variables, command), ""));
    EACH (statement, all) {
        strings words = text_words(arena, strings_join(arena, statement->words, " "), " \"'=");
        EACH (word, words)
            if (text_matches(path_name(*word), NSIGHT_COMPUTE))
                return true;
    }
    return false;
}

const char *other_profiler(struct arena *arena, environment variables, strings command)
{
    /* Behind a wrapper or a launcher it may be any word. */
    EACH (word, command)
        if (text_matches(path_name(*word), PROFILERS) && program_named(arena, variables, *word))
            return text_format(arena, "the job runs under %s", path_name(*word));
    if (script_runs_ncu(arena, variables, command))
        return "the job's script names ncu, which does not run beside another profiler";

    const char *injected = text_or(environment_get(variables, INJECTION_VARIABLE), NULL);
    const char *outer = environment_get(variables, TRACE_FOLDER_VARIABLE);
    /* A batch job inherits the variables of a run that is over, or on another machine. */
    if (outer && (text_ends(injected, "/" INJECTED_NAME) || text_starts(injected, "/proc/"))) {
        if (file_is_folder(outer))
            return "an outer `berth run --stats` is measuring this job";
        injected = NULL;
    }
    if (environment_get(variables, "NV_COMPUTE_PROFILER_PERFWORKS_DIR"))
        return "the job runs under ncu";
    if (environment_get(variables, "NSYS_PROFILING_SESSION_ID"))
        return "the job runs under nsys";
    return injected ? text_format(arena, "another profiler is injected (" INJECTION_VARIABLE " is %s)", injected)
                    : NULL;
}
