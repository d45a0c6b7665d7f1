/* Multiplies a 2x3 by a 3x2 matrix, then times a large product in each floating type. */
#include "example.h"

#include <math.h>

static const char usage[] = "matmul [SIZE]";

static berth_status show_small_product(void)
{
    const float numbers[] = {1, 2, 3, 4, 5, 6};
    float product[4];
    berth_tensor a = berth_from(BERTH_F32, BERTH_SHAPE(2, 3), numbers);
    berth_tensor b = berth_reshape(a, BERTH_SHAPE(3, 2));
    berth_status status = berth_read(berth_matmul(a, b), BERTH_F32, product, 4);
    if (status == BERTH_OK)
        printf("[[%g %g]\n [%g %g]]\n", product[0], product[1], product[2], product[3]);
    return status;
}

/* How far the first row of `c` is from that of the product in f64, as a share of its largest element. */
static double error_of(berth_tensor a, berth_tensor b, berth_tensor c)
{
    berth_tensor exact = berth_matmul(berth_cast(berth_slice(a, 0, 0, 1), BERTH_F64), b);
    berth_tensor distance = berth_abs(berth_subtract(berth_slice(c, 0, 0, 1), exact));
    return berth_number(berth_divide(berth_max(distance, BERTH_ALL), berth_max(berth_abs(exact), BERTH_ALL)));
}

static berth_status time_product(berth_type type, int64_t size)
{
    berth_scope scope = berth_scope_begin();
    berth_tensor a = berth_normal(type, BERTH_SHAPE(size, size), 1);
    berth_tensor b = berth_normal(type, BERTH_SHAPE(size, size), 2);
    berth_tensor c = berth_matmul(a, b);
    double error = error_of(a, b, c); /* this also compiles what the product needs */

    int rounds = 0;
    double started = seconds_now(), seconds = 0;
    for (; seconds < 0.25 && berth_assign(c, berth_matmul(a, b)) == BERTH_OK && berth_wait() == BERTH_OK; rounds++)
        seconds = seconds_now() - started;
    berth_status status = berth_scope_end(scope);
    if (status == BERTH_OK)
        printf("%-5s%12.1f GFLOP/s   error %.1e\n", berth_type_name(type),
               2e-9 * pow((double)size, 3) * rounds / seconds, error);
    return status;
}

static berth_status multiply(void *wanted_size)
{
    static const berth_type types[] = {BERTH_F64, BERTH_F32, BERTH_F16, BERTH_BF16};
    berth_context context = berth_current();
    int64_t size = *(int64_t *)wanted_size;
    if (!size)
        size = berth_context_gpu(context) >= 0 ? 4096 : 1024;
    berth_status status = show_small_product();
    if (status == BERTH_OK)
        printf("%lld by %lld on %s (%s)\n", (long long)size, (long long)size, berth_context_place(context),
               berth_context_name(context));
    for (size_t i = 0; i < sizeof(types) / sizeof(types[0]) && status == BERTH_OK; i++)
        status = time_product(types[i], size);
    return status;
}

int main(int argc, char **argv)
{
    int64_t size = argc > 1 ? count_argument(argv[1], usage) : 0;
    return run_example("matmul", berth_execute, multiply, &size);
}
