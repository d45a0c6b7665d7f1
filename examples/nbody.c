/* A cloud of stars under its own gravity, by the leapfrog method, which should keep its energy.
 *
 * The table of all pairs is written out as if it were stored. It never is: each sum over it is one fused kernel.
 */
#include "example.h"

#include <math.h>

static const char usage[] = "nbody [BODIES [STEPS]]";
static const double softening = 0.1, time_step = 0.01;

/* The masses are equal, and add up to 1. Each tensor is one coordinate, of [bodies, 1]. */
struct cloud {
    int64_t bodies, steps;
    berth_tensor position[3], velocity[3];
};

/* From the body of each row to that of each column. */
static berth_tensor offset(berth_tensor coordinate)
{
    return berth_subtract(berth_transpose(coordinate), coordinate);
}

static berth_tensor square(berth_tensor x)
{
    return berth_multiply(x, x);
}

static berth_tensor nearness(const struct cloud *cloud)
{
    berth_tensor distance_squared = berth_scalar(softening * softening);
    for (int i = 0; i < 3; i++)
        distance_squared = berth_add(distance_squared, square(offset(cloud->position[i])));
    return berth_rsqrt(distance_squared);
}

static void advance(berth_tensor value, berth_tensor rate, double time)
{
    berth_assign(value, berth_add(value, berth_multiply(rate, berth_scalar(time))));
}

static berth_status step(const struct cloud *cloud)
{
    berth_scope scope = berth_scope_begin();
    for (int i = 0; i < 3; i++)
        advance(cloud->position[i], cloud->velocity[i], time_step / 2);
    berth_tensor near = nearness(cloud), pull = berth_multiply(square(near), near);
    for (int i = 0; i < 3; i++)
        advance(cloud->velocity[i], berth_mean(berth_multiply(pull, offset(cloud->position[i])), BERTH_ROWS),
                time_step);
    for (int i = 0; i < 3; i++)
        advance(cloud->position[i], cloud->velocity[i], time_step / 2);
    return berth_scope_end(scope);
}

static berth_status measure_energy(const struct cloud *cloud, double *energy)
{
    berth_scope scope = berth_scope_begin();
    /* Each pair comes twice, and each body once with itself. */
    *energy = (1 / softening / (double)cloud->bodies - berth_number(berth_mean(nearness(cloud), BERTH_ALL))) / 2;
    for (int i = 0; i < 3; i++)
        *energy += berth_number(berth_mean(square(cloud->velocity[i]), BERTH_ALL)) / 2;
    return berth_scope_end(scope);
}

static berth_status simulate(void *user)
{
    struct cloud *cloud = user;
    berth_context context = berth_current();
    if (!cloud->bodies)
        cloud->bodies = berth_context_gpu(context) >= 0 ? 16384 : 1024;
    berth_shape shape = BERTH_SHAPE(cloud->bodies, 1);
    for (int i = 0; i < 3; i++) {
        cloud->position[i] = berth_normal(BERTH_F32, shape, i);
        cloud->velocity[i] = berth_multiply(berth_normal(BERTH_F32, shape, 3 + i), berth_scalar(0.25));
    }
    double before, after, started = seconds_now();
    berth_status status = measure_energy(cloud, &before);
    for (int64_t done = 0; done < cloud->steps && status == BERTH_OK; done++)
        status = step(cloud);
    if (status != BERTH_OK || (status = measure_energy(cloud, &after)) != BERTH_OK)
        return status;

    double seconds = seconds_now() - started, drift = fabs(after / before - 1);
    printf("%lld bodies, %lld steps on %s (%s): %.2f s, %.2f billion interactions a second\n", (long long)cloud->bodies,
           (long long)cloud->steps, berth_context_place(context), berth_context_name(context), seconds,
           1e-9 * pow((double)cloud->bodies, 2) * (double)cloud->steps / seconds);
    printf("energy %.6f before and %.6f after: a drift of %.1e\n", before, after, drift);
    return drift < 0.01 ? BERTH_OK : berth_fail(BERTH_ERROR_PROGRAM, "the energy was not kept");
}

int main(int argc, char **argv)
{
    struct cloud cloud = {argc > 1 ? count_argument(argv[1], usage) : 0,
                          argc > 2 ? count_argument(argv[2], usage) : 100};
    return run_example("nbody", berth_execute, simulate, &cloud);
}
