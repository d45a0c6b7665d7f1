/* The PTX writer's operations on arguments, memory and control flow. */
#include "runtime/gpu/ptx_text.h"

ptx_value ptx_argument(struct ptx *ptx, enum ptx_type type, size_t offset)
{
    ptx_require(ptx, offset + ptx_type_size(type) <= ptx->kernel->arguments_size, "an argument lies past their end");
    ptx_value value = ptx_new_register(ptx, type);
    ptx_instruction(ptx, "ld.param.%s %s, [arguments+%zu]", ptx_type_name(type), SPELL(value), offset);
    return value;
}

ptx_address ptx_pointer_argument(struct ptx *ptx, size_t offset)
{
    ptx_value generic = ptx_argument(ptx, PTX_U64, offset);
    ptx_value global = ptx_new_register(ptx, PTX_U64);
    ptx_instruction(ptx, "cvta.to.global.u64 %s, %s", SPELL(global), SPELL(generic));
    return (ptx_address){.base = global};
}

ptx_value ptx_position_along(struct ptx *ptx, enum ptx_position position, enum ptx_axis axis)
{
    static const char *const names[] = {
        [PTX_THREAD] = "%tid",
        [PTX_BLOCK] = "%ctaid",
        [PTX_BLOCK_COUNT] = "%nctaid",
        [PTX_THREAD_COUNT] = "%ntid",
    };
    ptx_value value = ptx_new_register(ptx, PTX_U32);
    ptx_instruction(ptx, "mov.u32 %s, %s.%c", SPELL(value), names[position], "xyz"[axis]);
    return value;
}

ptx_value ptx_position(struct ptx *ptx, enum ptx_position position)
{
    return ptx_convert(ptx, PTX_U64, ptx_position_along(ptx, position, PTX_X));
}

ptx_value ptx_variable(struct ptx *ptx, ptx_value initial)
{
    ptx_value variable = ptx_new_register(ptx, initial.type);
    ptx_assign(ptx, variable, initial);
    return variable;
}

void ptx_assign(struct ptx *ptx, ptx_value variable, ptx_value value)
{
    ptx_require(ptx, !variable.constant && variable.type == value.type, "an assignment needs a register of its type");
    ptx_instruction(ptx, "mov.%s %s, %s", ptx_type_name(value.type), SPELL(variable), SPELL(value));
}

ptx_address ptx_shared(struct ptx *ptx, size_t size)
{
    ptx_address address = {.shared = true, .base = ptx_new_register(ptx, PTX_U32), .offset = ptx->shared_size};
    ptx->shared_size += (size + 15) / 16 * 16;
    ptx_instruction(ptx, "mov.u32 %s, block_memory", SPELL(address.base));
    return address;
}

ptx_address ptx_dynamic_shared(struct ptx *ptx)
{
    ptx_address address = {.shared = true, .base = ptx_new_register(ptx, PTX_U32)};
    ptx->dynamic_shared = true;
    ptx_instruction(ptx, "mov.u32 %s, launch_memory", SPELL(address.base));
    return address;
}

ptx_address ptx_item(struct ptx *ptx, ptx_address array, ptx_value index, size_t size)
{
    enum ptx_type type = array.base.type;
    ptx_require(ptx, ptx_is_integer(index.type), "an index must be an integer");
    if (!array.shared && ptx_type_size(index.type) == 4)
        array.base = PTX_COMPUTE(ptx, type, index.type == PTX_S32 ? "mad.wide.s32" : "mad.wide.u32", index,
                                 ptx_u64(size), array.base);
    else
        array.base = ptx_multiply_add(ptx, ptx_convert(ptx, type, index), ptx_number(type, (double)size), array.base);
    return array;
}

ptx_address ptx_offset(ptx_address address, size_t bytes)
{
    address.offset += bytes;
    return address;
}

static const char *space_of(const struct ptx *ptx, ptx_address address, bool store)
{
    if (address.generic)
        return "";
    return address.shared ? ".shared" : address.read_only && !store && ptx_target(ptx) ? ".global.nc" : ".global";
}

void ptx_access_if(struct ptx *ptx, ptx_value predicate, enum ptx_access access, ptx_address address,
                   const ptx_value *values, size_t count, size_t size)
{
    static const char *const shapes[] = {[1] = "", [2] = ".v2", [4] = ".v4"};
    bool store = access == PTX_STORE, fits = count <= 4 && shapes[count] && count * size <= 16;
    if (!ptx_require(ptx, fits, "a vector has 1, 2 or 4 values, in at most 16 bytes") ||
        (predicate.constant && !predicate.bits))
        return;
    const char *type = size == ptx_type_size(values[0].type) ? ptx_type_name(values[0].type) : size == 1 ? "u8" : "u16";
    fputs("    ", ptx->body);
    if (!predicate.constant)
        fprintf(ptx->body, "@%s ", SPELL(predicate));
    fprintf(ptx->body, "%s%s%s.%s ", store ? "st" : "ld", space_of(ptx, address, store), shapes[count], type);
    if (store)
        fprintf(ptx->body, "[%s+%zu], ", SPELL(address.base), address.offset);
    fputs(count > 1 ? "{" : "", ptx->body);
    for (size_t i = 0; i < count; i++) {
        ptx_require(ptx, values[i].type == values[0].type, "a vector's values differ in type");
        fprintf(ptx->body, "%s%s", i ? ", " : "", SPELL(values[i]));
    }
    fputs(count > 1 ? "}" : "", ptx->body);
    if (!store)
        fprintf(ptx->body, ", [%s+%zu]", SPELL(address.base), address.offset);
    fputs(";\n", ptx->body);
}

void ptx_load_vector(struct ptx *ptx, enum ptx_type type, ptx_address address, ptx_value *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = ptx_new_register(ptx, type);
    ptx_access_if(ptx, ptx_number(PTX_PREDICATE, 1), PTX_LOAD, address, values, count, ptx_type_size(type));
}

void ptx_store_vector(struct ptx *ptx, ptx_address address, const ptx_value *values, size_t count)
{
    ptx_access_if(ptx, ptx_number(PTX_PREDICATE, 1), PTX_STORE, address, values, count, ptx_type_size(values[0].type));
}

ptx_value ptx_load(struct ptx *ptx, enum ptx_type type, ptx_address address)
{
    ptx_value value;
    ptx_load_vector(ptx, type, address, &value, 1);
    return value;
}

void ptx_store(struct ptx *ptx, ptx_address address, ptx_value value)
{
    ptx_store_vector(ptx, address, &value, 1);
}

/* sm_30 has no 64-bit atomics but add and swap, so the others swap until they win or have nothing left to change. */
static void swap_until_applied(struct ptx *ptx, enum ptx_operator operation, ptx_address address, ptx_value value)
{
    ptx_label again = ptx_new_label(ptx), done = ptx_new_label(ptx);
    ptx_value seen = ptx_load(ptx, PTX_U64, address);
    ptx_place_label(ptx, again);
    ptx_value assumed = ptx_variable(ptx, seen);
    ptx_value wanted = ptx_apply(ptx, operation, assumed, value);
    ptx_jump_if(ptx, ptx_apply(ptx, PTX_EQUAL, wanted, assumed), done);
    ptx_instruction(ptx, "atom.global.cas.b64 %s, [%s+%zu], %s, %s", SPELL(seen), SPELL(address.base), address.offset,
                    SPELL(assumed), SPELL(wanted));
    ptx_instruction(ptx, "@!%s bra L%u", SPELL(ptx_apply(ptx, PTX_EQUAL, seen, assumed)), again.number);
    ptx_place_label(ptx, done);
}

void ptx_atomic(struct ptx *ptx, enum ptx_operator operation, ptx_address address, ptx_value value)
{
    bool known = operation == PTX_ADD || operation == PTX_OR || operation == PTX_MINIMUM;
    ptx_require(ptx, known && value.type == PTX_U64 && !address.shared, "there is no such atomic operation");
    if (operation == PTX_ADD)
        ptx_instruction(ptx, "red.global.add.u64 [%s+%zu], %s", SPELL(address.base), address.offset, SPELL(value));
    else
        swap_until_applied(ptx, operation, address, value);
}

void ptx_barrier(struct ptx *ptx)
{
    ptx_instruction(ptx, "bar.sync 0");
}

ptx_label ptx_new_label(struct ptx *ptx)
{
    return (ptx_label){ptx->labels++};
}

void ptx_place_label(struct ptx *ptx, ptx_label label)
{
    ptx->labels_placed++;
    fprintf(ptx->body, "L%u:\n", label.number);
}

void ptx_jump(struct ptx *ptx, ptx_label label)
{
    ptx_instruction(ptx, "bra L%u", label.number);
}

static void branch(struct ptx *ptx, const char *negation, ptx_value predicate, ptx_label label)
{
    ptx_require(ptx, predicate.type == PTX_PREDICATE, "a jump needs a predicate");
    ptx_instruction(ptx, "@%s%s bra L%u", negation, SPELL(predicate), label.number);
}

void ptx_jump_if(struct ptx *ptx, ptx_value predicate, ptx_label label)
{
    branch(ptx, "", predicate, label);
}

ptx_label ptx_only_if(struct ptx *ptx, ptx_value predicate)
{
    ptx_label after = ptx_new_label(ptx);
    branch(ptx, "!", predicate, after);
    return after;
}

struct ptx_loop ptx_begin_loop(struct ptx *ptx, ptx_value first, ptx_value end, ptx_value step)
{
    struct ptx_loop loop = {.index = ptx_variable(ptx, first), .step = step, .top = ptx_new_label(ptx)};
    ptx_place_label(ptx, loop.top);
    loop.end = ptx_only_if(ptx, ptx_apply(ptx, PTX_LESS, loop.index, end));
    return loop;
}

struct ptx_loop ptx_begin_grid_loop(struct ptx *ptx, ptx_value count)
{
    ptx_value width = ptx->kernel->threads ? ptx_position(ptx, PTX_THREAD_COUNT) : ptx_u64(KERNEL_BLOCK_THREADS);
    ptx_value block = ptx_position(ptx, PTX_BLOCK);
    ptx_value first = ptx_multiply_add(ptx, block, width, ptx_position(ptx, PTX_THREAD));
    return ptx_begin_loop(ptx, first, count, ptx_apply(ptx, PTX_MULTIPLY, ptx_position(ptx, PTX_BLOCK_COUNT), width));
}

void ptx_end_loop(struct ptx *ptx, struct ptx_loop loop)
{
    ptx_update(ptx, loop.index, PTX_ADD, loop.step);
    ptx_jump(ptx, loop.top);
    ptx_place_label(ptx, loop.end);
}
