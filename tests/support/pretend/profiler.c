/* A framework's own profiler, linked to the pretend CUPTI. As PyTorch's, it throws away a buffer that is not its own.
 */
#include "state.h"
#include "tracer.h"

#include <stdio.h>

#define X(name, parameters) int name parameters;
CUPTI_FUNCTIONS(X)
#undef X

static union pretend_record own[64];
static size_t kernels;

static void lend(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = (uint8_t *)own;
    *size = sizeof own;
    *most_records = 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void take(cuda_context context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size;
    kernels += buffer == (uint8_t *)own ? used / sizeof *own : 0;
}

static void ignore(void *user, int domain, uint32_t id, const void *data)
{
    (void)user, (void)domain, (void)id, (void)data;
}

PRETEND_API void profiler_start(void)
{
    cupti_subscriber subscriber;
    printf("subscribed %d\n", cuptiSubscribe(&subscriber, ignore, NULL));
    cuptiActivityRegisterCallbacks(lend, take);
    cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

PRETEND_API void profiler_report(void)
{
    cuptiActivityFlushAll(0);
    printf("profiled %zu\n", kernels);
}
