/* Living beside a framework on one GPU: streams that we were never shown, its CUDA graphs, and its threads. */
#ifndef BERTH_RUNTIME_GPU_FRAMEWORKS_H
#define BERTH_RUNTIME_GPU_FRAMEWORKS_H

#include "runtime/device.h"

/* Makes the device's stream wait for what is now queued in all streams, or all of them for it. Under a driver older
 * than CUDA 12.5 it is the host that waits. Either spoils any capture that is under way. */
berth_status gpu_follow_all(struct device *device);
void gpu_lead_all(struct device *device);

/* What a framework's thread had before it called us. Its current context is its current device. */
struct visit {
    struct device *device; /* NULL for the CPU */
    void *context;
    int capture_mode;
};
/* Enters the device, and allows the calls that a capture in some other stream would forbid. */
struct visit gpu_visit_begin(struct device *device);
void gpu_visit_end(struct visit visit);

/* These two come within a visit. The default stream counts as captured while one that it would wait for is. */
bool gpu_is_capturing(struct device *device, void *stream);
/* Has `gone` called, on a thread that must not call the driver, once the graph that the stream is building has been
 * destroyed and has finished. False where that cannot be had, and then it is never called. */
bool gpu_watch_graph(struct device *device, void *stream, void (*gone)(void *user), void *user);

#endif
