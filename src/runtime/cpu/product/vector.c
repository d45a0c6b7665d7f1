/* A product with a vector, written as the fold sum(a * b). */
#include "runtime/cpu/product/piece.h"

berth_status multiply_vector(struct device *device, const struct product *work)
{
    const struct matrix *a = &work->a, *b = &work->b, *c = &work->c;
    uint8_t type = (uint8_t)work->type, working = (uint8_t)type_working(work->type);
    struct fused fold = {
        .program = {.outer_rank = 3, .inner_rank = 1, .operand_count = 3, .step_count = 7},
        .program.steps =
            {
                {OP_LOAD, type, .slot = 1},
                {OP_CAST, working, {0}},
                {OP_LOAD, type, .slot = 2},
                {OP_CAST, working, {2}},
                {OP_MULTIPLY, working, {1, 3}},
                {OP_SUM, working, {4}, .per_row = 1, .stage = 1},
                {OP_CAST, work->wide ? working : type, {5}, .per_row = 1, .stage = 1},
            },
        .lengths = {work->batches, work->rows, work->columns, work->inner},
        .operands =
            {
                {c->address, {c->batch_stride, c->leading, 1, 0}},
                {a->address, {a->batch_stride, row_stride(a), 0, column_stride(a)}},
                {b->address, {b->batch_stride, 0, column_stride(b), row_stride(b)}},
            },
    };
    return cpu_fused(device, &fold);
}
