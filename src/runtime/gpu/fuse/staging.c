/* Writes how short rows reach memory. Stored directly, each thread's few bytes would be a request of their own, so a
 * block gathers its rows in shared memory and stores them as one stretch. */
#include "runtime/gpu/fuse/writer.h"

enum {
    WORDS = ACCESS_BYTES / 4
};

/* Of the block's first row in the result, in bytes. */
static ptx_value stretch_offset(const struct writer *writer)
{
    return PTX_COMPUTE(writer->ptx, PTX_U64, "mul.wide.u32", ptx_position_along(writer->ptx, PTX_BLOCK, PTX_X),
                       ARGUMENT(writer, staged_bytes));
}

static ptx_value is_staged(const struct writer *writer)
{
    return ptx_apply(writer->ptx, PTX_LESS, ptx_position_along(writer->ptx, PTX_BLOCK, PTX_X),
                     ARGUMENT(writer, staged_blocks));
}

void begin_staging(struct writer *writer)
{
    struct ptx *ptx = writer->ptx;
    ptx_value stage =
        PTX_COMPUTE(ptx, PTX_U64, "cvta.shared.u64", ptx_convert(ptx, PTX_U64, ptx_dynamic_shared(ptx).base));
    ptx_value result = ptx_argument(ptx, PTX_U64, word_offset(operand_words(writer->form, 0)));
    ptx_value start = ptx_select(ptx, is_staged(writer), subtract(ptx, stage, stretch_offset(writer)), result);
    writer->destination = (ptx_address){.generic = true, .base = address_from(writer, writer->held, 0, start)};
}

void end_staging(struct writer *writer)
{
    struct ptx *ptx = writer->ptx;
    writer->destination.generic = false;
    ptx_label done = ptx_only_if(ptx, is_staged(writer));
    ptx_address stretch = ptx_pointer_argument(ptx, word_offset(operand_words(writer->form, 0)));
    stretch.base = add(ptx, stretch.base, stretch_offset(writer));
    ptx_value thread = fuse(ptx, ptx_position_along(ptx, PTX_THREAD, PTX_Y), writer->team, writer->member),
              threads = multiply(ptx, ptx_position_along(ptx, PTX_THREAD_COUNT, PTX_Y), writer->team), words[WORDS];
    ptx_barrier(ptx);
    struct ptx_loop bytes = begin_plain_loop(ptx, scale(ptx, thread, ACCESS_BYTES), ARGUMENT(writer, staged_bytes),
                                             scale(ptx, threads, ACCESS_BYTES));
    ptx_load_vector(ptx, PTX_U32, ptx_item(ptx, ptx_dynamic_shared(ptx), bytes.index, 1), words, WORDS);
    ptx_store_vector(ptx, ptx_item(ptx, stretch, bytes.index, 1), words, WORDS);
    ptx_end_loop(ptx, bytes);
    ptx_place_label(ptx, done);
}
