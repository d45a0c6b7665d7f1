/* Shortens a kernel's name to what tells its user which work it is. */
#include "stats/names.h"

#include "base/quote.h"
#include "stats/demangle.h"

#include <ctype.h>

/* Templates that only carry an operation, which is among their arguments. */
static const struct carrier {
    const char *patterns, *shown; /* NULL: the operation stands alone */
} carriers[] = {
    {"distribution_elementwise_grid_stride_kernel", "random"},
    {"index_elementwise_kernel", "indexing"},
    {"_scatter_gather_elementwise_kernel", NULL},
    {"*elementwise_kernel elementwise_kernel_with_index unrolled_elementwise_kernel_for_multi_outputs "
     "kernelPointwiseApply[0-9]",
     "elementwise"},
    {"reduce_kernel", "reduce"},
    {"multi_tensor_apply_kernel", "foreach"},
    {"Kernel Kernel2 device_kernel _kernel_agent", NULL},
    {"cuda_parallel_launch_*", "Kokkos"},
};

#define PLAIN_SCOPES                                                                                            \
    "at native cuda detail internal impl core kernel ops cnn engines_precompiled at_cuda_detail cuda_cub Impl " \
    "pytorch_flash _GLOBAL__N* _INTERNAL_* _V_* CUB_[0-9]* THRUST_[0-9]*"

/* Words among a template's arguments that name no operation. */
#define MACHINERY                                                                                                \
    "void bool char short int long signed unsigned float double const true false lambda operator complex array " \
    "tuple [0-9]* Half BFloat16 Float[48]_* __half __nv_* gpu_kernel_impl* gpu_index_kernel *UnaryFunctor "      \
    "BinaryFunctor ReduceOp func_wrapper_t *TensorList*Metadata BinaryOp*Functor PointwiseOp*Functor "           \
    "UnaryOpFunctor TernaryOp*Functor OpaqueType enable_* Parallel* policy_* op_wrapper_t"

static const char *const operation_starts[] = {
    "CUDAFunctorOnSelf_", "CUDAFunctorOnOther_", "CUDAFunctor_", "launch_", "_cuda_", "_"};
static const char *const operation_ends[] = {"_impl", "_cuda",          "_kernel",       "_out",
                                             "_cuda", "_internal",      "_functor",      "Functor",
                                             "Ops",   "CUDAKernelImpl", "_and_transform"};

/* Only floating-point types: an integer among the arguments is as often an index as the data. */
static const char *const types[][2] = {
    {"complex", "complex"},
    {"float", "f32"},
    {"double", "f64"},
    {"Half __half half_t", "f16"},
    {"BFloat16 __nv_bfloat16 bfloat16_t", "bf16"},
    {"Float8_* __nv_fp8_* float_e[45]m[23]_t", "f8"},
};

/* The parts of cuBLAS's and cuDNN's long names, in the order in which they are given up. */
static const char *const dispensable[] = {
    "execute kernel [0-9]x cublas cudnn generated fort native kernel[0-9] wgmma knob",
    "segment k on off warpsize* warpgroupsize* stage[0-9]* g[0-9]* tensor[0-9]* align* algo[0-9]* cga*",
    "xmma indexed wo smem n optimized analytic unity stride h v bz coop[AB]",
    "nhwckrsc nchwkcrs",
    "implicit",
    "nhwc nchw",
    "f32 tensorop",
};

struct gist {
    const char *operation, *type; /* either may be NULL */
};

/* The first operation and the first type, leaving out the parameters of the functions that lambdas lie in. */
static struct gist gist_of(struct arena *arena, const char *arguments)
{
    struct gist gist = {0};
    int depth = 0;
    for (const char *at = arguments; *at && !(gist.operation && gist.type);) {
        size_t length = 0;
        while (isalnum((unsigned char)at[length]) || at[length] == '_')
            length++;
        if (!length) {
            depth += (*at == '(') - (*at == ')' && depth);
            at++;
            continue;
        }
        const char *word = text_slice(arena, at, length);
        at += length + (text_is(word, "lambda") && at[length] == '(');
        if (depth || (text_starts(at, "::") && !text_starts(at, "::{")))
            continue;
        bool is_type = false;
        for (size_t i = 0; i < COUNT(types) && !is_type; i++)
            if ((is_type = text_matches(word, types[i][0])) && !gist.type)
                gist.type = types[i][1];
        if (!gist.operation && !is_type && !text_matches(word, MACHINERY))
            gist.operation = word;
    }
    return gist;
}

static const char *bare_operation(struct arena *arena, const char *word)
{
    for (size_t i = 0; i < COUNT(operation_starts); i++)
        if (text_starts(word, operation_starts[i]) && word[strlen(operation_starts[i])])
            word += strlen(operation_starts[i]);
    for (size_t i = 0; i < COUNT(operation_ends); i++)
        if (text_ends(word, operation_ends[i]) && !text_is(word, operation_ends[i]))
            word = text_slice(arena, word, strlen(word) - strlen(operation_ends[i]));
    return word;
}

static const char *with_gist(struct arena *arena, const char *name, struct gist gist)
{
    if (gist.operation && gist.type)
        return text_format(arena, "%s<%s, %s>", name, gist.operation, gist.type);
    return gist.operation || gist.type ? text_format(arena, "%s<%s>", name, text_or(gist.operation, gist.type)) : name;
}

static const char *essence_of(struct arena *arena, const struct signature *signature)
{
    strings path = {0};
    EACH (scope, signature->scopes)
        if (!text_matches(*scope, PLAIN_SCOPES) && !path.count)
            PUSH(arena, path, *scope);
    PUSH(arena, path, signature->name);
    const char *name = strings_join(arena, path, "::");
    if (!signature->arguments)
        return name;

    struct gist gist = gist_of(arena, signature->arguments);
    gist.operation = gist.operation ? bare_operation(arena, gist.operation) : NULL;
    for (size_t i = 0; i < COUNT(carriers) && gist.operation && signature->scopes.count; i++)
        if (text_matches(signature->name, carriers[i].patterns))
            return carriers[i].shown ? with_gist(arena, carriers[i].shown, gist)
                                     : with_gist(arena, gist.operation, (struct gist){.type = gist.type});
    const char *whole = text_format(arena, "%s<%s>", name, signature->arguments);
    if (strlen(whole) <= SHORT_NAME_WIDTH && !text_has(signature->arguments, "::"))
        return whole;
    gist.operation = text_has(signature->arguments, "{lambda") ? gist.operation : NULL;
    return with_gist(arena, name, gist);
}

static const char *without_parts(struct arena *arena, const char *name, const char *patterns)
{
    strings kept = {0}, parts = text_words(arena, name, "_");
    EACH (part, parts)
        if (!text_matches(*part, patterns))
            PUSH(arena, kept, *part);
    return strings_join(arena, kept, "_");
}

static const char *fitted(struct arena *arena, const char *name)
{
    name = text_replace(arena, quote_terminal(arena, text_or(name, "(no name)"), true), "\n", "\\x0a");
    if (strlen(name) > SHORT_NAME_WIDTH && text_matches(name, "sm[0-9]* cutlass* cudnn_generated* gemm?nvjet*")) {
        name = text_replace(arena, name, "tilesize", "");
        for (size_t i = 0; i < COUNT(dispensable) && strlen(name) > SHORT_NAME_WIDTH; i++)
            name = without_parts(arena, name, dispensable[i]);
    }
    if (strlen(name) > SHORT_NAME_WIDTH)
        name = text_or(text_after(name, "::"), name);
    size_t length = strlen(name), tail = SHORT_NAME_WIDTH / 4;
    /* The end has the type, or the number that Triton and XLA give a kernel. */
    return length <= SHORT_NAME_WIDTH
               ? name
               : text_format(arena, "%.*s..%s", (int)(SHORT_NAME_WIDTH - tail - 2), name, name + length - tail);
}

struct kernel_name kernel_name_of(struct arena *arena, const char *symbol)
{
    struct arena scratch = {0};
    struct signature signature = signature_of(&scratch, symbol);
    const char *essence = essence_of(&scratch, &signature);
    enum family family = family_of(&scratch, essence);
    bool multiplies = family == FAMILY_PRODUCT || family == FAMILY_CONVOLUTION;
    /* Nothing in the names of cuBLAS's newest products says what they are. */
    const char *shown = text_starts(essence, "nvjet") ? text_format(&scratch, "gemm %s", essence) : essence;
    struct kernel_name name = {text_copy(arena, signature.full), text_copy(arena, fitted(&scratch, shown)), family,
                               multiplies ? arithmetic_of(&scratch, essence) : ARITHMETIC_OTHER};
    arena_free(&scratch);
    return name;
}
