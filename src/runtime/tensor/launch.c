/* The calls for the caller's own kernels: handles for them, and tensors as their arguments. */
#include "base/clock.h"
#include "runtime/gpu/interop.h"
#include "runtime/tensor/operands.h"

#include <errno.h>
#include <stdio.h>

enum {
    MOST_ARGUMENTS = MOST_OPERANDS,
    LARGEST_CODE = 1 << 30,
};

static bool check_can_load(struct call *call, const char *name)
{
    return CALL_NEEDS(call, name && *name, "the kernel needs a name") &&
           CALL_DO(call, call->context->device->is_gpu
                             ? BERTH_OK
                             : RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED,
                                            "the kernel %s needs a GPU, and this context is on the CPU", name));
}

/* Frees the code, which has a NUL after it. */
static berth_kernel give_kernel(struct call *call, char *code, size_t size, const char *path, const char *name)
{
    struct context *context = call->context;
    struct user_kernel *kernel = NULL;
    uint64_t id = 0;
    double started = clock_seconds();
    if (CALL_NEEDS(call, size, "the code is empty") &&
        CALL_DO(call, user_kernel_new(context->device, code, size, path, name, &kernel))) {
        context->tally.loading_seconds += clock_seconds() - started;
        context->device->kernels.compiled++;
        if (!CALL_DO(call, object_add(&context->objects, HANDLE_KERNEL, kernel, DEPTH_OUTERMOST, &id)))
            user_kernel_free(context->device, kernel);
    }
    free(code);
    return (berth_kernel){call_end_with(call, id)};
}

berth_kernel berth_kernel_new(const void *code, size_t size, const char *name)
{
    struct call call = call_begin(__func__);
    char *copy = NULL;
    if (check_can_load(&call, name) && CALL_NEEDS(&call, code, "the code is NULL") &&
        CALL_NEEDS(&call, size <= LARGEST_CODE, "the code cannot have %s", SIZE_TEXT(size)) &&
        CALL_DO(&call, (copy = calloc(1, size + 1)) ? BERTH_OK : NO_HOST_MEMORY("the code")))
        memcpy(copy, code, size);
    return give_kernel(&call, copy, size, NULL, name);
}

static berth_status read_code(const char *path, char **code, size_t *size)
{
    FILE *file = fopen(path, "rbe");
    berth_status status = BERTH_OK;
    for (size_t room = 1 << 16; file && status == BERTH_OK && !feof(file) && !ferror(file); room *= 2) {
        char *larger = room <= LARGEST_CODE ? realloc(*code, room + 1) : NULL;
        if (larger) {
            *code = larger;
            *size += fread(larger + *size, 1, room - *size, file);
            larger[*size] = '\0';
        } else {
            status = RUNTIME_FAIL(BERTH_ERROR_FILE, "%s is too large to be a kernel: the limit is %s", path,
                                  SIZE_TEXT(LARGEST_CODE));
        }
    }
    if (!file || ferror(file))
        status = RUNTIME_FAIL(BERTH_ERROR_FILE, "cannot read %s: %s", path, strerror(errno));
    if (file)
        fclose(file);
    return status;
}

berth_kernel berth_kernel_load(const char *path, const char *name)
{
    struct call call = call_begin(__func__);
    char *code = NULL;
    size_t size = 0;
    if (check_can_load(&call, name) && CALL_NEEDS(&call, path, "the path is NULL"))
        call.status = read_code(path, &code, &size);
    return give_kernel(&call, code, size, path, name);
}

struct launch {
    struct user_kernel *kernel;
    berth_grid grid;
    int count;
    const berth_argument *arguments;
    struct tensor *tensors[MOST_ARGUMENTS]; /* dense; NULL for a value */
    struct operand_use uses[MOST_ARGUMENTS];
    void *parameters[MOST_ARGUMENTS];
};

static bool check_arguments(struct call *call, const struct launch *launch)
{
    size_t sizes[MOST_ARGUMENTS];
    CALL_NEEDS(call, launch->count >= 0 && launch->count <= MOST_ARGUMENTS,
               "a kernel has from 0 to %d arguments, not %d", MOST_ARGUMENTS, launch->count);
    CALL_NEEDS(call, launch->arguments || !launch->count, "the arguments are NULL");
    for (int i = 0; i < launch->count && call_ok(call); i++) {
        const berth_argument *argument = &launch->arguments[i];
        sizes[i] = argument->value ? argument->size : sizeof(void *);
        const struct tensor *tensor = argument->value ? NULL : call_tensor(call, argument->tensor);
        if (tensor && argument->written && is_stored(tensor))
            CALL_NEEDS(call, strides_are_distinct(&tensor->shape, tensor->strides),
                       "argument %d is written, but shows some elements more than once", i + 1);
    }
    return CALL_DO(call, user_kernel_check(call->context->device, launch->kernel, launch->grid, sizes, launch->count));
}

/* What is read is computed before anything is made writable, which may change the tensor behind any handle. */
static void gather_tensors(struct call *call, struct launch *launch)
{
    const berth_argument *arguments = launch->arguments;
    for (int i = 0; i < launch->count; i++)
        if (!arguments[i].value)
            computed(call, call_tensor(call, arguments[i].tensor));
    for (int i = 0; i < launch->count; i++)
        if (!arguments[i].value && arguments[i].written)
            call_writable(call, arguments[i].tensor);
    for (int i = 0; i < launch->count; i++)
        launch->tensors[i] = arguments[i].value ? NULL : computed_dense(call, call_tensor(call, arguments[i].tensor));
}

static berth_status queue_launch(struct device *device, const void *job)
{
    struct launch *launch = (struct launch *)job;
    return user_kernel_start(device, launch->kernel, launch->grid, launch->parameters);
}

static berth_status start(struct context *context, struct launch *launch)
{
    struct operand_use *uses = launch->uses;
    for (int i = 0; i < launch->count; i++) {
        uses[i] = (struct operand_use){launch->tensors[i], launch->arguments[i].written ? ACCESS_CHANGE : ACCESS_READ};
        launch->parameters[i] = launch->tensors[i] ? (void *)&uses[i].address : (void *)launch->arguments[i].value;
    }
    TRY(operands_lock(&context->store, uses, launch->count));
    struct operator_run run = {user_kernel_name(launch->kernel), FAMILY_USER, .queue = queue_launch, .job = launch};
    return operands_unlock(&context->store, uses, launch->count, tally_run(context, &run));
}

berth_status berth_launch(berth_kernel kernel, berth_grid grid, const berth_argument *arguments, int count)
{
    struct call call = call_begin(__func__);
    call.writes = true;
    struct launch launch = {call_object(&call, kernel.id, HANDLE_KERNEL), grid, count, arguments};
    if (!check_arguments(&call, &launch) || !grid.blocks[0])
        return call_end(&call);
    gather_tensors(&call, &launch);
    CALL_DO(&call, start(call.context, &launch));
    /* A view that is not dense was given as a copy. */
    for (int i = 0; i < count && call_ok(&call); i++) {
        const struct tensor *place =
            launch.tensors[i] && arguments[i].written ? call_tensor(&call, arguments[i].tensor) : NULL;
        if (place && place != launch.tensors[i])
            compute_into(&call, launch.tensors[i], place);
    }
    return call_end(&call);
}
