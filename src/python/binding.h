/* What the Python package needs in C beside libberth: python/berth/_native.py calls it through ctypes.
 *
 * A framework takes the thread's CUDA context for its current device, so every call here leaves that as it was.
 */
#ifndef BERTH_PYTHON_BINDING_H
#define BERTH_PYTHON_BINDING_H

#include "berth.h"

#include <stdbool.h>

typedef struct python_object python_object;

#pragma GCC visibility push(default)

/* ---- calls.c ---- */

/* What the thread had before. Visits nest, as when the garbage collector runs in the middle of one. */
struct binding_visit {
    berth_context context;
    void *cuda_context;
};
/* Comes once the driver has started, and before any GPU is opened. */
void binding_watch_driver(void);
/* Binds the context, unless its id is 0. */
struct binding_visit binding_enter(berth_context context);
void binding_leave(struct binding_visit former);

/* A tensor's id, or for a failed one its status, which is below any id. */
typedef uint64_t binding_result;
binding_result binding_checked(berth_tensor tensor);

/* Operators in one call each. `swapped` puts the number first. */
typedef berth_tensor binding_operator(berth_tensor a, berth_tensor b);
binding_result binding_unary(berth_context context, berth_tensor (*apply)(berth_tensor), berth_tensor x);
binding_result binding_binary(berth_context context, binding_operator *apply, berth_tensor a, berth_tensor b);
binding_result binding_with_real(berth_context context, binding_operator *apply, berth_tensor x, double number,
                                 bool swapped);
binding_result binding_with_whole(berth_context context, binding_operator *apply, berth_tensor x, int64_t number,
                                  bool swapped);
void binding_free(berth_tensor tensor);

/* ---- capsules.c. These are called with the GIL, and drop it while libberth works. ---- */

/* A new capsule, or a status as a Python integer. */
python_object *binding_to_capsule(berth_tensor tensor, void *stream, unsigned flags);
/* DLPack's device type and ordinal. False unless it is a capsule that has not been used. */
bool binding_capsule_device(python_object *capsule, int32_t device[2]);
bool binding_capsule_runs_backwards(python_object *capsule);
/* Uses the capsule up, on failure too. */
binding_result binding_from_capsule(berth_context context, python_object *capsule, unsigned flags);

/* ---- allocator.c ---- */

berth_status binding_allocate(berth_context context, size_t size, void *stream, unsigned flags, void **address);
void binding_deallocate(void *address, void *stream);
/* The context from which PyTorch is served on that GPU. */
berth_status binding_serve(berth_context context);
/* PyTorch's signatures. It takes NULL for a lack of memory. */
void *binding_torch_allocate(size_t size, int ordinal, void *stream);
void binding_torch_free(void *address, size_t size, int ordinal, void *stream);

#pragma GCC visibility pop

#endif
