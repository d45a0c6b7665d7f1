/* How the runtime reports a failure. */
#ifndef BERTH_RUNTIME_STATUS_H
#define BERTH_RUNTIME_STATUS_H

#include "base/error.h"
#include "berth.h"

/* Leaves the message for berth_last_error, which may be among the arguments. */
PRINTF(1, 2) void runtime_set_error(const char *format, ...);

/* Leaves the message and gives `status`. A macro, so that the compiler sees which status comes back. */
#define RUNTIME_FAIL(status, ...) (runtime_set_error(__VA_ARGS__), (status))

#define NO_HOST_MEMORY(what) RUNTIME_FAIL(BERTH_ERROR_OUT_OF_MEMORY, "no host memory for %s", what)

/* Passes a failure on to the caller. Only for functions that have nothing to undo. */
#define TRY(call)                     \
    do {                              \
        berth_status tried_ = (call); \
        if (tried_ != BERTH_OK)       \
            return tried_;            \
    } while (0)

/* The failed handle that stands for this thread's latest failure. A failure that is new gets the public call's name in
 * front of its message; one that is being passed on keeps its message and its handle. */
uint64_t failure_handle(const char *call, berth_status status);
/* Makes a failed handle's failure this thread's latest again. */
berth_status failure_recall(uint64_t id);
/* In the child of a fork, where another thread may have held the lock. */
void failures_after_fork(void);

/* A failure put aside while other calls are made. Zeroed, it is none. */
struct kept_failure {
    berth_status status;
    char *message;
};
/* Keeps this thread's latest failure, unless `status` is BERTH_OK or an earlier one is kept. */
void failure_keep(struct kept_failure *kept, berth_status status);
/* Makes it the latest again, and empties `kept`. */
berth_status failure_restore(struct kept_failure *kept);

#endif
