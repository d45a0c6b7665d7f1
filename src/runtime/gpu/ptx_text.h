/* The text of a kernel while it is being written. Only the PTX writer's own files include this. */
#ifndef BERTH_RUNTIME_GPU_PTX_TEXT_H
#define BERTH_RUNTIME_GPU_PTX_TEXT_H

#include "runtime/gpu/ptx.h"

#include <stdio.h>

struct ptx {
    const struct kernel *kernel;
    FILE *body; /* the instructions, kept apart because their declarations must come first */
    unsigned registers[PTX_TYPE_COUNT];
    unsigned labels, labels_placed;
    size_t shared_size;
    bool dynamic_shared, exact_target;
    int version, blocks;
    void *workspace;
    bool out_of_memory;
    const char *mistake; /* the first */
};

static inline bool ptx_is_float(enum ptx_type type)
{
    return type == PTX_F32 || type == PTX_F64;
}

static inline bool ptx_is_integer(enum ptx_type type)
{
    return type != PTX_PREDICATE && !ptx_is_float(type);
}

#endif
