/* The expressions that are timed, as a program would write them. expressions.py has the same for the peers. */
#ifndef BENCH_PEERS_EXPRESSIONS_H
#define BENCH_PEERS_EXPRESSIONS_H

#include <berth.h>

static inline berth_tensor chain(const berth_tensor *x)
{
    return berth_multiply(berth_tanh(berth_add(berth_multiply(x[0], x[1]), x[2])), x[0]);
}

static inline berth_tensor gate(const berth_tensor *x)
{
    return berth_select(berth_greater(x[0], berth_scalar(0)), berth_multiply(x[0], berth_sigmoid(x[1])), x[2]);
}

static inline berth_tensor crossed(const berth_tensor *x)
{
    return berth_exp(berth_negate(berth_abs(berth_subtract(x[0], berth_transpose(x[1])))));
}

static inline berth_tensor total(const berth_tensor *x)
{
    return berth_sum(berth_multiply(berth_multiply(x[0], x[1]), x[2]), BERTH_ALL);
}

static inline berth_tensor columns(const berth_tensor *x)
{
    berth_tensor difference = berth_subtract(x[0], x[1]);
    return berth_sum(berth_multiply(difference, difference), BERTH_COLUMNS);
}

static inline berth_tensor largest(const berth_tensor *x)
{
    return berth_max(berth_abs(berth_multiply(x[0], x[1])), BERTH_ROWS);
}

static inline berth_tensor softmax(const berth_tensor *x)
{
    berth_tensor wide = berth_cast(x[0], BERTH_F32);
    berth_tensor powers = berth_exp(berth_subtract(wide, berth_max(wide, BERTH_ROWS)));
    return berth_cast(berth_divide(powers, berth_sum(powers, BERTH_ROWS)), berth_type_of(x[0]));
}

static inline berth_tensor layer_norm(const berth_tensor *x)
{
    berth_tensor wide = berth_cast(x[0], BERTH_F32), centred = berth_subtract(wide, berth_mean(wide, BERTH_ROWS));
    berth_tensor variance = berth_mean(berth_multiply(centred, centred), BERTH_ROWS);
    berth_tensor normal = berth_divide(centred, berth_sqrt(berth_add(variance, berth_scalar(1e-5))));
    return berth_cast(berth_add(berth_multiply(normal, x[1]), x[2]), berth_type_of(x[0]));
}

static inline berth_tensor product(const berth_tensor *x)
{
    return berth_matmul(x[0], x[1]);
}

static inline berth_tensor add(const berth_tensor *x)
{
    return berth_add(x[0], x[1]);
}

#endif
