/* Pools, and the queue of threads that wait for their contexts. One lock guards them all. */
#include "runtime/pool/pool.h"

#include "base/clock.h"
#include "runtime/processors.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>

struct waiter {
    TAILQ_ENTRY(waiter) in_line;
};

struct pool {
    LIST_ENTRY(pool) in_process;
    uint32_t serial;
    bool inherited;
    pthread_cond_t changed;
    TAILQ_HEAD(, waiter) line;
    int size, taken;
    struct context contexts[];
};

static pthread_mutex_t pools_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, pool) pools;
static uint32_t last_serial;
static _Thread_local const void *works_for; /* the executor whose team this thread is in */

const void *current_executor(void)
{
    return works_for ? works_for : (const void *)&works_for;
}

void adopt_executor(const void *executor)
{
    works_for = executor;
}

static void before_fork(void)
{
    pthread_mutex_lock(&pools_lock);
}

static void in_parent(void)
{
    pthread_mutex_unlock(&pools_lock);
}

static void in_child(void)
{
    struct pool *pool;
    LIST_FOREACH (pool, &pools, in_process)
        pool->inherited = true;
    slots_after_fork();
    failures_after_fork();
    gpus_after_fork();
    pthread_mutex_unlock(&pools_lock);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

/* With the lock held. */
static berth_status find(uint64_t id, struct pool **found)
{
    TRY(handle_check_kind(id, HANDLE_POOL));
    struct pool *pool = LIST_FIRST(&pools);
    while (pool && pool->serial != handle_unpack(id).serial)
        pool = LIST_NEXT(pool, in_process);
    if (!pool)
        return RUNTIME_FAIL(BERTH_ERROR_HANDLE, "the pool was freed");
    *found = pool;
    return pool->inherited ? handle_inherited(HANDLE_POOL) : BERTH_OK;
}

static berth_status size_of(uint64_t id, int *size)
{
    struct pool *pool = NULL;
    pthread_mutex_lock(&pools_lock);
    berth_status status = find(id, &pool);
    *size = status == BERTH_OK ? pool->size : -1;
    pthread_mutex_unlock(&pools_lock);
    return status;
}

berth_status pool_check(uint64_t id)
{
    int size;
    return size_of(id, &size);
}

int berth_pool_size(berth_pool pool)
{
    int size;
    call_without_context(__func__, size_of(pool.id, &size));
    return size;
}

int berth_pool_gpu(berth_pool pool, int index)
{
    struct pool *found = NULL;
    pthread_mutex_lock(&pools_lock);
    struct call call = {__func__, find(pool.id, &found)};
    int ordinal = CALL_NEEDS(&call, index >= 0 && index < found->size, "the pool has no context %d", index)
                      ? found->contexts[index].ordinal
                      : -1;
    pthread_mutex_unlock(&pools_lock);
    call_end(&call);
    return ordinal;
}

static size_t share(size_t limit, int among)
{
    return limit == SIZE_MAX ? limit : limit / (size_t)among;
}

/* Contexts do not borrow from each other, so each gets an equal part of every limit that they have in common. */
static void share_out(struct options *options, bool on_gpu, int size)
{
    struct heap_limits *device = &options->limits[MEMORY_DEVICE], *pinned = &options->limits[MEMORY_PINNED];
    device->held = on_gpu ? share(device->held, options->contexts) : SIZE_MAX;
    device->cached = share(device->cached, options->contexts);
    pinned->cached = share(pinned->cached, size);
    if (size == 1)
        return;
    int threads = threads_to_use(options->device.threads);
    options->device.threads = threads > size ? threads / size : 1;
}

static berth_status enrol(struct pool *pool, uint64_t *id)
{
    berth_status status = BERTH_OK;
    int placed = 0;
    pthread_mutex_lock(&pools_lock);
    while (placed < pool->size && (status = slot_take(&pool->contexts[placed])) == BERTH_OK)
        placed++;
    if (status == BERTH_OK) {
        pool->serial = next_serial(&last_serial);
        *id = handle_pack((struct handle){.kind = HANDLE_POOL, .serial = pool->serial});
        LIST_INSERT_HEAD(&pools, pool, in_process);
    }
    while (status != BERTH_OK && placed > 0)
        slot_give(&pool->contexts[--placed]);
    pthread_mutex_unlock(&pools_lock);
    return status;
}

static berth_status make_pool(const char *settings, uint64_t *id)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    struct options options;
    int ordinals[MOST_GPUS], gpus;
    TRY(options_read(settings, &options));
    TRY(options_choose_gpus(&options, ordinals, &gpus));
    if (options.contexts > HANDLE_SLOTS / (gpus ? gpus : 1))
        return RUNTIME_FAIL(BERTH_ERROR_SETTING, "contexts: a process cannot have more than %d", HANDLE_SLOTS);
    int size = options.contexts * (gpus ? gpus : 1);
    share_out(&options, gpus > 0, size);

    struct pool *pool = calloc(1, sizeof(*pool) + (size_t)size * sizeof(struct context));
    if (!pool)
        return NO_HOST_MEMORY("a pool");
    pool->size = size;
    TAILQ_INIT(&pool->line);
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&pool->changed, &attributes);
    pthread_condattr_destroy(&attributes);
    /* Every card gets its first context before any gets a second. */
    for (int i = 0; i < size; i++)
        pool->contexts[i] =
            (struct context){.options = options, .ordinal = gpus ? ordinals[i % gpus] : -1, .pool = pool};
    berth_status status = enrol(pool, id);
    if (status != BERTH_OK)
        free(pool);
    return status;
}

berth_pool berth_pool_new(const char *settings)
{
    uint64_t id = 0;
    struct call call = {__func__, make_pool(settings, &id)};
    return (berth_pool){call_end_with(&call, id)};
}

static berth_status withdraw(uint64_t id, struct pool **found)
{
    TRY(find(id, found));
    struct pool *pool = *found;
    if (pool->taken || !TAILQ_EMPTY(&pool->line))
        return RUNTIME_FAIL(BERTH_ERROR_BUSY, "%d of the pool's contexts are still acquired: release them first",
                            pool->taken);
    LIST_REMOVE(pool, in_process);
    for (int i = 0; i < pool->size; i++)
        slot_give(&pool->contexts[i]);
    return BERTH_OK;
}

berth_status berth_pool_free(berth_pool pool)
{
    struct pool *found = NULL;
    pthread_mutex_lock(&pools_lock);
    berth_status status = withdraw(pool.id, &found);
    pthread_mutex_unlock(&pools_lock);
    if (status != BERTH_OK)
        return call_without_context(__func__, status);
    for (int i = 0; i < found->size; i++) {
        struct context *context = &found->contexts[i];
        /* No new call can reach it, but a copy out of it may be under way. */
        context_lock(context);
        while (context->visitors) {
            context_unlock(context);
            clock_sleep(1e-3);
            context_lock(context);
        }
        context_unlock(context);
        context_close(context);
    }
    pthread_cond_destroy(&found->changed);
    free(found);
    return BERTH_OK;
}

/* Waiting for ever would never end where this thread itself has what it waits for. */
static bool waits_on_itself(const struct pool *pool, double seconds, int count)
{
    int ours = 0;
    for (int i = 0; i < pool->size; i++)
        ours +=
            pool->contexts[i].executor == current_executor() ||
            (seconds < 0 && pool->contexts[i].acquirer == current_executor() && context_is_bound(&pool->contexts[i]));
    return pool->size - ours < count;
}

static berth_status wait_in_line(struct pool *pool, double seconds, int count)
{
    struct waiter waiter;
    double end = clock_seconds() + (seconds < 0 || seconds > 1e9 ? 1e9 : seconds);
    struct timespec deadline = {(time_t)end, (long)(1e9 * (end - floor(end)))};
    bool late = seconds == 0, served;
    TAILQ_INSERT_TAIL(&pool->line, &waiter, in_line);
    while (!(served = TAILQ_FIRST(&pool->line) == &waiter && pool->size - pool->taken >= count) && !late)
        late = pthread_cond_timedwait(&pool->changed, &pools_lock, &deadline) == ETIMEDOUT;
    TAILQ_REMOVE(&pool->line, &waiter, in_line);
    pthread_cond_broadcast(&pool->changed);
    if (served)
        return BERTH_OK;
    int others = 0;
    for (const struct waiter *other = TAILQ_FIRST(&pool->line); other; other = TAILQ_NEXT(other, in_line))
        others++;
    return RUNTIME_FAIL(BERTH_ERROR_BUSY, "every context is %sbusy: the pool has %d, with %d waiting for them",
                        seconds == 0 ? "" : "still ", pool->size, others);
}

static berth_status take(uint64_t id, double seconds, bool executing, struct context **contexts, int count)
{
    struct pool *pool = NULL;
    TRY(find(id, &pool));
    if (isnan(seconds))
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "the time to wait is not a number");
    if (waits_on_itself(pool, seconds, count))
        return RUNTIME_FAIL(BERTH_ERROR_BUSY, "the contexts are busy with the very work that asks for one, so waiting "
                                              "would never end: use this thread's own, or raise the setting contexts");
    TRY(wait_in_line(pool, seconds, count));
    for (int i = 0, given = 0; given < count; i++) {
        struct context *context = &pool->contexts[i];
        if (context->taken)
            continue;
        context->taken = true;
        context->acquirer = current_executor();
        context->executor = executing ? current_executor() : NULL;
        contexts[given++] = context;
    }
    pool->taken += count;
    return BERTH_OK;
}

berth_status pool_take(berth_pool pool, double seconds, bool executing, struct context **contexts, int count)
{
    pthread_mutex_lock(&pools_lock);
    berth_status status = take(pool.id, seconds, executing, contexts, count);
    pthread_mutex_unlock(&pools_lock);
    return status;
}

void pool_give(struct context *context)
{
    pthread_mutex_lock(&pools_lock);
    context->taken = false;
    context->executor = context->acquirer = NULL;
    context->pool->taken--;
    pthread_cond_broadcast(&context->pool->changed);
    pthread_mutex_unlock(&pools_lock);
}

berth_context berth_acquire(berth_pool pool, double seconds)
{
    struct context *context = NULL;
    berth_context handle = {0};
    struct call call = {__func__, pool_take(pool, seconds, false, &context, 1)};
    if (call_ok(&call) && !CALL_DO(&call, context_lease(context, false, &handle)))
        pool_give(context);
    return (berth_context){call_end_with(&call, handle.id)};
}

berth_status berth_release(berth_context context)
{
    struct call call = call_begin_at(__func__, context.id, HANDLE_CONTEXT);
    if (CALL_NEEDS(&call, !call.context->executing, "berth_execute releases this context, when its work returns")) {
        struct context *released = call.context;
        call.status = context_end_lease(released);
        call_leave(&call);
        pool_give(released);
    }
    return call_end(&call);
}
