/* The caller's own kernels. The pretend driver runs only PTX, so CUDA source is run only on a real card. */
#include "dynlib/cuda.h"
#include "test_library.h"

/* to[i] += factor * from[i], for i below count */
static const char ptx[] =
    "\xEF\xBB\xBF// written by hand\r\n/* and saved\n on Windows */\r\n"
    ".version 4.3\r\n.target sm_30\r\n.address_size 64\r\n"
    ".visible .entry add_scaled(.param .u64 to, .param .u64 from, .param .f32 factor, .param .u32 count)\n"
    "{ .reg .pred %past; .reg .u32 %i, %n; .reg .u64 %to, %from; .reg .f32 %a, %b, %factor;\n"
    "  mov.u32 %i, %tid.x; ld.param.u32 %n, [count]; setp.ge.u32 %past, %i, %n; @%past ret;\n"
    "  ld.param.u64 %to, [to]; ld.param.u64 %from, [from]; ld.param.f32 %factor, [factor];\n"
    "  mad.wide.u32 %to, %i, 4, %to; mad.wide.u32 %from, %i, 4, %from;\n"
    "  ld.global.f32 %a, [%to]; ld.global.f32 %b, [%from];\n"
    "  fma.rn.f32 %a, %b, %factor, %a; st.global.f32 [%to], %a; ret; }\n";

static const char source[] =
    "#include <cuda_fp16.h>\n"
    "template <class T> __global__ void add_scaled(T *to, const T *from, T factor, int count) {\n"
    "    extern __shared__ T staged[];\n"
    "    int i = threadIdx.x;\n"
    "    if (i < count) staged[20000 + i] = __half2float(__float2half(from[i])), to[i] += factor * staged[20000 + i];\n"
    "}\n";

static berth_grid grid = {{1}, {32}};

static berth_status add_scaled(berth_kernel kernel, berth_tensor to, berth_tensor from, float factor)
{
    berth_argument arguments[] = {BERTH_OUT(to), BERTH_IN(from), BERTH_VALUE(float, factor),
                                  BERTH_VALUE(int, (int)berth_count(to))};
    return berth_launch(kernel, grid, arguments, 4);
}

static void check_kernel(berth_kernel kernel)
{
    berth_tensor x = NUMBERS(1, 2, 3, 4), before = plus(x, 0);
    assert_ok(add_scaled(kernel, x, plus(x, 1), 10));
    assert_values(plus(x, 0), 21, 32, 43, 54);
    assert_values(before, 1, 2, 3, 4);
    assert_ok(add_scaled(kernel, berth_slice_step(x, 0, 3, -1, -2), berth_broadcast(NUMBERS(1), BERTH_SHAPE(2)), -2));
    assert_values(x, 21, 30, 43, 52);
    float host[] = {5, 6, 7, 8};
    assert_ok(add_scaled(kernel, berth_wrap(BERTH_F32, BERTH_SHAPE(4), NULL, host, NULL, NULL), before, 1));
    assert_memory_equal(host, ((float[]){6, 8, 10, 12}), sizeof(host));
}

static void ptx_runs_on_tensors_and_is_in_the_statistics(void **state)
{
    (void)state;
    open_context("stats=on");
    check_kernel(berth_kernel_new(ptx, sizeof(ptx), "add_scaled"));
    char *json = berth_statistics(context, BERTH_JSON);
    assert_non_null(
        strstr(json, "{\"name\": \"add_scaled\", \"family\": \"user kernel\", \"route\": null, \"count\": 3,"));
    free(json);
}

static void source_is_compiled_for_the_card(void **state)
{
    (void)state;
    open_context("");
    berth_kernel broken = berth_kernel_new(source, strlen(source) - 3, "add_scaled<float>");
    if (berth_check(broken) == BERTH_ERROR_UNSUPPORTED && strstr(berth_last_error(), "NVRTC"))
        skip();
    assert_failed(broken, BERTH_ERROR_COMPILE, "add_scaled<float>: source(2): error");
    assert_failed(berth_kernel_new(source, strlen(source), "absent"), BERTH_ERROR_COMPILE, "absent: the source has no");
    if (pretend)
        return;
    grid.shared_bytes = 90000;
    check_kernel(berth_kernel_new(source, strlen(source), "add_scaled<float>"));
    grid.shared_bytes = 0;
}

/* The files come from nvcc, by way of `make test-gpu`. */
static void files_of_each_kind_load(void **state)
{
    (void)state;
    char *paths = getenv("BERTH_TEST_KERNELS");
    if (!paths)
        skip();
    open_context("");
    for (const char *path = strsep(&paths, "\n"); path; path = strsep(&paths, "\n"))
        check_kernel(berth_kernel_load(path, "add_scaled"));
}

static void unusable_code_is_named(void **state)
{
    (void)state;
    open_context("");
    char cubin[64] = "\177ELF\2\1\1", fatbin[32] = "\x50\xED\x55\xBA\1\0\x10\0\xFF";
    cubin[18] = (char)190;
    assert_failed(berth_kernel_new(ptx, sizeof(ptx), "other"), BERTH_ERROR_COMPILE, "no kernel named other");
    assert_failed(berth_kernel_new(ptx, sizeof(ptx) - 30, "add_scaled"), BERTH_ERROR_COMPILE, "cannot compile");
    assert_failed(berth_kernel_new(cubin, sizeof(cubin), "k"), BERTH_ERROR_COMPILE, "cubin is cut short");
    assert_failed(berth_kernel_new(fatbin, sizeof(fatbin), "k"), BERTH_ERROR_COMPILE, "fatbin is cut short");
    assert_failed(berth_kernel_new("a\0b\0c", 5, "k"), BERTH_ERROR_COMPILE, "neither");
    assert_failed(berth_kernel_load("/proc/self/exe", "k"), BERTH_ERROR_COMPILE, "for the host");
    assert_failed(berth_kernel_load("/no/such.ptx", "k"), BERTH_ERROR_FILE, "/no/such.ptx: No such file");
    assert_failed(berth_kernel_load("/", "k"), BERTH_ERROR_FILE, "directory");
    assert_wrong(berth_kernel_new(ptx, 0, "k"), "empty");
}

static void a_wrong_launch_is_refused_before_it_runs(void **state)
{
    (void)state;
    open_context("");
    berth_kernel kernel = berth_kernel_new(ptx, sizeof(ptx), "add_scaled");
    berth_tensor x = NUMBERS(1);
    berth_argument arguments[] = {BERTH_OUT(x), BERTH_IN(x), BERTH_VALUE(double, 1), BERTH_VALUE(int, 1)};
    assert_refused(berth_launch(kernel, grid, arguments, 3), BERTH_ERROR_ARGUMENT, "takes 4 arguments, not 3");
    assert_refused(berth_launch(kernel, grid, arguments, 4), BERTH_ERROR_ARGUMENT,
                   "argument 3 of add_scaled has 8 bytes");
    assert_refused(berth_launch(kernel, (berth_grid){{1}, {64, 64}}, arguments, 4), BERTH_ERROR_ARGUMENT, "not 4096");
    assert_refused(add_scaled(kernel, x, berth_sum(x, 3), 1), BERTH_ERROR_ARGUMENT, "berth_sum");
    assert_ok(berth_kernel_free(kernel));
    assert_refused(add_scaled(kernel, x, x, 1), BERTH_ERROR_HANDLE, "kernel was freed");
    assert_values(x, 1);
}

static void a_kernels_own_limits_count(void **state)
{
    (void)state;
    static const char bounded[] =
        ".version 4.3\n.target sm_30\n.address_size 64\n"
        ".visible .entry bounded(.param .u64 to) .maxntid 128, 1, 1\n"
        "{ .shared .align 4 .b8 own[32768]; .reg .u64 %to; .reg .f32 %a; ld.param.u64 %to, [to];\n"
        "  ld.global.f32 %a, [%to]; add.f32 %a, %a, %a; st.volatile.shared.f32 [own], %a;\n"
        "  ld.volatile.shared.f32 %a, [own]; st.global.f32 [%to], %a; ret; }\n";
    open_context("");
    berth_kernel kernel = berth_kernel_new(bounded, sizeof(bounded), "bounded");
    berth_tensor x = NUMBERS(3);
    berth_argument argument = BERTH_OUT(x);
    /* Neither part is over 48 KiB, and together they are. */
    assert_ok(berth_launch(kernel, (berth_grid){{1}, {1}, 32768}, &argument, 1));
    assert_values(x, 6);
    assert_refused(berth_launch(kernel, (berth_grid){{1}, {1}, 227 << 10}, &argument, 1), BERTH_ERROR_ARGUMENT,
                   "not 265216 with the kernel's static ones");
    assert_refused(berth_launch(kernel, (berth_grid){{1}, {256}}, &argument, 1), BERTH_ERROR_ARGUMENT,
                   "a block of bounded has from 1 to 128 threads, not 256");
    assert_refused(berth_launch(kernel, (berth_grid){{1}, {1, 1, 65}}, &argument, 1), BERTH_ERROR_ARGUMENT,
                   "at most 64 threads in the third direction");
}

static void a_lasting_fault_is_not_blamed_on_the_code(void **state)
{
    (void)state;
    if (!pretend)
        skip();
    open_context("");
    for (int64_t call = 1; call == 1 || strcmp(pretend->failed_call(), "cuModuleLoadDataEx") != 0; call++) {
        pretend->fail_call(call, CUDA_ERROR_MPS_CLIENT_TERMINATED);
        assert_failed(berth_kernel_new(ptx, sizeof(ptx), "add_scaled"), BERTH_ERROR_DRIVER,
                      "the MPS server ended its client, and this process cannot use the GPU again");
    }
}

static void the_cpu_says_that_it_cannot(void **state)
{
    (void)state;
    open_context("backend=cpu");
    assert_failed(berth_kernel_new(ptx, sizeof(ptx), "add_scaled"), BERTH_ERROR_UNSUPPORTED, "needs a GPU");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(ptx_runs_on_tensors_and_is_in_the_statistics),
        TEST(source_is_compiled_for_the_card),
        TEST(files_of_each_kind_load),
        TEST(unusable_code_is_named),
        TEST(a_wrong_launch_is_refused_before_it_runs),
        TEST(a_kernels_own_limits_count),
        TEST(a_lasting_fault_is_not_blamed_on_the_code),
        TEST(the_cpu_says_that_it_cannot),
    };
    return RUN_ON("gpu", tests);
}
