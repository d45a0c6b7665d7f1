/* The device memory that this process holds. Each function tallies the change, and may be called from any thread. */
#ifndef BERTH_TRACE_HOLDINGS_H
#define BERTH_TRACE_HOLDINGS_H

#include <stdint.h>

enum holding_kind {
    HOLDING_BLOCK,   /* known by its address */
    HOLDING_PAGES,   /* by their handle; they last until it is released and they are mapped nowhere */
    HOLDING_MAPPING, /* by its address */
};

/* Memory with a `context` ends with it. */
void holdings_add(enum holding_kind kind, uint64_t key, uint64_t bytes, uint32_t device, const void *context);
/* Returns its bytes, or 0 where it is not known. */
uint64_t holdings_release(enum holding_kind kind, uint64_t key);
void holdings_retain_pages(uint64_t handle);
void holdings_map(uint64_t address, uint64_t bytes, uint64_t handle);
void holdings_unmap(uint64_t address, uint64_t bytes);
void holdings_end_context(const void *context);

#endif
