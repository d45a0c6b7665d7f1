/* The PTX instructions that a warp's lanes do together: shuffles, votes, reductions and matrices. */
#include "code.h"

#include <string.h>

/* The lanes that take part with this one. */
static uint32_t members(const struct warp *warp, unsigned lane, uint32_t lanes)
{
    return warp->in->flags & SYNC ? lanes & (uint32_t)get(warp, warp->in->operand_count - 1, 0, lane) : lanes;
}

static void shuffle(struct warp *warp, uint32_t lanes)
{
    uint64_t values[LANES];
    memcpy(values, slot_values(warp, warp->in->operands[1].slots[0]), sizeof values);
    EACH (lane, lanes) {
        int operation = warp->in->operation, self = (int)lane;
        int b = (int)(get(warp, 2, 0, lane) & 31), c = (int)(get(warp, 3, 0, lane) & 0x1f1f), segment = c >> 8;
        int limit = (self & segment) | (c & 31 & ~segment);
        int from = operation == UP          ? self - b
                   : operation == DOWN      ? self + b
                   : operation == BUTTERFLY ? self ^ b
                                            : (self & segment) | (b & ~segment);
        bool in_range = operation == UP ? from >= limit : from <= limit;
        from = in_range ? from : self;
        put(warp, 0, lane, members(warp, lane, lanes) >> from & 1 ? values[from] : UINT64_MAX);
        if (warp->in->operands[0].count == 2)
            put(warp, 1, lane, in_range);
    }
}

static void vote(struct warp *warp, uint32_t lanes)
{
    uint32_t ballot = 0;
    EACH (lane, lanes)
        ballot |= (uint32_t)get_predicate(warp, 1, lane) << lane;
    EACH (lane, lanes) {
        uint32_t voters = members(warp, lane, lanes), ayes = ballot & voters;
        int operation = warp->in->operation;
        bool all = ayes == voters;
        put(warp, 0, lane,
            operation == BALLOT ? ayes
            : operation == AND  ? all
            : operation == OR   ? !!ayes
                                : all || !ayes);
    }
}

static void reduce(struct warp *warp, uint32_t lanes)
{
    uint64_t values[LANES];
    memcpy(values, slot_values(warp, warp->in->operands[1].slots[0]), sizeof values);
    EACH (lane, lanes) {
        uint64_t result = values[lane];
        uint32_t others = members(warp, lane, lanes) & ~(1U << lane);
        for (int other = 0; other < LANES; other++)
            if (others >> other & 1)
                result = combine(warp->in->operation, warp->in->type, result, values[other]);
        put(warp, 0, lane, result);
    }
}

static void active_mask(struct warp *warp, uint32_t lanes)
{
    EACH (lane, lanes)
        put(warp, 0, lane, lanes);
}

/* ldmatrix and stmatrix. Lane 8m + r names row r of matrix m. A lane holds two neighbours of a row, or of a column. */
static void move_matrices(struct warp *warp, uint32_t lanes)
{
    const struct instruction *in = warp->in;
    bool storing = in->operands[0].is_address;
    char *rows[LANES] = {0};
    for (unsigned row = 0; row < 8U * in->vector; row++)
        rows[row] = locate(warp, !storing, row, in->space, 16, storing);
    for (int matrix = 0; matrix < in->vector; matrix++) {
        EACH (lane, lanes) {
            uint64_t pair = storing ? get(warp, 1, matrix, lane) : 0;
            for (size_t half = 0; half < 2; half++) {
                size_t across = lane / 4, along = lane % 4 * 2 + half;
                char *element = in->flags & TRANSPOSE ? rows[8 * matrix + along] + 2 * across
                                                      : rows[8 * matrix + across] + 2 * along;
                char *held = (char *)&pair + 2 * half;
                memcpy(storing ? element : held, storing ? held : element, 2);
            }
            if (!storing)
                put(warp, matrix, lane, pair);
        }
    }
}

static int elements_per_register(struct type type)
{
    return type.bits == 16 ? 2 : 1;
}

/* Reads A, or B's transpose. Its registers go down the `tiles` of 8 rows, and then along k. Gives the length of k. */
static int read_factor(const struct warp *warp, int operand, int tiles, double matrix[16][16])
{
    struct type type = warp->in->types[operand];
    int packed = elements_per_register(type), count = warp->in->operands[operand].count;
    int depth = count / tiles * 4 * packed;
    for (int i = 0; i < count && depth <= 16 && count % tiles == 0; i++)
        for (unsigned lane = 0; lane < LANES; lane++)
            for (int half = 0; half < packed; half++)
                matrix[i % tiles * 8 + lane / 4][(i / tiles * 4 + lane % 4) * packed + half] =
                    widen(type, get(warp, operand, i, lane) >> 16 * half);
    return count % tiles ? 0 : depth;
}

/* The shape follows from the numbers of registers. */
static void multiply_matrices(struct warp *warp, uint32_t lanes)
{
    const struct instruction *in = warp->in;
    double a[16][16] = {{0}}, b[16][16] = {{0}};
    int packed = elements_per_register(in->type), sums = in->operands[0].count * packed;
    int depth = sums == 2 || sums == 4 ? read_factor(warp, 1, sums / 2, a) : 0;
    if (!depth || depth > 16 || depth != read_factor(warp, 2, 1, b) || in->operands[3].count != in->operands[0].count)
        fault(warp, 0, PTX_ILLEGAL_INSTRUCTION, "the fragments do not fit each other");
    EACH (lane, lanes) {
        uint64_t results[4] = {0};
        for (int i = 0; i < sums; i++) {
            const double *row = a[i / 2 * 8 + lane / 4], *column = b[lane % 4 * 2 + i % 2];
            double sum = widen(in->types[3], get(warp, 3, i / packed, lane) >> i % packed * 16);
            for (int k = 0; k < depth; k++)
                sum += row[k] * column[k];
            /* Tensor cores cut an f32 sum short, and do not round it (Fasi, Higham, Mikaitis and Pranesh, 2021). */
            if (in->type.bits == 32)
                sum = as_double(double_bits(sum) >> 29 << 29);
            results[i / packed] |= narrow(in->type, sum, NEAREST) << i % packed * 16;
        }
        for (int i = 0; i < in->operands[0].count; i++)
            put(warp, i, lane, results[i]);
    }
}

#define MATRICES "sync aligned m8n8 x1 x2 x4 trans shared shared::cta"

const struct opcode warp_opcodes[] = {
    {"shfl", "rvvvV", BITS, "sync up down bfly idx", .warp = shuffle, MEMBERS},
    {"vote", "rvV", BITS | PREDICATE, "sync all any uni ballot", .warp = vote, MEMBERS},
    {"redux", "rvv", INTEGER, "sync add min max and or xor", .warp = reduce, MEMBERS, 80},
    {"bar.warp", "v", 0, "sync", .control = MEMBERS},
    {"activemask", "r", BITS, "", .warp = active_mask},
    {"ldmatrix", "ra", BITS, MATRICES, .warp = move_matrices, WHOLE_WARP, 75},
    {"stmatrix", "av", BITS, MATRICES, .warp = move_matrices, WHOLE_WARP, 90},
    {"mma.sync.aligned.m16n8k8.row.col", "rvvv", IEEE, "", .warp = multiply_matrices, WHOLE_WARP, 75},
    {"mma.sync.aligned.m16n8k4.row.col", "rvvv", IEEE, "", .warp = multiply_matrices, WHOLE_WARP, 80},
    {"mma.sync.aligned.m16n8k16.row.col", "rvvv", IEEE, "", .warp = multiply_matrices, WHOLE_WARP, 80},
    {"mma.sync.aligned.m8n8k4.row.col", "rvvv", IEEE, "rn", .warp = multiply_matrices, WHOLE_WARP, 80},
    {0},
};
