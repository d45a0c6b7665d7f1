/* Batch scripts, and what SLURM's commands print. */
#include "../fuzz.h"
#include "check/batch.h"
#include "launch/slurm/follow_tasks.h"

enum reply {
    REPLY_CONFIGURATION,
    REPLY_PARTITIONS,
    REPLY_NODES,
    REPLY_QOS,
    REPLY_ASSOCIATIONS,
    REPLY_QUEUE,
    REPLY_RECORDS,
    REPLY_COUNT
};
/* The word by which each question is known. */
static const char *const questions[REPLY_COUNT] = {"config",       "partition", "node", "qos",
                                                   "associations", "squeue",    "sacct"};
static const char *replies[REPLY_COUNT];

static const char *const usual_replies[REPLY_COUNT] = {
    "ClusterName = lab\nGresTypes = gpu\nMaxArraySize = 1001\nSelectType = select/cons_tres\n"
    "SelectTypeParameters = CR_CORE_MEMORY\nSLURM_VERSION = 23.02.1\nAccountingStorageEnforce = "
    "associations,limits,qos\n",
    "PartitionName=gpu Default=YES MaxTime=1-00:00:00 DefMemPerCPU=1000 Nodes=g[1-2] State=UP QoS=short\n"
    "PartitionName=cpu MaxTime=02:00:00 MaxNodes=1 MaxMemPerCPU=4000 AllowAccounts=lab Nodes=c1 State=DOWN\n",
    "NodeName=g1 CPUTot=32 RealMemory=64000 AvailableFeatures=ib,a100 Gres=gpu:a100:4(S:0-1) State=MIXED\n"
    "NodeName=g2 CPUTot=64 ThreadsPerCore=2 RealMemory=128000 Gres=gpu:v100:2,shard:8 State=IDLE+DRAIN\n"
    "NodeName=c1 CPUTot=8 RealMemory=16000 AvailableFeatures=old State=IDLE\n",
    "||||normal|||\n04:00:00|gres/gpu=2,mem=62.50G|cpu=16||short|DenyOnLimit|node=2|cpu=1\n",
    "2-00:00:00|cpu=64||gres/gpu=8|lab||normal|normal,short\n",
};

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's names */
void __wrap_slurm_run_all(const struct slurm *slurm, struct slurm_call *calls, size_t count);
bool __wrap_slurm_run(const struct slurm *slurm, struct slurm_call *call, struct error *error);
const char *__wrap_slurm_ask(const struct slurm *slurm, strings words, struct error *error);

void __wrap_slurm_run_all(const struct slurm *slurm, struct slurm_call *calls, size_t count)
{
    (void)slurm;
    for (struct slurm_call *call = calls; call < calls + count; call++) {
        call->end = SLURM_ANSWERED;
        call->output = call->complaint = "";
        for (size_t i = 0; i < REPLY_COUNT; i++)
            if (replies[i] && strings_have(call->words, questions[i]))
                call->output = replies[i];
    }
}

bool __wrap_slurm_run(const struct slurm *slurm, struct slurm_call *call, struct error *error)
{
    (void)error;
    __wrap_slurm_run_all(slurm, call, 1);
    return true;
}

const char *__wrap_slurm_ask(const struct slurm *slurm, strings words, struct error *error)
{
    struct slurm_call call = {.words = words};
    __wrap_slurm_run(slurm, &call, error);
    return call.output;
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char *modules_program(struct arena *arena, environment *variables)
{
    (void)arena, (void)variables;
    return "lmod";
}

static bool activate(struct arena *arena, const char *name, environment *variables, struct error *error)
{
    *variables = environment_with_first(arena, *variables, "LD_LIBRARY_PATH", name);
    return text_starts(name, "cuda") || fail(error, "following error: no %.100s Please check", name);
}

static bool modules_do(struct arena *arena, const char *program, strings words, environment *variables,
                       struct error *error)
{
    (void)program;
    return activate(arena, words.items[words.count - 1], variables, error);
}

static void check_script(const struct slurm *slurm, struct cluster *cluster, const char *text, size_t length)
{
    static const struct body_tools tools = {modules_program, modules_do, activate};
    struct batch_job job = {"job.sh", text, length, .arguments = SLURM_WORDS("one", "two words"), .tools = &tools};
    struct batch_check check = batch_check(slurm, cluster, &job);
    fuzz_read_report(&check.report);
    fuzz_read_all(check.unchecked);
    fuzz_read_all(check.secrets);
    EACH (finding, check.report.findings)
        REQUIRE((*finding)->place.line >= 0 && (size_t)(*finding)->place.line <= check.script->lines.count + 2);
}

void fuzz_batch_script(struct input input)
{
    struct arena *arena = input.arena;
    static struct arena lasting;
    static struct cluster *cluster;
    struct error error;
    if (!cluster) {
        memcpy((void *)replies, (const void *)usual_replies, sizeof(replies));
        cluster = cluster_read(&(struct slurm){&lasting}, NULL, &error);
        cluster_read_accounting(&(struct slurm){&lasting}, cluster);
        fuzz_file(fuzz_input_of(arena, ""), "venv/bin/activate");
        fuzz_file(fuzz_input_of(arena, "import torch\n"), "train.py");
        fuzz_file(fuzz_input_of(arena, "not a program\n"), "bin/python");
    }
    fuzz_file(input, "job.sh"); /* so that it can source itself */
    check_script(&(struct slurm){arena, fuzz_variables(arena)}, input.size % 8 ? cluster : NULL, fuzz_text(input),
                 input.size);
}

static void read_tasks(struct arena *arena, task_list tasks)
{
    EACH (task, tasks) {
        fuzz_read(task_index(task));
        fuzz_read(reason_in_words(arena, task->reason));
        fuzz_read(task_has_ended(task) ? task_ending(arena, task, task->name).words : NULL);
        (void)gres_count(slurm_gres(arena, task->resources), "gpu", NULL);
    }
}

void fuzz_slurm_replies(struct input input)
{
    static const char *const scripts[] = {
        "#!/bin/sh\n#SBATCH -t 10 --gres=gpu:a100:2 -c 4 --mem=8G -A lab -q short\n",
        "#!/bin/sh\n#SBATCH -p gpu,cpu -N 2 -n 9 --gpus-per-task=1 --mem-per-cpu=3G -C ib -w g[1-2] -a 0-9\n",
    };
    struct arena *arena = input.arena;
    struct slurm slurm = {arena, fuzz_variables(arena)};
    struct error error;
    for (size_t i = 0; i < REPLY_COUNT; i++)
        replies[i] = fuzz_text(fuzz_take_part(&input));
    struct cluster *cluster = cluster_read(&slurm, NULL, &error);
    for (size_t i = 0; cluster && i < COUNT(scripts); i++)
        check_script(&slurm, cluster, scripts[i], strlen(scripts[i]));
    if (cluster) {
        fuzz_read(cluster_gpu_offer(arena, cluster, NULL, "A100").type);
        fuzz_read_all(cluster_gpu_types(arena, cluster, NULL));
    }
    task_list tasks;
    tasks_queued(&slurm, (strings){0}, &tasks, &error);
    read_tasks(arena, tasks);
    read_tasks(arena, tasks_recorded(&slurm, (strings){0}));
}
