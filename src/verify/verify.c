/* Opens a device and takes it through the checks, once or for a time. */
#include "verify/verify.h"

#include "base/clock.h"
#include "verify/trial.h"

#include <stdio.h>
#include <string.h>

static const struct {
    const char *name;
    berth_status (*run)(struct trial *trial, struct verify_check *check);
} checks[VERIFY_CHECK_COUNT] = {
    [VERIFY_VECTOR_ADD] = {"vector_add", check_vector_add},
    [VERIFY_MATMUL] = {"matmul", check_matmul},
    [VERIFY_NBODY] = {"nbody", check_nbody},
    [VERIFY_MEMORY] = {"memory", check_memory},
    [VERIFY_DEVICE_BANDWIDTH] = {"device_bandwidth", check_device_bandwidth},
    [VERIFY_PCIE_BANDWIDTH] = {"pcie_bandwidth", check_pcie_bandwidth},
};

static void clear_check(struct verify_check *check, int id)
{
    *check = (struct verify_check){0};
    snprintf(check->name, sizeof(check->name), "%s", checks[id].name);
    report_status(check, VERIFY_SKIP, "did not run");
}

static enum verify_status run_check(struct trial *trial, int id)
{
    struct verify_result *result = trial->result;
    struct verify_check check;
    clear_check(&check, id);
    atomic_store(&result->running, id);
    berth_status status = checks[id].run(trial, &check);
    if (status != BERTH_OK)
        report_status(&check, VERIFY_FAIL, "could not finish: %s", berth_last_error());
    if (status == BERTH_ERROR_OUT_OF_MEMORY)
        report_cause(&check, "too little memory is free; another process may be holding it");
    if (check.status >= result->checks[id].status)
        result->checks[id] = check;
    device_free_buffers(trial->device);
    trial_beat(trial);
    return check.status;
}

static void run_rounds(struct trial *trial, double stress_seconds)
{
    /* Under stress most of a round should be load, not the preparing and comparing around it. */
    trial->load_seconds = fmin(fmax(stress_seconds / 40, 0.02), 0.5);
    double end = clock_seconds() + stress_seconds;
    bool failed = false;
    do {
        for (int id = 0; id < VERIFY_CHECK_COUNT; id++)
            if (id != VERIFY_MEMORY)
                failed |= run_check(trial, id) == VERIFY_FAIL;
        /* Last, because copies are slower for a while after so much memory is freed. */
        failed |= run_check(trial, VERIFY_MEMORY) == VERIFY_FAIL;
        atomic_fetch_add(&trial->result->rounds, 1);
    } while (!failed && clock_seconds() < end);
    atomic_store(&trial->result->running, -1);
}

void verify_on_backend(const struct backend *backend, const struct verify_options *options,
                       struct verify_result *result)
{
    atomic_store(&result->running, -1);
    atomic_store(&result->rounds, 0);
    result->device_name[0] = result->error[0] = '\0';
    for (int id = 0; id < VERIFY_CHECK_COUNT; id++)
        clear_check(&result->checks[id], id);

    /* The seed comes from the clock, since an earlier process can leave its patterns in the card's memory. */
    struct trial trial = {.result = result, .seed = (uint64_t)(1e9 * clock_seconds())};
    trial_beat(&trial);
    if (device_open(backend, 0, NULL, &trial.device) != BERTH_OK) {
        snprintf(result->error, sizeof(result->error), "%s", berth_last_error());
        return;
    }
    const struct device *device = trial.device;
    snprintf(result->device_name, sizeof(result->device_name), "%s", device->name);
    trial.is_slice = strstr(device->name, " MIG ") || (options->uuid && strncmp(options->uuid, "MIG-", 4) == 0);
    trial_beat(&trial);
    if (device->is_gpu)
        sensors_open(&trial.sensors, device->bus_id, options->uuid);
    trial_beat(&trial);

    run_rounds(&trial, options->stress_seconds);
    device_close(trial.device);
    trial_beat(&trial);
}

void verify_device(const struct verify_options *options, struct verify_result *result)
{
    verify_on_backend(options->gpu ? &gpu_backend : &cpu_backend, options, result);
}
