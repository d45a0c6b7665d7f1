/* A CUDA graph uses, at each launch, the buffers that were in use while it was captured, freed since or not. */
#ifndef BERTH_RUNTIME_POOL_GRAPH_BUFFERS_H
#define BERTH_RUNTIME_POOL_GRAPH_BUFFERS_H

#include "runtime/device.h"

/* The graph that the stream is building needs the buffer. Where its end cannot be seen, that is for good. */
berth_status graph_keeps(struct device *device, uint64_t id, void *stream);
/* The caller is done with the buffer. Says whether graphs still need it. */
bool graphs_inherit(uint64_t id);
/* A buffer of that context which graphs inherited and no longer need, or 0. */
uint64_t graphs_take_unneeded(uint32_t slot);

#endif
