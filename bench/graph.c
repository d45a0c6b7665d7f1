/* graph STEPS builds one expression of that many steps on the CPU, computes it, and then writes to what it read. */
#include <berth.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static berth_status work(void *argument)
{
    long steps = *(const long *)argument;
    berth_tensor weights = berth_uniform(BERTH_F32, BERTH_SHAPE(16), 1), state = weights, total = weights;
    berth_compute(weights);
    for (long i = 0; i < steps; i++) {
        state = berth_tanh(berth_add(berth_multiply(state, weights), state));
        total = berth_add(total, state);
    }
    berth_assign(weights, total);
    return isnan(berth_number(berth_sum(weights, BERTH_ALL))) ? BERTH_ERROR_ARGUMENT : BERTH_OK;
}

int main(int count, char **words)
{
    long steps = count > 1 ? strtol(words[1], NULL, 10) : 0;
    berth_pool pool = berth_pool_new("backend=cpu threads=1");
    berth_status status = berth_execute(pool, work, &steps);
    if (status != BERTH_OK)
        fprintf(stderr, "%s\n", berth_last_error());
    berth_pool_free(pool);
    return status != BERTH_OK;
}
