/* The contexts of one berth_execute_all, and how their threads meet. */
#ifndef BERTH_RUNTIME_POOL_TEAM_H
#define BERTH_RUNTIME_POOL_TEAM_H

#include "runtime/pool/context.h"

#include <pthread.h>

/* What a member shows the others. It writes this before a meeting, and they read it before the next. */
struct offer {
    const struct device *device;
    berth_type type;
    berth_shape shape;
    const char *whole, *part;
};

struct team {
    int size;
    struct offer *offers;
    pthread_mutex_t lock;
    pthread_cond_t met;
    int arrived;
    uint64_t meetings;
    int absent;               /* the rank of a member whose work has ended, or -1 */
    uint64_t failing, failed; /* a failure that a member brought to this meeting, and to the last; or 0 */
};

/* Waits for every member, with the call's context unlocked meanwhile. The call fails if any member's has. */
void team_meet(struct call *call);

#endif
