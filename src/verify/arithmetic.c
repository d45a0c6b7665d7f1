/* The two checks whose answers are exact: a vector sum and a small matrix product. */
#include "verify/trial.h"

#include <string.h>

enum {
    ELEMENTS = 100000,
    GUARD_ELEMENTS = KERNEL_BLOCK_THREADS, /* after the output: what a last block that ran over would write */
};

static bool still_poisoned(const void *memory, size_t size)
{
    const unsigned char *bytes = memory;
    for (size_t i = 0; i < size; i++)
        if (bytes[i] != POISON)
            return false;
    return true;
}

/* An addition of doubles has one right answer on every IEEE 754 machine, so there is no tolerance. */
static void judge_sums(const struct trial *trial, const struct vector_add_arguments *host, struct verify_check *check)
{
    size_t wrong = 0, first = 0;
    double total = 0;
    for (size_t i = 0; i < ELEMENTS; i++) {
        total += host->sum[i];
        if (host->sum[i] != host->a[i] + host->b[i] && wrong++ == 0)
            first = i;
    }
    report_count(check, "elements", ELEMENTS);
    report_count(check, "wrong_elements", wrong);
    report_figure(check, "mean", total / ELEMENTS);
    if (wrong) {
        trial_wrong_value(trial, check);
        report_more(check, "%zu of %d sums; element %zu is %.17g, not %.17g", wrong, ELEMENTS, first, host->sum[first],
                    host->a[first] + host->b[first]);
    } else if (!still_poisoned(host->sum + ELEMENTS, GUARD_ELEMENTS * sizeof(double))) {
        trial_wrong_value(trial, check);
        report_more(check, "memory past the end of the sums was overwritten");
    } else {
        report_status(check, VERIFY_PASS, "sin^2 + cos^2 over %d doubles, mean %f", ELEMENTS, total / ELEMENTS);
    }
}

berth_status check_vector_add(struct trial *trial, struct verify_check *check)
{
    /* One buffer on each side holds a, b, the sums and the guard, in that order. */
    size_t inputs_size = 2 * sizeof(double) * ELEMENTS;
    size_t size = inputs_size + sizeof(double) * (ELEMENTS + GUARD_ELEMENTS);
    struct raw_buffer *on_host, *on_device;
    TRY(trial_buffer(trial, MEMORY_PINNED, size, &on_host));
    TRY(trial_buffer(trial, MEMORY_DEVICE, size, &on_device));
    double *a = raw_buffer_address(on_host), *b = a + ELEMENTS, *sum = b + ELEMENTS;
    for (int i = 0; i < ELEMENTS; i++) {
        a[i] = sin(i) * sin(i);
        b[i] = cos(i) * cos(i);
    }

    double *device_a = raw_buffer_address(on_device), *device_b = device_a + ELEMENTS;
    struct vector_add_arguments arguments = {device_a, device_b, device_b + ELEMENTS, ELEMENTS};
    TRY(raw_buffer_copy(on_device, on_host, inputs_size));
    TRY(trial_launch(trial, KERNEL_VECTOR_ADD, ELEMENTS, &arguments));
    TRY(raw_buffer_read(on_device, inputs_size, sum, size - inputs_size));
    judge_sums(trial, &(struct vector_add_arguments){a, b, sum, ELEMENTS}, check);
    return BERTH_OK;
}

enum {
    ROWS = 2,
    INNER = 3,
    COLUMNS = 2,
};

static berth_status place_matrix(struct trial *trial, struct verify_check *check, const char *step, const float *values,
                                 size_t size, const float **address)
{
    struct raw_buffer *buffer;
    TRY(trial_buffer(trial, MEMORY_DEVICE, size, &buffer));
    TRY(raw_buffer_write(buffer, 0, values, size));
    report_step(check, step, raw_buffer_place(buffer));
    *address = raw_buffer_address(buffer);
    return BERTH_OK;
}

/* Small whole numbers, whose products and sums a float holds exactly. */
berth_status check_matmul(struct trial *trial, struct verify_check *check)
{
    static const float a[ROWS * INNER] = {1, 2, 3, 4, 5, 6}, b[INNER * COLUMNS] = {1, 2, 3, 4, 5, 6};
    static const float expected[ROWS * COLUMNS] = {22, 28, 49, 64};
    float found[ROWS * COLUMNS];
    memset(found, POISON, sizeof(found));

    struct matmul_arguments arguments = {.rows = ROWS, .inner = INNER, .columns = COLUMNS};
    struct raw_buffer *product;
    TRY(place_matrix(trial, check, "a (2x3)", a, sizeof(a), &arguments.a));
    TRY(place_matrix(trial, check, "b (3x2)", b, sizeof(b), &arguments.b));
    TRY(trial_buffer(trial, MEMORY_DEVICE, sizeof(found), &product));
    arguments.product = raw_buffer_address(product);
    TRY(trial_launch(trial, KERNEL_MATMUL, (size_t)ROWS * COLUMNS, &arguments));
    TRY(raw_buffer_read(product, 0, found, sizeof(found)));
    report_step(check, "matmul", trial->device->place);

    size_t wrong = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++)
        wrong += found[i] != expected[i];
    report_count(check, "wrong_elements", wrong);
    if (wrong)
        trial_wrong_value(trial, check);
    else
        report_status(check, VERIFY_PASS, "2x3 by 3x2 gives ");
    report_more(check, "[[%.9g, %.9g], [%.9g, %.9g]]", found[0], found[1], found[2], found[3]);
    if (wrong)
        report_more(check, ", not [[%g, %g], [%g, %g]]", expected[0], expected[1], expected[2], expected[3]);
    return BERTH_OK;
}
