/* Loads and saves tensors as .npy files, a piece at a time. */
#include "runtime/tensor/npy.h"
#include "base/file_draft.h"
#include "base/signals.h"
#include "runtime/tensor/tensor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_ELEMENTS = 1 << 20,
    PIECE_BYTES = 8 * PIECE_ELEMENTS,
};

/* In place, and so from the last element back, since they may grow. Both processors are little-endian. */
static berth_status widen_piece(const struct npy_header *header, unsigned char *piece, size_t count)
{
    size_t narrow = header->element_size, wide = type_size(header->type);
    bool may_overflow = header->kind == 'u' && narrow == 8;
    if (narrow == wide && !header->swapped && !may_overflow && header->kind != 'b')
        return BERTH_OK;
    unsigned unused_bits = 64 - 8 * (unsigned)narrow;
    for (size_t i = count; i-- > 0;) {
        uint64_t bits = 0;
        memcpy(&bits, piece + i * narrow, narrow);
        if (header->swapped)
            bits = __builtin_bswap64(bits) >> unused_bits;
        if (header->kind == 'i')
            bits = (uint64_t)((int64_t)(bits << unused_bits) >> unused_bits);
        if (may_overflow && bits > INT64_MAX)
            return RUNTIME_FAIL(BERTH_ERROR_FILE, "it holds %" PRIu64 ", which is too large for i64", bits);
        bits = header->kind == 'b' ? bits != 0 : bits;
        memcpy(piece + i * wide, &bits, wide);
    }
    return BERTH_OK;
}

static berth_status cut_short(const struct npy_header *header)
{
    return RUNTIME_FAIL(BERTH_ERROR_FILE, "it is cut short: it ends before the last element of %s",
                        TENSOR_TEXT(header));
}

/* A damaged header must not get memory for what is not there. */
static berth_status check_size(FILE *file, const struct npy_header *header)
{
    int64_t count;
    struct stat status;
    if (shape_check(&header->shape, &count) != BERTH_OK)
        return BERTH_ERROR_FILE;
    bool is_short = fstat(fileno(file), &status) == 0 && S_ISREG(status.st_mode) &&
                    status.st_size - ftello(file) < count * (int64_t)header->element_size;
    return is_short ? cut_short(header) : BERTH_OK;
}

static unsigned char *new_piece(struct call *call, size_t whole_size)
{
    unsigned char *piece = malloc(whole_size > PIECE_BYTES ? PIECE_BYTES : whole_size ? whole_size : 1);
    CALL_DO(call, piece ? BERTH_OK : NO_HOST_MEMORY("its elements"));
    return piece;
}

static struct tensor *load(struct call *call, FILE *file)
{
    struct npy_header header;
    if (!CALL_DO(call, npy_read_header(file, &header)) || !CALL_DO(call, check_size(file, &header)))
        return NULL;
    struct tensor *tensor = tensor_allocated(call, header.type, &header.shape);
    unsigned char *piece = call_ok(call) ? new_piece(call, tensor_bytes(tensor)) : NULL;
    for (size_t at = 0; call_ok(call) && at < (size_t)tensor->count; at += PIECE_ELEMENTS) {
        size_t left = (size_t)tensor->count - at, count = left < PIECE_ELEMENTS ? left : PIECE_ELEMENTS;
        if (fread(piece, header.element_size, count, file) != count)
            call->status = ferror(file) ? RUNTIME_FAIL(BERTH_ERROR_FILE, "%s", strerror(errno)) : cut_short(&header);
        if (CALL_DO(call, widen_piece(&header, piece, count)))
            tensor_write(call, tensor, at * type_size(header.type), piece, count * type_size(header.type));
    }
    free(piece);
    if (!call_ok(call) || !header.by_columns)
        return tensor;
    int64_t stride = 1;
    for (int axis = 0; axis < header.shape.rank; axis++) {
        tensor->strides[axis] = stride;
        stride *= header.shape.lengths[axis];
    }
    return computed_dense(call, tensor);
}

berth_tensor berth_load(const char *path)
{
    struct call call = call_begin(__func__);
    if (!CALL_NEEDS(&call, path, "the path is NULL"))
        return call_give(&call, NULL);
    FILE *file = fopen(path, "rbe");
    struct tensor *tensor = NULL;
    if (file) {
        tensor = load(&call, file);
        fclose(file);
    } else {
        call.status = RUNTIME_FAIL(BERTH_ERROR_FILE, "%s", strerror(errno));
    }
    if (!call_ok(&call))
        runtime_set_error("cannot read %s: %s", path, berth_last_error());
    return call_give(&call, tensor);
}

/* A regular file is written beside its place, and takes it once whole. A pipe or a device is written as it is. */
struct destination {
    FILE *file;
    char real_path[PATH_MAX];
    struct file_draft draft;
};

static berth_status file_failure(void)
{
    return RUNTIME_FAIL(BERTH_ERROR_FILE, "%s", strerror(errno));
}

static berth_status open_destination(const char *path, struct destination *destination)
{
    struct stat former;
    bool exists = stat(path, &former) == 0;
    if (exists && !S_ISREG(former.st_mode))
        return (destination->file = fopen(path, "wbe")) ? BERTH_OK : file_failure();
    if ((exists && (access(path, W_OK) != 0 || !realpath(path, destination->real_path))) ||
        !file_draft_begin(&destination->draft, exists ? destination->real_path : path, 0666))
        return file_failure();
    destination->file = destination->draft.file;
    if (exists)
        fchmod(fileno(destination->file), former.st_mode & 0777);
    return BERTH_OK;
}

static void close_destination(struct call *call, struct destination *destination)
{
    if (!destination->draft.file) {
        if (fclose(destination->file) != 0)
            CALL_DO(call, file_failure());
    } else if (!call_ok(call)) {
        file_draft_discard(&destination->draft);
    } else if (!file_draft_commit(&destination->draft, true)) {
        call->status = file_failure();
    }
}

static void save(struct call *call, const struct tensor *tensor, FILE *file)
{
    unsigned char *piece = new_piece(call, tensor_bytes(tensor));
    if (piece)
        npy_write_header(file, tensor->type, &tensor->shape);
    for (size_t at = 0; call_ok(call) && at < tensor_bytes(tensor); at += PIECE_BYTES) {
        size_t left = tensor_bytes(tensor) - at, size = left < PIECE_BYTES ? left : PIECE_BYTES;
        if (tensor_read(call, tensor, at, piece, size) && fwrite(piece, 1, size, file) != size)
            call->status = file_failure();
    }
    free(piece);
}

berth_status berth_save(berth_tensor tensor, const char *path)
{
    struct call call = call_begin_at(__func__, tensor.id, HANDLE_TENSOR);
    struct tensor *source = computed(&call, call_tensor(&call, tensor));
    if (!CALL_NEEDS(&call, path, "the path is NULL") ||
        !(source = computed_dense(&call, source->type == BERTH_BF16 ? as_type(&call, source, BERTH_F32) : source)))
        return call_end(&call);
    struct destination destination = {0};
    if (CALL_DO(&call, open_destination(path, &destination))) {
        struct write_signals signals;
        write_signals_hold(&signals);
        save(&call, source, destination.file);
        close_destination(&call, &destination);
        write_signals_drop(&signals);
    }
    if (!call_ok(&call))
        runtime_set_error("cannot write %s: %s", path, berth_last_error());
    return call_end(&call);
}
