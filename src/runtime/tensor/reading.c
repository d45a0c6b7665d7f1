/* The questions that a tensor answers, and its elements' way to and from the host. */
#include "runtime/tensor/tensor.h"

#include <inttypes.h>
#include <math.h>

bool tensor_read(struct call *call, const struct tensor *tensor, size_t at, void *to, size_t size)
{
    if (!call_ok(call))
        return false;
    struct store *store = &call->context->store;
    const struct storage *storage = tensor->storage;
    /* What lies on the host need not come back to the device for this. */
    if (!size || !CALL_DO(call, storage->lost ? storage_lost() : BERTH_OK))
        return call_ok(call);
    if (storage->host && !storage->address) {
        memmove(to, (const char *)storage->host + (size_t)tensor->offset * type_size(tensor->type) + at, size);
        return true;
    }
    struct use use = {tensor->storage, ACCESS_READ};
    return CALL_DO(call, store_lock(store, &use, 1)) &&
           CALL_DO(call, store_unlock(store, &use, 1, transfer_out(store, to, tensor_address(tensor) + at, size)));
}

bool tensor_write(struct call *call, const struct tensor *tensor, size_t at, const void *from, size_t size)
{
    if (!call_ok(call) || !size)
        return call_ok(call);
    struct store *store = &call->context->store;
    struct use use = {tensor->storage, ACCESS_CHANGE};
    return CALL_DO(call, store_lock(store, &use, 1)) &&
           CALL_DO(call, store_unlock(store, &use, 1, transfer_in(store, tensor_address(tensor) + at, from, size)));
}

berth_status berth_read(berth_tensor tensor, berth_type type, void *elements, int64_t count)
{
    struct call call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    struct tensor *source = call_tensor(&call, tensor);
    CALL_NEEDS(&call, type != BERTH_DEFAULT, "name the type that the memory is to hold");
    CALL_NEEDS(&call, count == source->count, "%s has %" PRId64 " elements, not %" PRId64, TENSOR_TEXT(source),
               source->count, count);
    CALL_NEEDS(&call, elements || !count, "the elements are NULL");
    if (call_ok(&call) && !source->weak)
        computed(&call, source);
    source = computed_dense(&call, as_type(&call, source, type));
    if (source)
        tensor_read(&call, source, 0, elements, tensor_bytes(source));
    return call_end(&call);
}

static double widen(berth_type type, const void *element)
{
    union {
        uint8_t byte;
        uint16_t half;
        union scalar wide;
    } value;
    memcpy(&value, element, type_size(type));
    switch (type) {
    case BERTH_BOOL:
        return value.byte != 0;
    case BERTH_U8:
        return value.byte;
    case BERTH_I32:
        return value.wide.i32;
    case BERTH_I64:
        return (double)value.wide.i64;
    case BERTH_F16:
        return f16_widen(value.half);
    case BERTH_BF16:
        return bf16_widen(value.half);
    case BERTH_F32:
        return value.wide.f32;
    default:
        return value.wide.f64;
    }
}

double berth_number(berth_tensor tensor)
{
    struct call call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    struct tensor *source = call_tensor(&call, tensor);
    double number = NAN;
    union scalar element = {0};
    CALL_NEEDS(&call, source->count == 1, "%s is not one number: reduce it, or use berth_read", TENSOR_TEXT(source));
    if (call_ok(&call) && source->weak)
        number = type_is_float(source->type) ? source->number.f64 : (double)source->number.i64;
    else if (computed(&call, source) && tensor_read(&call, source, 0, &element, type_size(source->type)))
        number = widen(source->type, &element);
    call_end(&call);
    return number;
}

berth_type berth_type_of(berth_tensor tensor)
{
    struct call call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    const struct tensor *found = call_tensor(&call, tensor);
    berth_type type = found ? found->type : BERTH_DEFAULT;
    call_end(&call);
    return type;
}

berth_shape berth_shape_of(berth_tensor tensor)
{
    struct call call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    const struct tensor *found = call_tensor(&call, tensor);
    berth_shape shape = found ? found->shape : (berth_shape){.rank = -1};
    call_end(&call);
    return shape;
}

int64_t berth_length(berth_tensor tensor, int axis)
{
    struct call call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    const struct tensor *found = call_tensor(&call, tensor);
    axis = call_axis(&call, found, axis);
    int64_t length = call_ok(&call) ? found->shape.lengths[axis] : -1;
    call_end(&call);
    return length;
}

int64_t berth_count(berth_tensor tensor)
{
    struct call call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    const struct tensor *found = call_tensor(&call, tensor);
    int64_t count = found ? found->count : -1;
    call_end(&call);
    return count;
}
