/* The pretend libcuda's modules and launches. PTX is interpreted, but verify's kernels, which are given far more to do,
 * are known by their headings and run in their CPU forms. */
#include "compute.h"

#include "verify/kernels_cpu.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The model of an interpreted kernel's time: the launch, and each instruction of a warp. */
#define LAUNCH_SECONDS 2e-6
#define STEP_SECONDS 1e-11

enum {
    /* So slow that a simulation which is sized by its time stays small. */
    INTERACTIONS_PER_SECOND = 100000000,
    MOST_THREADS = 1024,
    RESIDENT_THREADS = 1536, /* on a multiprocessor, as if every kernel had 40 registers */
    CARVEOUT_ATTRIBUTE = 9,
};

static const struct known_kernel {
    const char *name;
    void (*run)(const void *arguments);
    size_t arguments_size, output_offset; /* that of the pointer to its output */
} known_kernels[] = {
#define KNOWN(name, arguments, output)                                                  \
    {                                                                                   \
#name, cpu_##name, sizeof(struct arguments), offsetof(struct arguments, output) \
    }
    KNOWN(vector_add, vector_add_arguments, sum),   KNOWN(matmul, matmul_arguments, product),
    KNOWN(nbody_step, nbody_arguments, after),      KNOWN(pattern_write, pattern_arguments, words),
    KNOWN(pattern_check, pattern_arguments, tally),
};

struct cuda_function {
    struct cuda_function *next;
    struct cuda_context *context;
    const struct ptx_kernel *kernel;
    const struct known_kernel *known;
    size_t shared_limit;
};

struct cuda_module {
    struct cuda_context *context;
    struct ptx_module *code;
    struct cuda_function *functions;
};

struct launch {
    struct work work;
    struct ptx_launch ptx;
    const struct known_kernel *known;
    bool corrupted;
    double slowdown;
    _Alignas(16) char parameters[];
};

static int newest_ptx(void)
{
    int version = 0;
    cuDriverGetVersion(&version);
    int major = version / 1000, minor = version % 1000 / 10;
    if (major < 11)
        return major == 10 ? 63 + minor : 43;
    return 10 * (major - 4) + minor - (major == 12 && minor >= 6);
}

static void keep_text(const char *text)
{
    const char *folder = getenv("PRETEND_PTX"), *entry = strstr(text, ".entry ");
    if (!folder || !entry)
        return;
    uint64_t hash = 0;
    for (const char *at = text; *at; at++)
        hash = (hash ^ hash >> 32 ^ (unsigned char)*at) * PATTERN_MULTIPLIER;
    char path[PATH_MAX];
    entry += strlen(".entry ");
    snprintf(path, sizeof path, "%s/%.*s-%016" PRIx64 ".ptx", folder, (int)strcspn(entry, "(/ \n"), entry, hash);
    FILE *file = fopen(path, "wxe");
    if (file) {
        fputs(text, file);
        fclose(file);
    }
}

static void write_log(const char *message, unsigned count, const int *options, void **values)
{
    char *log = NULL;
    size_t size = 0;
    for (unsigned i = 0; i < count; i++) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER)
            log = values[i];
        else if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
            size = (size_t)values[i];
    }
    if (log)
        snprintf(log, size, "%s", message);
}

int cuModuleLoadDataEx(cuda_module *module, const void *image, unsigned count, int *options, void **values)
{
    ENTER(IN_CONTEXT);
    if (strncmp(image, "\177ELF", 4) == 0 || strncmp(image, "\x50\xed\x55\xba", 4) == 0)
        return NO_BINARY_FOR_GPU; /* a cubin or a fatbin */
    int result = pretend_jit_result();
    if (result)
        return result;
    char message[PTX_MESSAGE_SIZE];
    struct ptx_module *code = NULL;
    keep_text(image);
    result = ptx_load(image, (int)pretend_number(current->card, "sm"), newest_ptx(), &code, message);
    write_log(message, count, options, values);
    if (result)
        return result;
    struct cuda_module *made = new_handle(HANDLE_MODULE, sizeof *made);
    if (!made) {
        ptx_unload(code);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *made = (struct cuda_module){current, code};
    *module = made;
    return 0;
}

/* A caller's own kernel may have one of these names, but hardly the whole heading. */
static const struct known_kernel *recognise(const struct ptx_kernel *kernel)
{
    for (size_t i = 0; i < sizeof known_kernels / sizeof *known_kernels; i++) {
        char heading[96];
        snprintf(heading, sizeof heading, ".entry %s(.param .align 8 .b8 arguments[%zu])", kernel->name,
                 known_kernels[i].arguments_size);
        if (strcmp(kernel->name, known_kernels[i].name) == 0 && strstr(kernel->module->text, heading))
            return &known_kernels[i];
    }
    return NULL;
}

int cuModuleGetFunction(cuda_function *function, cuda_module module, const char *name)
{
    ENTER(IN_CONTEXT);
    if (!is_handle(HANDLE_MODULE, module))
        return INVALID_HANDLE;
    const struct ptx_kernel *kernel = module->code->kernels;
    while (kernel && strcmp(kernel->name, name) != 0)
        kernel = kernel->next;
    if (!kernel)
        return CUDA_ERROR_NOT_FOUND;
    struct cuda_function *found = module->functions;
    while (found && found->kernel != kernel)
        found = found->next;
    if (!found) {
        if (!(found = new_handle(HANDLE_FUNCTION, sizeof *found)))
            return CUDA_ERROR_OUT_OF_MEMORY;
        *found = (struct cuda_function){module->functions, module->context, kernel, recognise(kernel),
                                        CUDA_USUAL_SHARED_BYTES - kernel->shared_bytes};
        module->functions = found;
    }
    *function = found;
    return 0;
}

int cuModuleUnload(cuda_module module)
{
    ENTER(GIVES_BACK);
    if (!is_handle(HANDLE_MODULE, module))
        return complain(INVALID_HANDLE, "no such module to unload", module);
    drain_context(module->context);
    while (module->functions) {
        struct cuda_function *function = module->functions;
        module->functions = function->next;
        free_handle(HANDLE_FUNCTION, function);
    }
    ptx_unload(module->code);
    free_handle(HANDLE_MODULE, module);
    return 0;
}

int cuFuncGetAttribute(int *value, int attribute, cuda_function function)
{
    ENTER(IN_CONTEXT);
    if (!is_handle(HANDLE_FUNCTION, function))
        return INVALID_HANDLE;
    const struct ptx_kernel *kernel = function->kernel;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)
        *value = kernel->most_threads ? (int)kernel->most_threads : MOST_THREADS;
    else if (attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)
        *value = (int)kernel->shared_bytes;
    else
        return INVALID_VALUE;
    return 0;
}

int cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, cuda_function function, int threads, size_t shared_bytes)
{
    ENTER(IN_CONTEXT);
    if (!is_handle(HANDLE_FUNCTION, function))
        return INVALID_HANDLE;
    if (threads < 1 || threads > MOST_THREADS || shared_bytes)
        return INVALID_VALUE;
    *blocks = RESIDENT_THREADS / threads;
    return 0;
}

#ifndef PRETEND_OLD_DRIVER

int cuFuncSetAttribute(cuda_function function, int attribute, int value)
{
    ENTER(IN_CONTEXT);
    if (!is_handle(HANDLE_FUNCTION, function))
        return INVALID_HANDLE;
    if (attribute == CARVEOUT_ATTRIBUTE)
        return value >= -1 && value <= 100 ? 0 : INVALID_VALUE;
    int room = pretend_shared_limit(function->context->card) - (int)function->kernel->shared_bytes;
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0 || value > room)
        return INVALID_VALUE;
    function->shared_limit = (size_t)value;
    return 0;
}

int cuFuncGetParamInfo(cuda_function function, size_t index, size_t *offset, size_t *size)
{
    ENTER(IN_CONTEXT);
    if (!is_handle(HANDLE_FUNCTION, function))
        return INVALID_HANDLE;
    if (index >= function->kernel->parameter_count)
        return INVALID_VALUE;
    *offset = function->kernel->parameters[index].offset;
    if (size)
        *size = function->kernel->parameters[index].size;
    return 0;
}

#endif

static void *output_of(const struct known_kernel *known, const void *arguments)
{
    void *output;
    memcpy((void *)&output, (const char *)arguments + known->output_offset, sizeof output);
    return output;
}

static int run_launch(struct work *work, struct cuda_context *context)
{
    struct launch *launch = (struct launch *)work;
    if (!launch->known) {
        uint64_t steps = 0;
        int result = ptx_run(&launch->ptx, &steps);
        context->clock += launch->slowdown * (LAUNCH_SECONDS + STEP_SECONDS * (double)steps);
        return result ? complain(result, NULL, NULL) : 0;
    }
    void *output = output_of(launch->known, launch->parameters);
    if (memory_at(output, 8) != ON_CARD)
        return complain(PTX_ILLEGAL_ADDRESS, "a kernel's output is not on the card", output);
    launch->known->run(launch->parameters);
    if (launch->corrupted)
        corrupt(output);
    return 0;
}

static int check_shape(const struct cuda_kernel_node *node)
{
    static const unsigned most_blocks[] = {INT32_MAX, 65535, 65535}, most_threads[] = {MOST_THREADS, MOST_THREADS, 64};
    if (!is_handle(HANDLE_FUNCTION, node->function) || node->function->context != current)
        return INVALID_HANDLE;
    const struct ptx_kernel *kernel = node->function->kernel;
    for (int axis = 0; axis < 3; axis++)
        if (node->blocks[axis] - 1 >= most_blocks[axis] || node->threads[axis] - 1 >= most_threads[axis])
            return INVALID_VALUE;
    unsigned threads = node->threads[0] * node->threads[1] * node->threads[2];
    bool fits = threads <= MOST_THREADS && (!kernel->most_threads || threads <= kernel->most_threads) &&
                (!kernel->required_threads || threads == kernel->required_threads) &&
                node->shared_bytes <= node->function->shared_limit;
    return fits && !node->extra && (node->parameters || !kernel->parameter_count) ? 0 : INVALID_VALUE;
}

int check_launch(const struct cuda_kernel_node *node, size_t *parameter_size)
{
    int result = check_shape(node);
    if (result || node->function->kernel->parameter_count != 1)
        return result ? result : NOT_SUPPORTED;
    *parameter_size = node->function->kernel->parameters[0].size;
    return 0;
}

int queue_launch(const struct cuda_kernel_node *node, cuda_stream stream)
{
    struct queue *queue = queue_of(stream);
    int result = queue ? check_shape(node) : INVALID_HANDLE;
    if (result)
        return result;
    const struct ptx_kernel *kernel = node->function->kernel;
    const struct known_kernel *known = node->function->known;
    struct ptx_launch ptx = {kernel, .shared_bytes = node->shared_bytes, .reach = reach, current};
    memcpy(ptx.grid, node->blocks, sizeof ptx.grid);
    memcpy(ptx.block, node->threads, sizeof ptx.block);
    struct launch *launch = calloc(1, sizeof *launch + kernel->parameter_bytes);
    if (!launch)
        return CUDA_ERROR_OUT_OF_MEMORY;
    ptx.parameters = launch->parameters;
    *launch = (struct launch){{.run = run_launch},
                              ptx,
                              known,
                              known && pretend_is(current->card, "corrupt", known->name),
                              fact_or("slowdown", 1)};
    for (size_t i = 0; i < kernel->parameter_count; i++)
        memcpy(launch->parameters + kernel->parameters[i].offset, node->parameters[i], kernel->parameters[i].size);
    if (known && known->run == cpu_nbody_step) {
        double bodies = (double)((const struct nbody_arguments *)launch->parameters)->count;
        launch->work.seconds = bodies * bodies / INTERACTIONS_PER_SECOND;
    }
    return submit(queue, &launch->work);
}

int cuLaunchKernel(cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, cuda_stream stream, void **parameters,
                   void **extra)
{
    ENTER(IN_CONTEXT);
    return queue_launch(
        &(struct cuda_kernel_node){
            function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, parameters, extra},
        stream);
}
