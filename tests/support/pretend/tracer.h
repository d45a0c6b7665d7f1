/* How traced-job tells the pretend CUPTI what the GPU did. The pretend libcuda exports `pretend_tracer`, which is NULL
 * until a CUPTI starts. */
#ifndef PRETEND_TRACER_H
#define PRETEND_TRACER_H

#include "dynlib/cupti.h"

union pretend_record {
    uint32_t kind;
    struct cupti_kernel kernel;
    struct cupti_copy copy;
};

struct pretend_tracer {
    void (*record)(const union pretend_record *record);
    void (*drop)(size_t count);
    void (*callback)(int domain, uint32_t id, const void *data);
};

/* A context is its device plus one. */
#define CONTEXT_OF(device) ((cuda_context)(uintptr_t)((device) + 1))

#endif
