/* The PTX writer's loads, stores and roundings of tensors' elements. */
#include "runtime/gpu/ptx_text.h"
#include "runtime/types.h"

enum {
    MOST_WORDS = 4 /* of 16 elements of a byte, or 8 of two */
};

enum ptx_type ptx_working_type(berth_type type)
{
    static const enum ptx_type types[] = {
        [BERTH_I32] = PTX_S32, [BERTH_I64] = PTX_S64, [BERTH_F32] = PTX_F32, [BERTH_F64] = PTX_F64};
    return types[type_working(type)];
}

/* The bf16 is in the high half. */
static ptx_value round_bf16_by_hand(struct ptx *ptx, ptx_value value)
{
    ptx_value bits = ptx_reinterpret(ptx, PTX_U32, value);
    ptx_value odd = ptx_apply_number(ptx, PTX_AND, ptx_shift_right(ptx, bits, 16), 1);
    ptx_value rounded = ptx_apply(ptx, PTX_ADD, ptx_apply_number(ptx, PTX_ADD, bits, 0x7FFF), odd);
    return ptx_select(ptx, ptx_apply(ptx, PTX_EQUAL, value, value), rounded, ptx_u32(0x7FFF0000));
}

ptx_value ptx_narrow(struct ptx *ptx, berth_type type, ptx_value value)
{
    ptx_require(ptx, type_is_half(type) && value.type == PTX_F32, "only an f32 can be narrowed, to 16 bits");
    if (type == BERTH_F16 || ptx_target(ptx) >= 80)
        return PTX_COMPUTE(ptx, PTX_U16, type == BERTH_F16 ? "cvt.rn.f16.f32" : "cvt.rn.bf16.f32", value);
    ptx_value halves[2];
    ptx_split(ptx, round_bf16_by_hand(ptx, value), halves);
    return halves[1];
}

ptx_value ptx_widen(struct ptx *ptx, berth_type type, ptx_value half)
{
    ptx_require(ptx, type_is_half(type) && half.type == PTX_U16, "only 16 bits can be widened");
    return type == BERTH_F16 ? PTX_COMPUTE(ptx, PTX_F32, "cvt.f32.f16", half)
                             : ptx_join(ptx, PTX_F32, ptx_u16(0), half);
}

ptx_value ptx_narrow_pair(struct ptx *ptx, berth_type type, ptx_value low, ptx_value high)
{
    if (ptx_target(ptx) >= 80)
        return PTX_COMPUTE(ptx, PTX_U32, type == BERTH_F16 ? "cvt.rn.f16x2.f32" : "cvt.rn.bf16x2.f32", high, low);
    low = ptx_narrow(ptx, type, low);
    return ptx_join(ptx, PTX_U32, low, ptx_narrow(ptx, type, high));
}

void ptx_widen_pair(struct ptx *ptx, berth_type type, ptx_value pair, ptx_value values[2])
{
    if (type == BERTH_BF16) {
        values[0] = ptx_reinterpret(ptx, PTX_F32, ptx_apply_number(ptx, PTX_SHIFT_LEFT, pair, 16));
        values[1] = ptx_reinterpret(ptx, PTX_F32, ptx_apply_number(ptx, PTX_AND, pair, 0xFFFF0000));
        return;
    }
    ptx_split(ptx, pair, values);
    for (int i = 0; i < 2; i++)
        values[i] = ptx_widen(ptx, type, values[i]);
}

void ptx_unpack_elements(struct ptx *ptx, berth_type type, const ptx_value *words, ptx_value *values, size_t count)
{
    ptx_value pair[2];
    for (size_t i = 0; i < count; i++) {
        if (type_size(type) >= 4) {
            values[i] = words[i];
        } else if (type_is_half(type)) {
            if (i % 2 == 0)
                ptx_widen_pair(ptx, type, words[i / 2], pair);
            values[i] = pair[i % 2];
        } else {
            ptx_value byte = PTX_COMPUTE(ptx, PTX_S32, "bfe.u32", words[i / 4], ptx_u32(i % 4 * 8), ptx_u32(8));
            values[i] = type == BERTH_BOOL ? ptx_apply_number(ptx, PTX_MINIMUM, byte, 1) : byte;
        }
    }
}

static ptx_value join_bytes(struct ptx *ptx, const ptx_value bytes[4])
{
    ptx_value low = PTX_COMPUTE(ptx, PTX_U32, "prmt.b32", bytes[0], bytes[1], ptx_u32(0x40));
    ptx_value high = PTX_COMPUTE(ptx, PTX_U32, "prmt.b32", bytes[2], bytes[3], ptx_u32(0x40));
    return PTX_COMPUTE(ptx, PTX_U32, "prmt.b32", low, high, ptx_u32(0x5410));
}

void ptx_pack_elements(struct ptx *ptx, berth_type type, const ptx_value *values, ptx_value *words, size_t count)
{
    size_t size = type_size(type), each = size < 4 ? 4 / size : 1;
    for (size_t i = 0; i + each <= count; i += each)
        words[i / each] = each == 1   ? values[i]
                          : each == 2 ? ptx_narrow_pair(ptx, type, values[i], values[i + 1])
                                      : join_bytes(ptx, values + i);
}

ptx_value ptx_load_element(struct ptx *ptx, berth_type type, ptx_address address)
{
    if (type_is_half(type))
        return ptx_widen(ptx, type, ptx_load(ptx, PTX_U16, address));
    ptx_value value = ptx_new_register(ptx, ptx_working_type(type));
    ptx_access_if(ptx, ptx_number(PTX_PREDICATE, 1), PTX_LOAD, address, &value, 1, type_size(type));
    return type == BERTH_BOOL ? ptx_apply_number(ptx, PTX_MINIMUM, value, 1) : value;
}

void ptx_store_element(struct ptx *ptx, berth_type type, ptx_address address, ptx_value value)
{
    ptx_require(ptx, value.type == ptx_working_type(type), "an element is stored from its working type");
    if (type_is_half(type))
        value = ptx_narrow(ptx, type, value);
    ptx_access_if(ptx, ptx_number(PTX_PREDICATE, 1), PTX_STORE, address, &value, 1, type_size(type));
}

/* How many of `count` elements go in one access. */
static size_t per_access(berth_type type, size_t count)
{
    size_t size = type_size(type);
    return count * size < 4 ? 1 : count * size > 16 ? 16 / size : count;
}

static size_t words_for(berth_type type, size_t count)
{
    return type_size(type) < 4 ? count * type_size(type) / 4 : count;
}

static void store_access(struct ptx *ptx, berth_type type, ptx_address address, const ptx_value *values, size_t count)
{
    ptx_value words[MOST_WORDS] = {0};
    ptx_pack_elements(ptx, type, values, words, count);
    ptx_store_vector(ptx, address, words, words_for(type, count));
}

void ptx_store_elements(struct ptx *ptx, berth_type type, ptx_address address, const ptx_value *values, size_t count)
{
    size_t each = per_access(type, count);
    for (size_t i = 0; i < count; i += each)
        if (each == 1)
            ptx_store_element(ptx, type, ptx_offset(address, i * type_size(type)), values[i]);
        else
            store_access(ptx, type, ptx_offset(address, i * type_size(type)), values + i, each);
}
