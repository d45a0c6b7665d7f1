/* Sets up products for test_gpu_product.c, and judges them against a plain reference.
 *
 * Operands are small whole numbers, so every order of summing gives the same bits. NaN lies between their lines, and
 * whatever lies between those of c must stay as it was.
 */
#ifndef TEST_GPU_PRODUCT_H
#define TEST_GPU_PRODUCT_H

#include "runtime/gpu/gpu.h"
#include "runtime/gpu/product/kernels.h"
#include "runtime/raw_buffer.h"
#include "support/elements.h"
#include "test_asserts.h"

#include <stdio.h>
#include <stdlib.h>

#include <math.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

static struct device *device;

/* Scratch memory for one taker at a time. */
static struct {
    struct scratch scratch;
    struct raw_buffer *taken;
    size_t room;
    bool refuses;
    int takes;
} spare;

static berth_status take(struct scratch *scratch, size_t size, void **address)
{
    (void)scratch;
    assert_null(spare.taken);
    assert_true(size <= spare.room);
    spare.takes++;
    if (spare.refuses)
        return BERTH_ERROR_OUT_OF_MEMORY;
    assert_ok(raw_buffer_new(device, MEMORY_DEVICE, size, &spare.taken));
    assert_ok(raw_buffer_fill(spare.taken, 0xFF));
    *address = spare.taken->address;
    return BERTH_OK;
}

static void give(struct scratch *scratch, void *address)
{
    (void)scratch;
    assert_ptr_equal(address, spare.taken ? spare.taken->address : NULL);
    raw_buffer_free(spare.taken);
    spare.taken = NULL;
}

static size_t room(struct scratch *scratch)
{
    (void)scratch;
    return spare.room;
}

struct trial {
    berth_type type;
    int64_t batches, rows, inner, columns;
    unsigned transposed; /* a bit for a and b */
    int skew[MATRICES];  /* the elements by which a matrix starts, and has its lines, off a boundary */
    bool wide, shared_b;
    double fraction; /* added to each of a's elements */
};

struct laid_out {
    struct raw_buffer *buffer;
    void *host;
    double *values; /* dense, by rows */
    int64_t start;
};

/* The buffer ends with the last element, so that reading past that is seen too. */
static struct laid_out lay_out(const struct trial *trial, int index, int64_t rows, int64_t columns,
                               struct matrix *matrix)
{
    berth_type type = index == 2 && trial->wide ? BERTH_F32 : trial->type;
    int skew = trial->skew[index];
    bool transposed = trial->transposed >> index & 1;
    int64_t lines = transposed ? columns : rows, length = transposed ? rows : columns;
    int64_t leading = length == 1 ? 1 : length + 8 + skew, stride = lines * leading + 16 + skew;
    int64_t batches = index == 1 && trial->shared_b ? 1 : trial->batches;
    size_t size = (skew + (batches - 1) * stride + (lines - 1) * leading + length) * type_size(type);
    struct laid_out made = {
        .host = malloc(size), .values = calloc(batches * rows * columns, sizeof(double)), .start = skew};
    assert_true(made.host && made.values);
    memset(made.host, 0xFF, size);
    uint64_t state = index + 1;
    for (int64_t i = 0; index < 2 && i < batches * rows * columns; i++) {
        int64_t row = i / columns % rows, column = i % columns;
        state = state * 6364136223846793005U + 1442695040888963407U;
        made.values[i] = (double)(state >> 60) - 7 + (index == 0 ? trial->fraction : 0);
        set_element(made.host, type,
                    skew + i / columns / rows * stride + (transposed ? column * leading + row : row * leading + column),
                    made.values[i]);
    }
    assert_ok(raw_buffer_new(device, MEMORY_DEVICE, size, &made.buffer));
    assert_ok(raw_buffer_write(made.buffer, 0, made.host, size));
    *matrix = (struct matrix){(char *)made.buffer->address + skew * type_size(type), transposed, leading,
                              batches < trial->batches ? 0 : stride};
    return made;
}

struct bench {
    struct product work;
    struct laid_out a, b, c;
};

static struct bench set_up(struct trial trial)
{
    struct bench made = {{trial.type, trial.batches, trial.rows, trial.inner, trial.columns, .wide = trial.wide}};
    made.a = lay_out(&trial, 0, trial.rows, trial.inner, &made.work.a);
    made.b = lay_out(&trial, 1, trial.inner, trial.columns, &made.work.b);
    made.c = lay_out(&trial, 2, trial.rows, trial.columns, &made.work.c);
    return made;
}

static void clear_away(struct bench *bench)
{
    struct laid_out *operands[] = {&bench->a, &bench->b, &bench->c};
    for (int i = 0; i < 3; i++) {
        raw_buffer_free(operands[i]->buffer);
        free(operands[i]->host);
        free(operands[i]->values);
    }
}

static bool is_right(struct bench *bench)
{
    const struct product *work = &bench->work;
    for (int64_t batch = 0; batch < work->batches; batch++)
        for (int64_t row = 0; row < work->rows; row++) {
            const double *a = bench->a.values + (batch * work->rows + row) * work->inner;
            const double *b = bench->b.values + (work->b.batch_stride ? batch * work->inner * work->columns : 0);
            double *c = bench->c.values + (batch * work->rows + row) * work->columns;
            for (int64_t inner = 0; inner < work->inner; inner++)
                for (int64_t column = 0; column < work->columns; column++)
                    c[column] += a[inner] * b[inner * work->columns + column];
            for (int64_t column = 0; column < work->columns; column++)
                set_element(bench->c.host, result_type(work),
                            bench->c.start + batch * work->c.batch_stride + row * work->c.leading + column, c[column]);
        }
    size_t size = bench->c.buffer->size;
    void *got = malloc(size);
    assert_ok(raw_buffer_read(bench->c.buffer, 0, got, size));
    bool right = memcmp(got, bench->c.host, size) == 0;
    free(got);
    clear_away(bench);
    return right;
}

static void run_plan(const struct product *work, const struct plan *plan)
{
    void *memory = NULL;
    if (plan->scratch_bytes)
        assert_ok(take(NULL, plan->scratch_bytes, &memory));
    assert_ok(plan_run(device, work, plan, memory));
    give(NULL, memory);
}

#endif
