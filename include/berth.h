/* libberth: tensors on a GPU with the driver alone, or on the CPU, behind one interface. docs/library.md is the guide.
 *
 *   pool      the devices that a program may use, and its settings
 *   context   one device and one queue of work on it. A thread acquires one from the pool, and binds it.
 *   scope     owns the tensors that are made while it is the innermost, and frees them at its end
 *   tensor    an array in a context
 *
 * Handles are small values, safe to copy. One that was freed, or that was made before a fork, gives an error.
 *
 * Failure. A call that returns a status leaves a message for berth_last_error when it fails. A call that returns a
 * handle returns a failed one, which needs no freeing. Every call passes a failed handle's failure on, so an expression
 * is checked once: by the call that takes its result, by berth_check, or by berth_scope_end. The library never exits,
 * and prints only what its settings ask for.
 *
 * Time. An operator only notes what to compute. It runs, fused with its neighbours, when its values are needed, and
 * gives what it would have given at once. Work on a GPU is queued: only the calls that say so block, and a fault in
 * queued work is reported by the next of them. Brief work that the caller cannot see may stay on the host until more
 * has gathered, or until something needs it.
 *
 * Threads. Every call is thread-safe. Calls in one context take turns; separate contexts run side by side. New tensors
 * are made in the calling thread's context, where the operands must be too. Scopes are the context's, so one thread at
 * a time should make tensors in it. A call that uses a GPU makes its primary CUDA context current on the calling
 * thread.
 */
#ifndef BERTH_H
#define BERTH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* ---- Handles and failures ---- */

/* clang-format off */
typedef struct berth_pool { uint64_t id; } berth_pool;
typedef struct berth_context { uint64_t id; } berth_context;
typedef struct berth_scope { uint64_t id; } berth_scope;
typedef struct berth_tensor { uint64_t id; } berth_tensor;
typedef struct berth_kernel { uint64_t id; } berth_kernel;
/* clang-format on */

typedef enum berth_status {
    BERTH_OK = 0,
    BERTH_ERROR_ARGUMENT = 1,      /* a wrong shape, type, size or pointer */
    BERTH_ERROR_NO_DEVICE = 2,     /* there is no such GPU, and waiting will not bring one */
    BERTH_ERROR_DRIVER = 3,        /* the driver or a library is missing or broken, or a kernel faulted */
    BERTH_ERROR_OUT_OF_MEMORY = 4, /* on the device or the host; the context stays usable */
    BERTH_ERROR_COMPILE = 5,       /* a kernel could not be compiled or loaded */
    BERTH_ERROR_BUSY = 6,          /* every context is taken */
    BERTH_ERROR_HANDLE = 7,        /* the handle was freed, released or never made, or the thread has no context */
    BERTH_ERROR_FORKED = 8,        /* the handle, or the GPU, was in use before this process forked */
    BERTH_ERROR_SETTING = 9,       /* a setting has a wrong name or value */
    BERTH_ERROR_FILE = 10,         /* a file cannot be read or written, or is damaged */
    BERTH_ERROR_UNSUPPORTED = 11,  /* this device cannot do it */
    BERTH_ERROR_PROGRAM = 12,      /* for the caller's own failures: see berth_fail */
} berth_status;

/* The release, such as "0.1.0". */
const char *berth_version(void);
/* What went wrong in this thread's latest failed call, in one line. Never NULL. Any later call may
 * overwrite it. */
const char *berth_last_error(void);
/* A status in a few words, such as "out of memory". Never NULL. */
const char *berth_status_text(berth_status status);
/* Leaves a message of the caller's own for berth_last_error, and returns `status`. */
berth_status berth_fail(berth_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* BERTH_OK if a handle of any kind is usable, and otherwise its failure. It computes nothing. */
#define berth_check(handle) berth_check_id((handle).id)
berth_status berth_check_id(uint64_t id);

/* ---- Pools and contexts ---- */

/* Reads the settings from the BERTH_* variables, then from `settings`, which is NULL or such as "precision=half
 * device-limit=6G", and finds the devices. Blocks: starting the driver takes some tenths of a second. */
berth_pool berth_pool_new(const char *settings);
/* Frees the pool and every tensor left in it. Fails with BERTH_ERROR_BUSY while a context is acquired. Blocks. */
berth_status berth_pool_free(berth_pool pool);
/* How many contexts the pool has, or -1 on failure. */
int berth_pool_size(berth_pool pool);
/* The ordinal of the GPU that the pool's context `index` computes on, without opening it. -1 for the CPU and on
 * failure. */
int berth_pool_gpu(berth_pool pool, int index);

#define BERTH_FOREVER (-1.0)
/* Takes a context for the caller alone, waiting at most `seconds` for one: 0 only tries. Waiters are served in order.
 * Fails with BERTH_ERROR_BUSY when the time is up. The context starts with one scope, which its release ends. */
berth_context berth_acquire(berth_pool pool, double seconds);
/* Makes it the calling thread's context, even where this fails: the calls that follow then fail for the same cause, and
 * do not go to the former context. */
berth_status berth_bind(berth_context context);
/* The calling thread's context. */
berth_context berth_current(void);
/* Blocks until queued work is done, ends the context's scopes, frees the caller's kernels, drops generated kernels that
 * have long gone unused, and prints the statistics if `stats` is on. The context goes back even if its work failed. */
berth_status berth_release(berth_context context);

typedef berth_status (*berth_work)(void *user);
/* Acquires a context, binds it, calls `work`, and releases it whatever happened. The thread then has its former context
 * again. Returns the failure of `work`; or else that of an assignment or a launch that it made outside any scope of
 * its own, and did not recover from; or else that of the release. */
berth_status berth_execute(berth_pool pool, berth_work work, void *user);
/* The same in every context of the pool at once, on a thread for each: a team. Returns the first failure. */
berth_status berth_execute_all(berth_pool pool, berth_work work, void *user);
/* This context's place in its team, from 0, and the team's size. Outside berth_execute_all they are 0 and 1. */
int berth_team_rank(void);
int berth_team_size(void);

/* Where the context computes: "cpu", or "gpu:" and its ordinal. "" on failure. The pool owns the text. */
const char *berth_context_place(berth_context context);
/* The device's model, such as "Tesla M40". "" on failure. The pool owns the text. */
const char *berth_context_name(berth_context context);
/* The GPU's ordinal among those visible, or -1 for the CPU and on failure. */
int berth_context_gpu(berth_context context);
/* Blocks until the work queued in this thread's context is done. It does not start what nobody has asked for.
 * Results not yet computed get a copy of any memory that the caller can reach, which is then free to change it. */
berth_status berth_wait(void);
/* Gives the idle memory of this thread's context back to the driver. Blocks. */
berth_status berth_trim(void);

/* ---- Scopes ---- */

/* Scopes nest, within this thread's context. */
berth_scope berth_scope_begin(void);
/* Frees the scope's tensors, and ends any scope left open inside it. Returns the first failure of any call made in the
 * scope, which the scopes around it do not see. */
berth_status berth_scope_end(berth_scope scope);
/* Returns the innermost scope's first failure so far, and makes the scope forget it: the caller has dealt with it. */
berth_status berth_recover(void);

/* ---- Types and shapes ---- */

typedef enum berth_type {
    BERTH_DEFAULT = 0, /* the floating type that the setting `precision` names */
    BERTH_BOOL = 1,    /* a byte, 0 or 1 */
    BERTH_U8 = 2,
    BERTH_I32 = 3,
    BERTH_I64 = 4,
    BERTH_F16 = 5,
    BERTH_BF16 = 6,
    BERTH_F32 = 7,
    BERTH_F64 = 8,
} berth_type;

/* Such as "f32", and its bytes. They are "" and 0 for BERTH_DEFAULT, and for what is no type. */
const char *berth_type_name(berth_type type);
size_t berth_type_size(berth_type type);

#define BERTH_MAX_RANK 8
/* Elements lie in C's order: the last axis moves fastest. Rank 0 is a single number. */
typedef struct berth_shape {
    int rank;
    int64_t lengths[BERTH_MAX_RANK];
} berth_shape;

/* BERTH_SHAPE(2, 3) is two rows of three, and BERTH_NO_AXES a single number. */
#ifdef __cplusplus
extern "C++" template <typename... Lengths> inline berth_shape berth_shape_from(Lengths... lengths)
{
    return berth_shape{static_cast<int>(sizeof...(lengths)), {static_cast<int64_t>(lengths)...}};
}
#define BERTH_SHAPE(...) berth_shape_from(__VA_ARGS__)
#define BERTH_NO_AXES (berth_shape{})
#else
#define BERTH_SHAPE(...) ((berth_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define BERTH_NO_AXES ((berth_shape){0})
#endif

/* An axis counts from 0, or back from -1. */
enum {
    BERTH_ROWS = -1,    /* along each row */
    BERTH_COLUMNS = -2, /* down each column */
    BERTH_ALL = 1000,   /* for reductions: over every element */
};

/* ---- Making tensors ---- */

/* Its contents are undefined. */
berth_tensor berth_empty(berth_type type, berth_shape shape);
berth_tensor berth_zeros(berth_type type, berth_shape shape);
/* An integer type must hold the value exactly. */
berth_tensor berth_full(berth_type type, berth_shape shape, double value);
/* 0, 1, ... count - 1. */
berth_tensor berth_range(berth_type type, int64_t count);
/* A number to use as an operand. It takes the type of the other operand, and never causes a new compilation. With an
 * integer tensor, berth_scalar gives the default floating type and berth_integer stays whole. Arithmetic and
 * functions of such numbers alone give another, in f64 or i64. */
berth_tensor berth_scalar(double value);
berth_tensor berth_integer(int64_t value);
/* Random numbers in [0, 1), and from the standard normal distribution. A seed gives the same on every device: the
 * former exactly, and the latter within the errors of its functions. */
berth_tensor berth_uniform(berth_type type, berth_shape shape, uint64_t seed);
berth_tensor berth_normal(berth_type type, berth_shape shape, uint64_t seed);
/* A copy of host memory that holds elements of `type`, which cannot be BERTH_DEFAULT. */
berth_tensor berth_from(berth_type type, berth_shape shape, const void *elements);
/* Reads a NumPy .npy file. */
berth_tensor berth_load(const char *path);

/* ---- Keeping and freeing ---- */

/* Makes a tensor outlive the innermost scope, and returns it: one that the scope owns passes to the scope around it,
 * and from the outermost becomes held. */
berth_tensor berth_keep(berth_tensor tensor);
/* Takes a tensor out of all scopes, and returns it. It outlives the context's release, until berth_free. */
berth_tensor berth_hold(berth_tensor tensor);
/* Frees a tensor before its scope would, from any thread. Its views, and results made from it, stay whole. */
berth_status berth_free(berth_tensor tensor);

/* ---- Reading and changing. All but berth_assign take a tensor of any context. ---- */

/* On failure these give BERTH_DEFAULT, a rank of -1, -1 and -1. */
berth_type berth_type_of(berth_tensor tensor);
berth_shape berth_shape_of(berth_tensor tensor);
int64_t berth_length(berth_tensor tensor, int axis);
int64_t berth_count(berth_tensor tensor);

/* Queues whatever the tensor's values still need. */
berth_status berth_compute(berth_tensor tensor);
/* Copies the elements to host memory as `type`. `count` must be the tensor's own. Blocks. */
berth_status berth_read(berth_tensor tensor, berth_type type, void *elements, int64_t count);
/* The value of a tensor of one element, or NaN on failure. Blocks. */
double berth_number(berth_tensor tensor);
/* Writes a NumPy .npy file, whole or not at all. bf16, which NumPy lacks, is written as f32. Blocks. */
berth_status berth_save(berth_tensor tensor, const char *path);
/* Queues storing `from`, cast and broadcast, in the elements of `to`, which its views share. They may overlap. */
berth_status berth_assign(berth_tensor to, berth_tensor from);

/* ---- Views: other ways to see the same elements ---- */

/* One length may be -1. Where no view has that shape, as after a transpose, the result is a copy. */
berth_tensor berth_reshape(berth_tensor tensor, berth_shape shape);
/* Swaps the last two axes. */
berth_tensor berth_transpose(berth_tensor tensor);
berth_tensor berth_swap_axes(berth_tensor tensor, int first, int second);
/* The places start, start + step, ... that come before `end`, along one axis. A negative step goes backwards, as far as
 * an `end` of -1. Places outside the axis are an error. */
berth_tensor berth_slice(berth_tensor tensor, int axis, int64_t start, int64_t end);
berth_tensor berth_slice_step(berth_tensor tensor, int axis, int64_t start, int64_t end, int64_t step);
/* Repeats the tensor along new axes in front, and along its axes of length 1. The view cannot be assigned to. */
berth_tensor berth_broadcast(berth_tensor tensor, berth_shape shape);

/* ---- Operators. Operands broadcast as in NumPy, and the result has the wider of their types. ---- */

/* A new tensor, even where the type is the same. A float becomes an integer by dropping its fraction, with NaN as 0 and
 * the type's ends as limits. Integers wrap. */
berth_tensor berth_cast(berth_tensor x, berth_type type);
berth_tensor berth_copy(berth_tensor x);

berth_tensor berth_add(berth_tensor a, berth_tensor b);
berth_tensor berth_subtract(berth_tensor a, berth_tensor b);
berth_tensor berth_multiply(berth_tensor a, berth_tensor b);
/* These two give the default floating type for integers. */
berth_tensor berth_divide(berth_tensor a, berth_tensor b);
berth_tensor berth_pow(berth_tensor a, berth_tensor b);
/* For integers only. The quotient rounds down, and the remainder has the sign of `b`. Both are 0 where `b` is. */
berth_tensor berth_quotient(berth_tensor a, berth_tensor b);
berth_tensor berth_remainder(berth_tensor a, berth_tensor b);
/* NaN where either is. */
berth_tensor berth_minimum(berth_tensor a, berth_tensor b);
berth_tensor berth_maximum(berth_tensor a, berth_tensor b);

/* These give BERTH_BOOL. An operand of `and`, `or` or `not`, or a condition, is true where it is not 0. */
berth_tensor berth_equal(berth_tensor a, berth_tensor b);
berth_tensor berth_not_equal(berth_tensor a, berth_tensor b);
berth_tensor berth_less(berth_tensor a, berth_tensor b);
berth_tensor berth_less_equal(berth_tensor a, berth_tensor b);
berth_tensor berth_greater(berth_tensor a, berth_tensor b);
berth_tensor berth_greater_equal(berth_tensor a, berth_tensor b);
berth_tensor berth_and(berth_tensor a, berth_tensor b);
berth_tensor berth_or(berth_tensor a, berth_tensor b);
berth_tensor berth_not(berth_tensor x);
berth_tensor berth_select(berth_tensor condition, berth_tensor if_true, berth_tensor if_false);

berth_tensor berth_negate(berth_tensor x);
berth_tensor berth_abs(berth_tensor x);
berth_tensor berth_relu(berth_tensor x);
berth_tensor berth_floor(berth_tensor x);
berth_tensor berth_ceil(berth_tensor x);
/* Halves go to the even neighbour. */
berth_tensor berth_round(berth_tensor x);
/* These give the default floating type for integers. */
berth_tensor berth_sqrt(berth_tensor x);
berth_tensor berth_rsqrt(berth_tensor x);
berth_tensor berth_exp(berth_tensor x);
berth_tensor berth_expm1(berth_tensor x);
berth_tensor berth_log(berth_tensor x);
berth_tensor berth_log1p(berth_tensor x);
berth_tensor berth_tanh(berth_tensor x);
berth_tensor berth_sigmoid(berth_tensor x);
berth_tensor berth_erf(berth_tensor x);
berth_tensor berth_sin(berth_tensor x);
berth_tensor berth_cos(berth_tensor x);

/* A reduction leaves its axis with length 1, so that the result broadcasts against `x`. BERTH_ALL leaves rank 0.
 * A sum of f16 or bf16 is f32, and one of integers is i64. A mean is summed likewise, and has x's floating type. */
berth_tensor berth_sum(berth_tensor x, int axis);
berth_tensor berth_mean(berth_tensor x, int axis);
/* NaN wins, and of equals the first. The places are i64. An axis with no elements is an error. */
berth_tensor berth_max(berth_tensor x, int axis);
berth_tensor berth_min(berth_tensor x, int axis);
berth_tensor berth_argmax(berth_tensor x, int axis);
berth_tensor berth_argmin(berth_tensor x, int axis);

/* Made of the operators above, with f16 and bf16 worked in f32. The norm is (x - mean) / sqrt(variance + epsilon). */
berth_tensor berth_softmax(berth_tensor x, int axis);
berth_tensor berth_log_softmax(berth_tensor x, int axis);
berth_tensor berth_layer_norm(berth_tensor x, int axis, double epsilon);

/* The slices of `x` at the integer `places` along one axis, which their shape replaces. Blocks, to check the places. */
berth_tensor berth_take(berth_tensor x, int axis, berth_tensor places);
/* Lays tensors end to end along one axis. */
berth_tensor berth_join(const berth_tensor *parts, int count, int axis);

/* [..., m, k] by [..., k, n] gives [..., m, n], and the axes in front broadcast. Transposed views are not copied.
 * A vector stands for one row of `a` or one column of `b`, and that axis is left out of the result.
 * For floating types. f16 and bf16 are summed in f32, and f32 is TF32 only under the setting `tf32`. */
berth_tensor berth_matmul(berth_tensor a, berth_tensor b);

/* ---- Layers, on floating images of [count, channels, height, width] ---- */

/* Each pair is down, then across. A 0 means the usual value. Start from {.size = sizeof(berth_window)}. */
typedef struct berth_window {
    size_t size;
    int extent[2];   /* pooling only, which needs it */
    int stride[2];   /* 1 for a convolution, and the extent for pooling */
    int padding[2];  /* on each side; for pooling, at most half the extent */
    int dilation[2]; /* convolution only: 1 */
    int groups;      /* convolution only: 1 */
} berth_window;
/* BERTH_WINDOW(.padding = {1, 1}), in C. */
#define BERTH_WINDOW(...) (&(const berth_window){.size = sizeof(berth_window), __VA_ARGS__})

/* Cross-correlation with filters of [outputs, channels / groups, height, width]. `window` may be NULL. The gradients
 * take that of the output, and of the tensor whose gradient they give they need only the shape. */
berth_tensor berth_conv2d(berth_tensor images, berth_tensor filters, const berth_window *window);
berth_tensor berth_conv2d_image_gradient(berth_shape images, berth_tensor filters, berth_tensor gradient,
                                         const berth_window *window);
berth_tensor berth_conv2d_filter_gradient(berth_tensor images, berth_shape filters, berth_tensor gradient,
                                          const berth_window *window);
/* Padding never counts. The gradient of a maximum goes to the first place that has it. */
berth_tensor berth_max_pool2d(berth_tensor images, const berth_window *window);
berth_tensor berth_max_pool2d_gradient(berth_tensor images, berth_tensor gradient, const berth_window *window);
berth_tensor berth_mean_pool2d(berth_tensor images, const berth_window *window);
berth_tensor berth_mean_pool2d_gradient(berth_tensor images, berth_tensor gradient, const berth_window *window);

/* ---- Several contexts ---- */

/* A copy, in this thread's context, of a tensor of any context. Blocks. */
berth_tensor berth_fetch(berth_tensor tensor);
/* The sum of the tensors that the members of the team each give, with the same bits in all of them: i64 for integers,
 * and otherwise of their type. Blocks until all have called it, and fails if one of them fails or ends. */
berth_tensor berth_team_sum(berth_tensor tensor);

/* ---- Pointers and streams ---- */

/* A tensor on the caller's memory, which is the host's or this GPU's. `strides` count elements, and NULL is C's order.
 * On a GPU, host memory is copied in for each use and back after each change. Operators read the memory when they run:
 * call berth_wait before changing it. It must last until the tensor and its views are freed, or, where
 * `release` is not NULL, until that is called; it must not call the library. On failure `release` is not called. */
berth_tensor berth_wrap(berth_type type, berth_shape shape, const int64_t *strides, void *address,
                        void (*release)(void *user), void *user);
/* An empty tensor in pinned host memory, to and from which berth_assign copies at full speed without blocking. The host
 * may use its address after berth_wait. */
berth_tensor berth_pinned(berth_type type, berth_shape shape);
/* The first element, for work queued in the context's stream, or NULL on failure and for no elements. It computes the
 * tensor, whose memory from then on stays where it is. Operators read it when they run: before changing it, call
 * berth_wait, or, for a change that is queued in the stream, this again. `strides` gets a number for each axis, and may
 * be NULL for a dense tensor. */
void *berth_address(berth_tensor tensor, int64_t *strides);
/* Plain memory on the device of this thread's context, aligned to 256, from the cache that tensors use. It never moves,
 * and lasts until berth_deallocate or the context's release. On failure `address` is NULL, and berth_check says why. */
typedef struct berth_buffer {
    uint64_t id;
    void *address;
} berth_buffer;
berth_buffer berth_allocate(size_t size);
/* Work that is already queued in the context's stream may still use it. */
berth_status berth_deallocate(berth_buffer buffer);
/* The context's CUstream, which is also a cudaStream_t. NULL for the CPU and on failure. */
void *berth_context_stream(berth_context context);
/* Makes this thread's context wait for what is now queued in another stream. Does not block. */
berth_status berth_follow_stream(void *stream);
/* Makes another stream wait until the tensor is computed. Its memory is not used again before the work that the stream
 * has when the tensor is freed, so the stream must last until then. Does not block. */
berth_status berth_lend(berth_tensor tensor, void *stream);

/* ---- Frameworks: tensors through DLPack, and memory for their allocators ----
 *
 * Shared memory may be changed by its other owner at any time and in any stream. So an operator on it runs at once,
 * after all the work that the process has queued on that GPU and before all that it queues later. That blocks under a
 * driver older than CUDA 12.5, and spoils a CUDA graph that is being captured. */

enum {
    BERTH_DLPACK_LEGACY = 1, /* a DLManagedTensor, and not a DLManagedTensorVersioned */
    BERTH_DLPACK_COPY = 2,   /* share nothing */
    /* These two are for berth_from_dlpack. */
    BERTH_DLPACK_NO_COPY = 4, /* fail with BERTH_ERROR_UNSUPPORTED where the address is not aligned for the type */
    BERTH_DLPACK_FROZEN = 8,  /* nobody will change it: it is read-only, and its operators are fused as usual */
};

/* A tensor on a framework's memory, which must be on the device of this thread's context. The deleter is called once:
 * on failure, or when the tensor and all that needs it are freed. It is called outside the library's locks, and may
 * call the library. A type or a major version that libberth lacks is BERTH_ERROR_UNSUPPORTED. */
berth_tensor berth_from_dlpack(void *managed, unsigned flags);
/* Computes a tensor of any context, and makes `stream` wait for it: the context's own asks for no order.
 * The memory stays where it is until the deleter is called, from any thread, or the pool is freed. Read-only
 * memory that came with that flag cannot leave as BERTH_DLPACK_LEGACY, which has none. */
berth_status berth_to_dlpack(berth_tensor tensor, void *stream, unsigned flags, void **managed);

#define BERTH_ANY_STREAM ((void *)-1)
enum {
    /* A whole allocation of the driver, as CUDA IPC and other GPUs' kernels need. */
    BERTH_SHARED_WHOLE = 1,
};
/* As berth_allocate, but for work queued in `stream`, or, after blocking, in BERTH_ANY_STREAM. These two calls and
 * berth_to_dlpack's deleter need no bound context, and leave the thread's CUDA context as it was. */
berth_buffer berth_allocate_shared(berth_context context, size_t size, void *stream, unsigned flags);
/* Work that is already queued in any stream may still use it. `stream` is the caller's present one. Where that of
 * either call was being captured, the memory is not used again until the graph is destroyed. */
berth_status berth_deallocate_shared(berth_buffer buffer, void *stream);

/* ---- The caller's own kernels, on a GPU ---- */

/* The function `name` from PTX, a cubin, a fatbin or CUDA source, told apart by their contents. Source needs NVRTC.
 * The kernel belongs to this thread's context, until that is released. Blocks. */
berth_kernel berth_kernel_new(const void *code, size_t size, const char *name);
berth_kernel berth_kernel_load(const char *path, const char *name);
berth_status berth_kernel_free(berth_kernel kernel);

/* A 0 among the blocks' or threads' second and third numbers means 1. With no blocks, nothing runs. */
typedef struct berth_grid {
    unsigned blocks[3], threads[3];
    unsigned shared_bytes;
} berth_grid;

/* A tensor, which the kernel gets as a pointer to its elements in C's order, or a value. */
typedef struct berth_argument {
    berth_tensor tensor;
    int written;
    const void *value;
    size_t size;
} berth_argument;
/* In C: a tensor that the kernel only reads, one that it may also write, and such as BERTH_VALUE(float, 0.5f). */
#define BERTH_IN(t) ((berth_argument){.tensor = (t)})
#define BERTH_OUT(t) ((berth_argument){.tensor = (t), .written = 1})
#define BERTH_VALUE(type, v) ((berth_argument){.value = &(type){v}, .size = sizeof(type)})

/* Queues the kernel, with at most 64 arguments. Where the driver tells, their number and sizes are checked against the
 * kernel's. */
berth_status berth_launch(berth_kernel kernel, berth_grid grid, const berth_argument *arguments, int count);

/* ---- Statistics, since the context was acquired. Operators are timed only while `stats` is on. ---- */

typedef enum berth_format {
    BERTH_TEXT = 0,
    BERTH_JSON = 1,
} berth_format;

/* The report, which the caller gives to free(), or NULL on failure. Blocks. */
char *berth_statistics(berth_context context, berth_format format);
/* One number by its place in the JSON, such as "kernels.compiled", or NaN on failure. */
double berth_statistic(berth_context context, const char *name);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
