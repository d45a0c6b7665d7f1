/* The pretend driver's PTX interpreter. It tests a kernel's logic, and says nothing of a card's results or speed.
 *
 * It is stricter than a card. A launch ends, with the kernel, line, thread and address on stderr, at an access that is
 * out of bounds or misaligned, a divergent barrier or warp collective, a race between warps for shared memory, or a
 * loop that does not end. Registers, shared memory and local memory start as garbage, and cp.async and wgmma happen at
 * their waits.
 *
 * It is laxer too. It checks few of the types that ptxas does; a warp's threads keep in step where they can, and blocks
 * run one by one; most .approx functions are rounded correctly; a mul and an add are never contracted; fences do
 * nothing. It refuses what it lacks, such as calls, textures, clusters and barriers for part of a block.
 */
#ifndef PRETEND_PTX_PTX_H
#define PRETEND_PTX_PTX_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PTX_GARBAGE = 0xff, /* bytes of it are NaN in every type */
    PTX_MAX_PARAMETERS = 256,
    PTX_PARAMETER_BYTES = 4096,
    PTX_STATIC_SHARED_BYTES = 48 << 10,
    PTX_MESSAGE_SIZE = 512,
};

/* CUresults. */
enum {
    PTX_OUT_OF_MEMORY = 2,
    PTX_INVALID = 218,
    PTX_UNSUPPORTED_VERSION = 222,
    PTX_ILLEGAL_ADDRESS = 700,
    PTX_TIMEOUT = 702,
    PTX_ILLEGAL_INSTRUCTION = 715,
    PTX_MISALIGNED_ADDRESS = 716,
    PTX_LAUNCH_FAILED = 719,
};

/* Addresses that a kernel may use. */
struct ptx_span {
    uint64_t start, size;
    bool read_only;
};

struct ptx_kernel {
    struct ptx_kernel *next;
    const struct ptx_module *module;
    char *name;
    struct {
        size_t offset, size;
    } parameters[PTX_MAX_PARAMETERS];
    size_t parameter_count, parameter_bytes, shared_bytes, local_bytes;
    unsigned most_threads, required_threads; /* 0 where it does not say */
    struct instruction *code;
    uint64_t *constants;
    int *elements; /* the slots of every operand */
    int length, constant_count, element_count, slot_count;
};

struct ptx_module {
    struct ptx_kernel *kernels;
    char *text;
    struct ptx_span *variables;
    int variable_count;
};

struct ptx_launch {
    const struct ptx_kernel *kernel;
    unsigned grid[3], block[3];
    size_t shared_bytes; /* dynamic ones */
    const void *parameters;
    /* Finds the memory around a global address. False where the kernel has none there. */
    bool (*reach)(void *owner, uint64_t address, struct ptx_span *span);
    void *owner;
};

/* `sm` is the card's, such as 90, and `version` the newest PTX that the driver takes, such as 84. */
int ptx_load(const char *text, int sm, int version, struct ptx_module **module, char message[PTX_MESSAGE_SIZE]);
void ptx_unload(struct ptx_module *module);
/* Any number of threads may run one kernel at once. `steps` counts the instructions of whole warps. */
int ptx_run(const struct ptx_launch *launch, uint64_t *steps);

#endif
