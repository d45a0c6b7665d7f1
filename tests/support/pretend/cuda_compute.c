/* The half of the pretend libcuda that computes: contexts, memory, copies, modules, events and launches.
 *
 * Work is done at once on the CPU; a kernel is found by its name. Time is a model and not measured, so no verdict
 * depends on this machine's load: copies go at 90% of what the card's present clock and link allow. Whatever its
 * `memory` says, a card has 32 MiB to hand out. One thread at a time may call. Beside the facts in state.h it obeys:
 *
 *   cardN/slowdown   everything takes this many times as long
 *   cardN/corrupt    what comes out with one bit wrong: vector_add, matmul, nbody_step, pattern_write,
 *                    or a copy: on_device, to_device, to_host
 *   fault.CALL       for cuLaunchKernel, cuMemAlloc_v2 and each other call here that does not give something back
 */
#include "ptx/ptx.h"
#include "state.h"

#include "dynlib/cuda.h"
#include "verify/kernels_cpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Our callers' prototypes, so that the compiler holds the definitions below to them. */
#define X(required, name, parameters) PRETEND_API int name parameters;
CUDA_COMPUTE_FUNCTIONS(X)
#undef X

enum {
    INVALID_VALUE = 1,
    INVALID_CONTEXT = 201,
    INVALID_PTX = 218,
    UNSUPPORTED_PTX_VERSION = 222,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
};

enum {
    CARD_BYTES = 32 << 20,
    /* So slow that a simulation which is sized by its time stays small. */
    INTERACTIONS_PER_SECOND = 100000000,
    /* Smaller copies carry arguments and counts, which `corrupt` leaves alone. */
    SMALLEST_CORRUPTED_COPY = 1 << 20,
};

struct cuda_context {
    int card, references, fault;
    size_t used;
    double clock;
};

struct cuda_stream {
    struct cuda_context *context;
};

struct cuda_event {
    bool recorded;
    double time;
};

struct cuda_function {
    const char *name;
    void (*run)(const void *arguments);
    size_t output_offset; /* of the pointer to its output, in its arguments */
    const struct ptx_kernel *kernel;
    size_t shared_limit;
};

struct cuda_module {
    char entry[64];
    struct ptx_module *code;
    struct cuda_function functions[64];
};

struct block {
    struct block *next;
    struct cuda_context *owner; /* NULL for pinned memory */
    char *bytes;
    size_t size;
};

static struct cuda_function functions[] = {
    {"vector_add", cpu_vector_add, offsetof(struct vector_add_arguments, sum)},
    {"matmul", cpu_matmul, offsetof(struct matmul_arguments, product)},
    {"nbody_step", cpu_nbody_step, offsetof(struct nbody_arguments, after)},
    {"pattern_write", cpu_pattern_write, offsetof(struct pattern_arguments, words)},
    {"pattern_check", cpu_pattern_check, offsetof(struct pattern_arguments, tally)},
};

static struct cuda_context contexts[PRETEND_MAX_CARDS];
static _Thread_local struct cuda_context *current;
static struct block *blocks;
static int handles_held;

/* For leak tests: the contexts, streams, events, modules and blocks that have not been given back. */
PRETEND_API int pretend_handles_held(void)
{
    return handles_held;
}

static int enter(const char *call)
{
    if (current && current->fault)
        return current->fault;
    return current && current->references ? pretend_enter(call) : INVALID_CONTEXT;
}

static int new_handle(const char *call, size_t size, void *handle)
{
    int result = enter(call);
    if (result)
        return result;
    void *made = calloc(1, size);
    if (!made)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memcpy(handle, (const void *)&made, sizeof(made));
    handles_held++;
    return 0;
}

static int free_handle(void *handle)
{
    if (!handle)
        return INVALID_HANDLE;
    free(handle);
    handles_held--;
    return 0;
}

int cuDevicePrimaryCtxRetain(cuda_context *context, int device)
{
    int card = pretend_card_of(device);
    if (card < 0)
        return pretend_init_result() ? pretend_init_result() : CUDA_ERROR_INVALID_DEVICE;
    int result = pretend_context_result(card);
    if (result)
        return result;
    *context = &contexts[card];
    contexts[card].card = card;
    contexts[card].references++;
    handles_held++;
    return 0;
}

int cuDevicePrimaryCtxRelease(int device)
{
    int card = pretend_card_of(device);
    if (card < 0 || contexts[card].references == 0)
        return INVALID_CONTEXT;
    if (--contexts[card].references == 0)
        contexts[card].fault = 0;
    handles_held--;
    return 0;
}

#ifndef PRETEND_OLD_DRIVER
int cuDevicePrimaryCtxRelease_v2(int device)
{
    return cuDevicePrimaryCtxRelease(device);
}
#endif

int cuCtxSetCurrent(cuda_context context)
{
    current = context;
    return pretend_init_result();
}

int cuStreamCreate(cuda_stream *stream, unsigned flags)
{
    int result =
        flags > CU_STREAM_NON_BLOCKING ? INVALID_VALUE : new_handle(__func__, sizeof(**stream), (void *)stream);
    if (result == 0)
        (*stream)->context = current;
    return result;
}

static int enter_stream(const char *call, cuda_stream stream)
{
    int result = enter(call);
    return result == 0 && stream && stream->context != current ? INVALID_HANDLE : result;
}

int cuStreamSynchronize(cuda_stream stream)
{
    return enter_stream(__func__, stream);
}

int cuStreamDestroy_v2(cuda_stream stream)
{
    return free_handle(stream);
}

int cuEventCreate(cuda_event *event, unsigned flags)
{
    return flags & ~CU_EVENT_DISABLE_TIMING ? INVALID_VALUE : new_handle(__func__, sizeof(**event), (void *)event);
}

int cuEventRecord(cuda_event event, cuda_stream stream)
{
    int result = enter_stream(__func__, stream);
    if (result == 0)
        *event = (struct cuda_event){true, current->clock};
    return result;
}

int cuEventElapsedTime(float *milliseconds, cuda_event start, cuda_event stop)
{
    *milliseconds = (float)(1e3 * (stop->time - start->time));
    return start->recorded && stop->recorded ? enter(__func__) : INVALID_HANDLE;
}

int cuEventQuery(cuda_event event)
{
    return event ? 0 : INVALID_HANDLE;
}

int cuEventSynchronize(cuda_event event)
{
    return cuEventQuery(event);
}

int cuStreamWaitEvent(cuda_stream stream, cuda_event event, unsigned flags)
{
    return flags || !event ? INVALID_VALUE : enter_stream(__func__, stream);
}

int cuEventDestroy_v2(cuda_event event)
{
    return free_handle(event);
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes)
{
    int result = enter(__func__);
    *total_bytes = CARD_BYTES;
    *free_bytes = result ? 0 : CARD_BYTES - current->used;
    return result;
}

static int allocate(const char *call, struct cuda_context *owner, void **address, size_t size)
{
    struct block *block = NULL;
    int result = size ? new_handle(call, sizeof(*block), (void *)&block) : INVALID_VALUE;
    if (result)
        return result;
    if (size > CARD_BYTES - (owner ? owner->used : 0) || posix_memalign(address, 256, size) != 0) {
        free_handle(block);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *block = (struct block){blocks, owner, *address, size};
    blocks = block;
    memset(*address, PTX_GARBAGE, size);
    if (owner)
        owner->used += size;
    return 0;
}

static int release(const struct cuda_context *owner, void *address)
{
    for (struct block **link = &blocks; *link; link = &(*link)->next) {
        struct block *block = *link;
        if (block->bytes != address || block->owner != owner)
            continue;
        if (block->owner)
            block->owner->used -= block->size;
        *link = block->next;
        free(address);
        return free_handle(block);
    }
    return INVALID_VALUE;
}

int cuMemAlloc_v2(void **address, size_t size)
{
    return allocate(__func__, current, address, size);
}

int cuMemFree_v2(void *address)
{
    return release(current, address);
}

int cuMemAllocHost_v2(void **address, size_t size)
{
    return allocate(__func__, NULL, address, size);
}

int cuMemFreeHost(void *address)
{
    return release(NULL, address);
}

static bool on_card(const void *address, size_t size)
{
    for (const struct block *block = blocks; block; block = block->next) {
        uintptr_t offset = (uintptr_t)address - (uintptr_t)block->bytes;
        if (block->owner == current && offset < block->size && size <= block->size - offset)
            return true;
    }
    return false;
}

/* A fact that NVML is made to withhold reads as 0, and the card must still have a speed. */
static double fact_or(const char *key, double otherwise)
{
    int64_t value = pretend_number(current->card, key);
    return value > 0 ? (double)value : otherwise;
}

static void spend(double seconds)
{
    current->clock += seconds * fact_or("slowdown", 1);
}

static double copy_bytes_per_second(bool over_link)
{
    if (!over_link)
        return 0.9 * 1e6 * fact_or("memory_clock", 2619) * fact_or("bus_width", 5120) / 8;
    double generation = fact_or("link_generation", 5);
    double lane = generation < 3 ? 250e6 * generation : 985e6 * exp2(generation - 3);
    return 0.9 * lane * fact_or("link_width", 16);
}

/* The bit is in the exponent of a float and of a double alike, so no tolerance hides it. */
static void corrupt_if_asked(const char *what, void *output)
{
    if (pretend_is(current->card, "corrupt", what))
        ((unsigned char *)output)[7] ^= 0x20;
}

int cuMemcpyAsync(void *to, const void *from, size_t size, cuda_stream stream)
{
    int result = enter_stream(__func__, stream);
    if (result)
        return result;
    bool to_card = on_card(to, 1), from_card = on_card(from, 1);
    if ((to_card && !on_card(to, size)) || (from_card && !on_card(from, size)))
        return INVALID_VALUE;
    memcpy(to, from, size);
    spend((double)size / copy_bytes_per_second(!to_card || !from_card));
    if (size >= SMALLEST_CORRUPTED_COPY)
        corrupt_if_asked(!to_card ? "to_host" : from_card ? "on_device" : "to_device", to);
    return 0;
}

int cuMemcpyPeerAsync(void *to, cuda_context to_context, const void *from, cuda_context from_context, size_t size,
                      cuda_stream stream)
{
    return to_context && from_context ? cuMemcpyAsync(to, from, size, stream) : INVALID_CONTEXT;
}

int cuPointerGetAttribute(void *value, int attribute, const void *address)
{
    if (!on_card(address, 1))
        return INVALID_VALUE;
    *(int *)value = attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ? CU_MEMORYTYPE_DEVICE : current->card;
    return 0;
}

int cuMemsetD8Async(void *address, unsigned char byte, size_t size, cuda_stream stream)
{
    int result = enter_stream(__func__, stream);
    if (result || !on_card(address, size))
        return result ? result : INVALID_VALUE;
    memset(address, byte, size);
    return 0;
}

static struct cuda_function *built_in(const char *name)
{
    for (size_t i = 0; i < sizeof(functions) / sizeof(functions[0]); i++)
        if (strcmp(name, functions[i].name) == 0)
            return &functions[i];
    return NULL;
}

int cuModuleLoadDataEx(cuda_module *module, const void *image, unsigned count, int *options, void **values)
{
    char message[PTX_MESSAGE_SIZE] = "", entry[64] = "";
    struct ptx_module *code = NULL;
    const char *name = strstr(image, ".entry ");
    int result = current ? pretend_jit_result() : INVALID_CONTEXT;
    if (name)
        snprintf(entry, sizeof(entry), "%.*s", (int)strcspn(name + 7, "("), name + 7);
#ifdef PRETEND_OLD_DRIVER
    int version = 43;
#else
    int version = 90;
#endif
    if (result == 0 && !built_in(entry))
        result = ptx_load(image, (int)pretend_number(current->card, "sm"), version, &code, message);
    for (unsigned i = 0; i < count; i++)
        for (unsigned j = 0; j < count; j++)
            if (options[i] == CU_JIT_ERROR_LOG_BUFFER && options[j] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES)
                snprintf(values[i], (size_t)values[j], "%s", message);
    if (result == 0)
        result = new_handle(__func__, sizeof(**module), (void *)module);
    if (result) {
        if (code)
            ptx_unload(code);
        return result;
    }
    memcpy((*module)->entry, entry, sizeof(entry));
    (*module)->code = code;
    return 0;
}

int cuModuleGetFunction(cuda_function *function, cuda_module module, const char *name)
{
    if (!module->code) {
        *function = built_in(module->entry);
        return strcmp(name, module->entry) == 0 ? enter(__func__) : NOT_FOUND;
    }
    *function = module->functions;
    for (const struct ptx_kernel *kernel = module->code->kernels; kernel; kernel = kernel->next, ++*function) {
        (*function)->kernel = kernel;
        if (strcmp(name, kernel->name) == 0)
            return enter(__func__);
    }
    return NOT_FOUND;
}

int cuFuncSetAttribute(cuda_function function, int attribute, int value)
{
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
        function->shared_limit = (size_t)value;
    return value > 227 << 10 ? INVALID_VALUE : enter(__func__);
}

int cuModuleUnload(cuda_module module)
{
    if (module && module->code)
        ptx_unload(module->code);
    return free_handle(module);
}

static bool reach(void *owner, uint64_t address, struct ptx_span *span)
{
    for (const struct block *block = blocks; block; block = block->next) {
        if ((block->owner == owner || !block->owner) && address - (uintptr_t)block->bytes < block->size) {
            *span = (struct ptx_span){(uintptr_t)block->bytes, block->size};
            return true;
        }
    }
    return false;
}

static int interpret(cuda_function function, struct ptx_launch launch, void **parameters)
{
    char bytes[PTX_PARAMETER_BYTES];
    const struct ptx_kernel *kernel = launch.kernel;
    unsigned threads = launch.block[0] * launch.block[1] * launch.block[2];
    size_t shared_limit =
        function->shared_limit ? function->shared_limit : CUDA_USUAL_SHARED_BYTES - kernel->shared_bytes;
    if (!launch.grid[0] || launch.grid[1] - 1 >= 65535 || launch.grid[2] - 1 >= 65535 || threads - 1 >= 1024 ||
        launch.shared_bytes > shared_limit || (kernel->most_threads && threads > kernel->most_threads))
        return INVALID_VALUE;
    for (size_t i = 0; i < kernel->parameter_count; i++)
        memcpy(bytes + kernel->parameters[i].offset, parameters[i], kernel->parameters[i].size);
    launch.parameters = bytes;
    uint64_t steps = 0;
    current->fault = ptx_run(&launch, &steps);
    spend(2e-6 + 1e-11 * (double)steps);
    return 0;
}

int cuLaunchKernel(cuda_function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, cuda_stream stream, void **parameters,
                   void **extra)
{
    int result = enter_stream(__func__, stream);
    if (result)
        return result;
    if (function->kernel)
        return interpret(function,
                         (struct ptx_launch){function->kernel,
                                             {grid_x, grid_y, grid_z},
                                             {block_x, block_y, block_z},
                                             shared_bytes,
                                             .reach = reach,
                                             current},
                         parameters);
    unsigned threads = block_x * block_y * block_z;
    void *output;
    memcpy((void *)&output, (const char *)parameters[0] + function->output_offset, sizeof(output));
    if (!grid_x || !grid_y || !grid_z || !threads || threads > 1024 || shared_bytes || extra || !on_card(output, 8))
        return INVALID_VALUE;
    function->run(parameters[0]);
    corrupt_if_asked(function->name, output);
    if (function->run == cpu_nbody_step) {
        double bodies = (double)((const struct nbody_arguments *)parameters[0])->count;
        spend(bodies * bodies / INTERACTIONS_PER_SECOND);
    }
    return 0;
}
