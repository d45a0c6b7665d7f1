/* A trial is one device going through the checks. This is what the checks share.
 *
 * A check reports what it found through `check`. It returns a failure only when the runtime refused a call, and the
 * runner then fails it with the runtime's message. The runner also frees the check's buffers, however it ends.
 */
#ifndef BERTH_VERIFY_TRIAL_H
#define BERTH_VERIFY_TRIAL_H

#include "runtime/raw_buffer.h"
#include "verify/kernels.h"
#include "verify/report.h"

#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

/* Outputs are filled with this before they are computed. As a float of any size it is a NaN. */
enum {
    POISON = 0xFF
};

struct trial {
    struct device *device;
    struct sensors sensors;
    struct verify_result *result;
    bool is_slice;       /* a MIG slice, which has only a share of what its card can give */
    double load_seconds; /* how long to keep the device busy for each measurement */
    uint64_t seed;
};

/* verify_device, on any back end. */
void verify_on_backend(const struct backend *backend, const struct verify_options *options,
                       struct verify_result *result);

berth_status check_vector_add(struct trial *trial, struct verify_check *check);
berth_status check_matmul(struct trial *trial, struct verify_check *check);
berth_status check_nbody(struct trial *trial, struct verify_check *check);
berth_status check_memory(struct trial *trial, struct verify_check *check);
berth_status check_device_bandwidth(struct trial *trial, struct verify_check *check);
berth_status check_pcie_bandwidth(struct trial *trial, struct verify_check *check);

/* Shows whoever watches the result that the device still answers. */
void trial_beat(struct trial *trial);
/* Waits for the queued work, and beats. */
berth_status trial_wait(struct trial *trial);
/* A new seed at each call, so that what an earlier step left in memory cannot pass for this step's result. */
uint64_t trial_seed(struct trial *trial);
/* A new buffer, filled with POISON. */
berth_status trial_buffer(struct trial *trial, enum memory_kind memory, size_t size, struct raw_buffer **buffer);
berth_status trial_launch(struct trial *trial, enum kernel_id kernel, size_t items, const void *arguments);
/* Fails the check for a wrong value, whose summary the caller adds with report_more. */
void trial_wrong_value(const struct trial *trial, struct verify_check *check);

struct measurement {
    double seconds;           /* the median time of one piece of work */
    struct readings readings; /* taken while the device was busy with it */
};

/* Times `queue_work`, which queues the same amount of work at each call, over and over for the trial's load time. */
berth_status trial_measure(struct trial *trial, berth_status (*queue_work)(void *work), void *work,
                           struct measurement *measurement);

#endif
