/* The pretend CUPTI. As the real one, it serves one subscriber, gives each buffer to whoever registered last, and keeps
 * one until it is full or flushed. Beside the facts in state.h it obeys:
 *
 *   cupti_version   its API version: 130001
 *   fault.CALL      what cuptiGetVersion, cuptiSubscribe, cuptiActivityRegisterCallbacks, cuptiActivityEnable or
 *                   cuptiActivityFlushAll returns instead of doing its work
 */
#include "state.h"
#include "tracer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#define X(name, parameters) PRETEND_API int name parameters;
CUPTI_FUNCTIONS(X)
#undef X

enum {
    INVALID_PARAMETER = 1,
    DOMAINS = 4,
    CALLBACK_IDS = 1024
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static cupti_callback *_Atomic subscribed;
static atomic_bool callbacks[DOMAINS][CALLBACK_IDS];
static atomic_uint kinds;
static atomic_size_t dropped_records;
static cupti_buffer_wanted *ask_for_buffer;
static cupti_buffer_filled *give_buffer;
static struct {
    uint8_t *bytes;
    size_t size, used, most_records;
} current;

static int fault_of(const char *call)
{
    char key[PRETEND_TEXT_SIZE];
    snprintf(key, sizeof key, "fault.%s", call);
    return (int)pretend_number(PRETEND_DRIVER, key);
}

static void deliver(void)
{
    if (current.bytes)
        give_buffer(NULL, 0, current.bytes, current.size, current.used);
    current.bytes = NULL;
    current.used = 0;
}

static void add_record(const union pretend_record *record)
{
    if (!(kinds >> record->kind & 1))
        return;
    pthread_mutex_lock(&lock);
    if (!current.bytes)
        ask_for_buffer(&current.bytes, &current.size, &current.most_records);
    dropped_records += !current.bytes;
    if (current.bytes) {
        memcpy(current.bytes + current.used, record, sizeof *record);
        current.used += sizeof *record;
    }
    if (current.used + sizeof *record > current.size || current.used == current.most_records * sizeof *record)
        deliver();
    pthread_mutex_unlock(&lock);
}

static void drop(size_t count)
{
    dropped_records += count;
}

static void call_back(int domain, uint32_t id, const void *data)
{
    cupti_callback *callback = subscribed;
    if (callback && callbacks[domain][id])
        callback(NULL, domain, id, data);
}

static int start(const char *call)
{
    static const struct pretend_tracer tracer = {add_record, drop, call_back};
    const struct pretend_tracer **place = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "pretend_tracer");
    *place = &tracer;
    return fault_of(call);
}

int cuptiGetVersion(uint32_t *version)
{
    int64_t stated = pretend_number(PRETEND_DRIVER, "cupti_version");
    *version = stated ? (uint32_t)stated : 130001;
    return fault_of(__func__);
}

int cuptiGetResultString(int result, const char **text)
{
    *text = result == 15 ? "CUPTI_ERROR_NOT_INITIALIZED" : "CUPTI_ERROR_UNKNOWN";
    return 0;
}

int cuptiGetTimestamp(uint64_t *nanoseconds)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *nanoseconds = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    return 0;
}

int cuptiGetDeviceId(cuda_context context, uint32_t *device)
{
    *device = (uint32_t)(uintptr_t)context - 1;
    return 0;
}

int cuptiSubscribe(cupti_subscriber *subscriber, cupti_callback *callback, void *user)
{
    (void)user;
    int result = subscribed ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : start(__func__);
    if (result == 0) {
        subscribed = callback;
        *subscriber = (cupti_subscriber)callbacks;
    }
    return result;
}

int cuptiUnsubscribe(cupti_subscriber subscriber)
{
    if (!subscriber)
        return INVALID_PARAMETER;
    subscribed = NULL;
    for (size_t i = 0; i < (size_t)DOMAINS * CALLBACK_IDS; i++)
        callbacks[i / CALLBACK_IDS][i % CALLBACK_IDS] = false;
    return 0;
}

int cuptiEnableCallback(uint32_t enable, cupti_subscriber subscriber, int domain, uint32_t id)
{
    if (!subscriber || domain < 0 || domain >= DOMAINS || id >= CALLBACK_IDS)
        return INVALID_PARAMETER;
    callbacks[domain][id] = enable;
    return 0;
}

int cuptiActivityRegisterCallbacks(cupti_buffer_wanted *wanted, cupti_buffer_filled *filled)
{
    pthread_mutex_lock(&lock);
    ask_for_buffer = wanted;
    give_buffer = filled;
    pthread_mutex_unlock(&lock);
    return start(__func__);
}

int cuptiActivityEnable(int kind)
{
    int result = start(__func__);
    kinds |= result ? 0 : 1U << kind;
    return result;
}

int cuptiActivityDisable(int kind)
{
    kinds &= ~(1U << kind);
    return 0;
}

int cuptiActivityFlushAll(uint32_t flags)
{
    (void)flags;
    int result = fault_of(__func__);
    pthread_mutex_lock(&lock);
    if (result == 0)
        deliver();
    pthread_mutex_unlock(&lock);
    return result;
}

int cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, void **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(union pretend_record) : buffer;
    *record = next;
    return next < buffer + used ? 0 : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

int cuptiActivityGetNumDroppedRecords(cuda_context context, uint32_t stream, size_t *dropped)
{
    (void)context, (void)stream;
    *dropped = atomic_exchange(&dropped_records, 0);
    return 0;
}
