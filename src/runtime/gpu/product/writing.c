/* Pieces that the writers of all the product's kernels use. */
#include "runtime/gpu/product/writing.h"

#include <stdio.h>

struct register_list register_list(const ptx_value *values, int count)
{
    struct register_list list = {""};
    size_t used = 0;
    for (int i = 0; i < count && used < sizeof(list.text); i++)
        used += (size_t)snprintf(list.text + used, sizeof(list.text) - used, "%s%s%s", i ? ", " : "{", SPELL(values[i]),
                                 i + 1 < count ? "" : "}");
    return list;
}

void load_or_zero(struct ptx *ptx, ptx_value wanted, ptx_address from, const ptx_value *registers, int count)
{
    static const char *const shapes[] = {[1] = "", [2] = ".v2", [4] = ".v4"};
    enum ptx_type type = registers[0].type;
    for (int i = 0; i < count; i++)
        ptx_assign(ptx, registers[i], ptx_number(type, 0));
    ptx_instruction(ptx, "@%s ld.global%s%s.%s %s, [%s+%zu]", SPELL(wanted), ptx_target(ptx) ? ".nc" : "",
                    shapes[count], ptx_type_name(type), count > 1 ? LIST(registers, count) : SPELL(registers[0]),
                    SPELL(from.base), from.offset);
}

ptx_address step_address(struct ptx *ptx, ptx_address address, ptx_value count, ptx_value stride)
{
    address.base = ptx_multiply_add(ptx, ptx_convert(ptx, PTX_U64, count), stride, address.base);
    return address;
}

ptx_value take_remainder(struct ptx *ptx, ptx_value *value, ptx_value divisor)
{
    ptx_value whole = *value;
    *value = ptx_apply(ptx, PTX_DIVIDE, whole, divisor);
    return ptx_apply(ptx, PTX_SUBTRACT, whole, ptx_apply(ptx, PTX_MULTIPLY, *value, divisor));
}

ptx_value locate_split(struct ptx *ptx, ptx_value *first)
{
    ptx_value length = PTX_ARGUMENT(ptx, struct product_arguments, split_length);
    *first = ptx_apply(ptx, PTX_MULTIPLY, ptx_convert(ptx, PTX_S64, ptx_position_along(ptx, PTX_BLOCK, PTX_Y)), length);
    ptx_value rest = ptx_apply(ptx, PTX_SUBTRACT, PTX_ARGUMENT(ptx, struct product_arguments, inner), *first);
    return ptx_apply(ptx, PTX_MINIMUM, length, rest);
}

ptx_address matrix_address(struct ptx *ptx, int matrix, ptx_value batch, ptx_value *leading)
{
    size_t offset = offsetof(struct product_arguments, matrices) + matrix * sizeof(struct strided);
    ptx_address address = ptx_pointer_argument(ptx, offset + offsetof(struct strided, address));
    *leading = ptx_argument(ptx, PTX_U64, offset + offsetof(struct strided, leading));
    return step_address(ptx, address, batch,
                        ptx_argument(ptx, PTX_U64, offset + offsetof(struct strided, batch_stride)));
}

ptx_address result_address(struct ptx *ptx, ptx_value batch, const ptx_value place[SIDES], ptx_value *leading)
{
    const struct product_variant *variant = ptx_variant(ptx);
    ptx_address address = matrix_address(ptx, RESULT, batch, leading);
    address = step_address(ptx, address, place[SIDE_A], *leading);
    address = ptx_item(ptx, address, place[SIDE_B], type_size(variant->result_type));
    ptx_value stride = ptx_argument(ptx, PTX_U64, offsetof(struct product_arguments, split_stride));
    return step_address(ptx, address, ptx_position_along(ptx, PTX_BLOCK, PTX_Y), stride);
}
