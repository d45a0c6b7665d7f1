/* What the pool's files share. */
#ifndef BERTH_RUNTIME_POOL_POOL_H
#define BERTH_RUNTIME_POOL_POOL_H

#include "runtime/pool/context.h"

/* call.c. The first two need the pools' lock. */
berth_status slot_take(struct context *context);
void slot_give(struct context *context);
void slots_after_fork(void);
bool context_is_bound(const struct context *context);
void slots_trim_card(int ordinal);
berth_status handle_inherited(enum handle_kind kind);

/* context.c */
/* Opens the device if need be, and gives the handle of a new acquisition. */
berth_status context_lease(struct context *context, bool executing, berth_context *handle);
/* With the context locked. The lease ends even on failure. */
berth_status context_end_lease(struct context *context);
/* Once it has no slot. */
void context_close(struct context *context);
/* Binds without checking, and returns the former binding. */
uint64_t context_rebind(uint64_t id);

/* pool.c */
berth_status pool_check(uint64_t id);
/* Stands for the calling thread, or for the thread whose team it has joined. */
const void *current_executor(void);
void adopt_executor(const void *executor);
/* Takes `count` contexts at once: one, or as many as the pool has. `executing` says that this thread will not release
 * them before its present call returns. */
berth_status pool_take(berth_pool pool, double seconds, bool executing, struct context **contexts, int count);
/* The context has no lease, and is not locked. */
void pool_give(struct context *context);

#endif
