/* The pretend libcuda's contexts, the way into each call, and the count of what its callers hold. */
#include "compute.h"

#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Thread_local struct cuda_context *current;
struct pretend_holdings held;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cuda_context contexts[PRETEND_MAX_CARDS];
static void *handles[HANDLE_KINDS];
static struct pretend_holdings peak;
static int64_t complaints;
static struct {
    int64_t calls_left;
    int result;
    const char *call;
} failure;

int pretend_planned_result(const char *call)
{
    if (pretend_forked())
        return CUDA_ERROR_NOT_INITIALIZED;
    pthread_mutex_lock(&lock);
    int result = failure.calls_left > 0 && --failure.calls_left == 0 ? failure.result : 0;
    if (result)
        failure.call = call;
    if (result >= PTX_ILLEGAL_ADDRESS && result <= PTX_LAUNCH_FAILED && current && current->references)
        current->fault = result;
    pthread_mutex_unlock(&lock);
    return result;
}

int enter(const char *call, enum call_kind kind)
{
    int result = pretend_init_result();
    if (result == 0 && kind != GIVES_BACK)
        result = pretend_planned_result(call);
    /* This may hang, so it comes before the lock. */
    if (result == 0 && kind != GIVES_BACK)
        result = pretend_enter(call);
    else
        pretend_count(call);
    if (result)
        return result;
    pthread_mutex_lock(&lock);
    if (kind == IN_CONTEXT)
        result = current && current->references ? current->fault : INVALID_CONTEXT;
    if (result)
        pthread_mutex_unlock(&lock);
    return result;
}

static void raise_to(int64_t *most, int64_t now)
{
    *most = now > *most ? now : *most;
}

void leave(const int *entered)
{
    if (*entered)
        return;
    raise_to(&peak.handles, held.handles);
    raise_to(&peak.pinned_bytes, held.pinned_bytes);
    raise_to(&peak.reserved_ranges, held.reserved_ranges);
    raise_to(&peak.reserved_bytes, held.reserved_bytes);
    for (int card = 0; card < PRETEND_MAX_CARDS; card++)
        raise_to(&peak.card_bytes[card], held.card_bytes[card]);
    pthread_mutex_unlock(&lock);
}

static int by_address(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void *new_handle(enum handle_kind kind, size_t size)
{
    void *handle = calloc(1, size);
    if (!handle || !tsearch(handle, &handles[kind], by_address)) {
        free(handle);
        return NULL;
    }
    held.handles += kind != HANDLE_FUNCTION;
    return handle;
}

bool is_handle(enum handle_kind kind, const void *handle)
{
    return tfind(handle, &handles[kind], by_address);
}

void free_handle(enum handle_kind kind, void *handle)
{
    tdelete(handle, &handles[kind], by_address);
    free(handle);
    held.handles -= kind != HANDLE_FUNCTION;
}

int complain(int result, const char *what, const void *address)
{
    if (what)
        fprintf(stderr, "pretend driver: %s (%p)\n", what, address);
    complaints++;
    return result;
}

double fact_or(const char *key, double otherwise)
{
    int64_t value = pretend_number(current->card, key);
    return value > 0 ? (double)value : otherwise;
}

int cuDevicePrimaryCtxRetain(cuda_context *context, int device)
{
    int card = pretend_card_of(device), result = pretend_init_result();
    if (result == 0)
        result = card < 0 ? CUDA_ERROR_INVALID_DEVICE : pretend_planned_result(__func__);
    if (result == 0)
        result = pretend_context_result(card);
    if (result)
        return result;
    ENTER(GIVES_BACK);
    *context = &contexts[card];
    if (!contexts[card].references++)
        contexts[card] = (struct cuda_context){card, device, 1, .queue = {contexts[card].queue.next, *context},
                                               .joint = {NULL, *context}};
    held.handles++;
    return 0;
}

PRETEND_API int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    int card = pretend_card_of(device), result = pretend_init_result();
    *flags = 0;
    *active = result == 0 && card >= 0 && contexts[card].references;
    return result ? result : card < 0 ? CUDA_ERROR_INVALID_DEVICE : 0;
}

/* The real one frees what is left in the context. Here that stays held, so that a test sees it. */
int cuDevicePrimaryCtxRelease(int device)
{
    ENTER(GIVES_BACK);
    int card = pretend_card_of(device);
    if (card < 0 || contexts[card].references == 0)
        return complain(INVALID_CONTEXT, "a context is released too often", NULL);
    if (--contexts[card].references == 0)
        drain_context(&contexts[card]);
    held.handles--;
    return 0;
}

#ifndef PRETEND_OLD_DRIVER
int cuDevicePrimaryCtxRelease_v2(int device)
{
    return cuDevicePrimaryCtxRelease(device);
}
#endif

int cuCtxSetCurrent(cuda_context context)
{
    int result = pretend_init_result() ? pretend_init_result() : pretend_planned_result(__func__);
    if (result == 0)
        current = context;
    return result;
}

int cuCtxGetCurrent(cuda_context *context)
{
    *context = current;
    return pretend_init_result();
}

/* ---- For tests. They work before cuInit too. ---- */

static void fail_call(int64_t nth, int result)
{
    pthread_mutex_lock(&lock);
    failure.calls_left = nth;
    failure.result = result;
    failure.call = NULL;
    pthread_mutex_unlock(&lock);
}

static void read_locked(void *to, const void *from, size_t size)
{
    pthread_mutex_lock(&lock);
    memcpy(to, from, size);
    pthread_mutex_unlock(&lock);
}

static const char *failed_call(void)
{
    const char *call;
    read_locked((void *)&call, (const void *)&failure.call, sizeof call);
    return call;
}

static struct pretend_holdings held_now(void)
{
    struct pretend_holdings now;
    read_locked(&now, &held, sizeof now);
    return now;
}

static struct pretend_holdings take_peak(void)
{
    pthread_mutex_lock(&lock);
    struct pretend_holdings most = peak;
    peak = held;
    pthread_mutex_unlock(&lock);
    return most;
}

static int64_t count_complaints(void)
{
    int64_t count;
    read_locked(&count, &complaints, sizeof count);
    return count;
}

PRETEND_API const struct pretend_controls pretend_controls = {fail_call, failed_call, held_now, take_peak,
                                                              count_complaints};
