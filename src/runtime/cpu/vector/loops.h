/* The table of loops for one level. The file that includes this gives VECTOR_LOOPS, VECTOR_BYTES and PATCH_VECTORS. */
#ifndef BERTH_RUNTIME_CPU_VECTOR_LOOPS_H
#define BERTH_RUNTIME_CPU_VECTOR_LOOPS_H

#include "runtime/cpu/vector/copies.h"
#include "runtime/cpu/vector/folds.h"
#include "runtime/cpu/vector/maps.h"
#include "runtime/cpu/vector/patches.h"

#define INTEGERS(name) [BERTH_I32] = name##_i32, [BERTH_I64] = name##_i64
#define FLOATS(name) [BERTH_F32] = name##_f32, [BERTH_F64] = name##_f64
#define NUMBERS(name) INTEGERS(name), FLOATS(name)
#define HALVES(name) [BERTH_F16] = name##_f16, [BERTH_BF16] = name##_bf16
#define NARROW(name) [BERTH_BOOL] = name##_bool, [BERTH_U8] = name##_u8, HALVES(name)
#define BY_SIZE(name) [1] = name##_u8, [2] = name##_u16, [4] = name##_u32, [8] = name##_u64
#define FROM_FLOAT(T) [BERTH_BOOL] = T##_to_bool, [BERTH_U8] = T##_to_u8, INTEGERS(T##_to)

const struct vector_loops VECTOR_LOOPS = {
    .maps[OP_RANDOM] = {HALVES(random), FLOATS(random)},
    .maps[OP_ADD] = {NUMBERS(add)},
    .maps[OP_SUBTRACT] = {NUMBERS(subtract)},
    .maps[OP_MULTIPLY] = {NUMBERS(multiply)},
    .maps[OP_QUOTIENT] = {INTEGERS(quotient)},
    .maps[OP_REMAINDER] = {INTEGERS(remainder)},
    .maps[OP_MINIMUM] = {NUMBERS(minimum)},
    .maps[OP_MAXIMUM] = {NUMBERS(maximum)},
    .maps[OP_NEGATE] = {NUMBERS(negate)},
    .maps[OP_ABS] = {NUMBERS(abs)},
    .maps[OP_EQUAL] = {NUMBERS(equal)},
    .maps[OP_NOT_EQUAL] = {NUMBERS(not_equal)},
    .maps[OP_LESS] = {NUMBERS(less)},
    .maps[OP_LESS_EQUAL] = {NUMBERS(less_equal)},
    .maps[OP_AND] = {[BERTH_I32] = and_i32},
    .maps[OP_OR] = {[BERTH_I32] = or_i32},
    .maps[OP_NOT] = {[BERTH_I32] = not_i32},
    .maps[OP_SELECT] = {NUMBERS(select)},
    .maps[OP_DIVIDE] = {FLOATS(divide)},
    .maps[OP_POW] = {FLOATS(pow)},
    .maps[OP_FLOOR] = {FLOATS(floor)},
    .maps[OP_CEIL] = {FLOATS(ceil)},
    .maps[OP_ROUND] = {FLOATS(round)},
    .maps[OP_SQRT] = {FLOATS(sqrt)},
    .maps[OP_RSQRT] = {FLOATS(rsqrt)},
    .maps[OP_EXP] = {FLOATS(exp)},
    .maps[OP_EXPM1] = {FLOATS(expm1)},
    .maps[OP_LOG] = {FLOATS(log)},
    .maps[OP_LOG1P] = {FLOATS(log1p)},
    .maps[OP_TANH] = {FLOATS(tanh)},
    .maps[OP_SIGMOID] = {FLOATS(sigmoid)},
    .maps[OP_ERF] = {FLOATS(erf)},
    .maps[OP_SIN] = {FLOATS(sin)},
    .maps[OP_COS] = {FLOATS(cos)},

    .maps_by_one[OP_ADD] = {FLOATS(add_by_one)},
    .maps_by_one[OP_SUBTRACT] = {FLOATS(subtract_by_one)},
    .maps_by_one[OP_MULTIPLY] = {FLOATS(multiply_by_one)},
    .maps_by_one[OP_DIVIDE] = {FLOATS(divide_by_one)},
    .maps_by_one[OP_MAXIMUM] = {FLOATS(maximum_by_one)},

    .casts[BERTH_I32] = {[BERTH_BOOL] = i32_to_bool, [BERTH_I64] = i32_to_i64, FLOATS(i32_to)},
    .casts[BERTH_I64] = {[BERTH_BOOL] = i64_to_bool, [BERTH_I32] = i64_to_i32, FLOATS(i64_to)},
    .casts[BERTH_F32] = {FROM_FLOAT(f32), [BERTH_F64] = f32_to_f64},
    .casts[BERTH_F64] = {FROM_FLOAT(f64), [BERTH_F32] = f64_to_f32},
    .widen = {NARROW(widen)},
    .narrow = {NARROW(narrow)},
    .gather = {BY_SIZE(gather)},
    .copy = {BY_SIZE(copy)},

    .fold_lines[0] = {[BERTH_I64] = sum_lines_i64, FLOATS(sum_lines)},
    .fold_lines[OP_MAX - OP_SUM] = {NUMBERS(max_lines)},
    .fold_lines[OP_MIN - OP_SUM] = {NUMBERS(min_lines)},
    .fold_lines[OP_ARGMAX - OP_SUM] = {NUMBERS(max_lines)},
    .fold_lines[OP_ARGMIN - OP_SUM] = {NUMBERS(min_lines)},
    .fold_columns[0] = {[BERTH_I64] = sum_columns_i64, FLOATS(sum_columns)},
    .fold_columns[OP_MAX - OP_SUM] = {NUMBERS(max_columns)},
    .fold_columns[OP_MIN - OP_SUM] = {NUMBERS(min_columns)},
    .fold_columns[OP_ARGMAX - OP_SUM] = {NUMBERS(argmax_columns)},
    .fold_columns[OP_ARGMIN - OP_SUM] = {NUMBERS(argmin_columns)},

    .f32 = {multiply_patch_f32, (PATCH_VECTORS * f32_LANES)},
    .f64 = {multiply_patch_f64, (PATCH_VECTORS * f64_LANES)},
};

#endif
