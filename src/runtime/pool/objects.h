/* A context's table of the tensors, kernels and buffers that have handles, and the scopes that own them. */
#ifndef BERTH_RUNTIME_POOL_OBJECTS_H
#define BERTH_RUNTIME_POOL_OBJECTS_H

#include "runtime/handle.h"
#include "runtime/status.h"

struct context;

enum {
    DEPTH_HELD,      /* outside every scope */
    DEPTH_OUTERMOST, /* the acquisition's own scope */
};

/* Index 0 is no object. */
struct object {
    void *thing;
    uint32_t serial;       /* 0 while the entry is unused */
    uint32_t newer, older; /* in its scope; `older` also links the unused entries */
    uint32_t depth;
    enum handle_kind kind;
};

struct scope {
    uint32_t serial, newest;
    struct kept_failure failure;
};

struct objects {
    uint32_t slot, last_serial;
    struct object *table;
    uint32_t used, capacity, unused;
    struct scope *scopes;
    uint32_t depth, scope_capacity; /* `depth` is the innermost scope's */
};

/* Gives the thing a handle, in the scope at that depth. */
berth_status object_add(struct objects *objects, enum handle_kind kind, void *thing, uint32_t depth, uint64_t *id);
/* Ends the handle, and lets go of its thing. */
void object_remove(struct context *context, uint32_t index);
berth_status scope_push(struct objects *objects, uint64_t *id);
/* Ends the scope at that depth and those inside it. Returns their first failure. */
struct kept_failure scopes_end(struct context *context, uint32_t depth);
/* Removes all, and frees the table. */
void objects_free(struct context *context);

#endif
