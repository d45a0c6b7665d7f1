/* Opens the CUDA driver. */
#include "dynlib/cuda.h"

#include "dynlib/dynlib.h"

_Static_assert(sizeof(void *) == sizeof(unsigned long long), "a CUdeviceptr is passed as a pointer");

static const char library[] = "libcuda.so.1";

#define SYMBOL(required, name, parameters) {#name, offsetof(struct cuda, name), required},

bool cuda_open(struct cuda *cuda, struct error *error)
{
    static const struct dynlib_symbol symbols[] = {CUDA_FUNCTIONS(SYMBOL)};
    return dynlib_open(library, symbols, sizeof(symbols) / sizeof(symbols[0]), cuda, error);
}

bool cuda_open_compute(struct cuda *cuda, struct error *error)
{
    static const struct dynlib_symbol symbols[] = {CUDA_COMPUTE_FUNCTIONS(SYMBOL)};
    return cuda_open(cuda, error) && dynlib_open(library, symbols, sizeof(symbols) / sizeof(symbols[0]), cuda, error);
}

const char *cuda_result_text(const struct cuda *cuda, int result)
{
    const char *text = NULL;
    if (cuda->cuGetErrorString && cuda->cuGetErrorString(result, &text) == CUDA_SUCCESS && text)
        return text;
    return result == CUDA_ERROR_STUB_LIBRARY ? "CUDA driver is a stub library" : "unknown error";
}

const char *cuda_lasting_fault(int result)
{
    static const struct {
        int first, last;
        const char *words;
    } faults[] = {
        {CUDA_ERROR_CONTAINED, CUDA_ERROR_CONTAINED, "the card contained a fault"},
        {CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_ILLEGAL_ADDRESS, "a kernel faulted"},
        {CUDA_ERROR_LAUNCH_TIMEOUT, CUDA_ERROR_LAUNCH_TIMEOUT, "a kernel faulted"},
        {CUDA_ERROR_ASSERT, CUDA_ERROR_ASSERT, "a kernel faulted"},
        {CUDA_ERROR_HARDWARE_STACK_ERROR, CUDA_ERROR_LAUNCH_FAILED, "a kernel faulted"},
        {CUDA_ERROR_TENSOR_MEMORY_LEAK, CUDA_ERROR_TENSOR_MEMORY_LEAK, "a kernel faulted"},
        {CUDA_ERROR_MPS_CLIENT_TERMINATED, CUDA_ERROR_MPS_CLIENT_TERMINATED, "the MPS server ended its client"},
        {CUDA_ERROR_EXTERNAL_DEVICE, CUDA_ERROR_EXTERNAL_DEVICE, "a device outside CUDA failed"},
    };
    for (size_t i = 0; i < sizeof(faults) / sizeof(faults[0]); i++)
        if (result >= faults[i].first && result <= faults[i].last)
            return faults[i].words;
    return NULL;
}
