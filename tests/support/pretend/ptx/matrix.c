/* The tensor cores' instructions, with the layouts that the PTX manual gives for each. */
#include "code.h"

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

/* Tensor cores cut an f32 sum short, and do not round it (Fasi, Higham, Mikaitis and Pranesh, 2021). */
static inline uint64_t add_products(struct type type, double sum, const double *row, const double *column, int depth)
{
    for (int k = 0; k < depth; k++)
        sum += row[k] * column[k];
    return narrow(type, type.bits == 32 ? as_double(double_bits(sum) >> 29 << 29) : sum, NEAREST);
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
            results[i / packed] |= add_products(in->type, sum, row, column, depth) << i % packed * 16;
        }
        for (int i = 0; i < in->operands[0].count; i++)
            put(warp, i, lane, results[i]);
    }
}

/* m8n8k4 for f16 makes four products: each by a quad of lanes, and the quad that is 16 lanes on. */
static void multiply_by_quads(struct warp *warp, uint32_t lanes)
{
    const struct instruction *in = warp->in;
    const struct operand *operands = in->operands;
    bool along_k[2] = {strstr(in->opcode->name, "k4.row"), strstr(in->opcode->name, ".col.f32")};
    double factors[2][4][8][4];
    if (operands[0].count != 8 || operands[1].count != 2 || operands[2].count != 2 || operands[3].count != 8)
        fault(warp, 0, PTX_ILLEGAL_INSTRUCTION, "the fragments do not fit each other");
    for (int side = 0; side < 2; side++)
        for (int lane = 0; lane < LANES; lane++)
            for (int i = 0; i < 4; i++)
                factors[side][lane / 4 % 4][lane / 16 * 4 + (along_k[side] ? lane % 4 : i)]
                       [along_k[side] ? i : lane % 4] =
                           widen((struct type){IEEE, 16}, get(warp, 1 + side, i / 2, lane) >> i % 2 * 16);
    EACH (lane, lanes) {
        for (int i = 0; i < 8; i++) {
            const double *row = factors[0][lane / 4 % 4][lane / 16 * 4 + (lane & 1) + (i & 2)];
            const double *column = factors[1][lane / 4 % 4][(i & 5) + (lane & 2)];
            put(warp, i, lane, add_products(in->type, as_float(get(warp, 3, i, lane)), row, column, 4));
        }
    }
}

/* Reads `count` lines of a wgmma operand from the `first`, each with 16 values of k. `matrix` may be NULL. */
static void read_described(struct warp *warp, int side, uint64_t descriptor, int first, int count, double (*matrix)[16])
{
    static const uint64_t widths[] = {16, 128, 64, 32}; /* of a row of the swizzle's pattern; 16 is none */
    uint64_t start = (descriptor & 0x3fff) << 4, width = widths[descriptor >> 62];
    uint64_t leading = (descriptor >> 16 & 0x3fff) << 4, stride = (descriptor >> 32 & 0x3fff) << 4;
    bool transposed = get(warp, 6 + side, 0, 0), plain = width == 16;
    double sign = (int32_t)get(warp, 4 + side, 0, 0);
    for (int piece = 0; piece < 2 * count; piece++) {
        uint64_t line = transposed ? piece / 16 * 8 : piece / 2, k = transposed ? piece % 16 : piece % 2 * 8;
        uint64_t outer = first + line, address = start;
        if (transposed)
            address += 2 * outer % width + 2 * outer / width * (plain ? stride : leading) + k % 8 * width +
                       k / 8 * (plain ? leading : stride);
        else
            address += outer % 8 * width + outer / 8 * stride + k / 8 * (plain ? leading : 16);
        uint16_t values[8];
        memcpy(values, locate_shared_line(warp, address ^ (address >> 3 & (width - 16))), sizeof values);
        for (int i = 0; matrix && i < 8; i++)
            matrix[line + (transposed ? i : 0)][k + (transposed ? 0 : i)] =
                sign * widen(warp->in->types[1 + side], values[i]);
    }
}

/* Each warp of the four makes 16 rows. The operands must be in place from now, and stay so until the wait. */
static void start_product(struct warp *warp, uint32_t lanes)
{
    const struct instruction *in = warp->in;
    (void)lanes;
    if (in->type.bits != 32 || in->operands[1].count != 1 || warp->product_count == MAX_LATE_PRODUCTS)
        fault(warp, 0, PTX_ILLEGAL_INSTRUCTION,
              "wgmma needs f32 sums and two descriptors here, and a wait now and then");
    struct late_product product = {
        in, {get(warp, 1, 0, 0), get(warp, 2, 0, 0)}, warp->product_groups, get(warp, 3, 0, 0) & 1};
    read_described(warp, 0, product.descriptors[0], warp->index % 4 * 16, 16, NULL);
    read_described(warp, 1, product.descriptors[1], 0, 2 * in->operands[0].count, NULL);
    warp->products[warp->product_count++] = product;
}

static void finish_product(struct warp *warp, const struct late_product *product)
{
    const struct instruction *in = warp->in = product->in;
    double a[16][16] = {{0}}, b[2 * MAX_ELEMENTS][16] = {{0}};
    read_described(warp, 0, product->descriptors[0], warp->index % 4 * 16, 16, a);
    read_described(warp, 1, product->descriptors[1], 0, 2 * in->operands[0].count, b);
    for (int i = 0; i < in->operands[0].count; i++) {
        for (unsigned lane = 0; lane < LANES; lane++) {
            const double *row = a[i / 2 % 2 * 8 + lane / 4], *column = b[i / 4 * 8 + lane % 4 * 2 + i % 2];
            put(warp, i, lane,
                add_products(in->type, product->adds ? as_float(get(warp, 0, i, lane)) : 0, row, column, 16));
        }
    }
}

static void commit_products(struct warp *warp, uint32_t lanes)
{
    (void)lanes;
    warp->product_groups++;
}

static void await_products(struct warp *warp, uint32_t lanes)
{
    uint64_t spared = get(warp, 0, 0, 0);
    unsigned done = 0;
    (void)lanes;
    while (done < warp->product_count && warp->products[done].group + spared < warp->product_groups)
        finish_product(warp, &warp->products[done++]);
    warp->product_count -= done;
    memmove(warp->products, warp->products + done, warp->product_count * sizeof *warp->products);
}

#define MATRICES "sync aligned m8n8 x1 x2 x4 trans shared shared::cta"

const struct opcode matrix_opcodes[] = {
    {"ldmatrix", "ra", BITS, MATRICES, .warp = move_matrices, WHOLE_WARP, 75},
    {"stmatrix", "av", BITS, MATRICES, .warp = move_matrices, WHOLE_WARP, 90},
    {"mma.sync.aligned.m8n8k4.row.col.f32.f16.f16", "rvvv", IEEE, "", .warp = multiply_by_quads, WHOLE_WARP, 70},
    {"mma.sync.aligned.m8n8k4.row.row.f32.f16.f16", "rvvv", IEEE, "", .warp = multiply_by_quads, WHOLE_WARP, 70},
    {"mma.sync.aligned.m8n8k4.col.col.f32.f16.f16", "rvvv", IEEE, "", .warp = multiply_by_quads, WHOLE_WARP, 70},
    {"mma.sync.aligned.m8n8k4.col.row.f32.f16.f16", "rvvv", IEEE, "", .warp = multiply_by_quads, WHOLE_WARP, 70},
    {"mma.sync.aligned.m16n8k8.row.col", "rvvv", IEEE, "", .warp = multiply_matrices, WHOLE_WARP, 75},
    {"mma.sync.aligned.m16n8k4.row.col", "rvvv", IEEE, "", .warp = multiply_matrices, WHOLE_WARP, 80},
    {"mma.sync.aligned.m16n8k16.row.col", "rvvv", IEEE, "", .warp = multiply_matrices, WHOLE_WARP, 80},
    {"mma.sync.aligned.m8n8k4.row.col", "rvvv", IEEE, "rn", .warp = multiply_matrices, WHOLE_WARP, 80},
    {"wgmma.fence.sync.aligned", "", 0, "", .control = WHOLE_WARP, 90},
    {"wgmma.mma_async.sync.aligned", "rvvvvvvv", IEEE, "m64nNk16", .warp = start_product, WHOLE_WARP, 90},
    {"wgmma.commit_group.sync.aligned", "", 0, "", .warp = commit_products, WHOLE_WARP, 90},
    {"wgmma.wait_group.sync.aligned", "v", 0, "", .warp = await_products, WHOLE_WARP, 90},
    {0},
};
