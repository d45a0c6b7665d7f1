/* Tensors from and to frameworks. No pending tensor that has outlived its call reads storage that is shared.
 *
 * store_lock orders each use of it with all streams, by events on the whole CUDA context, so no foreign stream is ever
 * remembered. Deleters run after the context is unlocked.
 */
#include "runtime/tensor/dlpack.h"

#include "runtime/gpu/frameworks.h"
#include "runtime/gpu/interop.h"
#include "runtime/tensor/tensor.h"

#define UNSUPPORTED(...) RUNTIME_FAIL(BERTH_ERROR_UNSUPPORTED, __VA_ARGS__)

static const uint8_t kinds[] = {
    [BERTH_BOOL] = DLPACK_BOOL, [BERTH_U8] = DLPACK_UINT,     [BERTH_I32] = DLPACK_INT,   [BERTH_I64] = DLPACK_INT,
    [BERTH_F16] = DLPACK_FLOAT, [BERTH_BF16] = DLPACK_BFLOAT, [BERTH_F32] = DLPACK_FLOAT, [BERTH_F64] = DLPACK_FLOAT,
};

void compute_if_shared(struct call *call, struct tensor *result)
{
    for (const struct tensor *made = call->made; made; made = made->next_made) {
        for (int i = 0; i < 3 && made->inputs[i]; i++) {
            if (is_stored(made->inputs[i]) && made->inputs[i]->storage->shares) {
                computed(call, result);
                return;
            }
        }
    }
}

/* ---- From a framework ---- */

struct import {
    struct import *next;
    struct store *store;
    void *managed;
    bool is_legacy;
};

/* A deleter may take Python's lock, or free a tensor of ours, so it must not run under the context's. */
static void return_later(void *user)
{
    struct import *import = user;
    import->next = import->store->returned;
    import->store->returned = import;
}

static void delete_keeping_message(void *managed, bool is_legacy)
{
    struct error earlier;
    memcpy(earlier.message, berth_last_error(), strlen(berth_last_error()) + 1);
    dlpack_delete(managed, is_legacy);
    if (strcmp(earlier.message, berth_last_error()) != 0)
        runtime_set_error("%s", earlier.message);
}

void imports_return(struct import *returned)
{
    for (struct import *next; returned; returned = next) {
        next = returned->next;
        delete_keeping_message(returned->managed, returned->is_legacy);
        free(returned);
    }
}

static berth_status read_type(const struct dlpack_tensor *given, berth_type *type)
{
    static const char *const names[] = {
        [DLPACK_INT] = "int",       [DLPACK_UINT] = "uint",       [DLPACK_FLOAT] = "float",
        [DLPACK_BFLOAT] = "bfloat", [DLPACK_COMPLEX] = "complex", [DLPACK_BOOL] = "bool",
    };
    if (given->lanes != 1)
        return UNSUPPORTED("libberth has no elements of %d lanes", given->lanes);
    for (*type = BERTH_BOOL; *type <= BERTH_F64; ++*type)
        if (kinds[*type] == given->kind && 8 * type_size(*type) == given->bits)
            return BERTH_OK;
    if (given->kind <= DLPACK_BOOL && names[given->kind])
        return UNSUPPORTED("libberth has no type for %s%d: cast it first", names[given->kind], given->bits);
    return UNSUPPORTED("libberth has no type for DLPack's code %d of %d bits: cast it first", given->kind, given->bits);
}

static berth_status read_shape(const struct dlpack_tensor *given, berth_shape *shape)
{
    if (given->rank < 0 || given->rank > BERTH_MAX_RANK)
        return UNSUPPORTED("it has %d axes, and a tensor has at most %d", given->rank, BERTH_MAX_RANK);
    if (given->rank && !given->lengths)
        return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "its shape is NULL");
    for (shape->rank = 0; shape->rank < given->rank; shape->rank++)
        shape->lengths[shape->rank] = given->lengths[shape->rank];
    return BERTH_OK;
}

/* CuPy divides a negative stride in bytes by the element's size as if it had no sign. */
static const int64_t *read_strides(const struct dlpack_tensor *given, berth_type type, int64_t *strides)
{
    for (int axis = 0; given->strides && axis < given->rank; axis++) {
        int64_t bytes = (int64_t)((uint64_t)given->strides[axis] * type_size(type));
        strides[axis] = bytes < 0 ? bytes / (int64_t)type_size(type) : given->strides[axis];
    }
    return given->strides ? strides : NULL;
}

static berth_status check_device(const struct dlpack_tensor *given, const struct device *device)
{
    if (given->device == DLPACK_CPU || given->device == DLPACK_CUDA_HOST)
        return device->is_gpu ? RUNTIME_FAIL(BERTH_ERROR_ARGUMENT,
                                             "the memory is the host's, and this thread's context on %s", device->place)
                              : BERTH_OK;
    if (given->device != DLPACK_CUDA && given->device != DLPACK_CUDA_MANAGED)
        return UNSUPPORTED("DLPack's device type %d is neither the CPU nor CUDA", given->device);
    if (device->is_gpu && device->ordinal == given->ordinal)
        return BERTH_OK;
    return RUNTIME_FAIL(BERTH_ERROR_ARGUMENT, "the memory is on gpu:%d, and this thread's context on %s",
                        given->ordinal, device->place);
}

/* `view` has the right layout on an address that is `skew` bytes too low. */
static struct tensor *realigned(struct call *call, const struct tensor *view, size_t skew)
{
    const struct storage *storage = view->storage;
    struct device *device = call->context->device;
    struct tensor *span =
        tensor_allocated(call, view->type, &BERTH_SHAPE((int64_t)(storage->size / type_size(view->type))));
    const char *start = storage->address ? storage->address : storage->host;
    CALL_DO(call, device->backend->copy(device, span->storage->address, start + skew, storage->size));
    if (span && device->is_gpu)
        gpu_wait_quietly(device);
    return tensor_view(call, span, &view->shape, view->strides, view->offset);
}

/* Gives the view of the framework's memory, and in `result` that or a copy. */
static struct tensor *take(struct call *call, const struct dlpack_tensor *given, unsigned flags, struct tensor **result)
{
    berth_type type = BERTH_DEFAULT;
    berth_shape shape = {0};
    if (!CALL_DO(call, check_device(given, call->context->device)) || !CALL_DO(call, read_type(given, &type)) ||
        !CALL_DO(call, read_shape(given, &shape)))
        return NULL;
    uintptr_t address = given->data ? (uintptr_t)given->data + given->byte_offset : 0;
    size_t skew = address % type_size(type);
    int64_t strides[BERTH_MAX_RANK];
    struct tensor *view = *result =
        wrapped(call, type, &shape, read_strides(given, type, strides), (char *)(address - skew));
    if (!call_ok(call) || !view->count)
        return call_ok(call) ? view : NULL;
    /* Only memory that stays shared is ordered at each use. */
    if (call->context->device->is_gpu && (skew || flags & (BERTH_DLPACK_COPY | BERTH_DLPACK_FROZEN)))
        call->status = gpu_follow_all(call->context->device);
    if (skew && flags & BERTH_DLPACK_NO_COPY)
        CALL_DO(call, UNSUPPORTED("the address is not aligned for %s, so it must be copied", berth_type_name(type)));
    else if (skew)
        *result = realigned(call, view, skew);
    if (flags & BERTH_DLPACK_COPY)
        *result = computed(call, cast_to(call, *result, type, &shape));
    return call_ok(call) ? view : NULL;
}

berth_tensor berth_from_dlpack(void *managed, unsigned flags)
{
    const struct dlpack_legacy *legacy = flags & BERTH_DLPACK_LEGACY ? managed : NULL;
    const struct dlpack_versioned *versioned = legacy ? NULL : managed;
    struct call call = call_begin(__func__);
    struct import *import = NULL;
    struct tensor *view = NULL, *result = NULL;
    CALL_NEEDS(&call, managed, "the managed tensor is NULL");
    CALL_NEEDS(&call, flags < 2 * BERTH_DLPACK_FROZEN, "there are no such flags as %#x", flags);
    if (versioned && versioned->major != DLPACK_MAJOR)
        CALL_DO(&call, UNSUPPORTED("it is of DLPack %u, and libberth reads DLPack %d", versioned->major, DLPACK_MAJOR));
    if (CALL_DO(&call, (import = malloc(sizeof(*import))) ? BERTH_OK : NO_HOST_MEMORY("a tensor")))
        view = take(&call, legacy ? &legacy->tensor : &versioned->tensor, flags, &result);
    if (!view) {
        berth_tensor failed = call_give(&call, NULL);
        free(import);
        if (managed)
            delete_keeping_message(managed, legacy);
        return failed;
    }
    struct storage *storage = view->storage;
    *import = (struct import){NULL, &call.context->store, managed, legacy};
    storage->release = return_later;
    storage->user = import;
    storage->protection = versioned && versioned->flags & DLPACK_READ_ONLY ? PROTECTION_READ_ONLY
                          : flags & BERTH_DLPACK_FROZEN                    ? PROTECTION_FROZEN
                                                                           : PROTECTION_NONE;
    storage->shares = !(flags & BERTH_DLPACK_FROZEN);
    call.context->store.has_shared = true;
    return call_give(&call, result);
}

/* ---- To a framework ---- */

struct export
{
    union {
        struct dlpack_legacy legacy;
        struct dlpack_versioned versioned;
    };
    berth_tensor view; /* held, so a deleter that comes after a fork or the pool's end finds it stale */
    int64_t lengths[BERTH_MAX_RANK], strides[BERTH_MAX_RANK];
};

/* The framework may have work on the memory in any stream. */
static void end_export(struct export *export)
{
    struct call call = call_begin_at("a DLPack deleter", export->view.id, HANDLE_TENSOR);
    const struct tensor *view = call_tensor(&call, export->view);
    if (view) {
        struct device *device = call.context->device;
        struct visit visit = gpu_visit_begin(device);
        if (!device->is_gpu || gpu_follow_all(device) == BERTH_OK) {
            view->storage->shares--;
            object_remove(call.context, handle_unpack(export->view.id).index);
        }
        gpu_visit_end(visit);
    }
    call_leave(&call);
    free(export);
}

static void delete_legacy(struct dlpack_legacy *self)
{
    end_export(self->manager);
}

static void delete_versioned(struct dlpack_versioned *self)
{
    end_export(self->manager);
}

/* A stored tensor that is at an address, with no pending reader. */
static struct tensor *shareable(struct call *call, berth_tensor handle, unsigned flags)
{
    struct tensor *tensor = call_tensor(call, handle);
    if (tensor && (flags & BERTH_DLPACK_COPY || tensor->weak)) {
        tensor = computed(call, cast_to(call, tensor, tensor->type, &tensor->shape));
    } else if (tensor && computed(call, tensor)) {
        const struct storage *storage = tensor->storage;
        if (storage->home == HOME_CALLER_HOST)
            call->status = UNSUPPORTED("the tensor wraps host memory, so only a copy of it is on the GPU");
        if (storage->protection == PROTECTION_READ_ONLY && flags & BERTH_DLPACK_LEGACY)
            call->status = UNSUPPORTED("the tensor is read-only, which DLPack before 1.0 cannot say: give a copy");
        tensor = call_ok(call) && readers_leave(call, tensor->storage) ? call_tensor(call, handle) : NULL;
    }
    if (!tensor || !call_ok(call))
        return NULL;
    struct store *store = &call->context->store;
    struct use use = {tensor->storage, ACCESS_CHANGE};
    return CALL_DO(call, store_lock(store, &use, 1)) && CALL_DO(call, store_unlock(store, &use, 1, BERTH_OK)) ? tensor
                                                                                                              : NULL;
}

static void describe(struct export *export, const struct tensor *view, const struct device *device, unsigned flags)
{
    bool is_pinned = view->storage->home == HOME_PINNED;
    struct dlpack_tensor tensor = {
        .data = view->count ? tensor_address(view) : NULL,
        .device = is_pinned        ? DLPACK_CUDA_HOST
                  : device->is_gpu ? DLPACK_CUDA
                                   : DLPACK_CPU,
        .ordinal = device->is_gpu && !is_pinned ? device->ordinal : 0,
        .rank = view->shape.rank,
        .kind = kinds[view->type],
        .bits = (uint8_t)(8 * type_size(view->type)),
        .lanes = 1,
        .lengths = memcpy(export->lengths, view->shape.lengths, sizeof(export->lengths)),
        .strides = memcpy(export->strides, view->strides, sizeof(export->strides)),
    };
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->shape.lengths[axis] == 1 || !view->count)
            export->strides[axis] = llabs(export->strides[axis]);
    bool read_only = view->storage->protection != PROTECTION_NONE || !strides_are_distinct(&view->shape, view->strides);
    uint64_t marks = (read_only ? DLPACK_READ_ONLY : 0) | (flags & BERTH_DLPACK_COPY ? DLPACK_IS_COPY : 0);
    if (flags & BERTH_DLPACK_LEGACY)
        export->legacy = (struct dlpack_legacy){tensor, export, delete_legacy};
    else
        export->versioned = (struct dlpack_versioned){DLPACK_MAJOR, 0, export, delete_versioned, marks, tensor};
}

berth_status berth_to_dlpack(berth_tensor tensor, void *stream, unsigned flags, void **managed)
{
    struct call call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    struct export *export = NULL;
    CALL_NEEDS(&call, managed, "there is no place for the managed tensor");
    CALL_NEEDS(&call, flags < 2 * BERTH_DLPACK_COPY, "there are no such flags as %#x", flags);
    const struct tensor *source = shareable(&call, tensor, flags);
    struct tensor *view = source ? tensor_view(&call, source, &source->shape, source->strides, 0) : NULL;
    if (view && call.context->device->is_gpu)
        call.status = gpu_lead(call.context->device, stream);
    if (view && CALL_DO(&call, (export = malloc(sizeof(*export))) ? BERTH_OK : NO_HOST_MEMORY("a tensor")) &&
        CALL_DO(&call, object_add(&call.context->objects, HANDLE_TENSOR, view, DEPTH_HELD, &export->view.id))) {
        view->owner = handle_unpack(export->view.id).index;
        view->references++;
        view->storage->shares++;
        call.context->store.has_shared = true;
        describe(export, view, call.context->device, flags);
    }
    if (managed)
        *managed = call_ok(&call) ? export : NULL;
    if (!call_ok(&call))
        free(export);
    return call_end(&call);
}
