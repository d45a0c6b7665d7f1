/* Times libberth's public calls on a GPU, each beside what it should be held against. Every figure is the median of
 * five, by the host's clock with the queue drained, after a round that is not timed.
 */
#include "base/clock.h"
#include "berth.h"
#include "dynlib/cuda.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    RUNS = 5,
    ROWS = 32768,
    COLUMNS = 4096,
    SQUARE = 8192,
};

struct timing {
    double median, least, most;
};

struct operands {
    berth_tensor a, b, c;
    struct cuda cuda;
    void *from, *to;
    size_t size;
};

typedef berth_status (*work)(struct operands *on);

static void need(berth_status status)
{
    if (status != BERTH_OK) {
        fprintf(stderr, "bench: %s\n", berth_last_error());
        exit(1);
    }
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static struct timing seconds_each(work run, struct operands *on, int repeats)
{
    double seconds[RUNS + 1];
    for (int i = 0; i <= RUNS; i++) {
        need(berth_wait());
        double started = clock_seconds();
        for (int repeat = 0; repeat < repeats; repeat++)
            need(run(on));
        need(berth_wait());
        seconds[i] = (clock_seconds() - started) / repeats;
    }
    qsort(seconds + 1, RUNS, sizeof(double), ascending);
    return (struct timing){seconds[1 + RUNS / 2], seconds[1], seconds[RUNS]};
}

static double show_time(const char *name, struct timing timing)
{
    printf("  %-46s%9.0f ns        (%.0f to %.0f)\n", name, 1e9 * timing.median, 1e9 * timing.least, 1e9 * timing.most);
    return timing.median;
}

/* `of` is the rate to compare with, or 0. */
static double show_rate(const char *name, double amount, const char *unit, struct timing timing, double of)
{
    double rate = amount / timing.median;
    printf("  %-46s%9.1f %-9s (%.1f to %.1f)", name, rate, unit, amount / timing.most, amount / timing.least);
    if (of > 0)
        printf("   %.2f times", rate / of);
    putchar('\n');
    return rate;
}

static berth_status allocate_and_free(struct operands *on)
{
    return berth_deallocate(berth_allocate(on->size));
}

static berth_status make_and_free(struct operands *on)
{
    return berth_free(berth_empty(BERTH_U8, BERTH_SHAPE((int64_t)on->size)));
}

static berth_status allocate_from_driver(struct operands *on)
{
    void *address = NULL;
    return on->cuda.cuMemAlloc_v2(&address, on->size) || on->cuda.cuMemFree_v2(address)
               ? berth_fail(BERTH_ERROR_DRIVER, "cuMemAlloc failed")
               : BERTH_OK;
}

static berth_status copy_by_driver(struct operands *on)
{
    return on->cuda.cuMemcpyAsync(on->to, on->from, on->size, berth_context_stream(berth_current()))
               ? berth_fail(BERTH_ERROR_DRIVER, "cuMemcpyAsync failed")
               : BERTH_OK;
}

/* As a program would write it: with its scope, its result's allocation, and its expression built anew. */
#define EXPRESSION(name, result)                  \
    static berth_status name(struct operands *on) \
    {                                             \
        berth_scope scope = berth_scope_begin();  \
        berth_compute(result);                    \
        return berth_scope_end(scope);            \
    }

EXPRESSION(chain, berth_multiply(berth_tanh(berth_add(berth_multiply(on->a, on->b), on->c)), on->a))
EXPRESSION(total, berth_sum(berth_multiply(berth_multiply(on->a, on->b), on->c), BERTH_ALL))
EXPRESSION(softmax, berth_softmax(on->a, BERTH_ROWS))
EXPRESSION(layer_norm, berth_layer_norm(on->a, BERTH_ROWS, 1e-5))
EXPRESSION(product, berth_matmul(on->a, on->b))

static void fill(struct operands *on, berth_type type, berth_shape shape)
{
    berth_tensor *tensors[] = {&on->a, &on->b, &on->c};
    for (int i = 0; i < 3; i++)
        need(berth_compute(*tensors[i] = berth_normal(type, shape, (uint64_t)i)));
}

static void time_allocation(struct operands *on)
{
    puts("an allocation and its free (target: within 150 ns)");
    static const struct {
        const char *name;
        size_t size;
    } sizes[] = {{"berth_allocate and berth_deallocate, 4 KiB", 4 << 10},
                 {"the same, 256 MiB", 256 << 20},
                 {"the same, 1 MiB", 1 << 20}};
    for (size_t i = 0; i < sizeof(sizes) / sizeof(sizes[0]); i++) {
        on->size = sizes[i].size;
        show_time(sizes[i].name, seconds_each(allocate_and_free, on, 200000));
    }
    show_time("a tensor: berth_empty and berth_free, 1 MiB", seconds_each(make_and_free, on, 200000));
    show_time("cuMemAlloc and cuMemFree, 1 MiB", seconds_each(allocate_from_driver, on, 100));
}

static void time_fusion(struct operands *on)
{
    static const struct {
        const char *name;
        work run;
        int arrays;
    } rows[] = {{"tanh(a*b+c)*a", chain, 4},
                {"sum(a*b*c)", total, 3},
                {"softmax of rows", softmax, 2},
                {"layer norm of rows", layer_norm, 2}};
    printf("fused operators on %d by %d, in bytes that must move (target for the chain: 0.90 times the copy)\n", ROWS,
           COLUMNS);
    double copying = 0;
    for (berth_type type = BERTH_F32; type != BERTH_DEFAULT; type = type == BERTH_F32 ? BERTH_F16 : BERTH_DEFAULT) {
        berth_scope scope = berth_scope_begin();
        fill(on, type, BERTH_SHAPE(ROWS, COLUMNS));
        on->size = (size_t)ROWS * COLUMNS * berth_type_size(type);
        if (type == BERTH_F32) {
            on->from = berth_address(berth_copy(on->a), NULL);
            on->to = berth_address(berth_copy(on->a), NULL);
            copying = show_rate("the driver's copy within the card", 2e-9 * (double)on->size, "GB/s",
                                seconds_each(copy_by_driver, on, 40), 0);
        }
        for (size_t i = 0; i < sizeof(rows) / sizeof(rows[0]); i++) {
            char name[64];
            snprintf(name, sizeof(name), "%s, %s", rows[i].name, berth_type_name(type));
            show_rate(name, 1e-9 * rows[i].arrays * (double)on->size, "GB/s", seconds_each(rows[i].run, on, 40),
                      copying);
        }
        need(berth_scope_end(scope));
    }
    fill(on, BERTH_F32, BERTH_SHAPE(16));
    show_time("the chain on 16 numbers", seconds_each(chain, on, 5000));
}

static berth_status time_memory(void *unused)
{
    struct operands on = {0};
    struct error error;
    (void)unused;
    if (!cuda_open_compute(&on.cuda, &error))
        return berth_fail(BERTH_ERROR_DRIVER, "%s", error.message);
    printf("libberth on %s\n", berth_context_name(berth_current()));
    time_allocation(&on);
    time_fusion(&on);
    return BERTH_OK;
}

static berth_status time_products(void *title)
{
    static const berth_type types[] = {BERTH_F32, BERTH_F16, BERTH_BF16, BERTH_F64};
    printf("product of %d by %d, %s (target: f16 at 3 times f32)\n", SQUARE, SQUARE, (const char *)title);
    double single = 0;
    for (size_t i = 0; i < sizeof(types) / sizeof(types[0]); i++) {
        struct operands on;
        berth_scope scope = berth_scope_begin();
        fill(&on, types[i], BERTH_SHAPE(SQUARE, SQUARE));
        double rate = show_rate(berth_type_name(types[i]), 2e-12 * SQUARE * SQUARE * SQUARE, "TFLOP/s",
                                seconds_each(product, &on, berth_type_size(types[i]) == 2 ? 10 : 2), single);
        single = i == 0 ? rate : single;
        need(berth_scope_end(scope));
    }
    return BERTH_OK;
}

int main(void)
{
    berth_pool with = berth_pool_new("backend=gpu"), without = berth_pool_new("backend=gpu vendor-libraries=off");
    if (berth_check(with) == BERTH_ERROR_NO_DEVICE) {
        printf("libberth: skipped: %s\n", berth_last_error());
        return 0;
    }
    need(berth_execute(with, time_memory, NULL));
    need(berth_execute(with, time_products, "by cuBLAS where it is found"));
    need(berth_pool_free(with));
    need(berth_execute(without, time_products, "by our own kernels"));
    need(berth_pool_free(without));
    return 0;
}
