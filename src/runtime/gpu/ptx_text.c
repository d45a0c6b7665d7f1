/* How PTX is spelled: types, registers, constants, and the module around a kernel's instructions. */
#include "runtime/gpu/ptx_text.h"

#include "runtime/status.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Integers are declared as plain bits, which the instructions on 16-bit floats take too. */
static const struct {
    const char *name, *declared, *register_prefix, *constant_prefix;
    size_t size;
} types[PTX_TYPE_COUNT] = {
    [PTX_PREDICATE] = {"pred", "pred", "%p", "", 0}, [PTX_U16] = {"u16", "b16", "%h", "0x", 2},
    [PTX_U32] = {"u32", "b32", "%u", "0x", 4},       [PTX_S32] = {"s32", "b32", "%i", "0x", 4},
    [PTX_U64] = {"u64", "b64", "%w", "0x", 8},       [PTX_S64] = {"s64", "b64", "%l", "0x", 8},
    [PTX_F32] = {"f32", "f32", "%f", "0f", 4},       [PTX_F64] = {"f64", "f64", "%d", "0d", 8},
};

/* Each with the PTX that it is written in, and the first CUDA to read that. The newest comes first. */
static const struct target {
    int sm, version, driver_version;
} targets[] = {{90, 78, 11080}, {80, 70, 11000}, {75, 65, 10020}, {70, 60, 9000}, {0, 43, 0}};

static const struct target *best_target(int sm, int driver_version)
{
    const struct target *target = targets;
    while (target->sm && (target->sm > sm || target->driver_version > driver_version))
        target++;
    return target;
}

int ptx_best_target(int sm, int driver_version)
{
    return best_target(sm, driver_version)->sm;
}

const void *ptx_variant(const struct ptx *ptx)
{
    return ptx->kernel->variant;
}

int ptx_target(const struct ptx *ptx)
{
    return ptx->kernel->target;
}

void *ptx_workspace(struct ptx *ptx, size_t size)
{
    free(ptx->workspace);
    ptx->workspace = calloc(1, size);
    ptx->out_of_memory |= !ptx->workspace;
    return ptx->workspace;
}

void ptx_need_version(struct ptx *ptx, int version)
{
    if (version > ptx->version)
        ptx->version = version;
}

void ptx_need_exact_target(struct ptx *ptx)
{
    ptx->exact_target = true;
    ptx_need_version(ptx, 80);
}

void ptx_fit_blocks(struct ptx *ptx, int blocks)
{
    ptx->blocks = blocks;
}

const char *ptx_type_name(enum ptx_type type)
{
    return types[type].name;
}

size_t ptx_type_size(enum ptx_type type)
{
    return types[type].size;
}

ptx_value ptx_u16(uint16_t value)
{
    return (ptx_value){PTX_U16, true, value};
}

ptx_value ptx_s32(int32_t value)
{
    return (ptx_value){PTX_S32, true, (uint32_t)value};
}

ptx_value ptx_s64(int64_t value)
{
    return (ptx_value){PTX_S64, true, (uint64_t)value};
}

ptx_value ptx_u32(uint32_t value)
{
    return (ptx_value){PTX_U32, true, value};
}

ptx_value ptx_u64(uint64_t value)
{
    return (ptx_value){PTX_U64, true, value};
}

ptx_value ptx_f32(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return (ptx_value){PTX_F32, true, bits};
}

ptx_value ptx_f64(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof(bits));
    return (ptx_value){PTX_F64, true, bits};
}

ptx_value ptx_number(enum ptx_type type, double value)
{
    if (ptx_is_float(type))
        return type == PTX_F32 ? ptx_f32((float)value) : ptx_f64(value);
    uint64_t bits = value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value;
    return (ptx_value){type, true,
                       type == PTX_PREDICATE ? bits != 0 : bits & UINT64_MAX >> (64 - 8 * types[type].size)};
}

/* Floats are written as their bits: decimals would round, and follow the locale. */
struct ptx_spelling ptx_spell(ptx_value value)
{
    struct ptx_spelling spelling;
    int digits = ptx_is_float(value.type) ? 2 * (int)types[value.type].size : 1;
    if (value.constant)
        snprintf(spelling.text, sizeof(spelling.text), "%s%0*" PRIX64, types[value.type].constant_prefix, digits,
                 value.bits);
    else
        snprintf(spelling.text, sizeof(spelling.text), "%s%" PRIu64, types[value.type].register_prefix, value.bits);
    return spelling;
}

ptx_value ptx_new_register(struct ptx *ptx, enum ptx_type type)
{
    return (ptx_value){type, false, ptx->registers[type]++};
}

void ptx_instruction(struct ptx *ptx, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("    ", ptx->body);
    vfprintf(ptx->body, format, arguments);
    fputs(";\n", ptx->body);
    va_end(arguments);
}

ptx_value ptx_compute(struct ptx *ptx, enum ptx_type type, const char *opcode, const ptx_value *inputs, size_t count)
{
    ptx_value result = ptx_new_register(ptx, type);
    fprintf(ptx->body, "    %s %s", opcode, SPELL(result));
    for (size_t i = 0; i < count; i++)
        fprintf(ptx->body, ", %s", SPELL(inputs[i]));
    fputs(";\n", ptx->body);
    return result;
}

bool ptx_require(struct ptx *ptx, bool condition, const char *mistake)
{
    if (!condition && !ptx->mistake)
        ptx->mistake = mistake;
    return condition;
}

/* Whether all that was written to a memory stream is in its text. */
static bool close_complete(FILE *stream)
{
    bool complete = !ferror(stream);
    return fclose(stream) == 0 && complete;
}

static bool write_body(struct ptx *ptx, char **body)
{
    size_t size;
    ptx->body = open_memstream(body, &size);
    if (!ptx->body)
        return false;
    ptx->kernel->write_ptx(ptx);
    free(ptx->workspace);
    ptx_instruction(ptx, "ret");
    ptx_require(ptx, ptx->labels == ptx->labels_placed, "every label must be placed once, and every loop ended");
    return close_complete(ptx->body) && *body && !ptx->out_of_memory;
}

static void write_heading(const struct ptx *ptx, FILE *module)
{
    const struct kernel *kernel = ptx->kernel;
    fprintf(module, ".version %d.%d\n.target sm_%d%s\n.address_size 64\n\n", ptx->version / 10, ptx->version % 10,
            kernel->target ? kernel->target : 30, ptx->exact_target ? "a" : "");
    if (ptx->dynamic_shared)
        fputs(".extern .shared .align 128 .b8 launch_memory[];\n\n", module);
    fprintf(module, ".visible .entry %s(.param .align 8 .b8 arguments[%zu])\n", kernel->name, kernel->arguments_size);
    if (kernel->threads)
        fprintf(module, ".maxntid %d, 1, 1\n", kernel->threads);
    else
        fprintf(module, ".reqntid %d, 1, 1\n", KERNEL_BLOCK_THREADS);
    if (ptx->blocks)
        fprintf(module, ".minnctapersm %d\n", ptx->blocks);
}

static bool write_module(const struct ptx *ptx, const char *body, char **text)
{
    size_t size;
    FILE *module = open_memstream(text, &size);
    if (!module)
        return false;
    write_heading(ptx, module);
    fputs("{\n", module);
    for (size_t type = 0; type < PTX_TYPE_COUNT; type++)
        if (ptx->registers[type])
            fprintf(module, "    .reg .%s %s<%u>;\n", types[type].declared, types[type].register_prefix,
                    ptx->registers[type]);
    if (ptx->shared_size)
        fprintf(module, "    .shared .align 16 .b8 block_memory[%zu];\n", ptx->shared_size);
    fprintf(module, "\n%s}\n", body);
    return close_complete(module) && *text;
}

berth_status ptx_write_kernel(const struct kernel *kernel, char **text)
{
    struct ptx ptx = {.kernel = kernel, .version = best_target(kernel->target, INT_MAX)->version};
    char *body = NULL;
    *text = NULL;
    bool written = write_body(&ptx, &body) && write_module(&ptx, body, text);
    free(body);
    if (written && !ptx.mistake)
        return BERTH_OK;
    free(*text);
    *text = NULL;
    if (ptx.mistake)
        return RUNTIME_FAIL(BERTH_ERROR_COMPILE, "cannot write the kernel %s: %s", kernel->name, ptx.mistake);
    return RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "no host memory to write the kernel %s", kernel->name);
}
