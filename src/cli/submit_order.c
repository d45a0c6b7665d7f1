/* Decides how a job is laid out on its nodes, and what `berth run` is told there. */
#include "cli/submit_order.h"

#include "base/file.h"
#include "base/quote.h"
#include "cli/own_executable.h"
#include "cli/subject.h"
#include "inspect/slurm/options.h"
#include "launch/lease.h"

#include <errno.h>
#include <unistd.h>

#define TASK_OPTIONS "ntasks ntasks-per-* tasks-per-node"
#define RIVALS_OF_REQUEUE "signal no-requeue"
#define FILE_OPTIONS "stats-json trace"
/* What belongs to the place of submission, and would mislead the job. */
#define LOCAL_VARIABLES "CUDA_VISIBLE_DEVICES " LEASE_VARIABLE " RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE"
/* Of a job that submits another. srun would take them for options. */
#define OUTER_JOB_VARIABLES                                                                                \
    "SLURM_CPU* SLURM_MEM_* SLURM_GPU* SLURM_TRES_* SLURM_NTASKS* SLURM_NPROCS SLURM_STEP* SLURM_ARRAY_* " \
    "SLURM_JOB_GPUS SLURM_DISTRIBUTION SLURM_LABELIO SLURM_THREADS_PER_CORE SLURM_RESTART_COUNT SRUN_CPUS_PER_TASK"

/* "train", for `python train.py`. It is plain, since %x puts it in the names of files. */
static const char *name_of(struct arena *arena, strings command)
{
    const char *word = command.items[0];
    for (size_t i = command.count; i-- > 1;)
        if (text_matches(command.items[i], "*.py *.sh *.jar *.jl *.R") && !strpbrk(command.items[i], " =\n"))
            word = command.items[i];
    char *name = text_format(arena, "%.60s", path_name(word)), *dot = strrchr(name, '.');
    if (dot && dot > name && word != command.items[0])
        *dot = '\0';
    for (char *letter = name; *letter; letter++)
        if (!text_matches((char[]){*letter, '\0'}, "[A-Za-z0-9._+-]"))
            *letter = '_';
    return text_or(name, "job");
}

static bool lay_out_tasks(struct arena *arena, job_wishes *wishes, struct spread spread, struct job_script *script,
                          struct error *error)
{
    const struct job_wish *tasks = wish_among(*wishes, TASK_OPTIONS);
    const char *warning = wish_value(*wishes, "signal");
    bool has_nodes = wish_among(*wishes, "nodes"), is_launcher = launcher_wants_rendezvous(&script->launcher);
    int each = is_launcher || !spread.gpus ? 1 : spread.gpus;
    if (is_launcher && tasks && tasks->weight == WEIGHT_FLAG &&
        !text_is(tasks->value, text_format(arena, "%d", text_is(tasks->name, "ntasks") ? spread.most_nodes : 1)))
        return fail(error, "%s gets one task on each node and starts the rest itself, so leave out %s",
                    script->launcher.name, tasks->origin);
    if (is_launcher) {
        wishes_drop(wishes, TASK_OPTIONS);
        tasks = NULL;
    }
    bool starts_tasks = script->launcher.kind == LAUNCHER_OF_TASKS;
    bool has_ranks = is_launcher ? spread.most_nodes > 1 : has_nodes || tasks;
    script->has_several =
        !starts_tasks &&
        (spread.most_nodes > 1 ||
         (tasks ? !text_is(tasks->value, "1") || !text_is(tasks->name, "ntasks") : has_nodes && each > 1));
    script->uses_srun = !starts_tasks && has_ranks;
    /* Without B: the signal would go only to what srun started. */
    if (warning && !starts_tasks && !has_ranks && !text_matches(warning, "*[Bb]*:*"))
        wish_put(arena, wishes,
                 (struct job_wish){"signal", text_format(arena, "B%s%s", strchr(warning, ':') ? "" : ":", warning),
                                   WEIGHT_FLAG});
    if (!has_nodes && (spread.gpus || !tasks))
        wish_put(arena, wishes, (struct job_wish){"nodes", "1"});
    if (!tasks && (has_nodes || starts_tasks))
        wish_put(arena, wishes, (struct job_wish){"ntasks-per-node", text_format(arena, "%d", each)});
    return true;
}

static bool hand_on_files(const struct invocation *invocation, const char *folder, struct job_script *script,
                          struct error *error)
{
    struct arena *arena = invocation->arena;
    strings names = text_words(arena, FILE_OPTIONS, " ");
    EACH (name, names) {
        const char *path = option_value(invocation, *name);
        if (!path)
            continue;
        const char *whole = path_join(arena, folder, path);
        if (file_is_folder(whole))
            return fail(error, "--%s: '%s' is a folder", *name, path);
        if (access(path_folder(arena, whole), W_OK) != 0)
            return fail(error, "--%s: cannot write %s: %s", *name, whole, strerror(errno));
        PUSH(arena, script->run_files, {*name, path});
    }
    return true;
}

/* The site's file is left out: a node has its own. */
static bool hand_on(const struct invocation *invocation, const char *folder, struct job_script *script,
                    struct error *error)
{
    struct arena *arena = invocation->arena;
    const struct settings *settings = &invocation->settings;
    const char *name = option_value(invocation, "env");
    struct activation activation;
    if (name && !activation_find_lasting(arena, invocation->variables, name, &activation, error))
        return false;
    if (name)
        strings_append(arena, &script->run_options, WORDS(arena, "--env", activation.handle));
    if (option_value(invocation, "force"))
        PUSH(arena, script->run_options, "--force");
    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        const struct setting_value *value = &settings->values[id];
        bool is_on = setting_table[id].type == TYPE_SWITCH && text_is(value->text, "on");
        if ((command_run.settings & SETTING_BIT(id)) && value->origin && !text_is(value->source, "site"))
            PUSH(arena, script->run_options,
                 text_format(arena, "--%s%s%s", setting_table[id].name, is_on ? "" : "=", is_on ? "" : value->text));
    }
    if (!hand_on_files(invocation, folder, script, error))
        return false;
    /* Each task prints a summary, and they may all end at once. */
    script->labels_lines =
        script->has_several && (script->run_files.count || setting_is(settings, SETTING_STATS, "on") ||
                                setting_is(settings, SETTING_STATS_DETAIL, "on"));
    return true;
}

static bool read_modules(const struct invocation *invocation, strings *modules, struct error *error)
{
    struct arena *arena = invocation->arena;
    strings given = option_values(invocation, "module");
    *modules = text_words(
        arena, given.count ? strings_join(arena, given, " ") : invocation->settings.values[SETTING_MODULE].text,
        " \t\n,");
    /* `module` evaluates what it prints, and not all of its kinds quote a name. */
    EACH (module, *modules)
        if (**module == '-' || quote_shell(arena, *module) != *module)
            return fail(error, "'%s' is not a module's name", *module);
    return true;
}

static bool read_index_mark(const struct invocation *invocation, bool is_array, struct job_order *order,
                            struct error *error)
{
    const char *mark = order->script.index_mark = option_value(invocation, "array-index");
    bool is_used = false, has_variable = false;
    EACH (word, invocation->operands) {
        is_used |= text_or(mark, NULL) && text_has(*word, mark);
        has_variable |= text_matches(*word, "*$SLURM_ARRAY_TASK_ID* *${SLURM_ARRAY_TASK_ID}*");
    }
    if (mark && (!is_array || !is_used))
        return is_array ? fail(error, "--array-index: '%s' is nowhere in the command", mark)
                        : fail(error, "--array-index needs --array");
    if (has_variable && !mark && !strings_have(invocation->operands, "-c") &&
        !strings_have(invocation->operands, "-lc"))
        PUSH(invocation->arena, order->notes,
             "warning: $SLURM_ARRAY_TASK_ID will arrive as that very text; for the index, write {} and add "
             "--array-index {}");
    return true;
}

static bool read_requeue(const struct invocation *invocation, job_wishes *wishes, struct requeue *requeue,
                         struct error *error)
{
    struct arena *arena = invocation->arena;
    if (!requeue_read(arena, invocation->options, wish_value(*wishes, "time"), requeue, error))
        return false;
    const struct job_wish *rival = requeue->most ? wish_among(*wishes, RIVALS_OF_REQUEUE) : NULL;
    if (rival && rival->weight == WEIGHT_FLAG)
        return fail(error, "--requeue-on-timeout cannot go with --%s", rival->name);
    if (rival)
        wishes_drop(wishes, RIVALS_OF_REQUEUE);
    strings words = requeue_directives(arena, requeue);
    EACH (word, words)
        wish_put(arena, wishes,
                 (struct job_wish){text_slice(arena, *word + 2, strcspn(*word + 2, "=")), text_after(*word, "="),
                                   WEIGHT_VARIABLE});
    return true;
}

/* A variable would beat the script's directive. */
static environment job_variables(const struct invocation *invocation, job_wishes wishes)
{
    struct arena *arena = invocation->arena;
    environment variables = invocation->variables;
    bool is_in_job = environment_get(variables, "SLURM_JOB_ID");
    EACH (entry, invocation->variables) {
        const char *name = text_slice(arena, *entry, strcspn(*entry, "="));
        if (text_matches(name, LOCAL_VARIABLES) || (is_in_job && text_matches(name, OUTER_JOB_VARIABLES)))
            variables = environment_with(arena, variables, name, NULL);
    }
    for (const struct sbatch_option *option = sbatch_options; option->name; option++) {
        const struct job_wish *wish = wish_among(wishes, option->name);
        if (text_starts(option->variable, "SBATCH_") && option->value > SBATCH_OPTIONAL &&
            (!wish || wish->weight != WEIGHT_SBATCH_VARIABLE))
            variables = environment_with(arena, variables, option->variable, NULL);
    }
    return variables;
}

/* SLURM puts the working folder before a relative name, and then reads patterns in the whole. A backslash anywhere
 * turns them all off, and is dropped unless it is doubled. */
static bool shield_folder(struct arena *arena, job_wishes wishes, struct error *error)
{
    const char *folder = path_tidy(arena, path_absolute(arena, text_or(wish_value(wishes, "chdir"), ".")));
    EACH (wish, wishes) {
        if (!text_matches(wish->name, "output error") || *wish->value == '/' || !strpbrk(folder, "%\\"))
            continue;
        bool is_literal = strchr(folder, '\\') || strchr(wish->value, '\\');
        if (strchr(folder, '\n') || (strchr(folder, '\\') && strchr(wish->value, '%')))
            return fail(error, "%s: SLURM cannot make sense of this name under %s; give a path elsewhere", wish->origin,
                        folder);
        wish->value = path_join(
            arena, is_literal ? text_replace(arena, folder, "\\", "\\\\") : text_replace(arena, folder, "%", "%%"),
            wish->value);
    }
    return true;
}

/* SLURM cannot open a log that is a folder, so one of the usual name goes into it. */
static void name_logs_in_folders(struct arena *arena, job_wishes wishes)
{
    const char *folder = text_or(wish_value(wishes, "chdir"), ".");
    EACH (wish, wishes)
        if (text_matches(wish->name, "output error") &&
            (text_ends(wish->value, "/") || file_is_folder(path_join(arena, folder, wish->value))))
            wish->value = text_format(arena, "%s%sslurm-%s.%.3s", wish->value, text_ends(wish->value, "/") ? "" : "/",
                                      wish_among(wishes, "array") ? "%A_%a" : "%j", wish->name);
}

static void warn_of_shared_log(struct arena *arena, job_wishes wishes, strings *notes)
{
    EACH (wish, wishes)
        if (text_matches(wish->name, "output error") && wish_among(wishes, "array") &&
            !wish_among(wishes, "open-mode") && !text_matches(wish->value, "/dev/* *%[ajJ]* *%[0-9][ajJ]*"))
            PUSH(arena, *notes,
                 text_format(arena, "warning: the array's jobs will overwrite each other's %s; put %%a in its name",
                             wish->value));
}

/* The request for resources reads best in one piece, after the job's name. */
static void write_directives(struct arena *arena, job_wishes wishes, struct job_script *script)
{
    static const char *const groups[] = {
        "job-name",         "partition", "account qos constraint time", "nodes", TASK_OPTIONS, "cpus-* mem mem-per-*",
        "gres gpus gpus-*", "*"};
    for (size_t i = 0; i < COUNT(groups); i++)
        EACH (wish, wishes)
            if (text_matches(wish->name, groups[i]) && !job_script_directive(script, wish->name))
                PUSH(arena, script->directives, {wish->name, wish->value});
}

static bool order_command(const struct invocation *invocation, const struct cluster *cluster, job_wishes wishes,
                          struct job_order *order, struct error *error)
{
    struct arena *arena = invocation->arena;
    struct job_script *script = &order->script;
    *script = (struct job_script){.berth = own_executable(invocation),
                                  .spare = own_spare_path(invocation),
                                  .command = invocation->operands,
                                  .launcher = launcher_of(arena, invocation->operands)};
    struct spread spread;
    name_logs_in_folders(arena, wishes);
    if (launcher_nodes(&script->launcher) && !wish_among(wishes, "nodes"))
        wish_put(arena, &wishes,
                 (struct job_wish){"nodes", text_format(arena, "%d", launcher_nodes(&script->launcher)), WEIGHT_DEFAULT,
                                   script->launcher.name});
    if (!wishes_nodes(arena, wishes, &spread, error))
        return false;
    int named = launcher_processes(&script->launcher, spread.least_nodes);
    bool on_cpu = setting_is(&invocation->settings, SETTING_BACKEND, "cpu"), by_constraint = false;
    spread.gpus = on_cpu ? 0 : named ? named : 1;
    if ((named || on_cpu) && !option_value(invocation, "gpus"))
        wishes_drop(&wishes, "own-gpus");
    bool is_counted = wish_among(wishes, "own-gpus") || named;
    if (!read_requeue(invocation, &wishes, &script->requeue, error) ||
        !wishes_ask_for_gpus(invocation, cluster, &wishes, &spread, &by_constraint, &order->notes, error) ||
        !lay_out_tasks(arena, &wishes, spread, script, error) ||
        !launcher_rendezvous(arena, &script->launcher, spread, invocation->variables, &script->rendezvous, error) ||
        !shield_folder(arena, wishes, error) || !read_modules(invocation, &script->modules, error) ||
        !read_index_mark(invocation, wish_among(wishes, "array"), order, error) ||
        !hand_on(invocation, text_or(wish_value(wishes, "chdir"), "."), script, error))
        return false;
    if (!spread.gpus && setting_is(&invocation->settings, SETTING_BACKEND, "gpu"))
        return fail(error, "the backend gpu cannot go with --gpus 0");
    if (spread.gpus && named > spread.gpus)
        PUSH(arena, order->notes,
             text_format(arena, "warning: %s will start %d processes on each node, for %d GPU%s", script->launcher.name,
                         named, spread.gpus, plural((size_t)spread.gpus)));
    order->wants_no_gpu = !spread.gpus;
    if (!spread.gpus && !on_cpu)
        PUSH(arena, script->run_options, "--backend=cpu");
    /* SLURM may put other jobs on the same cards, so they are leased on the node. Several tasks must see them all. */
    bool is_alone = launcher_wants_rendezvous(&script->launcher) ||
                    (!script->has_several && script->launcher.kind == LAUNCHER_NONE);
    if (by_constraint && is_counted && is_alone && !on_cpu)
        PUSH(arena, script->run_options, text_format(arena, "--gpus=%d", spread.gpus));

    if (!wish_among(wishes, "job-name"))
        wish_put(arena, &wishes, (struct job_wish){"job-name", name_of(arena, script->command)});
    if (wish_among(wishes, "mail-user") && !wish_among(wishes, "mail-type"))
        wish_put(arena, &wishes, (struct job_wish){"mail-type", "END,FAIL"});
    warn_of_shared_log(arena, wishes, &order->notes);
    write_directives(arena, wishes, script);
    order->text = job_script_text(arena, script);
    order->length = strlen(order->text);
    order->variables = job_variables(invocation, wishes);
    return true;
}

bool order_make(const struct invocation *invocation, const struct cluster *cluster, struct job_order *order,
                struct error *error)
{
    job_wishes wishes;
    *order = (struct job_order){0};
    if (!wishes_read(invocation, !invocation->operands_are_command, &wishes, error))
        return false;
    if (!invocation->operands.count)
        return fail(error, "there is nothing to submit: berth submit [options] (-- COMMAND... | SCRIPT)");
    return (invocation->operands_are_command ? order_command : order_script)(invocation, cluster, wishes, order,
                                                                             error) &&
           order_heed_slips(invocation, wishes, order, error);
}
