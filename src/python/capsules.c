/* DLPack's capsules. A destructor written in Python would lose an exception that is on its way, and fail at exit. */
#include "python/binding.h"

#include "runtime/tensor/dlpack.h"

/* From Python's stable ABI, which the interpreter provides. Declared here, so that building needs no Python. */
#pragma GCC visibility push(default)
python_object *PyCapsule_New(void *pointer, const char *name, void (*destructor)(python_object *));
int PyCapsule_IsValid(python_object *capsule, const char *name);
void *PyCapsule_GetPointer(python_object *capsule, const char *name);
int PyCapsule_SetName(python_object *capsule, const char *name);
python_object *PyLong_FromLong(long value);
void PyErr_Fetch(python_object **type, python_object **value, python_object **traceback);
void PyErr_Restore(python_object *type, python_object *value, python_object *traceback);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *state);
#pragma GCC visibility pop

/* By whether it is a legacy one. */
static const char *const names[] = {"dltensor_versioned", "dltensor"};
static const char *const used_names[] = {"used_dltensor_versioned", "used_dltensor"};

static void *managed_in(python_object *capsule, bool *is_legacy)
{
    *is_legacy = PyCapsule_IsValid(capsule, names[true]);
    return PyCapsule_IsValid(capsule, names[*is_legacy]) ? PyCapsule_GetPointer(capsule, names[*is_legacy]) : NULL;
}

/* The deleter may end an import, whose own deleter runs Python. */
static void delete_from_python(void *managed, bool is_legacy)
{
    python_object *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    void *thread = PyEval_SaveThread();
    dlpack_delete(managed, is_legacy);
    PyEval_RestoreThread(thread);
    PyErr_Restore(type, value, traceback);
}

/* One that was used has another name, and its consumer calls the deleter. */
static void destroy(python_object *capsule)
{
    bool is_legacy;
    void *managed = managed_in(capsule, &is_legacy);
    if (managed)
        delete_from_python(managed, is_legacy);
}

python_object *binding_to_capsule(berth_tensor tensor, void *stream, unsigned flags)
{
    bool is_legacy = flags & BERTH_DLPACK_LEGACY;
    void *thread = PyEval_SaveThread();
    struct binding_visit former = binding_enter((berth_context){0});
    void *managed = NULL;
    berth_status status = berth_to_dlpack(tensor, stream, flags, &managed);
    binding_leave(former);
    PyEval_RestoreThread(thread);
    if (!managed)
        return PyLong_FromLong(status);
    python_object *capsule = PyCapsule_New(managed, names[is_legacy], destroy);
    if (!capsule)
        delete_from_python(managed, is_legacy);
    return capsule;
}

/* NULL for a capsule that has been used. Of another major version nothing can be read: it is refused on the CPU. */
static const struct dlpack_tensor *tensor_in(python_object *capsule)
{
    static const struct dlpack_tensor unknown = {.device = DLPACK_CPU};
    bool is_legacy;
    const void *managed = managed_in(capsule, &is_legacy);
    const struct dlpack_versioned *versioned = managed;
    if (!managed)
        return NULL;
    if (is_legacy)
        return &((const struct dlpack_legacy *)managed)->tensor;
    return versioned->major == DLPACK_MAJOR ? &versioned->tensor : &unknown;
}

bool binding_capsule_device(python_object *capsule, int32_t device[2])
{
    const struct dlpack_tensor *tensor = tensor_in(capsule);
    if (tensor) {
        device[0] = tensor->device;
        device[1] = tensor->ordinal;
    }
    return tensor;
}

bool binding_capsule_runs_backwards(python_object *capsule)
{
    const struct dlpack_tensor *tensor = tensor_in(capsule);
    for (int axis = 0; tensor && tensor->strides && axis < tensor->rank; axis++)
        if (tensor->strides[axis] < 0)
            return true;
    return false;
}

binding_result binding_from_capsule(berth_context context, python_object *capsule, unsigned flags)
{
    bool is_legacy;
    void *managed = managed_in(capsule, &is_legacy);
    if (managed)
        PyCapsule_SetName(capsule, used_names[is_legacy]);
    void *thread = PyEval_SaveThread();
    struct binding_visit former = binding_enter(context);
    berth_tensor tensor = berth_from_dlpack(managed, flags | (is_legacy ? BERTH_DLPACK_LEGACY : 0));
    binding_leave(former);
    binding_result result = binding_checked(tensor);
    PyEval_RestoreThread(thread);
    return result;
}
