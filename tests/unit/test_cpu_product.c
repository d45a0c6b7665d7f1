/* Products on the CPU, by our own kernel at each level and by OpenBLAS. */
#include "dynlib/dynlib.h"
#include "dynlib/openblas.h"
#include "runtime/product.h"
#include "test_cpu.h"

#include <sys/mman.h>
#include <sys/resource.h>

enum {
    UNTOUCHED = 0x5A
};

/* Batches, rows, inner, columns: at the edges of a patch, a panel, a layer, a piece, and a part of the sums. */
static const int64_t shapes[][4] = {
    {1, 1, 1, 1},    {1, 1, 700, 1},   {2, 1, 37, 50},   {2, 50, 37, 1},   {1, 2, 1, 2},      {300, 3, 3, 3},
    {1, 5, 7, 8},    {1, 6, 16, 16},   {3, 7, 19, 17},   {1, 13, 257, 33}, {1, 4, 600, 130},  {1, 199, 30, 65},
    {1, 9, 5, 1100}, {1, 8, 1030, 70}, {2, 9, 9000, 10}, {1, 70, 70, 70},  {1, 130, 90, 260},
};

struct trial {
    struct product work;
    berth_type result;
    size_t result_bytes;
    double *a, *b; /* by batch, then row of `a` or column of `b`, then term */
};

/* The memory ends at the last element, for the address sanitizer. Returns its size. */
static size_t lay_out(struct matrix *matrix, berth_type type, int64_t batches, int64_t rows, int64_t columns)
{
    int64_t lines = matrix->transposed ? columns : rows, width = matrix->transposed ? rows : columns;
    matrix->leading = width + 3 * pick(2);
    matrix->batch_stride = lines * matrix->leading + pick(2);
    size_t count = (size_t)((batches - 1) * matrix->batch_stride + (lines - 1) * matrix->leading + width);
    matrix->address = malloc(count * type_size(type));
    assert_non_null(matrix->address);
    /* NaN, in the gaps. */
    memset(matrix->address, 0xFF, count * type_size(type));
    return count * type_size(type);
}

static double *fill(const struct product *work, struct matrix *matrix, int64_t lines, bool terms_dense, bool whole)
{
    double *values = malloc((size_t)(work->batches * lines * work->inner) * sizeof(*values)), *value = values;
    assert_non_null(values);
    bool shared = pick(3) == 0;
    matrix->batch_stride = shared ? 0 : matrix->batch_stride;
    for (int64_t batch = 0; batch < work->batches; batch++)
        for (int64_t line = 0; line < lines; line++)
            for (int64_t k = 0; k < work->inner; k++, value++) {
                *value = shared && batch > 0 ? value[-lines * work->inner] : (pick(9) - 4) / (whole ? 1.0 : 7.0);
                int64_t at = terms_dense ? line * matrix->leading + k : k * matrix->leading + line;
                write_element(work->type, matrix->address, batch * matrix->batch_stride + at, *value);
            }
    return values;
}

static struct trial make_trial(const int64_t *shape, berth_type type, int form, bool whole)
{
    struct trial trial = {.work = {type, shape[0], shape[1], shape[2], shape[3]}};
    struct product *work = &trial.work;
    work->a.transposed = form & 1;
    work->b.transposed = form & 2;
    work->wide = type_is_half(type) && pick(2);
    trial.result = work->wide ? BERTH_F32 : type;
    lay_out(&work->a, type, work->batches, work->rows, work->inner);
    lay_out(&work->b, type, work->batches, work->inner, work->columns);
    trial.result_bytes = lay_out(&work->c, trial.result, work->batches, work->rows, work->columns);
    trial.a = fill(work, &work->a, work->rows, !work->a.transposed, whole);
    trial.b = fill(work, &work->b, work->columns, work->b.transposed, whole);
    return trial;
}

static void free_trial(struct trial *trial)
{
    free(trial->work.a.address);
    free(trial->work.b.address);
    free(trial->work.c.address);
    free(trial->a);
    free(trial->b);
}

static void *plain_product(const struct trial *trial)
{
    const struct product *work = &trial->work;
    void *expected = malloc(trial->result_bytes);
    assert_non_null(expected);
    memset(expected, UNTOUCHED, trial->result_bytes);
    for (int64_t batch = 0; batch < work->batches; batch++)
        for (int64_t i = 0; i < work->rows; i++)
            for (int64_t j = 0; j < work->columns; j++) {
                const double *a = trial->a + (batch * work->rows + i) * work->inner;
                const double *b = trial->b + (batch * work->columns + j) * work->inner;
                double sum = 0;
                for (int64_t k = 0; k < work->inner; k++)
                    sum += a[k] * b[k];
                write_element(trial->result, expected, batch * work->c.batch_stride + i * work->c.leading + j, sum);
            }
    return expected;
}

static void run(const struct trial *trial, struct device *device)
{
    memset(trial->work.c.address, UNTOUCHED, trial->result_bytes);
    assert_int_equal(cpu_product(device, &trial->work), BERTH_OK);
}

/* Small whole numbers make every order of a sum exact. */
static void products_are_exact(void **state)
{
    (void)state;
    struct device *devices[VECTOR_LEVELS + 1] = {open_cpu(VECTOR_BASELINE, 2, true)};
    int count = 1;
    EACH_LEVEL (level)
        devices[count++] = open_cpu(level, level + 1, false);
    for (int i = 0; i < COUNT(shapes); i++)
        for (int form = 0; form < 8; form++) {
            berth_type type = form < 4 ? BERTH_F32 : (berth_type[]){BERTH_F64, BERTH_F16, BERTH_BF16}[(i + form) % 3];
            struct trial trial = make_trial(shapes[i], type, form, true);
            void *expected = plain_product(&trial);
            for (int d = 0; d < count; d++) {
                run(&trial, devices[d]);
                if (memcmp(expected, trial.work.c.address, trial.result_bytes) != 0)
                    fail_msg("shape %d, form %d, device %d, by %s", i, form, d, devices[d]->route);
            }
            free(expected);
            free_trial(&trial);
        }
    while (count > 0)
        device_close(devices[--count]);
}

static void threads_change_no_bit(void **state)
{
    (void)state;
    static const int64_t large[][4] = {{1, 260, 270, 140}, {1, 20, 9000, 20}};
    for (int i = 0; i < 2 * COUNT(large); i++) {
        struct trial trial = make_trial(large[i / 2], BERTH_F32, i, false);
        void *first = malloc(trial.result_bytes);
        assert_non_null(first);
        for (int threads = 1; threads <= 5; threads += 4) {
            struct device *device = open_cpu(VECTOR_BASELINE, threads, i % 2);
            run(&trial, device);
            if (threads == 1)
                memcpy(first, trial.work.c.address, trial.result_bytes);
            assert_memory_equal(first, trial.work.c.address, trial.result_bytes);
            device_close(device);
        }
        free(first);
        free_trial(&trial);
    }
}

static void openblas_is_used_when_allowed_and_keeps_its_threads(void **state)
{
    (void)state;
    struct threads {
        int (*get)(void);
        void (*set)(int count);
    } threads;
    static const struct dynlib_symbol symbols[] = {{"openblas_get_num_threads", offsetof(struct threads, get), true},
                                                   {"openblas_set_num_threads", offsetof(struct threads, set), true}};
    struct error error;
    if (!openblas_usable() || !dynlib_open("libopenblas.so.0", symbols, COUNT(symbols), &threads, &error)) {
        print_message("OpenBLAS is not installed\n");
        skip();
        return;
    }
    threads.set(3);
    struct trial trial = make_trial((int64_t[]){1, 256, 128, 256}, BERTH_F32, 0, true);
    for (int libraries = 0; libraries < 2; libraries++) {
        struct device *device = open_cpu(VECTOR_BASELINE, 2, libraries);
        run(&trial, device);
        assert_string_equal(device->route, libraries ? "OpenBLAS" : "own kernel");
        assert_int_equal(threads.get(), 3);
        device_close(device);
    }
    free_trial(&trial);
}

static void openblas_is_passed_over_where_addresses_are_limited(void **state)
{
    (void)state;
    struct rlimit former;
    assert_int_equal(getrlimit(RLIMIT_AS, &former), 0);
    struct rlimit limit = {former.rlim_cur == RLIM_INFINITY ? (rlim_t)1 << 60 : former.rlim_cur, former.rlim_max};
    assert_int_equal(setrlimit(RLIMIT_AS, &limit), 0);
    bool found = openblas_usable();
    assert_int_equal(setrlimit(RLIMIT_AS, &former), 0);
    assert_false(found);
}

static void rows_may_lie_further_apart_than_openblas_can_count(void **state)
{
    (void)state;
    enum {
        INNER = 512,
        COLUMNS = 512
    };
    static float b[INNER][COLUMNS], c[2][COLUMNS];
    int64_t leading = ((int64_t)1 << 31) + 1;
    size_t bytes = (size_t)(leading + INNER) * sizeof(float);
    float *a = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (a == MAP_FAILED) {
        print_message("8 GiB of addresses cannot be reserved\n");
        skip();
        return;
    }
    a[1] = 2;
    a[leading + 1] = 3;
    b[1][COLUMNS - 1] = 5;
    struct device *device = open_cpu(VECTOR_BASELINE, 2, true);
    struct product work = {BERTH_F32,          1, 2, INNER, COLUMNS, {a, false, leading}, {b, false, COLUMNS},
                           {c, false, COLUMNS}};
    assert_int_equal(cpu_product(device, &work), BERTH_OK);
    assert_string_equal(device->route, "own kernel");
    assert_true(c[0][COLUMNS - 1] == 10 && c[1][COLUMNS - 1] == 15 && c[1][0] == 0);
    device_close(device);
    munmap(a, bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(products_are_exact),
        cmocka_unit_test(threads_change_no_bit),
        cmocka_unit_test(openblas_is_used_when_allowed_and_keeps_its_threads),
        cmocka_unit_test(openblas_is_passed_over_where_addresses_are_limited),
        cmocka_unit_test(rows_may_lie_further_apart_than_openblas_can_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
