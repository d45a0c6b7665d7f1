/* Finds the program that a line starts, behind srun, mpirun and `berth run`. */
#include "base/file.h"
#include "inspect/slurm/walk.h"

#include <ctype.h>

/* They make no file, and are not worth checking. */
#define HARMLESS                                                                                                  \
    "echo printf date hostname pwd ls cat head tail grep wc true false : \\[ \\[\\[ test sleep wait trap ulimit " \
    "umask "                                                                                                      \
    "which type hash printenv id whoami uname free df du nproc lscpu nvidia-smi scontrol squeue sinfo sacct let " \
    "shopt alias break continue getopts kill jobs rm sort cut tr awk seq "                                        \
    "disown times dirs history bg fg unalias enable compgen complete caller setopt unsetopt"
/* Nor do these, where only their output is wanted. */
#define PRINTERS HARMLESS " (* <* cd sed expr dirname basename realpath readlink mktemp getent find"
#define LONGEST_PRINTER 15
/* They may change a program before it starts. */
#define BUILDERS "make cmake ninja nvcc gcc g++ cc c++ clang* mpicc* mvn gradle* cargo pip pip3"
#define SYSTEM_TOOLS \
    BUILDERS " cp mv ln tar unzip rsync git chmod touch tee sed find xargs gzip gunzip wget curl scp sbatch scancel"
/* The nodes' own drivers and toolkits bring these. */
#define ON_NODES_ONLY "nvidia-* dcgmi"

static void note_step(struct walk *walk, strings options)
{
    EACH (option, options)
        if (text_matches(*option, "--jobid* --no-allocate -Z --test-only"))
            return;
    PUSH(walk->arena, walk->body->steps,
         {walk->line, options, is_known(environment_get(walk->variables, "SLURM_NTASKS")),
          walk->is_conditional ? "the line may not be reached" : NULL});
}

/* The place of the command that srun starts, or 0 where it cannot be told. */
static size_t after_srun(struct walk *walk, size_t at)
{
    static const char *const with_value =
        "-[AbBcCdDeFGiJLmMnNopqrStTwWx] --mpi --cpu[-_]bind --prolog --epilog --task-prolog --task-epilog --relative "
        "--het-group --jobid --wait --threads --slurmd-debug --msg-timeout";
    strings words = walk->words, options = {0};
    bool is_opaque = false;
    for (at++; at < words.count && words.items[at][0] == '-' && !text_is(words.items[at], "--"); at++) {
        const char *word = words.items[at];
        is_opaque |=
            text_matches(word, "--container* --environment* --multi-prog --chdir* -D* --export=N* --bcast* --uenv*");
        const struct sbatch_option *option = word[1] == '-' ? sbatch_option_named(word + 2, 0) : NULL;
        PUSH(walk->arena, options, word);
        if ((text_matches(word, with_value) || (option && option->value > SBATCH_OPTIONAL)) && at + 1 < words.count)
            PUSH(walk->arena, options, words.items[++at]);
    }
    note_step(walk, options);
    return is_opaque ? 0 : at + (at < words.count && text_is(words.items[at], "--"));
}

static size_t after_mpirun(strings words, size_t at)
{
    for (at++; at < words.count && words.items[at][0] == '-'; at++) {
        const char *word = words.items[at];
        if (text_matches(word, "-mca --mca"))
            at += 2;
        else if (text_matches(word, "-[nNH] -*np -ppn -*npernode -*host -*hostfile -*machinefile -*map-by -*bind-to"))
            at++;
        else if (!text_matches(word, "--oversubscribe --allow-run-as-root --tag-output --report-bindings"))
            return 0;
    }
    return at;
}

static size_t after_berth_run(struct walk *walk, size_t at, struct program_start *program)
{
    strings words = walk->words;
    size_t end = at + 2;
    while (end < words.count && !text_is(words.items[end], "--"))
        end++;
    program->is_under_berth = true;
    if (end == words.count)
        return at + 2 < words.count && words.items[at + 2][0] != '-' ? at + 2 : 0;
    for (size_t i = at + 2; i < end; i++) {
        if (!text_matches(words.items[i], "--env --env=*"))
            continue;
        const char *name = text_is(words.items[i], "--env") ? words.items[++i] : text_after(words.items[i], "=");
        name = strchr(name, '/') ? walk_path(walk, name) : name;
        struct error error;
        if (!is_known(name) || !walk->start->tools)
            return 0;
        if (!walk->start->tools->activate(walk->arena, name, &program->variables, &error)) {
            struct gap *gap = walk_add_gap(walk, GAP_ENVIRONMENT, i);
            gap->name = name;
            gap->detail = text_copy(walk->arena, error.message);
            gap->doubt = text_or(gap->doubt, walk->may_have_files ? "an earlier command or job may make it" : NULL);
            return 0;
        }
    }
    return end + 1;
}

/* The place of the program among the words; their count where there is none to check. */
static size_t unwrap(struct walk *walk, struct program_start *program, bool *searches_folder)
{
    strings words = walk->words;
    size_t at = 0;
    while (at < words.count) {
        const char *name = path_name(words.items[at]), *next = at + 1 < words.count ? words.items[at + 1] : NULL;
        if (text_matches(name, "exec time nohup command") && !text_starts(next, "-")) {
            at++;
            continue;
        }
        if (text_is(name, "srun"))
            at = after_srun(walk, at);
        else if (text_matches(name, "mpirun mpiexec"))
            at = after_mpirun(words, at);
        else if (text_is(name, "berth") && text_is(next, "run"))
            at = after_berth_run(walk, at, program);
        else
            return text_matches(name, "exec time command") ? words.count : at;
        *searches_folder = !text_is(name, "berth");
        if (!at) {
            PUSH(walk->arena, walk->body->unchecked,
                 text_format(walk->arena, "line %d: the program that %s starts", walk->line, name));
            walk->may_have_files = true;
            return words.count;
        }
    }
    return words.count;
}

/* Returns the program's path, or NULL after noting that it is not there. */
static const char *locate(struct walk *walk, size_t at, const struct program_start *program, bool searches_folder)
{
    struct arena *arena = walk->arena;
    const char *name = walk->words.items[at], *path = walk_path(walk, name);
    if (strchr(name, '/') || (searches_folder && path && file_is_program(path))) {
        if (path && !file_exists(path) && !walk->may_have_files) {
            walk_add_missing_path(walk, GAP_FILE, at);
        } else if (path && file_is_regular(path) && !file_is_program(path) && !walk->may_have_files) {
            walk_add_gap(walk, GAP_NOT_EXECUTABLE, at)->detail = path_tidy(arena, path);
        }
        return path && file_is_program(path) ? path : NULL;
    }
    strings folders = text_split(arena, environment_get(program->variables, "PATH"), ":");
    EACH (folder, folders) {
        const char *candidate = walk_path(walk, path_join(arena, text_or(*folder, "."), name));
        if (candidate && file_is_program(candidate))
            return name;
    }
    bool is_here = text_matches(name, "*.py *.sh") && path && file_is_regular(path);
    if (!at && *name == '-' && !walk->depth && !strchr(strings_join(arena, walk->written, " "), ')')) {
        walk_add_gap(walk, GAP_LOOSE_OPTION, at);
    } else if (!at && walk->words.count > 1 && text_starts(walk->written.items[1], "=") && !walk->is_conditional) {
        walk_add_gap(walk, GAP_SPACED_ASSIGNMENT, at);
    } else if (!program->doubt && !text_matches(name, ON_NODES_ONLY) && !walk->is_conditional) {
        struct gap *gap = walk_add_gap(walk, GAP_FILE, at);
        gap->detail = text_format(arena, "%s is not on the job's PATH%s", name,
                                  is_here ? ", which does not take in the working folder" : "");
        gap->nearest = path && file_is_program(path) ? text_format(arena, "./%s", name) : NULL;
        gap->doubt = is_here && !searches_folder ? gap->doubt : "the nodes may have programs that this machine lacks";
    }
    return NULL;
}

static const char *doubt_about(const struct walk *walk, environment variables)
{
    static const char *const searched[] = {"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "PYTHONPATH", "PYTHONHOME"};
    for (size_t i = 0; !walk->doubt && i < COUNT(searched); i++)
        if (text_has(environment_get(variables, searched[i]), WALK_UNKNOWN))
            return text_format(walk->arena, "%s is known only when the job runs", searched[i]);
    return text_or(walk->doubt, walk->folder ? NULL : "its folder is known only when the job runs");
}

static void look_for_python_file(struct walk *walk, size_t at)
{
    if (!text_matches(path_name(walk->words.items[at]), "python*") || walk->may_have_files)
        return;
    while (++at < walk->words.count && text_matches(walk->words.items[at], "-[uBOEsI]"))
        continue;
    const char *path = at < walk->words.count ? walk_path(walk, walk->words.items[at]) : NULL;
    if (text_ends(path, ".py") && !file_exists(path))
        walk_add_missing_path(walk, GAP_PYTHON_FILE, at);
}

void walk_substitutions(struct walk *walk, const char *word)
{
    for (const char *at = word; (at = strpbrk(at, "(`")); at++) {
        const char *name = at + 1 + strspn(at + 1, " \t\n");
        bool opens = *at == '`' ? isalpha((unsigned char)*name) : at > word && at[-1] == '$';
        if (!opens)
            continue;
        char *start = text_slice(walk->arena, name, strnlen(name, LONGEST_PRINTER + 1));
        start[strcspn(start, " \t\n;|)`")] = '\0';
        walk->may_have_files |= !text_matches(start, PRINTERS);
    }
}

/* Notes the paths that a test asks about, and the folder that a copy or a clone makes. */
static void note_paths(struct walk *walk, size_t at)
{
    struct arena *arena = walk->arena;
    const char *name = walk->words.items[at], *last = walk->words.items[walk->words.count - 1];
    for (size_t i = at + 1; i < walk->words.count && text_matches(name, "test \\[ \\[\\["); i++) {
        const char *path = walk_path(walk, walk->words.items[i]);
        if (path)
            PUSH(arena, walk->tested_paths, path_tidy(arena, path));
    }
    bool clones = text_is(name, "git") && strings_have(walk->words, "clone");
    last = clones && strchr(last, ':') ? text_replace(arena, path_name(last), ".git", "") : last;
    const char *made = clones || text_matches(name, "cp mv ln rsync scp") ? walk_path(walk, last) : NULL;
    if (made)
        PUSH(arena, walk->made_folders, path_tidy(arena, made));
}

void walk_program(struct walk *walk, environment variables)
{
    struct program_start program = {walk->line, .variables = variables, .folder = walk->folder};
    bool searches_folder = false;
    size_t at = unwrap(walk, &program, &searches_folder);
    if (at >= walk->words.count)
        return;
    if (text_is(walk->words.items[0], "exec") && !walk->is_conditional && !walk->depth && !walk->body->last_line)
        walk->body->last_line = walk->line;
    note_paths(walk, at);
    if (text_matches(walk->words.items[at], HARMLESS))
        return;
    size_t gaps = walk->body->gaps.count;
    const char *name = walk->words.items[at];
    program.doubt = doubt_about(walk, program.variables);
    const char *path =
        is_known(name) && !text_matches(name, SYSTEM_TOOLS) ? locate(walk, at, &program, searches_folder) : NULL;
    look_for_python_file(walk, at);
    if (path) {
        PUSH(walk->arena, program.words, path);
        strings_append(walk->arena, &program.words, strings_from(walk->words, at + 1));
        program.written = walk->depth ? NULL : walk->written.items[at];
        program.doubt = text_or(program.doubt, walk->is_conditional ? "the line may not be reached" : NULL);
        PUSH(walk->arena, walk->body->programs, program);
    } else if (!text_matches(name, SYSTEM_TOOLS) && gaps == walk->body->gaps.count) {
        strings_add(
            walk->arena, &walk->body->unchecked,
            text_format(walk->arena, "line %d: %s, which berth cannot find yet", walk->line, walk->written.items[at]));
    }
    walk->may_have_files = true;
    bool builds = text_matches(path_name(name), BUILDERS " *.sh") || strings_have(walk->words, "install");
    if (builds && !walk->doubt)
        walk->doubt = text_format(walk->arena, "line %d may build or install it anew", walk->line);
}
