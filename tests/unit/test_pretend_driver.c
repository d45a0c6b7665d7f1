/* The pretend driver is as strict as other tests rely on it to be: late work, mapped pages, two cards and failures. */
#include "test_pretend.h"

#include <glob.h>
#include <pthread.h>
#include <sys/wait.h>

#define PAGE ((size_t)2 << 20)

enum {
    THREADS = 4
};

static cuda_context contexts[2];
static cuda_stream stream;
static const struct cuda_allocation_properties on_first_card = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                                                .location = {CU_MEM_LOCATION_TYPE_DEVICE}};
static const struct cuda_access for_first_card = {{CU_MEM_LOCATION_TYPE_DEVICE}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

static int open_cards(void **state)
{
    (void)state;
    return open_card(1, &contexts[1]) || open_card(0, &contexts[0]) ||
           cuda.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
}

static int close_cards(void **state)
{
    (void)state;
    return cuda.cuStreamDestroy_v2(stream) || cuda.cuDevicePrimaryCtxRelease(0) || cuda.cuDevicePrimaryCtxRelease(1) ||
           pretend->held().handles;
}

static char first_byte(const void *address, cuda_stream through)
{
    char byte = 0;
    assert_done(cuda.cuMemcpyAsync(&byte, address, 1, through));
    return byte;
}

static void pinned_memory_is_read_late_and_pageable_memory_at_once(void **state)
{
    (void)state;
    char *pinned, *device, pageable = 'a';
    assert_done(cuda.cuMemAllocHost_v2((void **)&pinned, 1));
    assert_done(cuda.cuMemAlloc_v2((void **)&device, 2));
    *pinned = 'a';
    assert_done(cuda.cuMemcpyAsync(device, pinned, 1, stream));
    assert_done(cuda.cuMemcpyAsync(device + 1, &pageable, 1, stream));
    *pinned = pageable = 'b';
    assert_int_equal(first_byte(device, stream), 'b');
    assert_int_equal(first_byte(device + 1, stream), 'a');
    assert_int_equal(cuda.cuMemcpyAsync(device + 1, device, 2, stream), CUDA_ERROR_INVALID_VALUE);
    assert_done(cuda.cuMemFreeHost(pinned) || cuda.cuMemFree_v2(device));
}

static void a_stream_sees_anothers_work_only_through_an_event(void **state)
{
    (void)state;
    void *device;
    cuda_event event = NULL;
    assert_done(cuda.cuMemAlloc_v2(&device, 1) || cuda.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    assert_done(cuda.cuMemsetD8Async(device, 'a', 1, stream) || cuda.cuEventRecord(event, stream));
    assert_int_equal(cuda.cuEventQuery(event), CUDA_ERROR_NOT_READY);
    assert_int_equal(first_byte(device, NULL), (char)0xff);

    assert_done(cuda.cuStreamWaitEvent(NULL, event, 0));
    assert_done(cuda.cuMemsetD8Async(device, 'b', 1, stream) || cuda.cuEventRecord(event, stream));
    assert_int_equal(first_byte(device, NULL), 'a');
    while (cuda.cuEventQuery(event) == CUDA_ERROR_NOT_READY)
        continue;
    assert_int_equal(first_byte(device, NULL), 'b');
    assert_done(cuda.cuEventDestroy_v2(event) || cuda.cuMemFree_v2(device));
}

static void pages_need_access_and_are_unmapped_whole_and_when_idle(void **state)
{
    (void)state;
    char *range;
    unsigned long long pages;
    int64_t complaints = pretend->complaints();
    pretend->peak();
    assert_int_equal(cuda.cuMemCreate(&pages, 17 * PAGE, &on_first_card, 0), CUDA_ERROR_OUT_OF_MEMORY);
    assert_done(cuda.cuMemAddressReserve((void **)&range, 64 * PAGE, 0, NULL, 0));
    assert_done(cuda.cuMemCreate(&pages, 2 * PAGE, &on_first_card, 0));
    assert_int_equal(cuda.cuMemMap(range + 63 * PAGE, 2 * PAGE, 0, pages, 0), CUDA_ERROR_INVALID_VALUE);
    assert_done(cuda.cuMemMap(range, 2 * PAGE, 0, pages, 0) || cuda.cuMemRelease(pages));
    assert_int_equal(pretend->held().card_bytes[0], 2 * PAGE);

    assert_int_equal(cuda.cuMemsetD8Async(range, 0, 1, stream), CUDA_ERROR_INVALID_VALUE);
    assert_done(cuda.cuMemSetAccess(range, 2 * PAGE, &for_first_card, 1));
    assert_int_equal(cuda.cuMemsetD8Async(range + PAGE, 0, PAGE + 1, stream), CUDA_ERROR_INVALID_VALUE);
    assert_done(cuda.cuMemsetD8Async(range, 0, 1, stream));

    assert_int_equal(cuda.cuMemUnmap(range, PAGE), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(cuda.cuMemAddressFree(range, 64 * PAGE), CUDA_ERROR_INVALID_VALUE);
    assert_done(cuda.cuMemUnmap(range, 2 * PAGE));
    assert_int_equal(cuda.cuStreamSynchronize(stream), 700);
    assert_done(cuda.cuMemAddressFree(range, 64 * PAGE));
    assert_int_equal(pretend->complaints() - complaints, 3);
    assert_int_equal(pretend->held().card_bytes[0] + pretend->held().reserved_bytes, 0);
    assert_int_equal(pretend->peak().card_bytes[0], 2 * PAGE);
}

static int launch(cuda_function function, unsigned threads, unsigned shared_bytes, void *data, cuda_stream in)
{
    return cuda.cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, shared_bytes, in, (void *[]){&data}, NULL);
}

static void a_kernel_reaches_pinned_memory_but_not_another_card(void **state)
{
    (void)state;
    void *pinned = NULL, *ours = NULL, *theirs = NULL;
    int ordinal = 0;
    cuda_module module;
    cuda_function function = NULL;
    assert_done(cuda.cuCtxSetCurrent(contexts[1]) || cuda.cuMemAlloc_v2(&theirs, 8));
    assert_done(cuda.cuMemsetD8Async(theirs, 't', 8, NULL) || cuda.cuStreamSynchronize(NULL));
    assert_done(cuda.cuCtxSetCurrent(contexts[0]) || cuda.cuMemAlloc_v2(&ours, 8) ||
                cuda.cuMemAllocHost_v2(&pinned, 8));
    assert_done(cuda.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, theirs));
    assert_int_equal(ordinal, 1);
    assert_int_equal(cuda.cuMemcpyPeerAsync(ours, contexts[1], theirs, contexts[0], 8, stream),
                     CUDA_ERROR_INVALID_VALUE);
    assert_done(cuda.cuMemcpyPeerAsync(ours, contexts[0], theirs, contexts[1], 8, stream));
    assert_int_equal(first_byte(ours, stream), 't');

    assert_done(load_body("st.u8 [%mine], 107;", &module) || cuda.cuModuleGetFunction(&function, module, "test"));
    assert_done(launch(function, 1, 0, pinned, stream));
    assert_int_equal(first_byte(pinned, stream), 'k');
    assert_done(launch(function, 1, 0, theirs, stream));
    assert_int_equal(cuda.cuStreamSynchronize(stream), 700);
    assert_done(cuda.cuModuleUnload(module) || cuda.cuMemFreeHost(pinned));
    assert_done(cuda.cuMemFree_v2(ours) || cuda.cuMemFree_v2(theirs));
}

static void a_launch_must_fit_the_card(void **state)
{
    (void)state;
    cuda_module module;
    cuda_function function = NULL;
    size_t offset = 1, size = 0;
    assert_done(load_body("", &module) || cuda.cuModuleGetFunction(&function, module, "test"));
    assert_done(cuda.cuFuncGetParamInfo(function, 0, &offset, &size));
    assert_true(offset == 0 && size == 8);
    assert_int_equal(cuda.cuFuncGetParamInfo(function, 1, &offset, &size), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(launch(function, 1025, 0, NULL, stream), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(launch(function, 1, 49 << 10, NULL, stream), CUDA_ERROR_INVALID_VALUE);
    int attribute = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    assert_int_equal(cuda.cuFuncSetAttribute(function, attribute, 228 << 10), CUDA_ERROR_INVALID_VALUE);
    assert_done(cuda.cuFuncSetAttribute(function, attribute, 227 << 10) ||
                launch(function, 1024, 227 << 10, NULL, stream));
    assert_done(cuda.cuModuleUnload(module));
    assert_int_equal(launch(function, 1, 0, NULL, stream), 400);
}

static void the_chosen_call_fails_once_and_a_fault_for_good(void **state)
{
    (void)state;
    size_t free_bytes, total;
    pretend->fail_call(2, CUDA_ERROR_UNKNOWN);
    assert_done(cuda.cuStreamSynchronize(stream));
    assert_null(pretend->failed_call());
    assert_int_equal(cuda.cuMemGetInfo_v2(&free_bytes, &total), CUDA_ERROR_UNKNOWN);
    assert_string_equal(pretend->failed_call(), "cuMemGetInfo_v2");
    assert_done(cuda.cuMemGetInfo_v2(&free_bytes, &total));
    pretend->fail_call(1, 719);
    assert_int_equal(cuda.cuStreamSynchronize(stream), 719);
    assert_int_equal(cuda.cuMemGetInfo_v2(&free_bytes, &total), 719);
}

static void work_can_be_done_at_once(void **state)
{
    (void)state;
    char *pinned;
    assert_done(cuda.cuMemAllocHost_v2((void **)&pinned, 1));
    set_fact("eager", "1");
    assert_done(cuda.cuMemsetD8Async(pinned, 'e', 1, stream));
    set_fact("eager", "0");
    assert_int_equal(*pinned, 'e');
    assert_done(cuda.cuMemFreeHost(pinned));
}

static void each_text_can_be_kept_once(void **state)
{
    (void)state;
    static const char *const bodies[] = {"ret;", "exit;", "ret;"};
    setenv("PRETEND_PTX", fact_folder, 1);
    for (int i = 0; i < 3; i++) {
        cuda_module module;
        assert_done(load_body(bodies[i], &module) || cuda.cuModuleUnload(module));
    }
    unsetenv("PRETEND_PTX");
    char pattern[2 * PATH_MAX];
    glob_t kept;
    snprintf(pattern, sizeof pattern, "%s/test-*.ptx", fact_folder);
    assert_int_equal(glob(pattern, 0, NULL, &kept), 0);
    assert_int_equal(kept.gl_pathc, 2);
    globfree(&kept);
}

static void nothing_works_after_a_fork(void **state)
{
    (void)state;
    int status = 0;
    pid_t child = fork();
    if (child == 0)
        _exit(10 * cuda.cuInit(0) + cuda.cuStreamSynchronize(stream));
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(WEXITSTATUS(status), 11 * CUDA_ERROR_NOT_INITIALIZED);
}

/* Gives its context back as a sign that it counted to 100. */
static void *count_on_card(void *context)
{
    const char *text = ".version 6.0\n.target sm_52\n.address_size 64\n.entry count(.param .u64 at)\n"
                       "{ .reg .b64 %at; ld.param.u64 %at, [at]; red.global.add.u32 [%at], 1; }";
    cuda_stream own = NULL;
    cuda_module module = NULL;
    cuda_function function = NULL;
    void *counter = NULL;
    uint32_t count = 0;
    bool failed = cuda.cuCtxSetCurrent(context) || cuda.cuStreamCreate(&own, CU_STREAM_NON_BLOCKING) ||
                  cuda.cuModuleLoadDataEx(&module, text, 0, NULL, NULL) ||
                  cuda.cuModuleGetFunction(&function, module, "count") || cuda.cuMemAlloc_v2(&counter, 4) ||
                  cuda.cuMemsetD8Async(counter, 0, 4, own);
    for (int i = 0; i < 50 && !failed; i++)
        failed = launch(function, 2, 0, counter, own) || cuda.cuMemcpyAsync(&count, counter, 4, own);
    failed = failed || cuda.cuMemFree_v2(counter) || cuda.cuModuleUnload(module) || cuda.cuStreamDestroy_v2(own);
    return !failed && count == 100 ? context : NULL;
}

static void threads_share_the_cards(void **state)
{
    (void)state;
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, count_on_card, contexts[i % 2]), 0);
    for (int i = 0; i < THREADS; i++) {
        void *returned = NULL;
        assert_int_equal(pthread_join(threads[i], &returned), 0);
        assert_ptr_equal(returned, contexts[i % 2]);
    }
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_cards, close_cards)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(pinned_memory_is_read_late_and_pageable_memory_at_once),
        TEST(a_stream_sees_anothers_work_only_through_an_event),
        TEST(pages_need_access_and_are_unmapped_whole_and_when_idle),
        TEST(a_kernel_reaches_pinned_memory_but_not_another_card),
        TEST(a_launch_must_fit_the_card),
        TEST(the_chosen_call_fails_once_and_a_fault_for_good),
        TEST(work_can_be_done_at_once),
        TEST(each_text_can_be_kept_once),
        TEST(nothing_works_after_a_fork),
        TEST(threads_share_the_cards),
    };
    return cmocka_run_group_tests(tests, pretend_two_cards, stop_pretending);
}
