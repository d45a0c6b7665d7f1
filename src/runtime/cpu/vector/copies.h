/* The loops that move blocks of elements between layouts. A part of loops.h. */
#ifndef BERTH_RUNTIME_CPU_VECTOR_COPIES_H
#define BERTH_RUNTIME_CPU_VECTOR_COPIES_H

#include "runtime/cpu/vector/lanes.h"

/* Lines shorter than this are not worth a loop each. */
enum {
    SHORT_LINE = 8
};

static inline struct block block_turned(struct block block)
{
    return (struct block){block.width, block.lines, block.to_step, block.to_line, block.from_step, block.from_line};
}

/* `size` is a constant, so each memcpy of it is one move, whatever the elements' type. */
ALWAYS_INLINE void copy_line(char *to, const char *from, const struct block *block, i64 size)
{
    const i64 lanes = VECTOR_BYTES / size, width = block->width;
    if (block->to_step == 1 && block->from_step == 1 && width >= lanes) {
        for (i64 i = 0; i + lanes < width; i += lanes)
            memcpy(to + i * size, from + i * size, VECTOR_BYTES);
        memcpy(to + (width - lanes) * size, from + (width - lanes) * size, VECTOR_BYTES);
    } else if (block->to_step == 1 && block->from_step == 0) {
        u64 element;
        memcpy(&element, from, (size_t)size);
        for (i64 i = 0; i < width; i++)
            memcpy(to + i * size, &element, (size_t)size);
    } else {
#pragma GCC unroll 4
        for (i64 i = 0; i < width; i++)
            memcpy(to + i * block->to_step * size, from + i * block->from_step * size, (size_t)size);
    }
}

ALWAYS_INLINE void copy_block(char *to, const char *from, struct block block, i64 size)
{
    if (block.width < SHORT_LINE && block.width < block.lines)
        block = block_turned(block);
    for (i64 line = 0; line < block.lines; line++)
        copy_line(to + line * block.to_line * size, from + line * block.from_line * size, &block, size);
}

/* Where the block is dense along its lines in `to`, and down its columns in `from`, moves it in squares of 4 by 4. The
 * last ones overlap those before them. */
#define TRANSPOSE(T)                                                                                        \
    static bool transpose_##T(void *to, const void *from, struct block block)                               \
    {                                                                                                       \
        typedef T four __attribute__((vector_size(4 * sizeof(T)), aligned(sizeof(T)), may_alias));          \
        if (block.to_step != 1)                                                                             \
            block = block_turned(block);                                                                    \
        if (block.to_step != 1 || block.from_line != 1 || block.lines < 4 || block.width < 4)               \
            return false;                                                                                   \
        for (i64 column = 0; column < block.width; column += 4) {                                           \
            i64 j = column + 4 <= block.width ? column : block.width - 4;                                   \
            for (i64 line = 0; line < block.lines; line += 4) {                                             \
                i64 i = line + 4 <= block.lines ? line : block.lines - 4;                                   \
                four in[4];                                                                                 \
                for (i64 k = 0; k < 4; k++)                                                                 \
                    in[k] = *(const four *)((const T *)from + i + (j + k) * block.from_step);               \
                four low01 = SHUFFLE(in[0], in[1], 0, 4, 1, 5), high01 = SHUFFLE(in[0], in[1], 2, 6, 3, 7); \
                four low23 = SHUFFLE(in[2], in[3], 0, 4, 1, 5), high23 = SHUFFLE(in[2], in[3], 2, 6, 3, 7); \
                four out[4] = {SHUFFLE(low01, low23, 0, 1, 4, 5), SHUFFLE(low01, low23, 2, 3, 6, 7),        \
                               SHUFFLE(high01, high23, 0, 1, 4, 5), SHUFFLE(high01, high23, 2, 3, 6, 7)};   \
                for (i64 k = 0; k < 4; k++)                                                                 \
                    *(four *)((T *)to + (i + k) * block.to_line + j) = out[k];                              \
            }                                                                                               \
        }                                                                                                   \
        return true;                                                                                        \
    }

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (four){__VA_ARGS__})
#endif

TRANSPOSE(u32)
TRANSPOSE(u64)

static void copy_u8(void *to, const void *from, struct block block)
{
    copy_block(to, from, block, sizeof(u8));
}

static void copy_u16(void *to, const void *from, struct block block)
{
    copy_block(to, from, block, sizeof(u16));
}

static void copy_u32(void *to, const void *from, struct block block)
{
    if (!transpose_u32(to, from, block))
        copy_block(to, from, block, sizeof(u32));
}

static void copy_u64(void *to, const void *from, struct block block)
{
    if (!transpose_u64(to, from, block))
        copy_block(to, from, block, sizeof(u64));
}

#endif
