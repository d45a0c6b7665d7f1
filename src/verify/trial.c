/* What the checks share: buffers, launches, the heartbeat and timing. */
#include "verify/trial.h"

#include "base/clock.h"

#include <stdlib.h>

enum {
    FEWEST_SAMPLES = 3,
    SAMPLES_KEPT = 31, /* the latest, when the card is at its warmest */
    PIECES_QUEUED_FOR_READING = 4,
};

void trial_beat(struct trial *trial)
{
    atomic_fetch_add(&trial->result->heartbeat, 1);
}

berth_status trial_wait(struct trial *trial)
{
    TRY(device_wait(trial->device));
    trial_beat(trial);
    return BERTH_OK;
}

uint64_t trial_seed(struct trial *trial)
{
    trial->seed = pattern_word(trial->seed, 1);
    return trial->seed;
}

berth_status trial_buffer(struct trial *trial, enum memory_kind memory, size_t size, struct raw_buffer **buffer)
{
    TRY(raw_buffer_new(trial->device, memory, size, buffer));
    trial_beat(trial);
    return raw_buffer_fill(*buffer, POISON);
}

berth_status trial_launch(struct trial *trial, enum kernel_id kernel, size_t items, const void *arguments)
{
    TRY(kernel_launch(trial->device, &verify_kernels[kernel], items, arguments));
    trial_beat(trial);
    return BERTH_OK;
}

void trial_wrong_value(const struct trial *trial, struct verify_check *check)
{
    report_status(check, VERIFY_FAIL, "wrong result: ");
    if (trial->device->is_gpu)
        report_cause(check, "a faulty, overclocked or overheating card; look for Xid lines in dmesg, and at "
                            "nvidia-smi -q -d ECC");
    else
        report_cause(check, "faulty or overclocked memory, or a faulty processor");
}

static int compare_seconds(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

berth_status trial_measure(struct trial *trial, berth_status (*queue_work)(void *work), void *work,
                           struct measurement *measurement)
{
    /* The first piece pays for waking the card and its link, and for touching new pages. */
    TRY(queue_work(work));
    TRY(trial_wait(trial));

    double samples[SAMPLES_KEPT];
    size_t count = 0;
    for (double end = clock_seconds() + trial->load_seconds; count < FEWEST_SAMPLES || clock_seconds() < end; count++) {
        TRY(device_timer_start(trial->device));
        TRY(queue_work(work));
        TRY(device_timer_stop(trial->device, &samples[count % SAMPLES_KEPT]));
        trial_beat(trial);
    }
    count = count < SAMPLES_KEPT ? count : SAMPLES_KEPT;
    qsort(samples, count, sizeof(samples[0]), compare_seconds);
    *measurement = (struct measurement){.seconds = samples[count / 2]};

    /* An idle card lowers its clocks and its link, so read them with work in the queue. That work is not timed, since
     * NVML can hold it up. */
    if (!trial->sensors.card)
        return BERTH_OK;
    for (int i = 0; i < PIECES_QUEUED_FOR_READING; i++)
        TRY(queue_work(work));
    measurement->readings = sensors_read(&trial->sensors);
    return trial_wait(trial);
}
