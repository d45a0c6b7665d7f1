/* What only a new process can show. It prints one number and ends.
 *
 *   fresh                  a first result from the GPU
 *   fresh ROWS COLUMNS     the seconds that the chain's first call takes, on inputs that are ready
 */
#include "../../examples/example.h"
#include "expressions.h"

static berth_status first_result(void *unused)
{
    (void)unused;
    printf("%g\n", berth_number(berth_sum(berth_range(BERTH_F32, 4), BERTH_ALL)));
    fflush(stdout);
    return berth_recover();
}

static berth_status first_call(void *shape)
{
    berth_tensor inputs[3];
    for (int i = 0; i < 3; i++)
        berth_compute(inputs[i] = berth_normal(BERTH_F32, *(berth_shape *)shape, (uint64_t)i));
    berth_wait();
    double started = seconds_now();
    berth_compute(chain(inputs));
    berth_wait();
    printf("%g\n", seconds_now() - started);
    return berth_recover();
}

int main(int argc, char **argv)
{
    static const char usage[] = "fresh [ROWS COLUMNS]";
    if (argc != 3)
        return run_example("fresh", berth_execute, first_result, NULL);
    return run_example("fresh", berth_execute, first_call,
                       &BERTH_SHAPE(count_argument(argv[1], usage), count_argument(argv[2], usage)));
}
