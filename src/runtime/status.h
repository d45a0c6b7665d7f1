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

#endif
