/* The calls that make tensors from numbers and from the host's memory. */
#include "runtime/tensor/tensor.h"

#include <math.h>

berth_tensor berth_empty(berth_type type, berth_shape shape)
{
    struct call call = call_begin(__func__);
    return call_give(&call, tensor_allocated(&call, type, &shape));
}

berth_tensor berth_pinned(berth_type type, berth_shape shape)
{
    struct call call = call_begin(__func__);
    bool on_gpu = call_ok(&call) && call.context->device->is_gpu;
    struct tensor *tensor = tensor_stored(&call, on_gpu ? HOME_PINNED : HOME_DEVICE, type, &shape);
    if (tensor)
        call.status = storage_allocate(&call.context->store, tensor->storage);
    return call_give(&call, tensor);
}

static berth_tensor full(const char *name, berth_type type, const berth_shape *shape, double value)
{
    struct call call = call_begin(name);
    struct tensor *tensor = constant(&call, type, shape, (union scalar){.f64 = value}, false);
    bool is_exact = !tensor || type_is_float(tensor->type) || type == BERTH_BOOL ||
                    ((double)tensor->number.i64 == value && value < 0x1p63);
    CALL_NEEDS(&call, is_exact, "%.15g is not a value of %s", value, berth_type_name(type));
    return call_give(&call, operator_made(&call, tensor));
}

berth_tensor berth_full(berth_type type, berth_shape shape, double value)
{
    return full(__func__, type, &shape, value);
}

berth_tensor berth_zeros(berth_type type, berth_shape shape)
{
    return full(__func__, type, &shape, 0);
}

berth_tensor berth_scalar(double value)
{
    struct call call = call_begin(__func__);
    return call_give(&call, weak_scalar(&call, value));
}

berth_tensor berth_integer(int64_t value)
{
    struct call call = call_begin(__func__);
    return call_give(&call, weak_integer(&call, value));
}

berth_tensor berth_range(berth_type type, int64_t count)
{
    struct call call = call_begin(__func__);
    berth_shape shape = BERTH_SHAPE(count);
    struct tensor *range = cast_to(&call, indices(&call, &shape), type, &shape);
    if (range)
        range->implicit = true;
    return call_give(&call, operator_made(&call, range));
}

static struct tensor *fractions(struct call *call, berth_type type, const berth_shape *shape, uint64_t key)
{
    struct tensor *index = indices(call, shape);
    struct tensor *start = constant(call, BERTH_I64, &(berth_shape){0}, (union scalar){.i64 = (int64_t)key}, true);
    struct tensor *tensor = expression(call, OP_RANDOM, type, shape, index, start, NULL);
    CALL_NEEDS(call, type_is_float(tensor->type), "random numbers need a floating type, not %s: scale them, and cast",
               berth_type_name(type));
    return operator_made(call, tensor);
}

berth_tensor berth_uniform(berth_type type, berth_shape shape, uint64_t seed)
{
    struct call call = call_begin(__func__);
    return call_give(&call, fractions(&call, type, &shape, random_word(0, seed)));
}

/* Box and Muller's transform: sqrt(-2 log(1 - u)) cos(2 pi v). Its keys are not berth_uniform's for the same seed. */
berth_tensor berth_normal(berth_type type, berth_shape shape, uint64_t seed)
{
    struct call call = call_begin(__func__);
    if (call_ok(&call) && type == BERTH_DEFAULT)
        type = call.context->options.precision;
    berth_type working = type_is_half(type) ? BERTH_F32 : type;
    uint64_t key = random_word(1, seed);
    struct tensor *u = fractions(&call, working, &shape, key), *v = fractions(&call, working, &shape, ~key);
    struct tensor *logarithm = unary(&call, OP_LOG1P, unary(&call, OP_NEGATE, u));
    struct tensor *radius = unary(&call, OP_SQRT, binary(&call, OP_MULTIPLY, logarithm, weak_scalar(&call, -2)));
    struct tensor *cosine = unary(&call, OP_COS, binary(&call, OP_MULTIPLY, v, weak_scalar(&call, 2 * M_PI)));
    return call_give(&call, operator_made(&call, as_type(&call, binary(&call, OP_MULTIPLY, radius, cosine), type)));
}

berth_tensor berth_from(berth_type type, berth_shape shape, const void *elements)
{
    struct call call = call_begin(__func__);
    CALL_NEEDS(&call, type != BERTH_DEFAULT, "name the type that the memory holds, then berth_cast to BERTH_DEFAULT");
    struct tensor *tensor = tensor_allocated(&call, type, &shape);
    if (CALL_NEEDS(&call, elements || !tensor->count, "the elements are NULL"))
        tensor_write(&call, tensor, 0, elements, tensor_bytes(tensor));
    return call_give(&call, tensor);
}
