/* Knows the launchers by their command lines, and fills in their rendezvous. */
#include "launch/slurm/ranks.h"

#include "base/file.h"

#define MOST_NAMED 100000
/* Programs that only start the rest of their command line. */
#define WRAPPERS "python* env uv poetry pdm pixi pipenv conda mamba micromamba apptainer singularity time nice nohup"
#define MODES_OF_ACCELERATE "cpu multi_gpu tpu use_deepspeed use_fsdp use_megatron_lm"
#define SWITCHES                                                                                                  \
    "m module no_python run_path standalone use_env virtual_local_rank q quiet debug same_network downcast_bf16 " \
    "enable_cpu_affinity dynamo_use_* use_* " MODES_OF_ACCELERATE
#define NODES_FLAGS "nnodes num_machines"
#define ADDRESS_FLAGS "master_addr rdzv_endpoint main_process_ip"

static const struct {
    const char *names, *verb, *name;
    enum launcher_kind kind;
} launchers[] = {
    {"torchrun torch.distributed.run torch.distributed.launch", NULL, "torchrun", LAUNCHER_TORCHRUN},
    {"accelerate accelerate.commands.accelerate_cli", "launch", "accelerate", LAUNCHER_ACCELERATE},
    {"accelerate-launch accelerate.commands.launch", NULL, "accelerate", LAUNCHER_ACCELERATE},
    {"mpirun mpiexec mpirun.* mpiexec.*", NULL, "mpirun", LAUNCHER_OF_TASKS},
    {"srun", NULL, "srun", LAUNCHER_OF_TASKS},
};

/* They end at the launcher's script, whose own arguments may have the same names. */
static variable_list flags_of(struct arena *arena, strings words)
{
    variable_list flags = {0};
    for (size_t at = 0; at < words.count && words.items[at][0] == '-' && !text_is(words.items[at], "--"); at++) {
        const char *start = words.items[at] + strspn(words.items[at], "-"), *value = text_after(start, "=");
        const char *name = text_replace(arena, text_slice(arena, start, strcspn(start, "=")), "-", "_");
        if (!value && !text_matches(name, SWITCHES) && at + 1 < words.count &&
            !text_matches(words.items[at + 1], "--* *.py"))
            value = words.items[++at];
        PUSH(arena, flags, {name, value ? value : ""});
    }
    return flags;
}

struct launcher launcher_of(struct arena *arena, strings command)
{
    for (size_t at = 0; at < command.count; at++) {
        const char *word = path_name(command.items[at]);
        for (size_t i = 0; i < COUNT(launchers); i++) {
            size_t first = at + 1 + (launchers[i].verb != NULL);
            if (text_matches(word, launchers[i].names) && first <= command.count &&
                (!launchers[i].verb || text_is(command.items[at + 1], launchers[i].verb)))
                return (struct launcher){launchers[i].kind, launchers[i].name, first,
                                         flags_of(arena, strings_from(command, first))};
        }
        /* What follows a script or a module is its own. */
        if (at ? text_ends(word, ".py") || text_matches(command.items[at - 1], "-m -c") : !text_matches(word, WRAPPERS))
            break;
    }
    return (struct launcher){LAUNCHER_NONE};
}

static const struct variable *flag_among(const struct launcher *launcher, const char *names)
{
    const struct variable *last = NULL;
    EACH (flag, launcher->flags)
        last = text_matches(flag->name, names) ? flag : last;
    return last;
}

static int number_of(const struct launcher *launcher, const char *names)
{
    const struct variable *flag = launcher_wants_rendezvous(launcher) ? flag_among(launcher, names) : NULL;
    long long number;
    return flag && text_to_integer(flag->value, &number) && number > 0 && number <= MOST_NAMED ? (int)number : 0;
}

int launcher_nodes(const struct launcher *launcher)
{
    return number_of(launcher, NODES_FLAGS);
}

int launcher_processes(const struct launcher *launcher, int nodes)
{
    return launcher->kind == LAUNCHER_ACCELERATE ? (number_of(launcher, "num_processes") + nodes - 1) / nodes
                                                 : number_of(launcher, "nproc_per_node nproc");
}

bool launcher_wants_ranks(const struct launcher *launcher)
{
    return launcher->kind == LAUNCHER_NONE || (launcher->kind == LAUNCHER_ACCELERATE && flag_among(launcher, "cpu"));
}

static bool fits_nodes(const struct launcher *launcher, struct spread spread, struct error *error)
{
    int named = launcher_nodes(launcher);
    if (named && (named != spread.least_nodes || named != spread.most_nodes))
        return fail(error, "%s's --%s %d is not the job's number of nodes; leave it out, and berth fills it in",
                    launcher->name, flag_among(launcher, NODES_FLAGS)->name, named);
    if (spread.most_nodes == 1)
        return true;
    const struct variable *flag = flag_among(launcher, "standalone node_rank machine_rank");
    const struct variable *address = flag_among(launcher, ADDRESS_FLAGS);
    if (!flag && address && text_matches(address->value, "localhost* 127.* $*"))
        flag = address;
    return !flag ||
           fail(error, "%s's --%s cannot hold on several nodes; leave it out, and berth fills in the rendezvous",
                launcher->name, flag->name);
}

/* Its file names a mode, which a flag would override. */
static bool accelerate_is_configured(struct arena *arena, const struct launcher *launcher, environment variables)
{
    const char *cache = environment_folder(arena, variables, "XDG_CACHE_HOME", ".cache");
    const char *home =
        text_or(environment_get(variables, "HF_HOME"), cache ? path_join(arena, cache, "huggingface") : NULL);
    return flag_among(launcher, "config_file " MODES_OF_ACCELERATE) ||
           (home && file_exists(path_join(arena, home, "accelerate/default_config.yaml")));
}

bool launcher_rendezvous(struct arena *arena, const struct launcher *launcher, struct spread spread,
                         environment variables, strings *words, struct error *error)
{
    *words = (strings){0};
    if (!launcher_wants_rendezvous(launcher))
        return true;
    bool torchrun = launcher->kind == LAUNCHER_TORCHRUN, accelerate = !torchrun, several = spread.most_nodes > 1;
    const struct variable *backend = flag_among(launcher, "rdzv_backend");
    bool elastic = torchrun && backend && !text_is(backend->value, "static"), fixed = torchrun && !elastic;
    int each = spread.gpus && !launcher_wants_ranks(launcher) ? spread.gpus : 1;
    int named = number_of(launcher, "num_processes");
    const char *all =
        several ? text_format(arena, "$((SLURM_JOB_NUM_NODES * %d))", each) : text_format(arena, "%d", each);
    /* With underscores, which every release takes. */
    const struct {
        bool applies;
        const char *unless, *word;
    } fillings[] = {
        {torchrun && several, "nnodes", "--nnodes=\"$SLURM_JOB_NUM_NODES\""},
        {torchrun, "nproc_per_node nproc", text_format(arena, "--nproc_per_node=%d", each)},
        {fixed && several, "", "--node_rank=\"$SLURM_NODEID\""},
        {fixed && several, ADDRESS_FLAGS, "--master_addr=\"$MASTER_ADDR\""},
        {fixed, "master_port rdzv_endpoint standalone", "--master_port=\"$MASTER_PORT\""},
        {elastic, "rdzv_endpoint standalone",
         several ? "--rdzv_endpoint=\"$MASTER_ADDR:$MASTER_PORT\"" : "--rdzv_endpoint=\"localhost:$MASTER_PORT\""},
        {elastic, "rdzv_id standalone", "--rdzv_id=\"$SLURM_JOB_ID\""},
        {accelerate && (several || (named ? named : each) > 1) && !accelerate_is_configured(arena, launcher, variables),
         "", "--multi_gpu"},
        {accelerate, "num_machines", several ? "--num_machines=\"$SLURM_JOB_NUM_NODES\"" : "--num_machines=1"},
        {accelerate, "num_processes", text_format(arena, "--num_processes=%s", all)},
        {accelerate && several, "", "--machine_rank=\"$SLURM_NODEID\""},
        {accelerate && several, ADDRESS_FLAGS, "--main_process_ip=\"$MASTER_ADDR\""},
        {accelerate, "main_process_port", "--main_process_port=\"$MASTER_PORT\""},
        /* DeepSpeed would otherwise log in to the other nodes itself. */
        {accelerate && several && flag_among(launcher, "use_deepspeed config_file"), "deepspeed_multinode_launcher",
         "--deepspeed_multinode_launcher=standard"},
    };
    for (size_t i = 0; i < COUNT(fillings); i++)
        if (fillings[i].applies && !flag_among(launcher, fillings[i].unless))
            PUSH(arena, *words, fillings[i].word);
    return fits_nodes(launcher, spread, error);
}
