/* Programs on the CPU against a plain interpreter, over seeded shapes and layouts. The numbers are small and whole, so
 * that every order of a sum gives the same. BERTH_TEST_PROGRAMS gives the number of cases. */
#include "support/sketch.h"
#include "test_cpu.h"

enum {
    UNTOUCHED = 0x5A
};

struct trial {
    struct fused work;
    void *blocks[PROGRAM_OPERANDS];
    size_t sizes[PROGRAM_OPERANDS];
    int rank;
};

static int add_step(struct trial *trial, enum operation operation, berth_type type, int a, int b, int c)
{
    struct program *program = &trial->work.program;
    struct step step = {operation, type, {a, b, c}, .per_row = program->inner_rank > 0};
    for (int i = 0; i < operation_inputs(operation); i++) {
        const struct step *input = &program->steps[step.inputs[i]];
        step.per_row &= input->per_row;
        step.stage = input->stage > step.stage ? input->stage : step.stage;
    }
    step.per_row |= operation_reduces(operation);
    step.stage += operation_reduces(operation);
    program->steps[program->step_count] = step;
    return program->step_count++;
}

/* Gives the operand memory of just the right size, so that the address sanitizer sees any access beyond it. `still` has
 * a bit for each axis with no stride. */
static void lay_out(struct trial *trial, int slot, berth_type type, unsigned still, int64_t extra)
{
    int order[SPACE_AXES] = {0}, style = pick(6);
    for (int i = 0; i < trial->rank; i++) {
        int other = style <= 1 ? pick(i + 1) : i;
        order[i] = order[other];
        order[other] = i;
    }
    struct operand *operand = &trial->work.operands[slot];
    int64_t stride = 1, first = 0, count = 1 + extra;
    for (int i = trial->rank - 1; i >= 0; i--) {
        int axis = order[i];
        if (still >> axis & 1)
            continue;
        stride += style == 1 || style == 2 ? pick(2) : 0;
        bool backwards = style == 2 && pick(3) == 0;
        operand->strides[axis] = backwards ? -stride : stride;
        first += backwards ? stride * (trial->work.lengths[axis] - 1) : 0;
        count += stride * (trial->work.lengths[axis] - 1);
        stride *= trial->work.lengths[axis];
    }
    trial->sizes[slot] = (size_t)count * type_size(type);
    trial->blocks[slot] = malloc(trial->sizes[slot]);
    assert_non_null(trial->blocks[slot]);
    operand->address = (char *)trial->blocks[slot] + (size_t)first * type_size(type);
    for (int64_t i = 0; slot > 0 && i < count; i++)
        write_element(type, trial->blocks[slot], i, pick(15) - 7);
    if (slot > 0 && type_is_float(type) && pick(4) == 0)
        write_element(type, trial->blocks[slot], pick((int)count), pick(2) ? NAN : INFINITY);
}

/* A load, a gather at most 1 further on, or an index. */
static int add_visit(struct trial *trial, enum operation operation, berth_type type, int input)
{
    struct program *program = &trial->work.program;
    int slot = program->operand_count++, step = add_step(trial, operation, type, input, 0, 0);
    unsigned still = slot > 1 && pick(2) ? (unsigned)pick(256) : 0;
    lay_out(trial, slot, type, still, operation == OP_GATHER);
    program->steps[step].slot = (uint8_t)slot;
    for (int axis = program->outer_rank; axis < trial->rank; axis++)
        program->steps[step].per_row &= trial->work.operands[slot].strides[axis] == 0;
    if (operation == OP_INDEX)
        trial->work.operands[slot].address = NULL;
    return step;
}

static int add_cast(struct trial *trial, int step, berth_type type)
{
    return add_step(trial, OP_CAST, type, step, 0, 0);
}

static int add_leaf(struct trial *trial, berth_type type)
{
    struct program *program = &trial->work.program;
    int step = 0;
    switch (program->operand_count == 1 ? 0 : pick(8)) {
    case 1:
        step = add_step(trial, OP_SCALAR, type_working(type), 0, 0, 0);
        program->steps[step].slot = program->scalar_count;
        write_element(type_working(type), &trial->work.scalars[program->scalar_count++], 0, pick(5));
        return step;
    case 2:
        return add_cast(trial, add_cast(trial, add_visit(trial, OP_INDEX, BERTH_I64, 0), BERTH_U8), type);
    case 3:
        return add_visit(trial, OP_GATHER, type, add_cast(trial, add_visit(trial, OP_LOAD, BERTH_BOOL, 0), BERTH_I64));
    default:
        return add_visit(trial, OP_LOAD, type, 0);
    }
}

static int add_mix(struct trial *trial, berth_type type, int a, int b)
{
    static const enum operation operations[] = {OP_ADD, OP_SUBTRACT, OP_MINIMUM, OP_MAXIMUM};
    if (pick(5) == 0)
        return add_step(trial, OP_SELECT, type, add_step(trial, OP_LESS, BERTH_BOOL, a, b, 0), b, a);
    return add_step(trial, operations[pick(COUNT(operations))], type, a, b, 0);
}

static int add_reduction(struct trial *trial, berth_type type, int input)
{
    enum operation operation = (enum operation)(OP_SUM + pick(REDUCTIONS));
    berth_type sum = type_is_float(type) ? type_working(type) : BERTH_I64;
    if (operation == OP_SUM)
        return add_cast(trial, add_step(trial, operation, sum, add_cast(trial, input, sum), 0, 0), type);
    return add_cast(trial, add_step(trial, operation, operation >= OP_ARGMAX ? BERTH_I64 : type, input, 0, 0), type);
}

static void choose_lengths(struct trial *trial, int64_t most)
{
    static const int64_t lengths[] = {1, 2, 3, 5, 8, 10, 16, 31, 33, 100, 511, 512, 513, 1025, 3000, 17000, 50001};
    for (int64_t places = 0; places > most || places < most / 8;) {
        places = 1;
        for (int axis = 0; axis < trial->rank; axis++)
            places *= trial->work.lengths[axis] = lengths[pick(COUNT(lengths))];
    }
}

static void make_trial(struct trial *trial, int64_t most)
{
    enum {
        MAP,
        FOLD,
        ROW_PROGRAM
    } kind = pick(3);
    *trial = (struct trial){.rank = 1 + pick(4)};
    struct program *program = &trial->work.program;
    program->inner_rank = (uint8_t)(kind == MAP ? 0 : kind == FOLD ? 1 + pick(trial->rank) : 1);
    program->outer_rank = (uint8_t)(trial->rank - program->inner_rank);
    program->operand_count = 1;
    choose_lengths(trial, most);

    berth_type type = pick(2) ? BERTH_F32 : (berth_type)(BERTH_U8 + pick(BERTH_F64 - BERTH_U8 + 1));
    int first = add_leaf(trial, type), value = first;
    for (int more = pick(4); more > 0; more--)
        value = add_mix(trial, type, pick(4) ? value : first, add_leaf(trial, type));
    for (int passes = kind == ROW_PROGRAM ? 1 + pick(2) : 0; passes > 0; passes--)
        value = add_mix(trial, type, pick(2) ? value : first, add_reduction(trial, type, value));
    if (kind == FOLD || (kind == ROW_PROGRAM && pick(3) == 0)) {
        int total = add_reduction(trial, type, value);
        if (pick(2))
            add_mix(trial, type, total, add_reduction(trial, type, first));
    }
    lay_out(trial, 0, program_result(program)->type, program_result(program)->per_row ? ~0U << program->outer_rank : 0,
            0);
}

static int64_t offset_of(const struct trial *trial, int slot, int64_t place)
{
    int64_t offset = 0;
    for (int axis = trial->rank - 1; axis >= 0; axis--) {
        offset += place % trial->work.lengths[axis] * trial->work.operands[slot].strides[axis];
        place /= trial->work.lengths[axis];
    }
    return offset;
}

static double plain_reduction(enum operation operation, const double *row, int64_t count)
{
    bool greatest = operation == OP_MAX || operation == OP_ARGMAX;
    double sum = 0;
    int64_t best = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += row[i];
        if (!isnan(row[best]) && (isnan(row[i]) || (greatest ? row[i] > row[best] : row[i] < row[best])))
            best = i;
    }
    return operation == OP_SUM ? sum : operation >= OP_ARGMAX ? (double)best : row[best];
}

static long double plain_step(const struct trial *trial, const struct step *step, int64_t place, const double *in)
{
    const void *address = trial->work.operands[step->slot].address;
    switch (step->operation) {
    case OP_LOAD:
    case OP_GATHER:
        return read_element(step->type, address,
                            offset_of(trial, step->slot, place) + (step->operation == OP_GATHER ? (int)in[0] : 0));
    case OP_INDEX:
        return offset_of(trial, step->slot, place);
    case OP_SCALAR:
        return read_element(step->type, &trial->work.scalars[step->slot], 0);
    case OP_ADD:
        return in[0] + in[1];
    case OP_SUBTRACT:
        return in[0] - in[1];
    case OP_MINIMUM:
        return in[0] < in[1] || isnan(in[0]) ? in[0] : in[1];
    case OP_MAXIMUM:
        return in[0] > in[1] || isnan(in[0]) ? in[0] : in[1];
    case OP_LESS:
        return in[0] < in[1];
    case OP_SELECT:
        return in[0] != 0 ? in[1] : in[2];
    default:
        return in[0];
    }
}

/* What operand 0's block should hold afterwards. */
static void *plain_run(const struct trial *trial)
{
    const struct program *program = &trial->work.program;
    int64_t rows = 1, width = 1;
    for (int axis = 0; axis < trial->rank; axis++)
        *(axis < program->outer_rank ? &rows : &width) *= trial->work.lengths[axis];
    double *values = calloc((size_t)(program->step_count * width), sizeof(*values));
    char *block = malloc(trial->sizes[0]);
    assert_true(values && block);
    memset(block, UNTOUCHED, trial->sizes[0]);
    char *first = block + ((char *)trial->work.operands[0].address - (char *)trial->blocks[0]);
    for (int64_t row = 0; row < rows; row++) {
        for (int s = 0; s < program->step_count; s++) {
            const struct step *step = &program->steps[s];
            double *own = values + s * width, *a = values + step->inputs[0] * width;
            for (int64_t i = 0; i < width; i++) {
                double in[] = {a[i], values[step->inputs[1] * width + i], values[step->inputs[2] * width + i]};
                if (operation_reduces(step->operation))
                    own[i] = i > 0 ? own[0] : (double)rounded(step->type, plain_reduction(step->operation, a, width));
                else
                    own[i] = (double)rounded(step->type, plain_step(trial, step, row * width + i, in));
                if (step == program_result(program))
                    write_element(step->type, first, offset_of(trial, 0, row * width + i), own[i]);
            }
        }
    }
    free(values);
    return block;
}

static void compare(struct device *device, const struct trial *trial, const void *expected, int number)
{
    berth_type type = program_result(&trial->work.program)->type;
    memset(trial->blocks[0], UNTOUCHED, trial->sizes[0]);
    assert_int_equal(cpu_fused(device, &trial->work), BERTH_OK);
    if (memcmp(trial->blocks[0], expected, trial->sizes[0]) == 0)
        return;
    for (int64_t i = 0; i < (int64_t)(trial->sizes[0] / type_size(type)); i++) {
        long double got = read_element(type, trial->blocks[0], i), wanted = read_element(type, expected, i);
        if (!same_value(got, wanted))
            fail_msg("case %d, element %lld: %Lg, not %Lg", number, (long long)i, got, wanted);
    }
}

static void programs_agree_with_a_plain_interpreter(void **state)
{
    (void)state;
    struct device *devices[VECTOR_LEVELS] = {0};
    EACH_LEVEL (level)
        devices[level] = open_cpu(level, level + 1, false);
    const char *setting = getenv("BERTH_TEST_PROGRAMS");
    for (int number = 0; number < (setting ? strtol(setting, NULL, 10) : 500); number++) {
        struct trial trial;
        make_trial(&trial, number % 12 == 0 ? 160000 : number % 2 ? 4000 : 100);
        void *expected = plain_run(&trial);
        for (int level = 0; level < VECTOR_LEVELS; level++)
            if (devices[level])
                compare(devices[level], &trial, expected, number);
        free(expected);
        for (int i = 0; i < PROGRAM_OPERANDS; i++)
            free(trial.blocks[i]);
    }
    for (int level = 0; level < VECTOR_LEVELS; level++)
        device_close(devices[level]);
}

static struct fused sum_of(berth_type type, void *total, void *elements, int64_t rows, int64_t width)
{
    return (struct fused){
        .program = {1, 1, 2, 0, 2, {{OP_LOAD, type, .slot = 1}, {OP_SUM, type, .per_row = 1, .stage = 1}}},
        .lengths = {rows, width},
        .operands = {{total, {1, 0}}, {elements, {width, 1}}},
    };
}

static void a_sum_has_the_same_bits_at_every_level_and_thread_count(void **state)
{
    (void)state;
    enum {
        WIDTH = 9001,
        ROWS = 40
    };
    static double elements[ROWS * WIDTH], first[ROWS], totals[ROWS];
    for (int i = 0; i < ROWS * WIDTH; i++)
        elements[i] = random_fraction(next_word(), BERTH_F64) - 0.5;
    struct fused sums[] = {sum_of(BERTH_F64, totals, elements, 1, ROWS * WIDTH),
                           sum_of(BERTH_F64, totals, elements, ROWS, WIDTH),
                           sum_of(BERTH_F64, totals, elements, ROWS, WIDTH)};
    sums[2].operands[1] = (struct operand){elements, {1, ROWS}};
    for (int i = 0; i < COUNT(sums); i++) {
        EACH_LEVEL (level)
            for (int threads = 1; threads <= 7; threads += 3) {
                struct device *device = open_cpu(level, threads, false);
                assert_int_equal(cpu_fused(device, &sums[i]), BERTH_OK);
                if (level == 0 && threads == 1)
                    memcpy(first, totals, sizeof(first));
                assert_memory_equal(first, totals, sizeof(first));
                device_close(device);
            }
    }
}

/* Added one at a time in f32, this sum would stop growing at 2^21. */
static void a_long_f32_sum_is_rounded_once(void **state)
{
    (void)state;
    float tenth = 0.1F, total = 0;
    struct fused sum = sum_of(BERTH_F32, &total, &tenth, 1, 30000001);
    sum.operands[1].strides[1] = 0;
    struct device *device = open_cpu(VECTOR_BASELINE, 2, false);
    assert_int_equal(cpu_fused(device, &sum), BERTH_OK);
    assert_true(total == (float)(30000001.0 * tenth));
    device_close(device);
}

static void a_map_may_overwrite_its_operand(void **state)
{
    (void)state;
    static int32_t x[100003];
    struct fused square = {
        .program = {1, 0, 2, 0, 2, {{OP_LOAD, BERTH_I32, .slot = 1}, {OP_MULTIPLY, BERTH_I32}}},
        .lengths = {COUNT(x)},
        .operands = {{x, {1}}, {x, {1}}},
    };
    EACH_LEVEL (level) {
        struct device *device = open_cpu(level, 2, false);
        for (int i = 0; i < COUNT(x); i++)
            x[i] = i;
        assert_int_equal(cpu_fused(device, &square), BERTH_OK);
        for (uint32_t i = 0; i < COUNT(x); i++)
            assert_int_equal((uint32_t)x[i], i * i);
        device_close(device);
    }
}

/* Each operand starts at an odd element of its block. */
static void run_stretch(struct device *device, const struct sketch *sketch, char *const *blocks, int64_t first,
                        int64_t count)
{
    struct fused work = {.lengths = {count}};
    int64_t spans[PROGRAM_OPERANDS];
    sketch_work(sketch, 1, &work, spans);
    for (int i = 0; i < work.program.operand_count; i++)
        work.operands[i].address = blocks[i] + (2 * i + 1 + first) * (int64_t)sketch_element_size(&work.program, i);
    assert_int_equal(cpu_fused(device, &work), BERTH_OK);
}

/* A large map goes in slices, and its result may go past the caches. A short one does neither. */
static void a_large_map_has_the_bits_of_its_stretches(void **state)
{
    (void)state;
    enum {
        PLACES = 17000003,
        STRETCH = 100003,
        BYTES = 4 * (PLACES + 8)
    };
    static const struct sketch sketches[] = {
        {"a b multiply tanh", "0 0 0", 1, 0, BERTH_F32}, {"a 3 multiply", "0 0", 1, 0, BERTH_F32},
        {"a b add", "0 0 0", 1, 0, BERTH_F16},           {"a =x b =y less x y select", "0 0 0", 1, 0, BERTH_I32},
        {"a b less", "0 0 0", 1, 0, BERTH_F32},
    };
    char *input = malloc(BYTES), *whole = calloc(BYTES, 1), *pieced = calloc(BYTES, 1);
    assert_true(input && whole && pieced);
    /* No float of any width is then infinite or NaN. */
    for (int i = 0; i < BYTES / 4; i++)
        ((uint32_t *)input)[i] = (uint32_t)next_word() & 0xBFFFBFFF;
    struct device *device = open_cpu(VECTOR_BASELINE, 2, false);
    for (int i = 0; i < COUNT(sketches); i++) {
        run_stretch(device, &sketches[i], (char *[]){whole, input, input}, 0, PLACES);
        for (int64_t at = 0; at < PLACES; at += STRETCH)
            run_stretch(device, &sketches[i], (char *[]){pieced, input, input}, at,
                        at + STRETCH < PLACES ? STRETCH : PLACES - at);
        if (memcmp(whole, pieced, BYTES) != 0)
            fail_msg("\"%s\" differs", sketches[i].words);
    }
    device_close(device);
    free(input);
    free(whole);
    free(pieced);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(programs_agree_with_a_plain_interpreter),
        cmocka_unit_test(a_sum_has_the_same_bits_at_every_level_and_thread_count),
        cmocka_unit_test(a_long_f32_sum_is_rounded_once),
        cmocka_unit_test(a_map_may_overwrite_its_operand),
        cmocka_unit_test(a_large_map_has_the_bits_of_its_stretches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
