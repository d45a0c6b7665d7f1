/* What the tests of the checks share. */
#ifndef BERTH_TEST_VERIFY_H
#define BERTH_TEST_VERIFY_H

#include "test_asserts.h"
#include "verify/trial.h"

#include <string.h>

#define PRETEND_UUID "GPU-a07bd6a8-68d9-b840-4ad2-200934259a98"

/* NaN where the check has no such figure. */
static inline double figure(const struct verify_check *check, const char *key)
{
    for (size_t i = 0; i < check->figure_count; i++)
        if (strcmp(check->figures[i].key, key) == 0)
            return check->figures[i].value;
    return NAN;
}

/* The summary and the cause must each contain their words. Only a warning or a failure may have a cause. */
static inline void assert_outcome(const struct verify_check *check, enum verify_status status, const char *summary,
                                  const char *cause)
{
    bool stray_cause = status < VERIFY_WARN && check->cause[0];
    if (check->status != status || !strstr(check->summary, summary) || !strstr(check->cause, cause) || stray_cause)
        fail_msg("wanted %s: \"%s\" (%s)\nbut got %s: \"%s\" (%s)", verify_status_name(status), summary, cause,
                 verify_status_name(check->status), check->summary, check->cause);
}

/* Runs one check with the fewest measurements that it allows. */
static inline struct verify_check run_one_check(const struct backend *backend,
                                                berth_status (*run)(struct trial *trial, struct verify_check *check))
{
    struct verify_result result = {0};
    struct verify_check check = {0};
    struct trial trial = {.result = &result};
    if (device_open(backend, 0, NULL, &trial.device) != BERTH_OK)
        fail_msg("%s", berth_last_error());
    if (trial.device->is_gpu)
        sensors_open(&trial.sensors, trial.device->bus_id, PRETEND_UUID);
    berth_status status = run(&trial, &check);
    device_close(trial.device);
    if (status != BERTH_OK)
        fail_msg("%s", berth_last_error());
    return check;
}

#endif
