/* DLPack 1's structs, by our own names. Their layout is the standard's. */
#ifndef BERTH_RUNTIME_TENSOR_DLPACK_H
#define BERTH_RUNTIME_TENSOR_DLPACK_H

#include <stdint.h>

enum {
    DLPACK_MAJOR = 1,
    DLPACK_READ_ONLY = 1,
    DLPACK_IS_COPY = 2,
};

enum dlpack_device {
    DLPACK_CPU = 1,
    DLPACK_CUDA = 2,
    DLPACK_CUDA_HOST = 3,
    DLPACK_CUDA_MANAGED = 13,
};

enum dlpack_kind {
    DLPACK_INT = 0,
    DLPACK_UINT = 1,
    DLPACK_FLOAT = 2,
    DLPACK_BFLOAT = 4,
    DLPACK_COMPLEX = 5,
    DLPACK_BOOL = 6,
};

struct dlpack_tensor {
    void *data;
    int32_t device, ordinal;
    int32_t rank;
    uint8_t kind, bits;
    uint16_t lanes;
    int64_t *lengths, *strides; /* the strides count elements, and may be NULL for C's order */
    uint64_t byte_offset;
};

struct dlpack_legacy {
    struct dlpack_tensor tensor;
    void *manager;
    void (*deleter)(struct dlpack_legacy *self); /* may be NULL */
};

/* Of another major version, only the members up to the deleter may be read. */
struct dlpack_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct dlpack_versioned *self);
    uint64_t flags;
    struct dlpack_tensor tensor;
};

static inline void dlpack_delete(void *managed, int is_legacy)
{
    struct dlpack_legacy *legacy = managed;
    struct dlpack_versioned *versioned = managed;
    if (is_legacy && legacy->deleter)
        legacy->deleter(legacy);
    else if (!is_legacy && versioned->deleter)
        versioned->deleter(versioned);
}

#endif
