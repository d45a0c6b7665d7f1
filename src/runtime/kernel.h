/* Kernels: code that the runtime writes in PTX when it is first needed.
 *
 * A kernel's arguments are one plain struct. Two kernels are the same, and compiled once, where they have the same
 * writer and the same bytes in their variants.
 */
#ifndef BERTH_RUNTIME_KERNEL_H
#define BERTH_RUNTIME_KERNEL_H

#include "berth.h"

struct device;
struct ptx;

/* The threads in each block, unless a kernel says otherwise. */
enum {
    KERNEL_BLOCK_THREADS = 256
};

struct kernel {
    const char *name;
    size_t arguments_size;
    void (*write_ptx)(struct ptx *ptx);
    void (*run_on_cpu)(const void *arguments); /* only for kernel_launch */
    const void *variant;                       /* all that the writer reads; zero its padding */
    size_t variant_size;
    int target;  /* the oldest architecture that has its instructions, such as 80; 0 is any card */
    int threads; /* the most in a block; 0 is KERNEL_BLOCK_THREADS */
};

/* Queues a kernel that has a form for each back end, and gives the right result in a grid of any size. `items` is how
 * many threads it can keep busy; with none, nothing runs. The arguments are copied. */
berth_status kernel_launch(struct device *device, const struct kernel *kernel, size_t items, const void *arguments);

#endif
