/* The caller's own kernels: PTX, a cubin or a fatbin as they are, and CUDA source through NVRTC. */
#include "base/platform.h"
#include "runtime/gpu/gpu.h"
#include "runtime/gpu/interop.h"
#include "runtime/gpu/source.h"

#include <ctype.h>
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#define FATBIN_MAGIC "\x50\xED\x55\xBA"

enum {
    MOST_THREADS_DEEP = 64,     /* in the third direction */
    MOST_BLOCKS_ACROSS = 65535, /* in the second and third directions */
};

struct user_kernel {
    cuda_module module;
    cuda_function function;
    unsigned shared_allowed;
    int most_threads, static_shared_bytes;
    int parameter_count; /* -1 where the driver does not tell */
    size_t *parameter_sizes;
    char name[];
};

static const char *past_comments(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r\n");
        const char *end = strncmp(text, "/*", 2) == 0 ? strstr(text + 2, "*/") : NULL;
        if (end)
            text = end + 2;
        else if (strncmp(text, "//", 2) == 0)
            text += strcspn(text, "\n");
        else
            return text;
    }
}

static bool lies_within(uint64_t offset, uint64_t length, size_t size)
{
    return offset <= size && length <= size - offset;
}

/* The driver is given no size, and would read past the end of a file that was cut short. */
static bool is_whole_cubin(const char *code, size_t size)
{
    Elf64_Ehdr header;
    if (size < sizeof(header))
        return false;
    memcpy(&header, code, sizeof(header));
    if (header.e_shentsize != sizeof(Elf64_Shdr) ||
        !lies_within(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), size) ||
        !lies_within(header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize, size))
        return false;
    for (size_t i = 0; i < header.e_shnum; i++) {
        Elf64_Shdr section;
        memcpy(&section, code + header.e_shoff + i * sizeof(section), sizeof(section));
        if (section.sh_type == SHT_PROGBITS && !lies_within(section.sh_offset, section.sh_size, size))
            return false;
    }
    return true;
}

static berth_status check_binary(const char *code, size_t size, bool is_elf)
{
    uint16_t machine = 0, header_size = 0;
    uint64_t payload = UINT64_MAX;
    if (is_elf && size >= sizeof(Elf64_Ehdr)) {
        memcpy(&machine, code + offsetof(Elf64_Ehdr, e_machine), sizeof(machine));
        if (machine != EM_CUDA)
            return RUNTIME_FAIL(BERTH_ERROR_COMPILE, "the code is for the host: give nvcc -cubin, -fatbin or -ptx");
    }
    if (!is_elf && size >= 16) {
        memcpy(&header_size, code + 6, sizeof(header_size));
        memcpy(&payload, code + 8, sizeof(payload));
    }
    if (is_elf ? is_whole_cubin(code, size) : lies_within(header_size, payload, size))
        return BERTH_OK;
    return RUNTIME_FAIL(BERTH_ERROR_COMPILE, "the %s is cut short or damaged", is_elf ? "cubin" : "fatbin");
}

static berth_status load(struct device *device, const char *code, size_t size, const char *path,
                         struct user_kernel *kernel)
{
    const struct gpu *gpu = device->state;
    bool is_elf = size >= SELFMAG && memcmp(code, ELFMAG, SELFMAG) == 0;
    if (is_elf || (size >= 4 && memcmp(code, FATBIN_MAGIC, 4) == 0)) {
        TRY(check_binary(code, size, is_elf));
        return gpu_load(gpu, code, kernel->name, &kernel->module, &kernel->function);
    }
    /* A string's own NUL may have been counted. */
    if (strlen(code) + 1 < size)
        return RUNTIME_FAIL(BERTH_ERROR_COMPILE, "the code is neither a cubin, a fatbin nor text in UTF-8");
    const char *text = strncmp(code, "\xEF\xBB\xBF", 3) == 0 ? code + 3 : code;
    if (strncmp(past_comments(text), ".version", strlen(".version")) == 0)
        return gpu_load(gpu, text, kernel->name, &kernel->module, &kernel->function);
    struct compiled_source compiled;
    TRY(source_compile(device, text, path, kernel->name, &compiled));
    berth_status status = gpu_load(gpu, compiled.image, compiled.symbol, &kernel->module, &kernel->function);
    free(compiled.image);
    free(compiled.symbol);
    return status;
}

/* Its registers or launch bounds may allow fewer threads than the card does, and its static shared memory counts
 * against both what a block gets unasked and what it can ask for. */
static berth_status learn_limits(const struct gpu *gpu, struct user_kernel *kernel)
{
    TRY(CALL(gpu, cuFuncGetAttribute, &kernel->most_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
             kernel->function));
    TRY(CALL(gpu, cuFuncGetAttribute, &kernel->static_shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
             kernel->function));
    int room = CUDA_USUAL_SHARED_BYTES - kernel->static_shared_bytes;
    kernel->shared_allowed = room > 0 ? (unsigned)room : 0;
    return BERTH_OK;
}

static berth_status learn_parameters(const struct gpu *gpu, struct user_kernel *kernel)
{
    size_t offset, size;
    kernel->parameter_count = gpu->cuda.cuFuncGetParamInfo ? 0 : -1;
    while (gpu->cuda.cuFuncGetParamInfo) {
        size_t count = (size_t)kernel->parameter_count;
        int result = gpu->cuda.cuFuncGetParamInfo(kernel->function, count, &offset, &size);
        if (result == CUDA_ERROR_INVALID_VALUE)
            break;
        TRY(gpu_checked(gpu, "cuFuncGetParamInfo", result));
        size_t *sizes = realloc(kernel->parameter_sizes, (count + 1) * sizeof(*sizes));
        if (!sizes)
            return NO_HOST_MEMORY("a kernel");
        kernel->parameter_sizes = sizes;
        sizes[kernel->parameter_count++] = size;
    }
    return BERTH_OK;
}

berth_status user_kernel_new(struct device *device, const char *code, size_t size, const char *path, const char *name,
                             struct user_kernel **kernel)
{
    for (const char *letter = name; *letter; letter++)
        if (iscntrl((unsigned char)*letter))
            return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "the kernel's name has a control character");
    TRY(gpu_enter(device->state));
    struct user_kernel *made = calloc(1, sizeof(*made) + strlen(name) + 1);
    if (!made)
        return NO_HOST_MEMORY("a kernel");
    memcpy(made->name, name, strlen(name) + 1);
    berth_status status = load(device, code, size, path, made);
    if (status != BERTH_OK) {
        free(made);
        return status;
    }
    status = learn_limits(device->state, made);
    if (status == BERTH_OK)
        status = learn_parameters(device->state, made);
    if (status == BERTH_OK)
        *kernel = made;
    else
        user_kernel_free(device, made);
    return status;
}

void user_kernel_free(struct device *device, struct user_kernel *kernel)
{
    struct gpu *gpu = device->state;
    gpu_drain(gpu);
    gpu->cuda.cuModuleUnload(kernel->module);
    free(kernel->parameter_sizes);
    free(kernel);
}

const char *user_kernel_name(const struct user_kernel *kernel)
{
    return kernel->name;
}

berth_status user_kernel_check(struct device *device, const struct user_kernel *kernel, berth_grid grid,
                               const size_t *sizes, int count)
{
    const struct gpu *gpu = device->state;
    double threads = grid.threads[0];
    for (int i = 1; i < 3; i++)
        threads *= grid.threads[i] ? grid.threads[i] : 1;
    if (threads < 1 || threads > kernel->most_threads)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "a block of %s has from 1 to %d threads, not %.0f", kernel->name,
                            kernel->most_threads, threads);
    if (grid.threads[2] > MOST_THREADS_DEEP)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "a block has at most %d threads in the third direction, not %u",
                            MOST_THREADS_DEEP, grid.threads[2]);
    if (grid.blocks[0] > INT32_MAX || grid.blocks[1] > MOST_BLOCKS_ACROSS || grid.blocks[2] > MOST_BLOCKS_ACROSS)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "a grid has at most %d by %d by %d blocks", INT32_MAX,
                            MOST_BLOCKS_ACROSS, MOST_BLOCKS_ACROSS);
    size_t shared = (size_t)kernel->static_shared_bytes + grid.shared_bytes;
    if (shared > gpu->shared_limit)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "a block of the %s has at most %zu bytes of shared memory, not %zu%s",
                            device->name, gpu->shared_limit, shared,
                            kernel->static_shared_bytes ? " with the kernel's static ones" : "");
    if (kernel->parameter_count >= 0 && kernel->parameter_count != count)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "%s takes %d arguments, not %d", kernel->name,
                            kernel->parameter_count, count);
    for (int i = 0; i < kernel->parameter_count; i++)
        if (sizes[i] != kernel->parameter_sizes[i])
            return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "argument %d of %s has %zu bytes, and the kernel takes %zu there",
                                i + 1, kernel->name, sizes[i], kernel->parameter_sizes[i]);
    return BERTH_OK;
}

berth_status user_kernel_start(struct device *device, struct user_kernel *kernel, berth_grid grid, void **parameters)
{
    struct gpu *gpu = device->state;
    TRY(gpu_enter(gpu));
    return gpu_start(gpu, kernel->function, &kernel->shared_allowed, grid, parameters);
}
