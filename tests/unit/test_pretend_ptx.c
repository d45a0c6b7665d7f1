/* The pretend driver's PTX interpreter: values worked out by hand from the PTX manual, and the mistakes it catches. */
#include "test_pretend.h"

#include <inttypes.h>

enum {
    THREADS = 64
};

static uint64_t found[THREADS];
static char complaint[512];

/* Runs one block in a context of its own, since a fault spoils one. What went to stderr is left in `complaint`. */
static int run(const char *body)
{
    cuda_context context;
    cuda_module module;
    cuda_function function;
    void *data;
    assert_done(open_card(0, &context));
    if (load_body(body, &module))
        fail_msg("%s", jit_log);
    assert_done(cuda.cuModuleGetFunction(&function, module, "test"));
    assert_done(cuda.cuMemAlloc_v2(&data, sizeof found));
    assert_done(cuda.cuMemsetD8Async(data, 0, sizeof found, NULL));

    FILE *capture = tmpfile();
    int saved = dup(STDERR_FILENO);
    dup2(fileno(capture), STDERR_FILENO);
    int result = cuda.cuLaunchKernel(function, 1, 1, 1, THREADS, 1, 1, 1024, NULL, (void *[]){&data}, NULL);
    cuda.cuMemcpyAsync(found, data, sizeof found, NULL);
    result = result ? result : cuda.cuStreamSynchronize(NULL);
    dup2(saved, STDERR_FILENO);
    close(saved);
    ssize_t length = pread(fileno(capture), complaint, sizeof complaint - 1, 0);
    complaint[length > 0 ? length : 0] = '\0';
    fclose(capture);

    assert_int_equal(cuda.cuStreamSynchronize(NULL), result);
    cuda.cuMemFree_v2(data);
    cuda.cuModuleUnload(module);
    assert_done(cuda.cuDevicePrimaryCtxRelease(0));
    return result;
}

/* Each leaves its answer in %r0, which is read from the last thread. */
static const struct {
    const char *body;
    uint32_t answer;
} sums[] = {
    {"mul.hi.s32 %r0, -2, 0x40000000;", 0xffffffff},
    {"mul.hi.u64 %d0, -1, 5; cvt.u32.u64 %r0, %d0;", 4},
    {"mul.wide.s32 %d0, -3, 7; mov.b64 {_, %r0}, %d0;", 0xffffffff},
    {"add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0;", 6},
    {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0;", 4},
    {"add.sat.s32 %r0, 0x7fffffff, 1;", 0x7fffffff},
    {"div.s32 %r1, -7, 2; rem.s32 %r2, -7, 2; mul.lo.s32 %r0, %r1, %r2;", 3},
    {"shr.s32 %r0, 0x80000000, 99;", 0xffffffff},
    {"shf.l.wrap.b32 %r0, 0x80000001, 0x80000001, 33;", 3},
    {"bfe.s32 %r0, 0xa0, 4, 4;", 0xfffffffa},
    {"bfi.b32 %r0, 0xff, 0x1000, 4, 4;", 0x10f0},
    {"prmt.b32 %r0, 0x33221180, 0x77665544, 0x8740;", 0xff774480},
    {"lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x96;", 0x96},
    {"clz.b32 %r1, 1; popc.b64 %r2, -1; add.u32 %r0, %r1, %r2;", 95},
    {"setp.ltu.f32 %p0|%p1, 0f7FC00000, 1.0; selp.u32 %r1, 2, 0, %p0; selp.u32 %r0, 1, %r1, %p1;", 2},
    {"add.rz.f32 %r0, 1.0, 0fAF800000;", 0x3f7fffff},
    {"div.rp.f64 %d0, 1.0, 3.0; mov.b64 {%r0, _}, %d0;", 0x55555556},
    {"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
    {"mul.ftz.f32 %r0, 0f80800000, 0.5;", 0x80000000},
    {"max.f32 %r0, 0f7FC00000, -2.0;", 0xc0000000},
    {"min.NaN.f32 %r0, 0f7FC00000, -2.0;", 0x7fffffff},
    {"copysign.f32 %r0, -1.0, 2.0;", 0xc0000000},
    {"ex2.approx.ftz.f32 %r0, 3.0;", 0x41000000},
    {"cvt.rni.s32.f32 %r0, 2.5;", 2},
    {"cvt.rzi.u32.f32 %r0, 1e20;", 0xffffffff},
    {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
    {"cvt.rzi.s32.f64 %r0, 0d7FF8000000000000;", 0x80000000},
    {"cvt.rn.f32.u64 %r0, 0x8000008000000001;", 0x5f000001},
    {"cvt.sat.s8.s32 %r0, -300;", 0xffffff80},
    {"cvt.rn.f16x2.f32 %r0, 65520.0, 0f33000001;", 0x7c000001},
    {"cvt.rz.f16x2.f32 %r0, 1e9, -1.0;", 0x7bffbc00},
    {"cvt.rn.bf16x2.f32 %r0, 0f3F808000, 0f3F818000;", 0x3f803f82},
    {"cvt.rna.tf32.f32 %r0, 0f3F801000;", 0x3f802000},
    {"mov.b32 %r1, 0x3c004000; fma.rn.f16x2 %r0, %r1, %r1, %r1;", 0x40004600},
    {"ld.const.u32 %r0, [table+8];", 7},
    {"mov.u32 %r0, 1; { .reg .b32 %r0; mov.u32 %r0, 2; }", 1},
    {".local .b32 own[2]; cvta.local.u64 %d0, own; st.u8 [%d0+4], 0x80; ld.local.s8 %r0, [own+4];", 0xffffff80},
    {"mov.u32 %r0, 0; again: add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, %thread; @%p0 bra again;", 63},
    {"shfl.sync.bfly.b32 %r0, %thread, 5, 31, -1;", 58},
    {"shfl.sync.down.b32 %r0, %thread, 1, 31, -1;", 63},
    {"shfl.sync.idx.b32 %r0, %thread, 1, 0x181f, -1;", 57},
    {"setp.lt.u32 %p0, %thread, 35; vote.sync.ballot.b32 %r0, %p0, -1;", 7},
    {"redux.sync.min.u32 %r0, %thread, -1;", 32},
    {"setp.lt.u32 %p0, %thread, 35; bar.red.popc.u32 %r0, 0, %p0;", 35},
    {"red.global.add.u32 [%data], 2; bar.sync 0; ld.global.u32 %r0, [%data]; bar.sync 0;", 128},
    {"ld.shared.u32 %r0, [dynamic];", 0xffffffff},
};

static void instructions_give_what_the_manual_says(void **state)
{
    (void)state;
    for (size_t i = 0; i < sizeof sums / sizeof *sums; i++) {
        char body[512];
        snprintf(body, sizeof body, "%s st.global.u32 [%%mine], %%r0;", sums[i].body);
        if (run(body) || found[THREADS - 1] != sums[i].answer)
            fail_msg("%s gave 0x%" PRIx64 "\n%s", sums[i].body, found[THREADS - 1], complaint);
    }
}

#define MY_SHARED "mov.u32 %r1, dynamic; mad.lo.u32 %r1, %thread, 8, %r1;"

static void an_asynchronous_copy_lands_at_its_wait(void **state)
{
    (void)state;
    assert_done(run(MY_SHARED
                    "st.global.u32 [%mine], 9; cp.async.ca.shared.global [%r1], [%mine], 4;"
                    "cp.async.commit_group; cp.async.wait_group 1; ld.shared.u32 %r2, [%r1];"
                    "cp.async.wait_group 0; ld.shared.u32 %r3, [%r1]; st.global.v2.u32 [%mine], {%r2, %r3};"));
    assert_int_equal(found[5], 0x9ffffffff);
}

/* Shared memory holds M, 16 by 8, with M[i][j] = 8i + j. The product is M times its upper half. */
static void tensor_cores_multiply_what_ldmatrix_loads(void **state)
{
    (void)state;
    assert_done(run("mov.u32 %r1, dynamic; mad.lo.u32 %r2, %thread, 4, %r1; shl.b32 %r3, %thread, 1;"
                    "cvt.rn.f16.u32 %h0, %r3; add.u32 %r3, %r3, 1; cvt.rn.f16.u32 %h1, %r3;"
                    "st.shared.v2.b16 [%r2], {%h0, %h1}; bar.sync 0; mad.lo.u32 %r2, %laneid, 16, %r1;"
                    "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%r4, %r5}, [%r2];"
                    "ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16 {%r6}, [%r2]; mov.b32 %r7, 0;"
                    "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%r8, %r9, %r10, %r11}, {%r4, %r5}, {%r6},"
                    "{%r7, %r7, %r7, %r7}; cvt.rzi.u64.f32 %d0, %r11; st.global.u64 [%mine], %d0;"));
    for (int lane = 0; lane < 32; lane++) {
        int row = 8 + lane / 4, column = lane % 4 * 2 + 1, sum = 0;
        for (int k = 0; k < 8; k++)
            sum += (8 * row + k) * (8 * k + column);
        assert_int_equal(found[lane], sum);
    }
}

static void mistakes_end_the_launch_and_say_where(void **state)
{
    static const struct {
        const char *body;
        int result;
        const char *words;
    } mistakes[] = {
        {"st.global.u32 [%mine+8], 1;", 700, "thread (63, 0, 0): a write of 4 bytes at global address"},
        {"ld.global.u8 %r0, [%mine+-1];", 700, "line 10: ld.global.u8"},
        {"ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%mine];", 716, "is misaligned"},
        {"ld.shared.u32 %r0, [dynamic+1024];", 700, "shared address"},
        {".shared .b32 tile[4]; st.shared.u32 [tile+16], 0;", 700, "out of bounds"},
        {"st.global.u32 [table], 0;", 700, "kernel test"},
        {MY_SHARED "st.shared.u32 [%r1], 0; ld.shared.u32 %r0, [dynamic];", 719, "another warp has written"},
        {MY_SHARED "ld.shared.u32 %r0, [dynamic+256]; st.shared.u32 [%r1], 0;", 719, "another warp has read"},
        {"setp.lt.u32 %p0, %thread, 3; @%p0 bar.sync 0; bar.sync 0;", 715, "a divergent barrier"},
        {"setp.lt.u32 %p0, %thread, 3; @%p0 shfl.sync.up.b32 %r0, 0, 1, 0, -1; bar.sync 0;", 715, "lanes 0x00000007"},
    };
    (void)state;
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        int result = run(mistakes[i].body);
        if (result != mistakes[i].result || !strstr(complaint, mistakes[i].words))
            fail_msg("%s gave %d\n%s", mistakes[i].body, result, complaint);
    }
}

static void bad_text_is_refused_with_a_log(void **state)
{
    static const char *const bodies[][2] = {
        {"frobnicate.b32 %r0;", "line 10: unknown instruction 'frobnicate.b32'"},
        {"add.wide.u32 %r0, 1, 2;", "unknown instruction"},
        {"mov.u32 %r12, 0;", "'%r12' is not a declared register"},
        {"{ inner: ret; } bra inner;", "no such label"},
        {".shared .b8 tile[49153];", "too much shared data"},
        {"{", "ends too soon"},
    };
    (void)state;
    cuda_context context;
    cuda_module module;
    assert_done(open_card(0, &context));
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++)
        if (load_body(bodies[i][0], &module) != 218 || !strstr(jit_log, bodies[i][1]))
            fail_msg("%s gave \"%s\"", bodies[i][0], jit_log);
    assert_int_equal(load_text(".version 9.9\n.target sm_90\n.address_size 64\n", &module), 222);
    assert_int_equal(load_text(".version 8.7\n.target sm_120\n.address_size 64\n", &module), 218);
    assert_done(cuda.cuDevicePrimaryCtxRelease(0));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(instructions_give_what_the_manual_says),
        cmocka_unit_test(an_asynchronous_copy_lands_at_its_wait),
        cmocka_unit_test(tensor_cores_multiply_what_ldmatrix_loads),
        cmocka_unit_test(mistakes_end_the_launch_and_say_where),
        cmocka_unit_test(bad_text_is_refused_with_a_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
