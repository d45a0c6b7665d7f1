/* Follows the driver's calls that allocate, free and wait. CUPTI's own records of memory miss the virtual-memory calls,
 * and come late and out of order. A launch is not among these, so it costs nothing here. */
#include "trace/holdings.h"
#include "trace/measure.h"
#include "trace/tally.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each argument that is read takes eight bytes. */
union argument {
    uint64_t number;
    const uint64_t *result;
    const struct cuda_allocation_properties *properties;
};

struct call {
    const union argument *arguments;
    cuda_context context;
    uint32_t device;
};

static cupti_subscriber subscriber;
static bool wants_detail;
static _Atomic uint64_t devices_with_context;
static _Thread_local uint64_t bytes_of_call;

/* Each of these returns the bytes that the call is about. */

static uint64_t allocated(const struct call *call)
{
    holdings_add(HOLDING_BLOCK, *call->arguments[0].result, call->arguments[1].number, call->device, call->context);
    return call->arguments[1].number;
}

static uint64_t allocated_rows(const struct call *call)
{
    uint64_t bytes = *call->arguments[1].result * call->arguments[3].number;
    holdings_add(HOLDING_BLOCK, *call->arguments[0].result, bytes, call->device, call->context);
    return bytes;
}

static uint64_t allocated_from_pool(const struct call *call)
{
    holdings_add(HOLDING_BLOCK, *call->arguments[0].result, call->arguments[1].number, call->device, NULL);
    return call->arguments[1].number;
}

static uint64_t created(const struct call *call)
{
    struct cuda_location place = call->arguments[2].properties->location;
    if (place.type != CU_MEM_LOCATION_TYPE_DEVICE)
        return 0;
    holdings_add(HOLDING_PAGES, *call->arguments[0].result, call->arguments[1].number, (uint32_t)place.id, NULL);
    return call->arguments[1].number;
}

static uint64_t retained(const struct call *call)
{
    holdings_retain_pages(*call->arguments[0].result);
    return 0;
}

static uint64_t mapped(const struct call *call)
{
    holdings_map(call->arguments[0].number, call->arguments[1].number, call->arguments[3].number);
    return 0;
}

static uint64_t pinned(const struct call *call)
{
    return call->arguments[1].number;
}

static uint64_t freeing(const struct call *call)
{
    return holdings_release(HOLDING_BLOCK, call->arguments[0].number);
}

static uint64_t releasing(const struct call *call)
{
    return holdings_release(HOLDING_PAGES, call->arguments[0].number);
}

static uint64_t unmapping(const struct call *call)
{
    holdings_unmap(call->arguments[0].number, call->arguments[1].number);
    return 0;
}

enum {
    UNTIMED = TRACE_CALL_COUNT
};

/* What is given back is noted before the call, since another thread may get the same address before it returns. */
static const struct watched {
    uint32_t id;
    uint8_t timed_as;
    uint64_t (*after)(const struct call *call), (*before)(const struct call *call);
} watched[] = {
    {CUPTI_CALL_cuMemAlloc_v2, TRACE_ALLOCATE, allocated},
    {CUPTI_CALL_cuMemAllocManaged, TRACE_ALLOCATE, allocated},
    {CUPTI_CALL_cuMemAllocPitch_v2, TRACE_ALLOCATE, allocated_rows},
    {CUPTI_CALL_cuMemAllocAsync, TRACE_ALLOCATE, allocated_from_pool},
    {CUPTI_CALL_cuMemAllocAsync_ptsz, TRACE_ALLOCATE, allocated_from_pool},
    {CUPTI_CALL_cuMemAllocFromPoolAsync, TRACE_ALLOCATE, allocated_from_pool},
    {CUPTI_CALL_cuMemAllocFromPoolAsync_ptsz, TRACE_ALLOCATE, allocated_from_pool},
    {CUPTI_CALL_cuMemCreate, TRACE_ALLOCATE, created},
    {CUPTI_CALL_cuMemRetainAllocationHandle, UNTIMED, retained},
    {CUPTI_CALL_cuMemMap, UNTIMED, mapped},
    {CUPTI_CALL_cuMemUnmap, UNTIMED, .before = unmapping},
    {CUPTI_CALL_cuMemRelease, TRACE_FREE, .before = releasing},
    {CUPTI_CALL_cuMemFree_v2, TRACE_FREE, .before = freeing},
    {CUPTI_CALL_cuMemFreeAsync, TRACE_FREE, .before = freeing},
    {CUPTI_CALL_cuMemFreeAsync_ptsz, TRACE_FREE, .before = freeing},
    {CUPTI_CALL_cuMemHostAlloc, TRACE_PIN, pinned},
    {CUPTI_CALL_cuMemAllocHost_v2, TRACE_PIN, pinned},
    {CUPTI_CALL_cuMemHostRegister_v2, TRACE_PIN, pinned},
    {CUPTI_CALL_cuCtxSynchronize, TRACE_SYNCHRONIZE},
    {CUPTI_CALL_cuCtxSynchronize_v2, TRACE_SYNCHRONIZE},
    {CUPTI_CALL_cuStreamSynchronize, TRACE_SYNCHRONIZE},
    {CUPTI_CALL_cuStreamSynchronize_ptsz, TRACE_SYNCHRONIZE},
    {CUPTI_CALL_cuEventSynchronize, TRACE_SYNCHRONIZE},
    {0},
};

/* Past any GPU's number where there is no context. */
static uint32_t device_of(cuda_context context)
{
    uint32_t device = 0;
    return context && cupti.cuptiGetDeviceId(context, &device) == 0 ? device : UINT32_MAX;
}

static void follow_call(const struct watched *kind, const struct cupti_call *data)
{
    struct call call = {data->arguments, data->context};
    if (data->site == CUPTI_API_ENTER) {
        bytes_of_call = kind->before ? kind->before(&call) : 0;
        *data->kept = trace_now();
        return;
    }
    struct trace_event event = {*data->kept, trace_now(), .kind = TRACE_CALL, .which = kind->timed_as};
    if (*data->result != CUDA_SUCCESS)
        return;
    call.device = device_of(data->context);
    event.bytes = kind->after ? kind->after(&call) : bytes_of_call;
    /* Programs free nothing in order to make a context. */
    if (!wants_detail || kind->timed_as == UNTIMED || (kind->timed_as == TRACE_FREE && !event.bytes))
        return;
    event.stream = (uint32_t)syscall(SYS_gettid);
    tally_event(call.device, event, NULL, false);
}

static void follow_context(uint32_t id, cuda_context context)
{
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING && context)
        holdings_end_context(context);
    /* The driver holds its locks here, and must not be asked which card this is. */
    uint32_t device = id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED ? device_of(context) : UINT32_MAX;
    if (device < TRACE_MOST_GPUS)
        devices_with_context |= (uint64_t)1 << device;
}

static void follow(void *user, int domain, uint32_t id, const void *data)
{
    (void)user;
    if (is_forked)
        return;
    int job_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        follow_context(id, ((const struct cupti_resource *)data)->context);
    for (const struct watched *kind = watched; domain == CUPTI_CB_DOMAIN_DRIVER_API && kind->id; kind++)
        if (kind->id == id)
            follow_call(kind, data);
    errno = job_errno;
}

int calls_start(bool detail)
{
    wants_detail = detail;
    int result = cupti.cuptiSubscribe(&subscriber, follow, NULL);
    if (result)
        return result;
    cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING);
    for (const struct watched *kind = watched; kind->id; kind++)
        if (detail || (kind->timed_as != TRACE_PIN && kind->timed_as != TRACE_SYNCHRONIZE))
            cupti.cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, kind->id);
    return 0;
}

void calls_flush(void)
{
    for (uint32_t device = 0; device < TRACE_MOST_GPUS; device++)
        if (devices_with_context >> device & 1)
            tally_device(device);
}

void calls_stop(void)
{
    cupti.cuptiUnsubscribe(subscriber);
}
