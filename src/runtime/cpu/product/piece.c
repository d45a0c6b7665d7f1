/* Our own product of a piece, after Goto and van de Geijn (2008): a panel of `b` stays in the first cache while the
 * rows of `a` stream past it from the second. */
#include "runtime/cpu/product/piece.h"

#include "runtime/counts.h"

enum {
    PITCH = PIECE_DEPTH + 16, /* of the packed rows of `a`, which must not all fall on the same sets of the cache */
    PANEL_BYTES = PIECE_DEPTH * PATCH_MOST_BYTES,
    CLOSE_ROWS = 4096, /* bytes. Rows that lie closer than this can be cached as they are. */
};

int64_t piece_memory(int64_t rows, int64_t size)
{
    return PANEL_BYTES + rows * PITCH * size;
}

/* The layer of `a` that starts at column `k`, with dense rows. */
static struct matrix layer_of_a(const struct piece *piece, int64_t k, int64_t depth, int64_t panels, char *memory,
                                const struct vector_loops *loops)
{
    char *first = element_at(&piece->a, 0, k, piece->size);
    if (!piece->a.transposed && (panels <= 2 || piece->a.leading * piece->size < CLOSE_ROWS))
        return (struct matrix){first, false, piece->a.leading};
    struct block block = {piece->rows, depth, PITCH, 1, row_stride(&piece->a), column_stride(&piece->a)};
    loops->copy[piece->size](memory, first, block);
    return (struct matrix){memory, false, PITCH};
}

/* Points the patch at the panel of `b` that starts at (k, column). */
static void take_panel(struct patch *patch, const struct piece *piece, int64_t k, int64_t column, int64_t width,
                       char *memory, const struct vector_loops *loops)
{
    patch->b = element_at(&piece->b, k, column, piece->size);
    patch->b_row = piece->b.leading;
    if (!piece->b.transposed && patch->columns == width && (piece->rows <= PATCH_ROWS || patch->b_row == width))
        return;
    /* What is left in the spare lanes could be subnormal, which is slow. */
    if (patch->columns < width)
        memset(memory, 0, (size_t)(patch->inner * width * piece->size));
    struct block block = {patch->inner, patch->columns, width, 1, row_stride(&piece->b), column_stride(&piece->b)};
    loops->copy[piece->size](memory, patch->b, block);
    patch->b = memory;
    patch->b_row = width;
}

void piece_multiply(const struct piece *piece, char *memory, const struct vector_loops *loops)
{
    const struct product_loops *own = piece->size == sizeof(float) ? &loops->f32 : &loops->f64;
    int64_t width = own->columns, depth = even_piece(piece->inner, PIECE_DEPTH, 16);
    for (int64_t k = 0; k < piece->inner; k += depth) {
        struct patch patch = {
            .inner = least(depth, piece->inner - k), .c_row = piece->c.leading, .adds = piece->adds || k > 0};
        struct matrix a =
            layer_of_a(piece, k, patch.inner, divide_up(piece->columns, width), memory + PANEL_BYTES, loops);
        patch.a_row = a.leading;
        for (int64_t column = 0; column < piece->columns; column += width) {
            patch.columns = least(width, piece->columns - column);
            take_panel(&patch, piece, k, column, width, memory, loops);
            for (int64_t row = 0; row < piece->rows; row += PATCH_ROWS) {
                patch.rows = least(PATCH_ROWS, piece->rows - row);
                patch.a = element_at(&a, row, 0, piece->size);
                patch.c = element_at(&piece->c, row, column, piece->size);
                own->multiply(&patch);
            }
        }
    }
}
