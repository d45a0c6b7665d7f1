/* Brings a Python thread into a context for one call, and out again. */
#include "python/binding.h"

#include "dynlib/cuda.h"

#include <pthread.h>
#include <stdatomic.h>

static struct cuda cuda;
static atomic_bool has_driver;

static void forget_driver(void)
{
    has_driver = false;
}

static void open_driver(void)
{
    struct error unused;
    has_driver = cuda_open_compute(&cuda, &unused);
    pthread_atfork(NULL, NULL, forget_driver);
}

void binding_watch_driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, open_driver);
}

struct binding_visit binding_enter(berth_context context)
{
    struct binding_visit former = {0};
    cuda_context current = NULL;
    if (has_driver && cuda.cuCtxGetCurrent(&current) == CUDA_SUCCESS)
        former.cuda_context = current;
    berth_context bound = context.id ? berth_current() : context;
    if (bound.id == context.id)
        return former;
    if (berth_check(bound) == BERTH_OK)
        former.context = bound;
    berth_bind(context);
    return former;
}

void binding_leave(struct binding_visit former)
{
    if (former.context.id)
        berth_bind(former.context);
    if (has_driver)
        cuda.cuCtxSetCurrent(former.cuda_context);
}

binding_result binding_checked(berth_tensor tensor)
{
    berth_status status = berth_check(tensor);
    return status == BERTH_OK ? tensor.id : (binding_result)status;
}

static binding_result leave_with(struct binding_visit former, berth_tensor result)
{
    binding_leave(former);
    return binding_checked(result);
}

binding_result binding_unary(berth_context context, berth_tensor (*apply)(berth_tensor), berth_tensor x)
{
    struct binding_visit former = binding_enter(context);
    return leave_with(former, apply(x));
}

binding_result binding_binary(berth_context context, binding_operator *apply, berth_tensor a, berth_tensor b)
{
    struct binding_visit former = binding_enter(context);
    return leave_with(former, apply(a, b));
}

static berth_tensor with_number(binding_operator *apply, berth_tensor x, berth_tensor number, bool swapped)
{
    berth_tensor result = swapped ? apply(number, x) : apply(x, number);
    berth_free(number);
    return result;
}

binding_result binding_with_real(berth_context context, binding_operator *apply, berth_tensor x, double number,
                                 bool swapped)
{
    struct binding_visit former = binding_enter(context);
    return leave_with(former, with_number(apply, x, berth_scalar(number), swapped));
}

binding_result binding_with_whole(berth_context context, binding_operator *apply, berth_tensor x, int64_t number,
                                  bool swapped)
{
    struct binding_visit former = binding_enter(context);
    return leave_with(former, with_number(apply, x, berth_integer(number), swapped));
}

void binding_free(berth_tensor tensor)
{
    struct binding_visit former = binding_enter((berth_context){0});
    berth_free(tensor);
    binding_leave(former);
}
