/* What a test can ask of the pretend libcuda, beyond the facts in state.h and compute.h. Any thread may call these. */
#ifndef PRETEND_CONTROLS_H
#define PRETEND_CONTROLS_H

#include "state.h"

#include <dlfcn.h>

/* What has not been given back. */
struct pretend_holdings {
    int64_t handles; /* references to contexts, streams, events, modules, allocations, pages, mappings, reservations */
    int64_t pinned_bytes, reserved_ranges, reserved_bytes;
    int64_t card_bytes[PRETEND_MAX_CARDS];
};

struct pretend_controls {
    /* Makes one call fail with `result`: the nth from now, counting from 1, or none for 0. Every call counts but those
     * that give something back, cuDriverGetVersion and cuGetErrorString. A result from 700 to 719 stays with the
     * current context until its last release, as a kernel's fault does. A wait that fails has still waited. */
    void (*fail_call)(int64_t nth, int result);
    /* The name of the call that then failed, or NULL if none has yet. */
    const char *(*failed_call)(void);
    struct pretend_holdings (*held)(void);
    /* The most of each that was held since this was last asked. */
    struct pretend_holdings (*peak)(void);
    /* How often the driver has complained on stderr: of a faulty kernel, of queued work whose memory had gone, or of
     * being given back what was not held. */
    int64_t (*complaints)(void);
};

/* NULL where the loader finds another driver, or none. */
static inline const struct pretend_controls *find_pretend_controls(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver ? dlsym(driver, "pretend_controls") : NULL;
}

#endif
