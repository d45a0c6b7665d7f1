/* What the 64 bits of a public handle say.
 *
 * They are a slot, an index and a serial, so a stale handle is found without following a pointer.
 */
#ifndef BERTH_RUNTIME_HANDLE_H
#define BERTH_RUNTIME_HANDLE_H

#include <stdint.h>

enum handle_kind {
    HANDLE_NONE, /* a zeroed handle */
    HANDLE_POOL,
    HANDLE_CONTEXT,
    HANDLE_SCOPE,
    HANDLE_TENSOR,
    HANDLE_KERNEL,
    HANDLE_BUFFER,
    HANDLE_FAILED,
};

enum {
    HANDLE_SLOTS = 1 << 9,
    HANDLE_INDICES = 1 << 22,
    HANDLE_SERIALS = 1 << 30,
};

struct handle {
    enum handle_kind kind;
    uint32_t slot;   /* the context's place in the process */
    uint32_t index;  /* an object's place in its context, a scope's depth, or a failure's status */
    uint32_t serial; /* tells it from all that had its place before; never 0 */
};

static inline uint64_t handle_pack(struct handle handle)
{
    return (uint64_t)handle.kind << 61 | (uint64_t)handle.slot << 52 | (uint64_t)handle.index << 30 | handle.serial;
}

static inline struct handle handle_unpack(uint64_t id)
{
    return (struct handle){(enum handle_kind)(id >> 61), (uint32_t)(id >> 52) % HANDLE_SLOTS,
                           (uint32_t)(id >> 30) % HANDLE_INDICES, (uint32_t)id % HANDLE_SERIALS};
}

static inline uint32_t next_serial(uint32_t *last)
{
    return *last = *last + 1 < HANDLE_SERIALS ? *last + 1 : 1;
}

#endif
