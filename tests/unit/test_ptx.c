/* The PTX writer: what it spells, and the mistakes that it refuses. ptxas judges whole kernels in another test. */
#include "runtime/gpu/ptx.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

struct sample {
    float *output;
    uint32_t flags;
    double scale;
};

static berth_status write_sample(void (*write)(struct ptx *ptx), char **text)
{
    return ptx_write_kernel(&(struct kernel){"sample", sizeof(struct sample), write, NULL}, text);
}

/* The parts must come in this order. NULL ends them. */
static void assert_writes(void (*write)(struct ptx *ptx), const char *const *parts)
{
    char *text = NULL;
    assert_int_equal(write_sample(write, &text), BERTH_OK);
    for (const char *rest = text; rest && *parts; parts++) {
        rest = strstr(rest, *parts);
        if (!rest)
            fail_msg("no \"%s\" where it belongs in:\n%s", *parts, text);
    }
    free(text);
}

static void write_constants(struct ptx *ptx)
{
    ptx_variable(ptx, ptx_f32(0.1F));
    ptx_variable(ptx, ptx_f32(0));
    ptx_variable(ptx, ptx_f64(-0.0));
    ptx_variable(ptx, ptx_u64(UINT64_MAX));
    ptx_variable(ptx, ptx_u32(0));
}

static void constants_keep_every_bit(void **state)
{
    (void)state;
    assert_writes(write_constants, (const char *[]){"mov.f32 %f0, 0f3DCCCCCD;", "mov.f32 %f1, 0f00000000;",
                                                    "mov.f64 %d0, 0d8000000000000000;",
                                                    "mov.u64 %w0, 0xFFFFFFFFFFFFFFFF;", "mov.u32 %u0, 0x0;", NULL});
}

static void write_arguments(struct ptx *ptx)
{
    PTX_ARGUMENT(ptx, struct sample, flags);
    PTX_ARGUMENT(ptx, struct sample, scale);
    PTX_POINTER(ptx, struct sample, output);
}

static void a_module_is_old_enough_and_reads_its_arguments_struct(void **state)
{
    (void)state;
    assert_writes(write_arguments,
                  (const char *[]){".version 4.3\n.target sm_30\n.address_size 64\n",
                                   ".entry sample(.param .align 8 .b8 arguments[24])", ".reg .b64 %w<2>;",
                                   "ld.param.u32 %u0, [arguments+8];", "ld.param.f64 %d0, [arguments+16];",
                                   "ld.param.u64 %w0, [arguments+0];", "ret;\n}\n", NULL});
}

static void write_loop(struct ptx *ptx)
{
    struct ptx_loop loop = ptx_begin_loop(ptx, ptx_u64(1), ptx_u64(9), ptx_u64(2));
    ptx_barrier(ptx);
    ptx_end_loop(ptx, loop);
}

static void a_loop_tests_before_its_body(void **state)
{
    (void)state;
    assert_writes(write_loop,
                  (const char *[]){"mov.u64 %w0, 0x1;", "L0:", "setp.lt.u64 %p0, %w0, 0x9;", "@!%p0 bra L1;",
                                   "bar.sync", "add.u64 %w1, %w0, 0x2;", "bra L0;", "L1:", NULL});
}

static void write_shared(struct ptx *ptx)
{
    ptx_value pair[2];
    ptx_address first = ptx_shared(ptx, 20), second = ptx_shared(ptx, 16);
    ptx_load_vector(ptx, PTX_F64, first, pair, 2);
    ptx_store(ptx, ptx_offset(second, 8), pair[1]);
}

static void shared_arrays_are_aligned_and_apart(void **state)
{
    (void)state;
    assert_writes(write_shared, (const char *[]){"block_memory[48];", "ld.shared.v2.f64 {%d0, %d1}, [%u0+0];",
                                                 "st.shared.f64 [%u1+40], %d1;", NULL});
}

static void write_variant(struct ptx *ptx)
{
    int version = *(const int *)ptx_variant(ptx);
    if (version == 80)
        ptx_need_exact_target(ptx);
    ptx_need_version(ptx, version);
}

static void a_module_is_as_old_as_its_target_allows(void **state)
{
    static const struct {
        int sm, driver_version, needed;
        const char *heading;
    } cases[] = {
        {61, 12040, 0, ".version 4.3\n.target sm_30\n"},   {70, 9000, 0, ".version 6.0\n.target sm_70\n"},
        {70, 10010, 64, ".version 6.4\n.target sm_70\n"},  {75, 10000, 0, ".version 6.0\n.target sm_70\n"},
        {89, 12040, 64, ".version 7.0\n.target sm_80\n"},  {120, 13000, 0, ".version 7.8\n.target sm_90\n"},
        {90, 12000, 80, ".version 8.0\n.target sm_90a\n"},
    };
    (void)state;
    for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
        struct kernel kernel = {"sample",      8,
                                write_variant, .variant = &cases[i].needed,
                                .threads = 96, .target = ptx_best_target(cases[i].sm, cases[i].driver_version)};
        char *text = NULL;
        assert_int_equal(ptx_write_kernel(&kernel, &text), BERTH_OK);
        assert_memory_equal(text, cases[i].heading, strlen(cases[i].heading));
        assert_non_null(strstr(text, ".maxntid 96, 1, 1"));
        free(text);
    }
}

static void write_conversions(struct ptx *ptx)
{
    ptx_convert(ptx, PTX_S32, ptx_convert(ptx, PTX_F32, ptx_convert(ptx, PTX_F64, ptx_s64(-1))));
    ptx_convert(ptx, PTX_U64, ptx_number(PTX_S32, -2));
    ptx_apply(ptx, PTX_NOT_EQUAL, ptx_convert(ptx, PTX_F64, ptx_f32(1)), ptx_f64(0));
}

static void conversions_and_comparisons_follow_c(void **state)
{
    (void)state;
    assert_writes(write_conversions,
                  (const char *[]){"cvt.rn.f64.s64", "cvt.rn.f32.f64", "cvt.rzi.s32.f32",
                                   "cvt.u64.s32 %w0, 0xFFFFFFFE;", "cvt.f64.f32", "setp.neu.f64", NULL});
}

static void mix_types(struct ptx *ptx)
{
    ptx_apply(ptx, PTX_ADD, ptx_f32(1), ptx_f64(1));
}

static void xor_floats(struct ptx *ptx)
{
    ptx_apply(ptx, PTX_XOR, ptx_f32(1), ptx_f32(1));
}

static void assign_to_a_constant(struct ptx *ptx)
{
    ptx_assign(ptx, ptx_u64(1), ptx_u64(2));
}

static void index_with_a_float(struct ptx *ptx)
{
    ptx_item(ptx, PTX_POINTER(ptx, struct sample, output), ptx_f32(1), sizeof(float));
}

static void leave_a_loop_open(struct ptx *ptx)
{
    ptx_begin_grid_loop(ptx, ptx_u64(1));
}

static void jump_on_a_number(struct ptx *ptx)
{
    ptx_place_label(ptx, ptx_only_if(ptx, ptx_u64(1)));
}

static void load_too_much(struct ptx *ptx)
{
    ptx_value values[4];
    ptx_load_vector(ptx, PTX_F64, ptx_shared(ptx, 32), values, 4);
}

static void read_past_the_arguments(struct ptx *ptx)
{
    ptx_argument(ptx, PTX_U32, sizeof(struct sample));
}

static void a_mistake_fails_the_kernel(void **state)
{
    static const struct {
        void (*write)(struct ptx *ptx);
        const char *message;
    } mistakes[] = {
        {mix_types, "cannot write the kernel sample: operands differ in type"},
        {xor_floats, "does not apply"},
        {assign_to_a_constant, "needs a register"},
        {index_with_a_float, "must be an integer"},
        {leave_a_loop_open, "every loop ended"},
        {jump_on_a_number, "needs a predicate"},
        {load_too_much, "at most 16 bytes"},
        {read_past_the_arguments, "past their end"},
    };
    (void)state;
    for (size_t i = 0; i < sizeof(mistakes) / sizeof(mistakes[0]); i++) {
        char *text = NULL;
        assert_int_equal(write_sample(mistakes[i].write, &text), BERTH_ERROR_COMPILE);
        assert_null(text);
        assert_non_null(strstr(berth_last_error(), mistakes[i].message));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(constants_keep_every_bit),
        cmocka_unit_test(a_module_is_old_enough_and_reads_its_arguments_struct),
        cmocka_unit_test(a_loop_tests_before_its_body),
        cmocka_unit_test(shared_arrays_are_aligned_and_apart),
        cmocka_unit_test(a_module_is_as_old_as_its_target_allows),
        cmocka_unit_test(conversions_and_comparisons_follow_c),
        cmocka_unit_test(a_mistake_fails_the_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
