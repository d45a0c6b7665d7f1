/* A device, with one queue of work on it, and what a back end provides to drive one.
 *
 * A device serves one thread at a time. Its callers check every argument, so a back end does not, and it never sees
 * empty work. It reports a failure with RUNTIME_FAIL, and holds nothing more afterwards than before.
 */
#ifndef BERTH_RUNTIME_DEVICE_H
#define BERTH_RUNTIME_DEVICE_H

#include "runtime/kernel.h"
#include "runtime/status.h"

struct fused;
struct product;
struct convolution;
struct pooling;
struct event; /* the back end's own */

enum host_link {
    HOST_LINK_NONE, /* the device uses the host's own memory: the CPU, or an integrated GPU */
    HOST_LINK_PCIE,
    HOST_LINK_COHERENT, /* NVLink, or NVLink-C2C */
};

enum memory_kind {
    MEMORY_DEVICE, /* where kernels read and write */
    MEMORY_PINNED, /* host memory that the device copies to and from at full speed */
};

/* What the settings ask of a device. All zeros will do. */
struct device_options {
    bool libraries;      /* use cuBLAS, cuDNN and OpenBLAS where they are found */
    bool own_if_faster;  /* but not where a GPU's own kernels are known to be faster */
    bool graphs;         /* a GPU may hold brief work back, to send it in graphs */
    bool tf32;           /* f32 products and convolutions may round their operands to TF32 */
    int threads;         /* of the CPU; 0 is as many as the process may use */
    size_t kernels_kept; /* the most generated kernels; 0 is no bound */
};

/* Memory for one call of a back end. The call's operands stay where they are meanwhile. */
struct scratch {
    berth_status (*take)(struct scratch *scratch, size_t size, void **address); /* aligned to 256 */
    /* Work that is already queued may still use it. Takes NULL. */
    void (*give)(struct scratch *scratch, void *address);
    /* About how much can be taken without moving a tensor to the host. */
    size_t (*room)(struct scratch *scratch);
};

struct kernel_counts {
    uint64_t compiled, reused, dropped, kept;
    uint64_t in_graphs; /* launches */
    double compile_seconds;
};

/* A number that the device does not give is 0. */
struct device {
    const struct backend *backend;
    void *state; /* the back end's own */
    struct device_options options;
    struct scratch *scratch;
    struct kernel_counts kernels;
    const char *route; /* where a back end has several ways, the one that it last took, such as "cuBLAS" */
    /* The device_weight of the operator being queued; 0 where it must not be held back. */
    double weight;
    bool holds_work; /* which any call but a brief operator sends on */

    char name[256], place[16], bus_id[32];
    bool is_gpu, has_ecc;
    enum host_link link;
    int ordinal, sm, processors;
    int memory_kilohertz, memory_bus_bits, cache_bytes;
    size_t page_size; /* 0 where the back end cannot map pages */

    struct raw_buffer *buffers; /* the newest first */
    struct event *timer[2];
    bool timing;
};

struct backend {
    /* Fills in the description and `state`. `close` follows even when it fails. */
    berth_status (*open)(struct device *device, int ordinal);
    void (*close)(struct device *device);
    berth_status (*wait)(struct device *device);
    /* Called only where the device `holds_work`. */
    berth_status (*send)(struct device *device);
    /* An acquisition has ended: generated code that has long gone unused can go. */
    void (*retire)(struct device *device);

    berth_status (*memory)(struct device *device, size_t *free_bytes, size_t *total_bytes);
    berth_status (*allocate)(struct device *device, enum memory_kind memory, size_t size, void **address);
    /* `release` and `unmap` first wait for the queued work. */
    void (*release)(struct device *device, enum memory_kind memory, void *address);
    /* Addresses, and device memory behind them, in whole pages. Each is undone as a whole, with the same arguments. */
    berth_status (*reserve)(struct device *device, size_t size, void **address);
    void (*unreserve)(struct device *device, void *address, size_t size);
    berth_status (*map)(struct device *device, void *address, size_t size);
    void (*unmap)(struct device *device, void *address, size_t size);

    /* An event is a point in the queue. It can be recorded again and again. */
    berth_status (*event_new)(struct device *device, bool timed, struct event **event);
    void (*event_free)(struct device *device, struct event *event);
    berth_status (*event_record)(struct device *device, struct event *event);
    bool (*event_passed)(struct device *device, struct event *event); /* false on failure too */
    berth_status (*event_wait)(struct device *device, struct event *event);
    berth_status (*event_seconds)(struct device *device, struct event *from, struct event *to, double *seconds);

    /* The rest queue their work. A copy takes device and host addresses alike. */
    berth_status (*fill)(struct device *device, void *address, unsigned char byte, size_t size);
    berth_status (*copy)(struct device *device, void *to, const void *from, size_t size);
    berth_status (*launch)(struct device *device, const struct kernel *kernel, size_t items, const void *arguments);
    berth_status (*fused)(struct device *device, const struct fused *work);
    berth_status (*product)(struct device *device, const struct product *work);
    berth_status (*convolve)(struct device *device, const struct convolution *work);
    berth_status (*pool)(struct device *device, const struct pooling *work);
};

extern const struct backend cpu_backend, gpu_backend;

/* The size of an operator, from its largest array and its multiplications. One of at most 1 is brief: it takes a GPU
 * some tens of microseconds at most. */
static inline double device_weight(const struct device *device, double elements, double multiplications)
{
    double work = elements > multiplications / 64 ? elements : multiplications / 64;
    return work / (0x1p16 * device->processors);
}

/* Comes before the caller gets memory that work held back may use. */
static inline berth_status device_send(struct device *device)
{
    return device->holds_work ? device->backend->send(device) : BERTH_OK;
}

/* `ordinal` counts the visible GPUs from 0, and `options` may be NULL. On failure `*device` is NULL. */
berth_status device_open(const struct backend *backend, int ordinal, const struct device_options *options,
                         struct device **device);
/* Waits for queued work, then frees the device and its raw buffers. Takes NULL. */
void device_close(struct device *device);
berth_status device_memory(struct device *device, size_t *free_bytes, size_t *total_bytes);
berth_status device_wait(struct device *device);
/* Queues the start of the device's one timer. */
berth_status device_timer_start(struct device *device);
/* Blocks until the work queued since the start is done, and gives the time that it took by the device's own clock. */
berth_status device_timer_stop(struct device *device, double *seconds);

#endif
