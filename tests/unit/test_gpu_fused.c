/* Generated kernels against the CPU back end, at the lengths, layouts and alignments where they change their way.
 * BERTH_TEST_SHAPES is the number of random shapes for each program. */
#include "base/arena.h"
#include "runtime/raw_buffer.h"
#include "support/elements.h"
#include "support/sketch.h"
#include "test_asserts.h"

#include <math.h>

#define SOFTMAX "a =x x max subtract exp =y y sum divide"
#define NORM "a =x x sum 0.125 multiply subtract =y y y multiply sum 1 add sqrt divide b multiply c add"

struct shape {
    int64_t lengths[4];
    int64_t offset; /* in elements; each operand has its own multiple of it */
    int64_t gap;    /* 0 is 1 */
};

static struct device *cpu, *gpu;
static int scratch_taken, scratch_held;
static uint64_t draws;

static berth_status take(struct scratch *scratch, size_t size, void **address)
{
    (void)scratch;
    scratch_taken++;
    scratch_held++;
    return gpu->backend->allocate(gpu, MEMORY_DEVICE, size, address);
}

static void give(struct scratch *scratch, void *address)
{
    (void)scratch;
    scratch_held--;
    gpu->backend->release(gpu, MEMORY_DEVICE, address);
}

static berth_status take_on_cpu(struct scratch *scratch, size_t size, void **address)
{
    (void)scratch;
    return cpu->backend->allocate(cpu, MEMORY_DEVICE, size, address);
}

static void give_on_cpu(struct scratch *scratch, void *address)
{
    (void)scratch;
    cpu->backend->release(cpu, MEMORY_DEVICE, address);
}

static int open_devices(void **state)
{
    static struct scratch on_gpu = {take, give}, on_cpu = {take_on_cpu, give_on_cpu};
    (void)state;
    if (device_open(&cpu_backend, 0, &(struct device_options){.threads = 1}, &cpu) ||
        device_open(&gpu_backend, 0, NULL, &gpu))
        return -1;
    cpu->scratch = &on_cpu;
    gpu->scratch = &on_gpu;
    return 0;
}

static int close_devices(void **state)
{
    (void)state;
    device_close(cpu);
    device_close(gpu);
    return 0;
}

static int64_t draw(int64_t count)
{
    return (int64_t)(random_word(7, draws++) % (uint64_t)count);
}

/* Small integers, so that sums are exact in any order and extremes are often tied. A few are larger, and where
 * `special` a few are not numbers. */
static void fill(void *elements, const struct step *step, int64_t count, bool special)
{
    static const double specials[] = {NAN, INFINITY, -INFINITY};
    for (int64_t at = 0; at < count; at++)
        set_element(elements, step->type, at, (double)(draw(7) - 3));
    for (int i = 0; i < 3; i++)
        set_element(elements, step->type, draw(count), special && type_is_float(step->type) ? specials[draw(3)] : 4);
}

static bool agree(const char *found, const char *wanted, berth_type type, int64_t at)
{
    size_t size = type_size(type);
    if (memcmp(found + at * (int64_t)size, wanted + at * (int64_t)size, size) == 0)
        return true;
    if (!type_is_float(type))
        return false;
    double a = real_element(found, type, at), b = real_element(wanted, type, at);
    double allowed = type == BERTH_F64 ? 1e-11 : type == BERTH_F32 ? 1e-5 : type == BERTH_F16 ? 3e-3 : 2e-2;
    if (!isfinite(b))
        return isnan(a) && isnan(b);
    /* Relative, but for what is left of a sum of larger terms. */
    return fabs(a - b) <= allowed * fmax(fabs(b), fabs(b) < 0.5 && type != BERTH_F16 ? 0.05 : 1e-4);
}

/* Every buffer ends with its operand, and all of the result's is compared, so a stray access shows. */
static void compare(const struct sketch *sketch, struct shape shape, bool special)
{
    struct fused on_cpu = {0};
    int64_t spans[PROGRAM_OPERANDS] = {0};
    memcpy(on_cpu.lengths, shape.lengths, sizeof(shape.lengths));
    sketch_work(sketch, shape.gap ? shape.gap : 1, &on_cpu, spans);
    const struct program *program = &on_cpu.program;
    struct fused on_gpu = on_cpu;
    struct raw_buffer *hosts[PROGRAM_OPERANDS] = {0}, *cards[PROGRAM_OPERANDS] = {0};
    for (int operand = 0; !operand || operand < program->operand_count; operand++) {
        int64_t offset = shape.offset * (1 + operand / 2), count = offset + spans[operand];
        size_t size = sketch_element_size(program, operand);
        assert_ok(raw_buffer_new(cpu, MEMORY_DEVICE, (size_t)count * size, &hosts[operand]));
        assert_ok(raw_buffer_new(gpu, MEMORY_DEVICE, (size_t)count * size, &cards[operand]));
        memset(hosts[operand]->address, 0x55, hosts[operand]->size);
        for (const struct step *step = program->steps; step <= program_result(program); step++)
            if (step->operation <= OP_GATHER && step->slot == operand)
                fill(hosts[operand]->address, step, count, special);
        assert_ok(raw_buffer_write(cards[operand], 0, hosts[operand]->address, hosts[operand]->size));
        on_cpu.operands[operand].address = (char *)hosts[operand]->address + offset * (int64_t)size;
        on_gpu.operands[operand].address = (char *)cards[operand]->address + offset * (int64_t)size;
    }
    assert_ok(cpu->backend->fused(cpu, &on_cpu));
    assert_ok(gpu->backend->fused(gpu, &on_gpu));
    assert_ok(device_wait(cpu));
    char *found = test_malloc(cards[0]->size);
    assert_ok(raw_buffer_read(cards[0], 0, found, cards[0]->size));
    for (int64_t at = 0; at < shape.offset + spans[0]; at++)
        if (!agree(found, hosts[0]->address, program_result(program)->type, at))
            fail_msg(
                "\"%s\" of type %d as \"%s\", %jd x %jd x %jd x %jd from %jd by %jd, on sm_%d: element %jd differs",
                sketch->words, sketch->type, sketch->layouts, (intmax_t)shape.lengths[0], (intmax_t)shape.lengths[1],
                (intmax_t)shape.lengths[2], (intmax_t)shape.lengths[3], (intmax_t)shape.offset, (intmax_t)shape.gap,
                gpu->sm, (intmax_t)at);
    test_free(found);
    device_free_buffers(cpu);
    device_free_buffers(gpu);
    assert_int_equal(scratch_held, 0);
}

static struct shape random_shape(int rank, int64_t places)
{
    struct shape shape = {{1, 1, 1, 1}, draw(2) * draw(8), draw(6) ? 1 : 2};
    int64_t first = draw(rank);
    for (int i = 0; i < rank; i++) {
        int64_t length = i + 1 < rank ? (int64_t)pow((double)places, (double)draw(100) / 100) : 1 + draw(places);
        shape.lengths[(first + i) % rank] = length > 8 && draw(2) ? length / 8 * 8 : length;
        places /= length;
    }
    return shape;
}

/* Each runs as the card's own code, and as that of an old card. */
static void compare_at_random(const struct sketch *sketches, size_t count)
{
    const char *setting = getenv("BERTH_TEST_SHAPES");
    long shapes = setting ? strtol(setting, NULL, 10) : 6;
    int sm = gpu->sm;
    for (size_t i = 0; i < count; i++)
        for (long round = 0; round < shapes; round++) {
            gpu->sm = round % 3 == 2 ? 35 : sm;
            compare(&sketches[i],
                    random_shape(sketches[i].outer_rank + sketches[i].inner_rank, round % 16 == 15 ? 300000 : 3000),
                    round % 4 == 3);
        }
    gpu->sm = sm;
}

static void maps_agree_in_every_layout(void **state)
{
    static const struct sketch sketches[] = {
        {"a =x b multiply c add tanh x multiply", "0 0 0 0", 1, 0, BERTH_F32},
        {"a b multiply c add", "01 01 1 0", 2, 0, BERTH_F16},
        {"a b add", "012 012 1", 3, 0, BERTH_BF16},
        {"a b subtract", "01 01 10", 2, 0, BERTH_F32},
        {"a :f16", "0123 0231", 4, 0, BERTH_F64},
        {"a b maximum", "210 012 2", 3, 0, BERTH_F16},
        {"a b multiply 7 add", "0 0 0", 1, 0, BERTH_U8},
        {"a:bool b c select", "01 01 01 -", 2, 0, BERTH_I64},
        {"a b less c:bool and not", "0 0 0 0", 1, 0, BERTH_F32},
        {"a =x b =y quotient x y remainder add", "01 01 0", 2, 0, BERTH_I32},
        {"a b divide", "01 01 0", 2, 0, BERTH_F32},
        {"a b divide :u8", "0 0 0", 1, 0, BERTH_F64},
        {"index:a 99 random", "01 10", 2, 0, BERTH_F16},
        {"index:a -1 multiply take:b", "01 0 01", 2, 0, BERTH_F16},
        {"index:a -1 multiply take:b", "01 1 01", 2, 0, BERTH_I32},
    };
    (void)state;
    compare_at_random(sketches, COUNT(sketches));
}

/* 1025.25 and 1.0004 have no f16, and the differences would show if they were kept. */
static void a_16_bit_step_rounds_what_is_not_exact(void **state)
{
    static const struct sketch sketches[] = {
        {"a 1025.25 maximum 1025 subtract", "0 0", 1, 0, BERTH_F16},
        {"a abs 1.0004 minimum 1 subtract 4096 multiply", "0 0", 1, 0, BERTH_F16},
        {"a 0.1 multiply negate abs b add", "0 0 0", 1, 0, BERTH_BF16},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(sketches); i++)
        compare(&sketches[i], (struct shape){{300}}, false);
}

static void folds_agree_in_every_layout(void **state)
{
    static const struct sketch sketches[] = {
        {"a b multiply c multiply sum", "- 0 0 0", 0, 1, BERTH_F32},
        {"a sum 3 divide :f16", "0 01", 1, 1, BERTH_F16},
        {"a sum b add", "0 10 0", 1, 1, BERTH_BF16},
        {"a =x max x min subtract", "0 102", 1, 2, BERTH_F64},
        {"a :i64 sum", "01 021", 2, 1, BERTH_U8},
        {"a b multiply sum", "- 01 10", 0, 2, BERTH_F32},
        {"a b add min", "0 120 1", 1, 2, BERTH_I32},
        {"a sum", "0 0", 1, 1, BERTH_I64},
        {"a argmax", "0 01", 1, 1, BERTH_F32},
        {"a argmin", "0 10", 1, 1, BERTH_F16},
        {"a argmax", "- 10", 0, 2, BERTH_F64},
        {"a b add argmin", "0 012 2", 1, 2, BERTH_I64},
    };
    (void)state;
    compare_at_random(sketches, COUNT(sketches));
}

/* Only some of these are whole: the others miss by their length or their team, by an operand's start, or by a gather.
 */
static void rows_of_whole_packs_agree(void **state)
{
    static const struct sketch sketches[] = {
        {SOFTMAX " :f16", "01 01", 1, 1, BERTH_F16},
        {NORM, "01 01 1 1", 1, 1, BERTH_F32},
        {"a =x x min subtract b:u8 :f16 multiply", "01 01 01", 1, 1, BERTH_F16},
        {"a argmax index:b equal", "01 01 1", 1, 1, BERTH_F32},
        {"index:a -1 multiply take:b =x x max subtract", "01 0 01", 1, 1, BERTH_F32},
    };
    static const int64_t lengths[] = {12, 24, 64, 77, 136, 140, 256, 499, 512, 1000};
    (void)state;
    for (size_t i = 0; i < COUNT(sketches); i++)
        for (size_t length = 0; length < COUNT(lengths); length++)
            for (int64_t offset = 0; offset <= 8; offset += 4)
                compare(&sketches[i], (struct shape){{3, lengths[length]}, offset}, offset == 8);
}

/* Some blocks are staged, but not the last, nor any where the result has gaps or starts out of line. */
static void many_short_rows_agree(void **state)
{
    static const struct sketch sketches[] = {
        {SOFTMAX " :f16", "01 01", 1, 1, BERTH_F16},
        {NORM, "01 01 1 1", 1, 1, BERTH_F32},
        {"a argmax index:b equal", "01 01 1", 1, 1, BERTH_F32},
        {"a =x x min subtract", "01 01", 1, 1, BERTH_F64},
    };
    static const struct shape shapes[] = {{{131, 3}},        {{131, 10}}, {{128, 21}},    {{67, 32}},
                                          {{35, 77}},        {{9, 50}},   {{131, 10}, 8}, {{131, 10}, 1},
                                          {{131, 10}, 0, 2}, {{67, 37}},  {{67, 101}}};
    (void)state;
    for (size_t i = 0; i < COUNT(sketches); i++)
        for (size_t shape = 0; shape < COUNT(shapes); shape++)
            compare(&sketches[i], shapes[shape], shape % 2);
}

#define MASK_GREATEST "=x argmax index:b equal x negate x select "

static void the_most_reductions_fit_in_shared_memory_beside_staged_rows(void **state)
{
    static const struct sketch sketch = {"a " MASK_GREATEST MASK_GREATEST MASK_GREATEST MASK_GREATEST MASK_GREATEST
                                             MASK_GREATEST MASK_GREATEST MASK_GREATEST,
                                         "01 01 1", 1, 1, BERTH_F32};
    (void)state;
    compare(&sketch, (struct shape){{131, 12}}, false);
}

static void row_programs_agree_in_every_layout(void **state)
{
    static const struct sketch sketches[] = {
        {SOFTMAX, "01 01", 1, 1, BERTH_F32},
        {SOFTMAX " :f16", "01 01", 1, 1, BERTH_F16},
        {SOFTMAX, "021 021", 2, 1, BERTH_F64},
        {NORM, "01 01 1 1", 1, 1, BERTH_F64},
        {"a =x x min subtract b multiply", "01 01 1", 1, 1, BERTH_F16},
        {"a =x x max equal :i32 =y y :i64 sum :i32 multiply b add", "01 10 01", 1, 1, BERTH_I32},
        {"a =x x min subtract sum", "0 01", 1, 1, BERTH_BF16},
        {"a argmax index:b equal", "01 01 1", 1, 1, BERTH_F32},
    };
    (void)state;
    compare_at_random(sketches, COUNT(sketches));
}

static void long_rows_are_split_or_read_again(void **state)
{
    static const struct {
        struct sketch sketch;
        struct shape shape;
        int splits;
    } cases[] = {
        {{"a sum", "- 0", 0, 1, BERTH_F32}, {{70001}, 1}, 1},
        {{"a =x argmax x argmin subtract", "0 01", 1, 1, BERTH_F64}, {{2, 33001}}, 1},
        {{"a =x argmax x :i64 sum add", "0 10", 1, 1, BERTH_I32}, {{70, 1100}}, 1},
        {{SOFTMAX, "01 01", 1, 1, BERTH_F32}, {{2, 16384}}, 0},
        {{SOFTMAX, "01 01", 1, 1, BERTH_F32}, {{2, 16383}, 3}, 0},
        {{"a =x x max subtract b add", "01 01 1", 1, 1, BERTH_F16}, {{2, 32768}}, 0},
        {{SOFTMAX, "0 0", 0, 1, BERTH_F32}, {{140000}}, 1},
        {{SOFTMAX, "01 01", 1, 1, BERTH_F32}, {{1, 36001}}, 0},
        {{NORM, "01 01 1 1", 1, 1, BERTH_F32}, {{1, 50257}, 1}, 1},
        {{SOFTMAX, "10 10", 1, 1, BERTH_F32}, {{6, 9000}}, 1},
    };
    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        scratch_taken = 0;
        compare(&cases[i].sketch, cases[i].shape, false);
        assert_int_equal(scratch_taken, cases[i].splits);
    }
}

/* The last of these has many equal places to choose from in its second pass. */
static void turned_rows_agree(void **state)
{
    static const struct sketch sketches[] = {
        {SOFTMAX, "01 01", 1, 1, BERTH_F32},
        {"a =x x max subtract b add", "01 01 1", 1, 1, BERTH_F32},
        {"a =x x max subtract -2 minimum argmax", "0 01", 1, 1, BERTH_F32},
    };
    static const struct shape shapes[] = {{{2, 57349}, 3}, {{1, 65536}}, {{1, 81919}, 2}};
    (void)state;
    int processors = gpu->processors;
    for (int split = 0; split < 2; split++) {
        gpu->processors = split ? processors : 1;
        for (size_t i = 0; i < COUNT(sketches); i++)
            for (size_t shape = 0; shape < COUNT(shapes); shape++) {
                scratch_taken = 0;
                compare(&sketches[i], shapes[shape], false);
                assert_int_equal(scratch_taken, split);
            }
    }
}

static void one_kernel_serves_every_length_and_alignment(void **state)
{
    static const struct sketch sketch = {"a =x x max 2 multiply subtract", "01 01", 1, 1, BERTH_F16};
    static const struct shape shapes[] = {{{3, 2}}, {{70, 9}, 1}, {{2, 1024}}, {{3, 1100}, 5}, {{2, 140000}}};
    (void)state;
    uint64_t before = gpu->kernels.compiled;
    for (size_t i = 0; i < COUNT(shapes); i++)
        compare(&sketch, shapes[i], false);
    assert_int_equal(gpu->kernels.compiled, before + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(maps_agree_in_every_layout),
        cmocka_unit_test(a_16_bit_step_rounds_what_is_not_exact),
        cmocka_unit_test(folds_agree_in_every_layout),
        cmocka_unit_test(row_programs_agree_in_every_layout),
        cmocka_unit_test(rows_of_whole_packs_agree),
        cmocka_unit_test(many_short_rows_agree),
        cmocka_unit_test(the_most_reductions_fit_in_shared_memory_beside_staged_rows),
        cmocka_unit_test(long_rows_are_split_or_read_again),
        cmocka_unit_test(turned_rows_agree),
        cmocka_unit_test(one_kernel_serves_every_length_and_alignment),
    };
    return cmocka_run_group_tests(tests, open_devices, close_devices);
}
