/* run_layers WORD...: runs small layers on the GPU, and prints the route of each. A word is a job, such as "forward",
 * or a choice for the jobs after it. Our own kernels' results are checked; a library's are not, as it may be pretended.
 */
#include "unit/test_layers.h"

static const char *const jobs[JOB_COUNT] = {"forward",      "images", "filters",      "max",
                                            "max-gradient", "mean",   "mean-gradient"};
static const char *const types[] = {
    [BERTH_F16] = "f16", [BERTH_BF16] = "bf16", [BERTH_F32] = "f32", [BERTH_F64] = "f64"};

static int find(const char *word, const char *const *names, int count)
{
    for (int i = 0; i < count; i++)
        if (names[i] && strcmp(word, names[i]) == 0)
            return i;
    return -1;
}

static bool run(struct trial *trial, const char *name)
{
    trial_begin(trial);
    if (trial_run(trial) != BERTH_OK)
        (void)FAULT(trial, "%s", berth_last_error());
    else if (strcmp(trial->device->route, OWN_ROUTE) == 0)
        trial_check(trial, 0);
    bool passed = trial_end(trial);
    printf("%s: %s\n", name, passed ? trial->device->route : trial->fault);
    return passed;
}

int main(int count, char **arguments)
{
    static struct trial trial = {.type = BERTH_F32, .room = 1 << 20};
    struct shape shape = {2, 3, 9, {7, 6}, {3, 2}, {2, 1}, {1, 0}};
    setvbuf(stdout, NULL, _IOLBF, 0);
    device_open(&gpu_backend, 0, &(struct device_options){.libraries = true}, &trial.device);
    if (!trial.device) {
        fprintf(stderr, "%s\n", berth_last_error());
        return 1;
    }
    bool passed = true;
    for (int i = 1; i < count && passed; i++) {
        const char *word = arguments[i];
        trial.shape = shape;
        if ((trial.job = find(word, jobs, JOB_COUNT)) >= 0)
            passed = run(&trial, word);
        else if (find(word, types, TYPE_LAST + 1) >= 0)
            trial.type = find(word, types, TYPE_LAST + 1);
        else if (strcmp(word, "tf32") == 0)
            trial.device->options.tf32 = true;
        else if (strcmp(word, "alone") == 0)
            trial.device->options.libraries = false;
        else if (strcmp(word, "skew") == 0)
            trial.skew = 1;
        else if (strcmp(word, "cramped") == 0)
            trial.room = 0;
        else if (strcmp(word, "huge-stride") == 0)
            shape.stride[0] = INT64_C(1) << 31;
        else
            passed = false;
    }
    device_close(trial.device);
    return !passed;
}
