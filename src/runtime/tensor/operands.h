/* Gives the stored tensors of one kernel their addresses on the device, for as long as it is being queued. */
#ifndef BERTH_RUNTIME_TENSOR_OPERANDS_H
#define BERTH_RUNTIME_TENSOR_OPERANDS_H

#include "runtime/tensor/tensor.h"

enum {
    MOST_OPERANDS = 64
};

struct operand_use {
    const struct tensor *tensor; /* NULL is no operand */
    enum access access;          /* ACCESS_REPLACE says that each of its elements is written, and none read */
    char *address;               /* of its first element; NULL where it has none */
    struct storage *stage;       /* for wrapped host memory: the device's copy of the part that the tensor spans */
};

/* Locks all or none. */
berth_status operands_lock(struct store *store, struct operand_use *uses, int count);
/* `status` is that of the kernel, and is returned unless it is BERTH_OK and writing back to the host fails. */
berth_status operands_unlock(struct store *store, struct operand_use *uses, int count, berth_status status);

#endif
