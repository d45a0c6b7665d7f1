/* DLPack and shared buffers, with a framework that is played by streams of the test's own. */
#include "test_library.h"

#include "runtime/tensor/dlpack.h"

enum {
    BYTES = 4096
};

static cuda_stream first, second;
static int deleted;
static berth_tensor freed_by_deleter;

static void count_deletion(struct dlpack_versioned *self)
{
    (void)self;
    deleted++;
    if (freed_by_deleter.id)
        assert_ok(berth_free(freed_by_deleter));
    freed_by_deleter.id = 0;
}

static struct dlpack_versioned offer(void *address, enum dlpack_kind kind, uint8_t bits, int64_t *length)
{
    struct dlpack_tensor tensor = {address, on_gpu() ? DLPACK_CUDA : DLPACK_CPU, 0, 1, kind, bits, 1, length};
    deleted = 0;
    return (struct dlpack_versioned){DLPACK_MAJOR, .deleter = count_deletion, .tensor = tensor};
}

static struct dlpack_versioned *give(berth_tensor tensor, void *stream)
{
    void *managed;
    assert_ok(berth_to_dlpack(tensor, stream, 0, &managed));
    return managed;
}

static void open_with_streams(const char *settings)
{
    struct error error;
    open_context(settings);
    assert_true(cuda_open_compute(&cuda, &error));
    assert_done(cuda.cuStreamCreate(&first, CU_STREAM_NON_BLOCKING));
    assert_done(cuda.cuStreamCreate(&second, CU_STREAM_NON_BLOCKING));
}

static int close_with_streams(void **state)
{
    assert_ok(berth_bind(context));
    assert_done(cuda.cuStreamDestroy_v2(first));
    assert_done(cuda.cuStreamDestroy_v2(second));
    return close_context(state);
}
#define STREAM_TEST(name) cmocka_unit_test_teardown(name, close_with_streams)

static int first_byte(const void *address, cuda_stream stream)
{
    unsigned char byte = 0;
    assert_done(cuda.cuMemcpyAsync(&byte, address, 1, stream));
    assert_done(cuda.cuStreamSynchronize(stream));
    return byte;
}

static berth_tensor bytes_of(double value)
{
    berth_tensor tensor = berth_full(BERTH_U8, BERTH_SHAPE(BYTES), value);
    assert_ok(berth_compute(tensor));
    return tensor;
}

static void a_pool_names_its_cards(void **state)
{
    (void)state;
    pool = new_pool("devices=0 contexts=2");
    assert_int_equal(berth_pool_gpu(pool, 1), on_gpu() ? 0 : -1);
    assert_int_equal(berth_pool_gpu(pool, 2), -1);
    assert_string_equal(berth_last_error(), "berth_pool_gpu: the pool has no context 2");
}

static void a_deleter_runs_once_and_may_call_the_library(void **state)
{
    (void)state;
    open_context("");
    struct dlpack_versioned *ours = give(NUMBERS(1, 2), berth_context_stream(context));
    struct dlpack_versioned theirs = offer(ours->tensor.data, DLPACK_FLOAT, 32, &(int64_t){2});
    berth_tensor imported = berth_from_dlpack(&theirs, 0), view = berth_slice(imported, 0, 1, 2);
    freed_by_deleter = NUMBERS(3);
    assert_ok(berth_free(imported));
    assert_values(view, 2);
    assert_int_equal(deleted, 0);
    assert_ok(berth_free(view));
    assert_true(deleted == 1 && !freed_by_deleter.id);

    assert_wrong(berth_from_dlpack(&theirs, 1024), "no such flags");
    assert_wrong(berth_from_dlpack(NULL, 0), "NULL");
    theirs.tensor.device = on_gpu() ? DLPACK_CPU : DLPACK_CUDA;
    assert_wrong(berth_from_dlpack(&theirs, 0), "this thread's context on");
    assert_int_equal(deleted, 3);
    assert_refused(berth_to_dlpack(NUMBERS(1), NULL, 0, NULL), BERTH_ERROR_ARGUMENT, "no place");
    ours->deleter(ours);
}

static void the_pools_end_ends_both_kinds_of_sharing(void **state)
{
    open_context("");
    struct dlpack_versioned *ours = give(NUMBERS(1, 2), berth_context_stream(context));
    struct dlpack_versioned theirs = offer(ours->tensor.data, DLPACK_FLOAT, 32, &(int64_t){2});
    assert_ok(berth_check(berth_hold(berth_from_dlpack(&theirs, 0))));
    close_context(state);
    assert_int_equal(deleted, 1);
    ours->deleter(ours);
}

static void misaligned_memory_is_copied(void **state)
{
    (void)state;
    open_context("");
    berth_tensor bytes = berth_from(BERTH_U8, BERTH_SHAPE(9), (uint8_t[]){9, 1, 0, 0, 0, 0, 1, 0, 0});
    struct dlpack_versioned theirs = offer(berth_address(bytes, NULL), DLPACK_INT, 32, &(int64_t){2});
    theirs.tensor.byte_offset = 1;
    assert_values(berth_from_dlpack(&theirs, 0), 1, 256);
    assert_int_equal(deleted, 1);
}

static void shared_buffers_count_with_tensors(void **state)
{
    (void)state;
    open_context("");
    berth_buffer buffer = berth_allocate_shared(context, 1000, BERTH_ANY_STREAM, 0);
    assert_true(buffer.address && (uintptr_t)buffer.address % 256 == 0);
    assert_int_equal(statistic("memory.used_bytes"), 1000);
    assert_ok(berth_deallocate_shared(buffer, NULL));
    assert_int_equal(statistic("memory.used_bytes"), 0);
    assert_refused(berth_deallocate_shared(buffer, NULL), BERTH_ERROR_HANDLE, "was freed");
    assert_wrong(berth_allocate_shared(context, SIZE_MAX, NULL, 0), "overflows");
    assert_wrong(berth_allocate_shared(context, 1, NULL, 2), "no such flags");
}

/* The pretend driver puts work off until something waits for it, so each missing wait below gives a wrong value. */

static void an_import_is_ordered_with_every_stream(void **state)
{
    (void)state;
    open_with_streams("");
    berth_buffer memory = berth_allocate_shared(context, BYTES, BERTH_ANY_STREAM, 0);
    struct dlpack_versioned theirs = offer(memory.address, DLPACK_UINT, 8, &(int64_t){BYTES});
    berth_tensor imported = berth_from_dlpack(&theirs, 0);
    assert_done(cuda.cuMemsetD8Async(memory.address, 1, BYTES, first));
    berth_tensor doubled = berth_add(imported, imported);
    assert_done(cuda.cuMemsetD8Async(memory.address, 5, BYTES, second));
    assert_int_equal(first_byte(memory.address, second), 5);
    assert_values(berth_min(doubled, BERTH_ALL), 2);
    assert_ok(berth_assign(imported, doubled));
    assert_int_equal(first_byte(memory.address, first), 2);
    assert_ok(berth_free(imported));

    assert_done(cuda.cuMemsetD8Async(memory.address, 7, BYTES, first));
    imported = berth_from_dlpack(&theirs, BERTH_DLPACK_FROZEN);
    assert_values(berth_min(imported, BERTH_ALL), 7);
    assert_ok(berth_free(imported));
}

static void an_export_is_ordered_until_all_streams_are_done(void **state)
{
    (void)state;
    open_with_streams("");
    berth_buffer copy = berth_allocate_shared(context, BYTES, BERTH_ANY_STREAM, 0);
    berth_tensor tensor = bytes_of(3);
    struct dlpack_versioned *ours = give(tensor, first);
    void *address = ours->tensor.data;
    assert_int_equal(first_byte(address, first), 3);
    assert_ok(berth_free(tensor));
    assert_done(cuda.cuMemcpyAsync(copy.address, address, BYTES, second));
    ours->deleter(ours);
    assert_ptr_equal(berth_address(bytes_of(4), NULL), address);
    assert_ok(berth_wait());
    assert_int_equal(first_byte(copy.address, second), 3);
}

static void an_export_stays_put_until_its_deleter(void **state)
{
    (void)state;
    open_with_streams("device-limit=8M");
    berth_tensor tensor = berth_zeros(BERTH_U8, BERTH_SHAPE(5 * MIB));
    struct dlpack_versioned *ours = give(tensor, first);
    assert_failed(berth_empty(BERTH_U8, BERTH_SHAPE(5 * MIB)), BERTH_ERROR_OUT_OF_MEMORY, "handed out hold 5.0 MiB");
    assert_done(cuda.cuMemsetD8Async(ours->tensor.data, 6, 1, first));
    ours->deleter(ours);
    assert_ok(berth_deallocate_shared(berth_allocate_shared(context, 5 * MIB, first, BERTH_SHARED_WHOLE), first));
    assert_int_equal(statistic("evictions.count"), 1);
    assert_values(berth_slice(tensor, 0, 0, 2), 6, 0);
}

static void a_block_changes_hands_in_order(void **state)
{
    (void)state;
    open_with_streams("");
    berth_buffer copy = berth_allocate_shared(context, BYTES, BERTH_ANY_STREAM, 0);
    assert_ok(berth_free(bytes_of(1)));
    berth_buffer buffer = berth_allocate_shared(context, BYTES, first, 0);
    assert_done(cuda.cuMemsetD8Async(buffer.address, 2, BYTES, first));
    assert_done(cuda.cuStreamSynchronize(first));
    assert_ok(berth_wait());
    assert_done(cuda.cuMemcpyAsync(copy.address, buffer.address, BYTES, second));
    assert_ok(berth_deallocate_shared(buffer, first));
    assert_ptr_equal(berth_address(bytes_of(3), NULL), buffer.address);
    assert_ok(berth_wait());
    assert_int_equal(first_byte(copy.address, second), 2);
}

static void a_whole_buffer_shares_no_page(void **state)
{
    (void)state;
    open_with_streams("");
    assert_ok(berth_free(bytes_of(1)));
    int64_t before = statistic("memory.driver_allocations");
    for (int i = 0; i < 3; i++)
        assert_ok(berth_check(berth_allocate_shared(context, BYTES, first, BERTH_SHARED_WHOLE)));
    bytes_of(1);
    assert_int_equal(statistic("memory.driver_allocations"), before + 3);
}

static void the_threads_cuda_context_is_left_alone(void **state)
{
    (void)state;
    open_with_streams("");
    struct dlpack_versioned *ours = give(bytes_of(1), first);
    cuda_context current = NULL;
    assert_done(cuda.cuCtxSetCurrent(NULL));
    assert_ok(berth_deallocate_shared(berth_allocate_shared(context, 1, first, 0), first));
    ours->deleter(ours);
    assert_done(cuda.cuCtxGetCurrent(&current));
    assert_null(current);
}

static void a_graph_keeps_what_was_in_use_during_its_capture(void **state)
{
    (void)state;
    open_with_streams("");
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*begin)(cuda_stream, int) = dlsym(driver, "cuStreamBeginCapture_v2");
    int (*end)(cuda_stream, cuda_graph *) = dlsym(driver, "cuStreamEndCapture");
    int (*destroy)(cuda_graph) = dlsym(driver, "cuGraphDestroy");
    if (!begin || !end || !destroy || !cuda.cuUserObjectCreate) {
        skip();
        return;
    }
    cuda_graph graph = NULL;
    berth_buffer input = berth_allocate_shared(context, 1, first, 0);
    assert_done(begin(first, 0));
    berth_buffer output = berth_allocate_shared(context, 20, first, 0);
    berth_buffer kept = berth_allocate_shared(context, 300, first, 0);
    assert_ok(berth_deallocate_shared(berth_allocate_shared(context, 4000, first, 0), first));
    assert_ok(berth_deallocate_shared(input, first));
    assert_done(end(first, &graph));
    assert_ok(berth_deallocate_shared(output, first));
    assert_ok(berth_trim());
    assert_int_equal(statistic("memory.used_bytes"), 4321);
    assert_done(destroy(graph));
    /* The real driver tells of it on a thread of its own. */
    for (int tries = 0; tries < 10000 && statistic("memory.used_bytes") != 300; tries++, usleep(1000))
        assert_ok(berth_trim());
    assert_int_equal(statistic("memory.used_bytes"), 300);
    assert_ok(berth_deallocate_shared(kept, first));
    assert_int_equal(statistic("memory.used_bytes"), 0);
}

int main(void)
{
    const struct CMUnitTest anywhere[] = {
        TEST(a_pool_names_its_cards),
        TEST(a_deleter_runs_once_and_may_call_the_library),
        TEST(the_pools_end_ends_both_kinds_of_sharing),
        TEST(misaligned_memory_is_copied),
        TEST(shared_buffers_count_with_tensors),
    };
    const struct CMUnitTest with_streams[] = {
        STREAM_TEST(an_import_is_ordered_with_every_stream),
        STREAM_TEST(an_export_is_ordered_until_all_streams_are_done),
        STREAM_TEST(an_export_stays_put_until_its_deleter),
        STREAM_TEST(a_block_changes_hands_in_order),
        STREAM_TEST(a_whole_buffer_shares_no_page),
        STREAM_TEST(the_threads_cuda_context_is_left_alone),
        STREAM_TEST(a_graph_keeps_what_was_in_use_during_its_capture),
    };
    int failed = RUN_ON("cpu", anywhere);
    failed += RUN_ON("gpu", anywhere);
    return failed + RUN_ON("gpu", with_streams);
}
